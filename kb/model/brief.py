"""The brief: the rules that start an agent's session, and how many of them fit.

The hook at a session's start and `kb sweep` both ask here, so they agree on what is left out.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kb.core.text import kb_command, one_line, plural
from kb.model.entry import Entry
from kb.model.upkeep import Finding

ROOM = 3300  # characters for rules. The rest of a hook's message is for its frame and warnings.
RULE_LENGTH = 400
_MARKS = len("- (critical, x1000, from ) [:]\n")  # the most that a line adds to a rule's parts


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
    """The most characters that a rule's line can take, where each `<` may become `&lt;`."""
    advice = one_line(rule.entry.advice, RULE_LENGTH)
    text = "".join((advice, rule.entry.id, rule.store, rule.origin))
    return _MARKS + len(text) + 3 * sum(map(text.count, "<＜﹤"))
