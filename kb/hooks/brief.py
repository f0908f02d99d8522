"""`kb brief`: the rules that matter most here, and this project's recent errors.

The hook at a session's start, in start.py, sends a shorter selection of the same rules.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from kb.actions.brief import hot_list, opening_rules
from kb.actions.browse import holders
from kb.actions.sweep.report import upkeep_due
from kb.actions.workspace import Workspace
from kb.clients import reference
from kb.core.text import one_line, plural
from kb.hooks.failure import known_fixes
from kb.learning.failures import (
    DAY,
    RECENT_DAYS,
    Failure,
    patterns_in,
    recent_in,
    without_routine,
)
from kb.learning.inbox import Inbox
from kb.learning.promote import vetted
from kb.model.advice import with_a_rule
from kb.model.brief import Rule
from kb.model.merge import audience_of

_MAX_UNRESOLVED = 5
_MAX_RESOLVED = 3

Item = dict[str, Any]


class Brief(NamedTuple):
    """The answer to `kb brief`. `sweep` counts what `kb sweep` would report, by kind."""

    project: str
    hot_list: list[Item]
    other_projects: list[Item]  # the part of the hot list that was learnt elsewhere
    unresolved: list[Item]
    resolved: list[Item]
    this_week: int
    last_week: int
    fix_rate: float | None  # of the errors of the last RECENT_DAYS
    sweep: dict[str, int]

    @property
    def text(self) -> str:
        """The whole brief in words, wrapped as reference material for an agent."""
        own = [reference.rule_line(rule) for rule in self.hot_list]
        others = [
            reference.rule_line(rule | {"origin": rule["project"]}) for rule in self.other_projects
        ]
        parts = [
            _section("Rules from past mistakes:", own),
            _section("Lessons from other projects:", others),
            _section("Unresolved errors:", [*map(_unresolved_line, self.unresolved)]),
            _section("Recently resolved:", [*map(_resolved_line, self.resolved)]),
            self._trend(),
            self._sweep_warning(),
        ]
        return reference.wrap_whole("\n".join(filter(None, parts)))

    def as_dict(self) -> dict[str, Any]:
        return {**self._asdict(), "text": self.text}

    def _trend(self) -> str:
        if self.fix_rate is None:
            return ""
        weeks = f"{plural(self.this_week, 'error')} this week, {self.last_week} the week before"
        return f"{weeks}. Fix rate over {RECENT_DAYS} days: {self.fix_rate:.0%}."

    def _sweep_warning(self) -> str:
        kinds = ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in self.sweep.items())
        return kinds and f"Upkeep is due ({kinds}); `kb sweep` explains."


def compose(workspace: Workspace, inbox: Inbox) -> Brief:
    """The brief for the workspace's project, from its stores and the inbox of failed commands."""
    moment = workspace.env.seconds()
    recent = without_routine(recent_in(workspace.stores.project, inbox.failures(), moment))
    still_open = [p.failures[0] for p in patterns_in(r for r in recent if r.status == "open")]
    still_open.sort(key=lambda failure: failure.rank)
    fixed = [failure for failure in recent if failure.fixed_time]
    resolved = sorted((p.example for p in patterns_in(fixed)), key=lambda r: -r.fixed_time)
    weeks_ago = [(moment - failure.time) // (7 * DAY) for failure in recent]
    return Brief(
        workspace.project,
        *_rules(workspace),
        unresolved=[
            _unresolved(failure, workspace, inbox) for failure in still_open[:_MAX_UNRESOLVED]
        ],
        resolved=[
            _item(failure) | {"fix": vetted(failure, workspace).fix}
            for failure in resolved[:_MAX_RESOLVED]
        ],
        this_week=weeks_ago.count(0),
        last_week=weeks_ago.count(1),
        fix_rate=round(len(fixed) / len(recent), 2) if recent else None,
        sweep=dict(upkeep_due(workspace)),
    )


def _rules(workspace: Workspace) -> tuple[list[Item], list[Item]]:
    """The rules learnt in this project, and those learnt in others.

    They include any that the start hook sends and the hot list has no room for.
    """
    entries = {entry.id: with_a_rule(entry) for entry in hot_list(workspace)}
    entries |= {rule.entry.id: rule.entry for rule in opening_rules(workspace).rules}
    own: list[Item] = []
    others: list[Item] = []
    for id_, store in holders(workspace, entries).items():
        rule = Rule(
            entries[id_], store.name, workspace.stores.origin(store, audience_of(entries[id_]))
        )
        (others if workspace.project and rule.origin else own).append(rule.as_dict())
    return own, others


def _item(failure: Failure) -> Item:
    return {"id": failure.id, "summary": failure.summary, "command": failure.command}


def _unresolved(failure: Failure, workspace: Workspace, inbox: Inbox) -> Item:
    fixes = [hit.fix for hit in known_fixes(workspace, failure) if hit.fix]
    earlier = inbox.earlier_fix(failure)
    return _item(failure) | {
        "severity": failure.severity,
        "locations": list(failure.diagnosis.locations),
        "fix": fixes[0] if fixes else vetted(earlier, workspace).fix if earlier else "",
    }


def _unresolved_line(error: Item) -> str:
    where = "".join(f" at {one_line(place, 80)}" for place in error["locations"][:1])
    fix = error["fix"] and f" Known fix: {one_line(error['fix'], 120)}"
    command = one_line(error["command"], 50)
    said = f"{one_line(error['summary'], 110)}{where}, from `{command}`.{fix}"
    return f"- ({error['severity']}) {said} [inbox:{error['id']}]"


def _resolved_line(error: Item) -> str:
    fix = error["fix"] and f". Fix: {one_line(error['fix'], 120)}"
    return f"- {one_line(error['summary'], 90)}{fix} [inbox:{error['id']}]"


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, *lines]) if lines else ""
