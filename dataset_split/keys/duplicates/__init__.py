"""The duplicate search: rows of equal content that coincidence does not explain."""
