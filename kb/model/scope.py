"""An entry's scope: the files, pieces of code and commands that it says it applies to.

Each of those is a "cue". A hook shows the entry's rule when a tool call meets one.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from kb.core import globs, guards
from kb.core.errors import InvalidData
from kb.core.guard_format import clean_guard
from kb.core.targets import words_of_code
from kb.model.entry import Entry
from kb.model.fields import SCOPE_FLAGS, known_key
from kb.model.ids import handle_of
from kb.model.merge import audience_of

SHORTEST_CODE = 3


class Cue(NamedTuple):
    """One file pattern, piece of code or command from an entry's scope."""

    key: str  # one of the `keys` of every Activity that meets it
    pattern: str


def cues_of(entry: Entry) -> Iterator[Cue]:
    """The entry's cues, each with the key under which the catalog files it."""
    for pattern in entry.files:
        yield Cue(f"path:{globs.pattern_key(pattern)}", pattern)
    for snippet in map(str.strip, entry.code):
        if len(snippet) >= SHORTEST_CODE:
            longest_word = max(sorted(words_of_code(snippet)), key=len, default="")
            yield Cue(f"code:{longest_word}", snippet)
    # Beside an error and no other scope, `commands` only records what failed.
    for command in entry.commands if entry.has_scope or not entry.error else ():
        with suppress(InvalidData):  # a pipeline, or a whole script, is too particular to recur
            yield Cue(guards.anchor(clean_guard(command)), command)


def rule_of(entry: Entry) -> dict[str, Any]:
    """What a hook needs in order to show a rule, as plain JSON."""
    about = {key: getattr(entry, key) for key in ("id", "severity", "xN")}
    about |= {"handle": handle_of(entry.id), "audience": audience_of(entry)}
    return about | {"title": entry.name, "rule": entry.advice}


def scope_faults(entry: Entry) -> Iterator[tuple[str, str]]:
    """What is wrong with an entry's scope, each as the key at fault and a message.

    This goes by the entry alone. Whether its files exist is for store/project_files.py to say.
    """
    for pattern in entry.files:
        if not pattern.strip("*/."):
            yield "files", f"`{pattern}` covers every file. Narrow it, or set `standing: true`."
    for snippet in entry.code:
        if len(snippet.strip()) < SHORTEST_CODE:
            yield "code", f"`{snippet}` is too short to be a warning sign, so it is ignored."
    if entry.project_only and not entry.project:
        yield "project_only", "It names no project, so it is shown everywhere. Set `project`."
    for written in entry.extra:
        if (key := known_key(written)) in SCOPE_FLAGS:
            yield key, f"`{written}` is neither true nor false, so it has no effect."
