"""One module for each format. Its `read(documents)` yields a `Draft` or a `Skipped` per record."""
