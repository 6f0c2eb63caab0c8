"""From a plan to a manifest and part files, and back."""
