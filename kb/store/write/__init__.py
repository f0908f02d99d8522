"""Locked, journalled commits."""
