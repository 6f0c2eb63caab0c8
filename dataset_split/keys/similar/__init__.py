"""Finding values that are nearly the same: texts and vectors."""
