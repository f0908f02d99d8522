"""Sharing a store through a git remote.

`sync` has the steps, `remote` fetches, merges and pushes, and `carry` replays this clone's own
commits after the remote's history was squashed or rewritten.
"""
