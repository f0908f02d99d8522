"""Publishing a store's rules in the files that agents and review bots read by themselves.

    targets     which files each tool gets, and their text
    survey      what is published in a project, and from which store
    plan        what those files should say now, and which of them are stale
    keeping     writing and committing the files after each change to a store
    command     `kb publish` and `kb brief --write`

The first three leave the project as it is, so hooks use them too. The marked block inside each file
is in `exchange/block.py`, since an import must know it too.
"""
