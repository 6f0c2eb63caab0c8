"""Every option and strategy, declared once, and the rules for combining them. It imports nothing heavy."""
