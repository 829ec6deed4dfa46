"""Fitting expected values. Only training imports this, and with it scikit-learn."""
