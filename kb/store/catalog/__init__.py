"""The SQLite cache of a store's entries, which spares a read both YAML and git."""
