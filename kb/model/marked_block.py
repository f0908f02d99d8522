"""The block that `kb brief --write` keeps current inside somebody else's file."""

from collections.abc import Sequence

from kb.core.errors import InvalidData
from kb.core.text import one_line
from kb.model.entry import Entry

START = "<!-- kb:start -->"
END = "<!-- kb:end -->"
_HEADING = (
    "## Known mistakes",
    "",
    "Kept by `kb brief --write`. `kb show ID` gives the detail.",
    "",
)


def with_block(text: str, entries: Sequence[Entry]) -> str:
    """The text with its block replaced, or added at the end. All else stays as it is."""
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = text.split("\n")
    starts, ends = ([n for n, line in enumerate(lines) if line.strip() == m] for m in (START, END))
    # Counts are left out: they would change the file with every recurrence.
    rules = [f"- [{e.severity}] {_inert(e.advice, 300)} ({_inert(e.id)})" for e in entries]
    inside = [*_HEADING, *(rules or ["None yet."])]
    if not starts and not ends:
        gap = "" if not text else newline if text.endswith("\n") else newline * 2
        return text + gap + newline.join([START, *inside, END, ""])
    if len(starts) != 1 or len(ends) != 1 or ends < starts:
        raise InvalidData(
            "The kb block's markers are damaged.", f"Leave one {START} line, then one {END} line."
        )
    inside = [line + newline[:-1] for line in inside]
    return "\n".join([*lines[: starts[0] + 1], *inside, *lines[ends[0] :]])


def ids_in_block(text: str) -> list[str]:
    lines = text.partition(START)[2].partition(END)[0].splitlines()
    return [line.rpartition(" (")[2].rstrip(") ") for line in lines if line.startswith("- [")]


def _inert(text: str, limit: int = 0) -> str:
    """Text that opens no comment, and that no agent reads as an `@file` import."""
    line = one_line(text, limit).replace("<!--", "&lt;!--").replace("-->", "--&gt;")
    return f" {line}".replace(" @", " \\@")[1:]
