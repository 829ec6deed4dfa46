"""Fitting the conditional predictions. Only training imports this, with its kernels."""
