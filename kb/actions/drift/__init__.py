"""Finding the entries that have gone stale because their project's code has moved on.

`losses` asks git which files and names have gone, on one branch or in the recent past. `findings`
says what that means for each entry, with the command that mends it, and `wording` does so for the
names in an entry's texts. `kb check --base` and `kb sweep` share all three.
"""
