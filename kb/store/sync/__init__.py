"""Remotes: fetch, merge, push, and review branches."""
