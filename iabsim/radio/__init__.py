"""Propagation models, in pure NumPy."""
