"""From paths to tables: finding files, joining shards, aligning companions, and reading rows in batches."""
