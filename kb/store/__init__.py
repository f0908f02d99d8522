"""Files, locks, settings, git and sync."""
