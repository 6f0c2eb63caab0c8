"""Dealing groups and rows with several labels to parts, as evenly as they allow."""
