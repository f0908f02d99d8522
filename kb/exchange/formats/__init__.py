"""One module for each format. Its `read(documents)` yields a `Record` or a `Skipped` per record."""
