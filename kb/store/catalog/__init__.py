"""The catalog: an SQLite cache of a store's entries, which any change to a file updates.

Hooks read it through `reader.Reader`, and all else through `catalog.Catalog`. `update` parses the
files that changed, and is loaded only when there are some.
"""
