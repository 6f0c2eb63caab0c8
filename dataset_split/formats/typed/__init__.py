"""Formats with typed columns: Parquet, Arrow and DataFrames."""
