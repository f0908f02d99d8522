"""Connecting a client to kb, and proving that the connection works."""
