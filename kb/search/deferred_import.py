"""Spare a library the import of a slow module that it names but does not use."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any


@contextmanager
def deferred(module: str, function: str) -> Iterator[None]:
    """Inside the block, `from module import function` gives one that imports when it is called.

    Asking for any other name imports the real module at once, so other code loses nothing.
    """
    if module in sys.modules:
        yield
        return
    stand_in = ModuleType(module)

    def withdraw() -> None:
        if sys.modules.get(module) is stand_in:
            del sys.modules[module]

    def real(name: str) -> Any:
        if name.startswith("__"):  # the import system asks for __path__ on every "from"
            raise AttributeError(name)
        withdraw()
        return getattr(importlib.import_module(module), name)

    def call(*args: Any, **kwargs: Any) -> Any:
        return real(function)(*args, **kwargs)

    vars(stand_in).update({function: call, "__getattr__": real})
    sys.modules[module] = stand_in
    try:
        yield
    finally:
        withdraw()
