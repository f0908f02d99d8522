"""A session or a subagent starts: give it the rules that cannot wait for their moment."""

from __future__ import annotations

from typing import Any, NamedTuple

from kb.actions.brief import hot_list, note_briefed, opening_rules, upkeep_due
from kb.actions.browse import holders
from kb.actions.workspace import Workspace
from kb.clients import claude_code, reference
from kb.clients.base import Client
from kb.clients.messages import START, HookEvent
from kb.core.text import one_line, plural
from kb.hooks import before_tool, session
from kb.hooks.failure import known_fixes
from kb.hooks.rules import Told
from kb.learning.database import IN_CONTEXT, Database, Notes
from kb.learning.failures import (
    DAY,
    RECENT_DAYS,
    Failure,
    patterns_in,
    read_failures,
    recent_in,
    without_routine,
)
from kb.learning.inbox import Inbox
from kb.learning.promote import vetted
from kb.learning.workarounds import Workaround, Workarounds
from kb.model.brief import RULE_LENGTH, Opening, Rule
from kb.model.merge import audience_of
from kb.store.config import Stores

_MAX_WARNINGS = 2
_MAX_WORKAROUNDS = 3


def on_start(event: HookEvent, client: Client) -> str:
    warnings: list[str] = []  # such as a store that a sparse checkout leaves out
    with (
        Database.open_or_forget(event.env) as database,
        Workspace(event.env, notify=warnings.append) as workspace,
        workspace.one_look(),
    ):
        notes = Notes(database, event.session)
        if event.moment == START:
            if not event.resumed:  # whatever was shown has left the model's context
                notes.forget(*IN_CONTEXT)
            session.note(notes, event.env)
            claude_code.unmark_session(event.env, event.session)  # its last server may have died
            database.forget_old_sessions()
            _index_new_entries(workspace)
        opening = opening_rules(workspace)
        told = Told(notes, event.step.subagent)
        new = [rule for rule in (*opening.rules, *opening.spare) if told.add(rule.entry.id)]
        note_briefed(workspace, [rule.entry.id for rule in new if rule in opening.rules])
        lines = ["Rules from past mistakes:", *map(_rule_line, new)] if new else []
        known = Workarounds(database).of(workspace.project)
        confirmed = [one for one in known if _is_news(one, opening, workspace.stores)][
            :_MAX_WORKAROUNDS
        ]
        if news := [one for one in confirmed if told.add(one.id)]:
            lines += ["Workarounds learnt in this project:", *map(before_tool.line, news)]
        if new or (not event.resumed and (opening.waiting or opening.over_budget)):
            recent = recent_in(
                workspace.stores.project, read_failures(database), event.env.seconds()
            )
            errors = {each.pattern for each in without_routine(recent) if each.status == "open"}
            lines += _left_out(opening, len(errors))
        session.unheard(warnings, notes, event)  # no later hook need repeat them
    if warnings:  # last, since the end is what a message that is too long loses
        lines.append("kb cannot read everything:")
        lines += [f"- {one_line(warning, 300)}" for warning in warnings[:_MAX_WARNINGS]]
    is_with_the_user = event.moment == START and not event.resumed
    return reference.wrap("\n".join(lines), _on_corrections(event, client) * is_with_the_user)


def _index_new_entries(workspace: Workspace) -> None:
    """After a clone or a pull, start on the index now, so that it is ready for the first prompt."""
    if any(catalog.has_read_files for catalog in workspace.catalogs()):
        from kb.actions.preflight import update_indexes  # a cache miss; the brief needs no Whoosh

        update_indexes(workspace)


def _on_corrections(event: HookEvent, client: Client) -> str:
    """The agent knows when it has been corrected. No list of phrases does."""
    way = (
        "kb's capture tool" if client.has_kb_tools(event.env) else "`kb capture TITLE --rule RULE`"
    )
    return f"kb: if the user corrects you in a way that outlasts this task, record it with {way}."


def _is_news(workaround: Workaround, opening: Opening, stores: Stores) -> bool:
    """One that waits for its error needs no place. Another clone may have made an entry of it."""
    is_general = bool(workaround.guard) or workaround.is_formatter
    is_a_rule = any(workaround.command in rule.entry.advice for rule in opening.rules)
    return is_general and not is_a_rule and before_tool.is_for_all(workaround, stores)


def _rule_line(rule: Rule) -> str:
    return reference.rule_line(rule.as_dict() | {"origin": rule.origin}, RULE_LENGTH)


def _left_out(opening: Opening, errors: int) -> list[str]:
    parts = [
        (opening.over_budget, f"{plural(opening.over_budget, 'rule')} over the budget"),
        (opening.waiting, f"{plural(opening.waiting, 'scoped rule')} for later"),
        (errors, plural(errors, "unresolved error")),
    ]
    said = "; ".join(text for count, text in parts if count)
    return [f"Left out: {said}. `kb brief` has more."] if said else []


# `kb brief`: the hot list and this project's recent errors. hooks/start.py sends a part of it.

_MAX_UNRESOLVED = 5
_MAX_RESOLVED = 3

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
    """This project's and the others'. A hook may send some that the hot list has no place for."""
    entries = {entry.id: entry for entry in hot_list(workspace)}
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
