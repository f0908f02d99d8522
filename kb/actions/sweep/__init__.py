"""Finding the entries that need tending. `report` is the sweep itself.

The other modules find entries that have gone stale because their project's code has moved on, for
`kb check --base` too. `losses` asks git which files and names have gone, on one branch or in the
recent past. `drift` says what that means for each entry, with the command that mends it, and
`wording` does so for the names in an entry's texts.
"""
