"""The ways to hold rows out, which all strategies share."""
