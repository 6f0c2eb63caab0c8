"""Benchmarks. Each suite prints a Markdown table; read its figures as ratios."""
