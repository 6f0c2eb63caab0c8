"""Output folders: what they hold, their lock, and replacing their files all at once."""
