"""Finding the leaks that nobody declared. `inspect`, `audit` and every random split use these same detectors."""
