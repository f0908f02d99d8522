"""Fixes for an error: `match` finds entries, `explain` weighs them, and `rank` answers."""
