"""The brief: the rules that start an agent's session, and how many of them fit.

The hook at a session's start and `kb sweep` both ask here, so they agree on what is left out. `kb
brief --write` keeps the same rules in a marked block of a file such as AGENTS.md.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kb.core.errors import InvalidData
from kb.core.text import kb_command, one_line, plural
from kb.model.entry import Entry
from kb.model.upkeep import Finding

ROOM = 3300  # characters for rules. The rest of a hook's message is for its frame and warnings.
RULE_LENGTH = 400
_MARKS = len("- (critical, x1000, from ) [:]\n")  # the most that a line adds to a rule's parts

START = "<!-- kb:start -->"
END = "<!-- kb:end -->"
_HEADING = (
    "## Known mistakes",
    "",
    "Kept by `kb brief --write`. `kb show ID` gives the detail.",
    "",
)


# Which rules fit


class Rule(NamedTuple):
    """An entry that may go in the brief, with the name of its store."""

    entry: Entry
    store: str
    origin: str  # the other project that it is from, if any

    def as_dict(self) -> dict[str, Any]:
        about = {key: getattr(self.entry, key) for key in ("id", "severity", "xN", "project")}
        return about | {"rule": self.entry.advice, "store": self.store}


class Opening(NamedTuple):
    """The rules that a session starts with, and counts of those that were left out."""

    rules: list[Rule]
    over_budget: int
    waiting: int  # for the moment that their scope names
    spare: list[Rule]  # scoped rules that need not wait, since the others left room for them


def within_budget(rules: Iterable[Rule], budget: int) -> list[Rule]:
    """The first of the rules that fit: at most `budget`, and no more text than a hook can send."""
    admitted: list[Rule] = []
    room = ROOM
    for rule in rules:
        room -= _size(rule)
        if room < 0 or len(admitted) == budget:
            break
        admitted.append(rule)
    return admitted


def over_budget(
    rules: Sequence[Rule], budget: int, last_uses: Mapping[str, str]
) -> Iterator[Finding]:
    """A sweep's finding if the brief cannot hold all these rules, naming the least useful ones.

    `last_uses` has the day on which each entry was last used, by its id.
    """
    fitting = len(within_budget(rules, budget))
    if fitting == len(rules):
        return

    def worth(rule: Rule) -> tuple[bool, bool, int, str, str]:
        entry = rule.entry
        is_critical = entry.severity == "critical"
        return is_critical, entry.standing, entry.xN, last_uses.get(entry.id, ""), entry.id

    best_first = sorted(rules, key=worth, reverse=True)
    spare = [rule.entry for rule in best_first[len(within_budget(best_first, budget)) :]][::-1]
    limit = f"a budget of {budget}" if fitting == budget else f"room for {fitting}"
    message = f"The brief has {plural(len(rules), 'rule')} and {limit}. "
    if ids := [entry.id for entry in spare if entry.severity != "critical" and not entry.standing]:
        message += "These are the least used: retire them, or give them a scope."
        yield Finding("over_budget", ids, message, kb_command("graduate", ids))
    else:
        ids = [entry.id for entry in spare]
        message += "Too many are critical or standing: shorten these, or give them a scope instead."
        yield Finding("over_budget", ids, message, kb_command("edit", ids[0]))


def _size(rule: Rule) -> int:
    """No less than the length of its line, in which a bracket may have to be spelt `&lt;`."""
    advice = one_line(rule.entry.advice, RULE_LENGTH)
    text = "".join((advice, rule.entry.id, rule.store, rule.origin))
    return _MARKS + len(text) + 3 * sum(map(text.count, "<＜﹤"))


# The block that `kb brief --write` keeps in a file


def with_block(text: str, entries: Sequence[Entry]) -> str:
    """A file's text with kb's block of rules replaced, or added at the end.

    All else stays as it is. Raises InvalidData if the block's markers are damaged.
    """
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
    """The ids of the entries that the block in a file's text lists."""
    lines = text.partition(START)[2].partition(END)[0].splitlines()
    return [line.rpartition(" (")[2].rstrip(") ") for line in lines if line.startswith("- [")]


def _inert(text: str, limit: int = 0) -> str:
    """Text that opens no comment, and that no agent reads as an `@file` import."""
    line = one_line(text, limit).replace("<!--", "&lt;!--").replace("-->", "--&gt;")
    return f" {line}".replace(" @", " \\@")[1:]
