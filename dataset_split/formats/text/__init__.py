"""Text formats. Their records are found once, and then carried as bytes."""
