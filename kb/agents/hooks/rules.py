"""Rules at a file, at new code or before a command, and what an agent has been told so far."""

from __future__ import annotations

import json
from functools import partial

from kb.agents import reference
from kb.agents.inbox.database import Database, Notes
from kb.agents.messages import Step
from kb.error_log import swallowing
from kb.model import decision
from kb.store.catalog.cues import as_volunteered
from kb.store.format.usage_queue import append_usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from kb.store.catalog.cues import Cued
    from kb.store.config import Stores

_MOST_AT_ONCE = 3
_MOST_ODDS_KEPT = 40
_FADING = 0.7  # of a rule's odds at each later prompt, since "yes, go on" changes no task


class Task:
    """What one agent is working on, as far as its session's prompts show."""

    def __init__(self, database: Database, session: str, subagent: str = "") -> None:
        self._notes = Notes(database, session)
        self._subagent = subagent
        kept = json.loads(self._notes.under("task odds").get("", "{}"))
        self.odds: dict[str, float] = kept.get("odds", {})
        self.words: int = kept.get("words", 0)

    def take_prompt(self, odds: dict[str, float], words: int) -> None:
        """Keep how likely each rule is, for the files and commands to come."""
        for id_, earlier in self.odds.items():
            odds[id_] = max(odds.get(id_, decision.NO_EVIDENCE), earlier - _FADING)
        best = sorted(odds, key=lambda id_: -odds[id_])[:_MOST_ODDS_KEPT]
        kept = {
            "odds": {id_: round(odds[id_], 2) for id_ in best},
            "words": words + self.words // 2,
        }
        self._notes.take("task ")
        self._notes.add("task odds", json.dumps(kept))

    def ever_shown(self) -> set[str]:
        return set(self._notes.under(f"shown rule {self._subagent} "))

    def count_shown(self) -> int:
        """Since the last prompt."""
        return len(self._notes.under(f"task shown {self._subagent} "))

    def claim(self, id_: str) -> bool:
        """Whether the rule is new to this agent. Of two hooks that race, only one is told so."""
        if is_new := self._notes.add(f"shown rule {self._subagent} {id_}"):
            self._notes.add(f"task shown {self._subagent} {id_}")
        return is_new


def rules_at_cues(cued: list[Cued], step: Step, stores: Stores, told: Iterable[str]) -> str:
    """`told` are the ids of rules that a guard has just given."""
    with Database.open_or_forget(stores.env) as database:
        if not database.durable:  # with no memory, every call would repeat them
            return ""
        task = Task(database, step.session, step.subagent)
        for id_ in told:
            task.claim(id_)
        chosen = _choose(cued, task, stores, step.call.command)
    for each, _ in chosen:
        _note_use(each, stores)
    return lines_for([rule for _, rule in chosen], "this step")


def lines_for(rules: list[dict[str, Any]], occasion: str) -> str:
    heading = f"Rules from past mistakes that bear on {occasion}:"
    return "\n".join([heading, *map(reference.explained_rule, rules)]) if rules else ""


def _choose(
    cued: list[Cued], task: Task, stores: Stores, command: str
) -> list[tuple[Cued, dict[str, Any]]]:
    chosen: list[tuple[Cued, dict[str, Any]]] = []
    known, shown = task.ever_shown(), task.count_shown()
    weighed = [(each.odds(task.odds, task.words), each) for each in cued if each.id not in known]
    for odds, each in sorted(weighed, key=lambda pair: (-pair[0], pair[1].id)):
        is_enough = partial(
            decision.is_enough,
            odds,
            shown=shown + len(chosen),
            asked=False,
            is_starter=each.store.kind == "starter",
        )
        if len(chosen) == _MOST_AT_ONCE or not is_enough(severity="critical"):
            continue
        rule = each.rule()
        if each.kind == decision.FILE:
            rule["files"] = []  # one of them is right here, though it may be about to be made
        if not is_enough(severity=rule["severity"]):
            continue
        offered = as_volunteered(rule, each.store, stores, command)
        if offered and task.claim(each.id):
            chosen.append((each, offered | {"why": each.why}))
    return chosen


def _note_use(cued: Cued, stores: Stores) -> None:
    """Being shown keeps a rule from graduating."""
    if cued.store.kind != "starter":
        with swallowing(stores.env, "queue usage", OSError):
            append_usage(cued.store, [{"day": stores.env.today(), "shown": {cued.id: 1}}])
