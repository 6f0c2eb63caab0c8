"""Datasets of files, such as images: a table with a row for each, and parts that are folders."""
