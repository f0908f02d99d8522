"""What kb can do, as plain functions over a Workspace.

Loading them all would add 160 ms to every command, so each is loaded when kb/api.py first names it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kb.operations import (
        brief,
        browse,
        capture,
        edit,
        exchange,
        guards,
        insight,
        learn,
        outcomes,
        preflight,
        recall,
        review,
        shortlist,
        stores,
        sweep,
        undo,
        upkeep,
    )
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")


__all__ = [
    "brief",
    "browse",
    "capture",
    "edit",
    "exchange",
    "guards",
    "insight",
    "learn",
    "outcomes",
    "preflight",
    "recall",
    "review",
    "shortlist",
    "stores",
    "sweep",
    "undo",
    "upkeep",
]
