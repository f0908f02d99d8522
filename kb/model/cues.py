"""An entry's cues: the files, code and commands that its scope names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from kb.core import globs, guards
from kb.core.activity import words_of_code
from kb.core.errors import InvalidData
from kb.model.audience import audience_of
from kb.model.entry import Entry
from kb.model.ids import handle_of
from kb.model.scope import SHORTEST_CODE


class Cue(NamedTuple):
    key: str  # one of the `keys` of every Activity that meets it
    pattern: str


def cues_of(entry: Entry) -> Iterator[Cue]:
    for pattern in entry.files:
        yield Cue(f"path:{globs.pattern_key(pattern)}", pattern)
    for snippet in map(str.strip, entry.code):
        if len(snippet) >= SHORTEST_CODE:
            longest_word = max(sorted(words_of_code(snippet)), key=len, default="")
            yield Cue(f"code:{longest_word}", snippet)
    # Beside an error and no other scope, `commands` only records what failed.
    for command in entry.commands if entry.has_scope or not entry.error else ():
        with suppress(InvalidData):  # a pipeline, or a whole script, is too particular to recur
            yield Cue(guards.anchor(guards.clean_guard(command)), command)


def rule_of(entry: Entry) -> dict[str, Any]:
    """What a hook needs in order to show a rule, as plain JSON."""
    about = {key: getattr(entry, key) for key in ("id", "severity", "xN")}
    about |= {"handle": handle_of(entry.id), "audience": audience_of(entry)}
    return about | {"title": entry.name, "rule": entry.advice}
