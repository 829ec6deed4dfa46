"""Telling people of incidents: what is said, and to whom."""
