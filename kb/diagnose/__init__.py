"""Raw output in, the error that it states out. Pure functions, no I/O."""
