"""Stores on disk and in git: finding, reading, caching, writing and syncing them.

`config` says which stores are in reach, and `places` where each keeps its files. `format/` turns
files into entries and back, `catalog/` caches them, `git/` runs git, `write/` commits changes, and
`sync/` exchanges them with a remote.
"""
