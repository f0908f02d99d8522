"""Text for a pull request: Markdown in which users' text stays text, and GitHub annotations."""

import re
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import TYPE_CHECKING

from kb.model.differences import HEADINGS
from kb.store.problem import Problem
from kb.text import one_line, printable

if TYPE_CHECKING:
    from kb.model.differences import Difference
    from kb.search.corpus import Hit

_ROWS_PER_HEADING = 30
_ROOM_BYTES = 60_000  # for all rows; a pull request's body holds 65,536 characters


def differences_markdown(differences: Sequence["Difference"]) -> str:
    lines = ["## Changes to the mistakes"] + ([] if differences else ["", "None."])
    kinds = {difference.kind for difference in differences}
    for kind, group in groupby(differences, key=lambda difference: difference.kind):
        rows = [f"- **{_text(d.title, 100)}** ({_text(d.id)}): {_text(d.message)}" for d in group]
        sizes = accumulate(len(row.encode()) + 1 for row in rows[:_ROWS_PER_HEADING])
        fitting = sum(size <= _ROOM_BYTES // len(kinds) for size in sizes)
        lines += ["", f"### {HEADINGS[kind]}", "", *rows[:fitting]]
        lines += [f"- and {len(rows) - fitting} more"] if rows[fitting:] else []
    return "\n".join(lines)


def hits_markdown(hits: Sequence["Hit"]) -> str:
    rows = [
        f"- **{h.severity}**, x{h.xN}: {_text(h.rule)} ({_text(h.id)}; {_text(h.why)})"
        for h in hits
    ]
    return "\n".join(["## Known mistakes that bear on this change", "", *(rows or ["None."])])


def annotation(problem: Problem) -> str:
    place = {"file": problem.file, "line": problem.line or 1, "title": f"kb {problem.kind}"}
    properties = ",".join(
        f"{key}={_escaped(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for key, value in place.items()
    )
    return f"::{problem.level} {properties}::{_escaped(problem.message)}"


def _escaped(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")


def _text(text: str, limit: int = 400) -> str:
    """No markup, link or HTML, and no @mention or #reference that would notify someone."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$]", r"\\\g<0>", one_line(text, limit))
    return re.sub(r"[@#](?=\w)", r"\g<0>&#8203;", escaped)
