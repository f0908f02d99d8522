"""Changing a store, so that a crash or a failed commit loses nothing.

A `Transaction` gathers the changes to entries. A `Writer` holds the store's lock, notes the paths
in its `Journal`, writes them and commits. `recovery` cleans up after a writer that was killed.
"""
