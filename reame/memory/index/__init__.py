"""The SQLite database that lists a cache's entries."""
