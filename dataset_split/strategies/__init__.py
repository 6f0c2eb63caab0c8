"""Strategies: integer keys in, splits out. NumPy only; no files."""
