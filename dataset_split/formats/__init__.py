"""File formats, each behind the Source and Target protocols. They know no strategy."""
