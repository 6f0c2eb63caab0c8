"""A finished split, as Python code and people see it."""
