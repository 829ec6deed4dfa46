"""What can be measured. Each analyzer is written once, as SQL aggregates and a little arithmetic."""
