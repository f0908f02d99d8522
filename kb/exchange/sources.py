"""Where imported lessons came from.

An entry's `source` is a file and a line, named without this machine's folders. `kb list` loads this
module, so it imports none of the readers.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from kb.core.project import repository_root
from kb.store.places import Store

_ELSEWHERE = ".../"  # stands for the folders of a file outside the project


def file_of(source: str) -> str:
    """`docs/lessons.md`, for `docs/lessons.md:12`."""
    return re.sub(r":\d+$", "", source)


def source_name(path: str, store: Store, project: str) -> str:
    """The name under which a store records a file as a `source`.

    A project's own store uses the path from the project's root, `docs/lessons.md`, and a store that
    serves several projects `acme/shop/docs/lessons.md`. A file outside the project is
    `.../lessons.md`, since its folders could name a person.
    """
    env = store.env
    root = os.path.realpath(repository_root(env.cwd) or env.home)
    folder, name = os.path.split(os.path.abspath(env.path(path)))
    whole = os.path.join(os.path.realpath(folder), name)
    if root == os.path.realpath(env.home) or not (whole + os.sep).startswith(root + os.sep):
        return _ELSEWHERE + name
    within = whole[len(root) + 1 :].replace(os.sep, "/")
    return within if store.lives_with_code else f"{project}/{within}".strip("/")


def source_test(path: str, store: Store, project: str) -> Callable[[str], bool]:
    """Returns a test of whether a `source` is this file, or a file in this folder."""
    name = source_name(path, store, project)
    names = {name}
    if not store.lives_with_code or path.startswith(_ELSEWHERE):  # as `kb show` prints it
        names.add(path)
    if name.startswith(_ELSEWHERE):
        names |= {_ELSEWHERE + f for _, _, files in os.walk(store.env.path(path)) for f in files}
    folder = f"{name}/".lstrip("/")

    def is_from_there(source: str) -> bool:
        is_within = source.startswith(folder) and not source.startswith(_ELSEWHERE)
        return bool(source) and (is_within or source in names or file_of(source) in names)

    return is_from_there
