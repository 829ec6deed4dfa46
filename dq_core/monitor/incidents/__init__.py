"""Failures with one cause, as one incident: found in each table, joined along the lineage, and stored."""
