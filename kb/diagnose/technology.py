"""Tell which technology an error comes from."""

from __future__ import annotations

import re
from functools import cache
from typing import NamedTuple

from kb.diagnose.tables.technologies import OTHER_NAMES, TECHNOLOGIES

_LAUNCHERS = ("npm", "make")  # they mostly run something else
_STATIC_KINDS = ("linter", "checker")  # often just an earlier step in the same log
_JOBS = {  # by kind; every other kind serves a language
    **{kind: kind for kind in ("database", "container", "cloud", "server")},
    **dict.fromkeys(("vcs", "shell"), "command line"),
}
_TOOL_KINDS = ("framework", "test", "bundler", *_STATIC_KINDS)
# A quoted name, one such as `flutter_maps` or `redis@1.0`, or a folder outside installed packages.
_CHOSEN_NAME = re.compile(
    r"""['"`][^\s'"`]{1,200}['"`] | \b[a-z\d]+(?:[_@-][a-z\d]+)+
    | (?<=[/\\])(?<!node_modules.)(?<!-packages.)(?<!/gems/)[\w.-]+(?=[/\\])""",
    re.VERBOSE,
)


class Technology(NamedTuple):
    name: str = ""
    kind: str = ""
    stack: str = ""
    commands: tuple[str, ...] = ()
    cues: tuple[str, ...] = ()


def technology_named(name: str) -> Technology:
    """The row for a name as a person may write it. An unknown name is a stack of its own."""
    name = name.strip().lower()
    return _table().get(OTHER_NAMES.get(name, name), Technology(name, "", name))


def is_technology(name: str) -> bool:
    return bool(technology_named(name).kind)


def are_rivals(one: str, other: str) -> bool:
    """Whether two technologies do one job, so that a short message means another thing in each.

    Python and Ruby are rivals, and so are two databases. Docker or git may show in anyone's log.
    """
    ours, theirs = technology_named(one), technology_named(other)
    same_job = _JOBS.get(ours.kind) == _JOBS.get(theirs.kind)
    return bool(one and other) and same_job and ours.stack != theirs.stack


def detect_technology(key_line: str, nearby: str, text: str, command: str) -> str:
    """The technology with the most evidence; the closer to the key line, the more it counts."""
    in_key_line, in_nearby, in_text = map(_cues_in, (key_line, nearby, text))
    programs = {word.rpartition("/")[2] for word in command.lower().split()[:12]}
    evidence: dict[Technology, float] = {}
    for row in _table().values():
        cues = [cue for cue in row.cues if cue in in_text]
        ran = not programs.isdisjoint(row.commands) and row.name not in _LAUNCHERS
        if cues or ran:
            evidence[row] = 1.5 * ran + bool(cues) + any(cue in in_nearby for cue in cues)
            evidence[row] += 2 * any(cue in in_key_line for cue in cues)
    best = max(evidence, key=evidence.__getitem__, default=Technology())
    if best.kind == "language":  # its file names are everywhere, so a trace of a tool says more
        tools = (row for row in evidence if row.stack == best.stack and row.kind in _TOOL_KINDS)
        tools = (row for row in tools if row.kind not in _STATIC_KINDS or evidence[row] > 1)
        best = max(tools, key=evidence.__getitem__, default=best)
    return best.name


def _cues_in(text: str) -> set[str]:
    """The cues in a text. A technology's name is no cue inside a name that somebody chose."""
    text = text.lower()
    unnamed = _CHOSEN_NAME.sub(" ", text)
    cues = (cue for row in _table().values() for cue in row.cues)
    return {cue for cue in cues if cue in (unnamed if cue.isalpha() else text)}


@cache
def _table() -> dict[str, Technology]:
    rows: list[Technology] = []
    for line in filter(None, TECHNOLOGIES.splitlines()):
        field, _, values = line.lstrip().partition(": ")
        if field == "commands":
            rows[-1] = rows[-1]._replace(commands=tuple(values.split("|")))
        elif field == "cues":
            rows[-1] = rows[-1]._replace(cues=(*rows[-1].cues, *values.split("|")))
        else:
            name, kind, stack = line.split()
            rows.append(Technology(name, kind, stack))
    return {row.name: row for row in rows}
