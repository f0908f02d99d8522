"""KnowledgeBase: kb for Python programs. It offers the same actions as the command line.

Most methods are functions of kb.actions, and have their docstrings and parameters.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from kb.actions.brief import hot_list, opening_rules
from kb.actions.browse import list_entries, search, show
from kb.actions.capture import capture
from kb.actions.edit import done, edit, feedback
from kb.actions.exchange import export, import_from
from kb.actions.insight import expertise, report, services, stats
from kb.actions.lint import lint
from kb.actions.preflight import preflight
from kb.actions.publish.command import publish, write_brief
from kb.actions.recall import recall
from kb.actions.review import check, diff, log
from kb.actions.stores import (
    Initialised,
    add_store,
    configure,
    init,
    list_stores,
    remove_store,
    set_default_store,
    sync,
)
from kb.actions.sweep.report import sweep
from kb.actions.undo import undo
from kb.actions.upkeep import archive, graduate, merge, restore, stale
from kb.actions.workspace import Workspace
from kb.core.environment import Environment, Notify, Progress, to_stderr
from kb.insight.people import Person

Path = str | os.PathLike[str]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _method(
    action: Callable[Concatenate[Workspace, Arguments], Result],
) -> Callable[Concatenate[KnowledgeBase, Arguments], Result]:
    """An action as a method: it keeps its docstring and its parameters after the workspace."""

    @wraps(action)
    def method(base: KnowledgeBase, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return action(base._workspace, *args, **kwargs)

    return method


class KnowledgeBase:
    """The stores in reach, and all that kb can do with them. Use it from one thread at a time.

    with KnowledgeBase.open() as base:
        for hit in base.preflight("deploy to fly").hits:
            print(hit.rule)
    """

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @classmethod
    def open(
        cls,
        path: Path | None = None,
        *,
        cwd: Path | None = None,
        wait: bool = True,
        notify: Notify | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Open one store, by path or name, or else the stores that the command line would use.

        Warnings go to `notify`, or to standard error. With `wait` off, a read never waits for a
        large index build: it answers from what there is and starts the build in the background.
        """
        selected = os.fspath(path) if path else None
        env = Environment(cwd) if wait else Environment(cwd).in_a_hurry()
        return cls(Workspace(env, selected, notify=notify, progress=progress))

    def close(self) -> None:
        """Close the caches. A `with` block does that at its end."""
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_failure: object) -> None:
        self.close()

    @staticmethod
    def init(
        path: Path | None = None, *, github_url: str | None = None, notify: Notify = to_stderr
    ) -> Initialised:
        """Make a store. With `github_url`, from which they install kb, also write workflows."""
        return init(Environment(), os.fspath(path) if path else None, github_url, notify)

    def who(self, topic: str, *, limit: int = 10) -> list[Person]:
        """Who knows about a topic, a technology or a file, the most knowledgeable first."""
        return expertise(self._workspace, topic, limit=limit).people

    preflight = _method(preflight)
    recall = _method(recall)
    lint = _method(lint)
    show = _method(show)
    entries = _method(list_entries)
    search = _method(search)
    hot_list = _method(hot_list)
    opening = _method(opening_rules)
    write_brief = _method(write_brief)
    publish = _method(publish)
    capture = _method(capture)
    edit = _method(edit)
    feedback = _method(feedback)
    done = _method(done)
    sweep = _method(sweep)
    graduate = _method(graduate)
    archive = _method(archive)
    restore = _method(restore)
    stale = _method(stale)
    merge = _method(merge)
    sync = _method(sync)
    list_stores = _method(list_stores)
    add_store = _method(add_store)
    set_default_store = _method(set_default_store)
    remove_store = _method(remove_store)
    configure = _method(configure)
    log = _method(log)
    undo = _method(undo)
    check = _method(check)
    diff = _method(diff)
    stats = _method(stats)
    services = _method(services)
    report = _method(report)
    import_from = _method(import_from)
    export = _method(export)
