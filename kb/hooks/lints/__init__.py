"""Lints in an agent's session: after each edit, and over all that a turn has changed.

Every hook loads the first three modules. The others need git or the linter, and wait for work.

| Module | Job |
|---|---|
| `moments.py` | The way in: decides whether an event calls for any work |
| `project.py` | Opens the lints of one project |
| `baselines.py` | Keeps a file for each turn, which says how the work tree was as the turn began |
| `work.py` | Fills that file, and later finds what the agent has written |
| `replies.py` | Lints an edit or a turn, and answers the client |
| `review.py` | Remembers the findings, and sees what became of each |
| `telling.py` | Puts findings into words |
"""
