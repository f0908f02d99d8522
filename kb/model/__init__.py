"""Entries, events and the rules that change them. No I/O."""
