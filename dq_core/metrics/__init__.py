"""Metric anomalies: analyzers give values, and a strategy judges each against its history."""
