"""The Whoosh index, preflight and recall."""
