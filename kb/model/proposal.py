"""A change to the store that learning suggests, and a person or a setting accepts."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from kb.model.entry import Entry

ADD = "add"  # a new lesson; a sighting if it turns out to be known
WORKAROUND = "workaround"  # the same, but `id` is the name that every clone gives it
SEEN = "seen"  # a known lesson has come up again
REFINE = "refine"  # a better rule, or a scope
RULE = "rule"  # one of the rules that a draft holds
DROP = "drop"  # a draft holds none
MERGE = "merge"  # `id` says what `other` says
CONTRADICTS = "contradicts"  # `id` says the opposite of `other`

HIDDEN = "…"  # for what is left out of a workaround that nobody has read

_RULE_WORDS = range(3, 61)


class Proposal(NamedTuple):
    action: str
    id: str = ""
    fields: Mapping[str, Any] = {}  # as `capture` takes them
    other: str = ""
    sessions: tuple[str, ...] = ()  # of agents, in which the mistake was made
    evidence: tuple[
        str, ...
    ] = ()  # the worksheet's items, or the inbox's records, that it rests on
    notes: tuple[str, ...] = ()  # what kb found as it checked, and what it left out
    # For a workaround: what other clones' sightings must share, and the sessions that it helped.
    signature: str = ""
    witnesses: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        about = {"action": self.action, "id": self.id, "other": self.other}
        lists = {"evidence": list(self.evidence), "notes": list(self.notes)}
        return about | {"fields": dict(self.fields), "sessions": len(self.sessions)} | lists


def has_weak_rule(entry: Entry) -> bool:
    """Whether there is no line that an agent could act on, as far as length alone can tell."""
    return entry.draft or not entry.gives_a_rule or len(entry.rule.split()) not in _RULE_WORDS


def needs_refining(entry: Entry) -> bool:
    scope = (entry.applies, entry.example_tasks, entry.standing, entry.code)
    is_placed = any((*scope, entry.guards, entry.when))
    return entry.status == "active" and (has_weak_rule(entry) or not is_placed)
