"""A session or a subagent starts: give it the rules that cannot wait for their moment."""

from __future__ import annotations

from kb.agents import reference
from kb.agents.inbox.database import Database, Notes
from kb.agents.inbox.failures import recent_in
from kb.agents.inbox.inbox import Inbox
from kb.agents.messages import START, HookEvent
from kb.api import KnowledgeBase
from kb.model.brief import RULE_LENGTH, Opening, Rule
from kb.text import one_line, plural

_MAX_WARNINGS = 2


def on_start(event: HookEvent) -> str:
    warnings: list[str] = []  # such as a store that a sparse checkout leaves out
    with (
        Database.open_or_forget(event.env) as database,
        KnowledgeBase(event.env, wait=False, notify=warnings.append) as base,
        base.one_look(),
    ):
        notes = Notes(database, event.session)
        if event.moment == START:
            if not event.resumed:  # whatever was shown has left the model's context
                notes.take("shown ")
            database.forget_old_sessions()
            base.update_indexes()  # a large build starts now, and is ready sooner for a prompt
        opening = base.opening()
        shown = f"shown rule {event.step.subagent} "
        new = [rule for rule in opening.rules if notes.add(shown + rule.entry.id)]
        base.note_briefed(rule.entry.id for rule in new)
        lines = ["Rules from past mistakes:", *map(_rule_line, new)] if new else []
        if new or (not event.resumed and (opening.waiting or opening.over_budget)):
            recent = recent_in(base.stores.project, Inbox(database).failures(), event.env.seconds())
            errors = {failure.pattern for failure in recent if failure.status == "open"}
            lines += _left_out(opening, len(errors))
    if warnings:  # last, since the end is what a message that is too long loses
        lines.append("kb cannot read everything:")
        lines += [f"- {one_line(warning, 300)}" for warning in warnings[:_MAX_WARNINGS]]
    return reference.wrap("\n".join(lines))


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
