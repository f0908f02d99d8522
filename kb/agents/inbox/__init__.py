"""The failures that hooks saw, and what fixed them, kept on this machine."""
