"""What each command does, from its options to its result. The CLI and the API both call these."""
