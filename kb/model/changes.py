"""A change that learning proposes, and which entries need one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from kb.model.entry import Entry
from kb.model.values import as_json

# What a Proposal may ask for.
ADD = "add"  # a new lesson; a sighting if it turns out to be known
WORKAROUND = "workaround"  # the same, but `id` is the name that every clone gives it
SEEN = "seen"  # a known lesson has come up again
REFINE = "refine"  # a better rule, or a scope
RULE = "rule"  # one of the rules that a draft holds
DROP = "drop"  # a draft holds none
MERGE = "merge"  # `id` says what `other` says
CONTRADICTS = "contradicts"  # `id` says the opposite of `other`

HIDDEN = "…"  # for what is left out of a workaround that nobody has read

RULE_WORDS = range(3, 61)


class Proposal(NamedTuple):
    """A change to the store that learning suggests, and that a person or a setting may accept."""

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
    said: tuple[str, ...] = ()  # the user's words that it cites, for a reader to check it against
    # For lints: the commits or changes to prove them on, the `lint.proof.Proof` of each, and the
    # keys of the entry's own that they take the place of.
    fixes: tuple[Any, ...] = ()
    proofs: tuple[Any, ...] = ()
    replaces: tuple[str, ...] = ()

    def as_dict(self) -> dict[str, Any]:
        about = {"action": self.action, "id": self.id, "other": self.other}
        lists = {
            "evidence": list(self.evidence),
            "notes": list(self.notes),
            "said": list(self.said),
            "proofs": as_json(self.proofs),
        }
        return about | {"fields": dict(self.fields), "sessions": len(self.sessions)} | lists


def has_weak_rule(entry: Entry) -> bool:
    """Whether the entry lacks a line that an agent could act on, judged mostly by its length."""
    return entry.draft or not entry.gives_a_rule or len(entry.rule.split()) not in RULE_WORDS


def needs_refining(entry: Entry) -> bool:
    """Whether an active entry has a weak rule, or does not say where it applies.

    A guard or a lint says so: each brings the rule up where it matches.
    """
    scope = (entry.applies, entry.example_tasks, entry.standing, entry.code)
    is_placed = any((*scope, entry.guards, entry.lint, entry.when))
    return entry.status == "active" and (has_weak_rule(entry) or not is_placed)
