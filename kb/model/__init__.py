"""Entries and the rules about them. These are pure functions, with no I/O.

Start with `entry` and `events`. `lifecycle` applies events to an entry. `merge` makes one entry of
two reports of a mistake, and `reconcile` makes one of two clones' versions of an entry.
"""
