"""From columns to integer keys: classes, bins, groups, instants and ids."""
