"""Holds a built kernel to NumPy."""
