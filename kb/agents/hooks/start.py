"""The brief that starts an agent session: the hot list, and this project's recent errors."""

from __future__ import annotations

from typing import Any, NamedTuple

from kb.agents import reference
from kb.agents.hooks.failure import known_fixes
from kb.agents.inbox.database import Database, Notes
from kb.agents.inbox.failures import DAY, Failure, patterns_in
from kb.agents.inbox.inbox import Inbox, vetted
from kb.agents.messages import HookEvent
from kb.api import KnowledgeBase
from kb.model.entry import Entry
from kb.text import one_line, plural

RECENT_DAYS = 30
_MAX_UNRESOLVED = 5
_MAX_RESOLVED = 3
_MAX_WARNINGS = 2
_RULE_LENGTH = 220
_OTHERS = "Lessons from other projects:"

Item = dict[str, Any]


class Brief(NamedTuple):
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
        return self.text_with([])

    def text_with(self, warnings: list[str]) -> str:
        """What the model reads. Each part has its share of the room, and rules get what is left."""
        errors = [
            _section(
                "kb cannot read everything:", [f"- {one_line(w, 300)}" for w in warnings], 700
            ),
            _section("Unresolved errors:", [*map(_unresolved_line, self.unresolved)], 800),
            _section("Recently resolved:", [*map(_resolved_line, self.resolved)], 500),
            self._trend(),
            self._sweep_warning(),
        ]
        own, others = (
            [reference.rule_line(rule, _RULE_LENGTH) for rule in rules]
            for rules in (self.hot_list, self.other_projects)
        )
        room = reference.ROOM - sum(len(part) + 1 for part in errors) - 2
        reserved = len(_section(_OTHERS, others, room // 4))
        rules = _section("Rules from past mistakes:", own, room - reserved)
        lessons = _section(_OTHERS, others, room - len(rules))
        return reference.wrap("\n".join(filter(None, [rules, lessons, *errors])))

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


def on_start(event: HookEvent) -> str:
    with Database.open_or_forget(event.env) as database:
        if not event.resumed:  # whatever was shown has left the model's context
            Notes(database, event.session).take("shown ")
        database.forget_old_sessions()
        warnings: list[str] = []  # such as a store that a sparse checkout leaves out
        opened = KnowledgeBase(event.env, wait=False, notify=warnings.append)
        with opened as base, base.one_look():
            base.update_indexes()  # a large build starts now, and is ready sooner for a prompt
            brief = compose(base, Inbox(database))
            text = brief.text_with(warnings[:_MAX_WARNINGS])
            ids = (rule["id"] for rule in brief.hot_list + brief.other_projects)
            base.note_briefed(id_ for id_ in ids if id_ in text)
            return text


def compose(base: KnowledgeBase, inbox: Inbox) -> Brief:
    moment = base.stores.env.seconds()
    recent = [
        failure
        for failure in inbox.failures()
        if failure.project == base.project
        and failure.command  # a missed edit is over once its session is
        and failure.status != "dismissed"
        and moment - max(failure.last_time, failure.fixed_time) <= RECENT_DAYS * DAY
    ]
    still_open = [p.failures[0] for p in patterns_in(r for r in recent if r.status == "open")]
    still_open.sort(key=lambda failure: failure.rank)
    fixed = [failure for failure in recent if failure.fixed_time]
    resolved = sorted((p.example for p in patterns_in(fixed)), key=lambda r: -r.fixed_time)
    weeks_ago = [(moment - failure.time) // (7 * DAY) for failure in recent]
    return Brief(
        base.project,
        *_rules(base.hot_list(), base),
        unresolved=[_unresolved(failure, base, inbox) for failure in still_open[:_MAX_UNRESOLVED]],
        resolved=[
            _item(failure) | {"fix": vetted(failure, base).fix}
            for failure in resolved[:_MAX_RESOLVED]
        ],
        this_week=weeks_ago.count(0),
        last_week=weeks_ago.count(1),
        fix_rate=round(len(fixed) / len(recent), 2) if recent else None,
        sweep=dict(base.upkeep_due()),
    )


def _rules(entries: list[Entry], base: KnowledgeBase) -> tuple[list[Item], list[Item]]:
    own: list[Item] = []
    others: list[Item] = []
    stores = base.holders(entry.id for entry in entries)
    for entry in entries:
        store = stores[entry.id]
        is_own = not base.project or entry.project in ("", base.project) or store.kind == "project"
        rule = {key: getattr(entry, key) for key in ("id", "severity", "xN", "project")}
        (own if is_own else others).append(rule | {"rule": entry.advice, "store": store.name})
    return own, others


def _item(failure: Failure) -> Item:
    return {"id": failure.id, "summary": failure.summary, "command": failure.command}


def _unresolved(failure: Failure, base: KnowledgeBase, inbox: Inbox) -> Item:
    fixes = [hit.fix for hit in known_fixes(base, failure) if hit.fix]
    earlier = inbox.earlier_fix(failure)
    return _item(failure) | {
        "severity": failure.severity,
        "locations": list(failure.diagnosis.locations),
        "fix": fixes[0] if fixes else vetted(earlier, base).fix if earlier else "",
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


def _section(heading: str, lines: list[str], room: int) -> str:
    """As many of the lines as fit, and the number of those that do not."""
    lines = [reference.defuse(line) for line in lines]  # now, since it lengthens them
    for shown in range(min(len(lines), room // 20), 0, -1):
        more = [f"- and {len(lines) - shown} more"] if shown < len(lines) else []
        if len(text := "\n".join([heading, *lines[:shown], *more])) <= room:
            return text
    return ""
