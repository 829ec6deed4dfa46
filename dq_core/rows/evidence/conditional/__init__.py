"""Evidence against a cell, given the rest of its row. ``evidence.Conditional`` is the way in."""
