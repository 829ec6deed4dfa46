"""From evidence to a score, a severity, a column to blame and a reason. ``combination`` has the formula."""
