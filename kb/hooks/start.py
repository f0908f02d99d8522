"""A session or a subagent starts: give it the rules that apply to all of its work.

Rules about certain files or commands wait for those, unless there is room to spare. The client
waits for this hook, so it imports nothing that searches, diagnoses or writes.
"""

from __future__ import annotations

from kb.actions.brief import note_briefed, opening_without
from kb.actions.workspace import Workspace
from kb.clients import claude_code, reference
from kb.clients.base import Client
from kb.clients.messages import START, HookEvent, Reply
from kb.core.project import project_at
from kb.core.text import one_line, plural
from kb.hooks.published import Loaded, note_loaded
from kb.hooks.rules import Told
from kb.hooks.session import Session
from kb.hooks.workarounds import is_worth_volunteering, workaround_line
from kb.learning.database import IN_CONTEXT, Kind
from kb.learning.failures import read_failures, recent_in, without_routine
from kb.learning.waiting import COMMITS, SESSIONS, Waiting
from kb.learning.workarounds import CALL, Workaround, Workarounds
from kb.model.brief import RULE_LENGTH, Opening, Rule
from kb.store.config import Stores

_MAX_WARNINGS = 2
_MAX_WORKAROUNDS = 3
_CAN_BE_ASKED = ("claude-code", "codex", "gemini-cli")  # by `kb learn --with`


def on_start(event: HookEvent, client: Client, session: Session) -> Reply:
    """The opening text for an agent and, as a session starts, any reminder for the user."""
    opening, reminder = _opening(event, client, session), ""
    if event.moment == START:
        with session.despite_errors("the reminder"):
            reminder = _reminder(client, session)
    if reminder and not client.shows_notices:
        return Reply(f"{opening}\nkb: Tell the user this, and do not run it. {reminder}".strip())
    return Reply(opening, notice=reminder)


def _opening(event: HookEvent, client: Client, session: Session) -> str:
    """The rules and confirmed workarounds that the agent has not had, and what was left out."""
    warnings: list[str] = []  # such as a store that a sparse checkout leaves out
    with Workspace(event.env, notify=warnings.append) as workspace, workspace.one_look():
        told, loaded, project = Told(session), Loaded(set(), set()), workspace.stores.project
        if event.moment == START:
            _begin(session, is_resumed=event.resumed)
            _index_new_entries(workspace)
        with session.despite_errors("published rules"):
            loaded = note_loaded(workspace, event, client, told)
        opening = opening_without(workspace, loaded.now, loaded.later)
        new = [rule for rule in (*opening.rules, *opening.spare) if told.add(rule.entry.id)]
        note_briefed(workspace, [rule.entry.id for rule in new if rule in opening.rules])
        lines = ["Rules from past mistakes:", *map(_rule_line, new)] if new else []
        known = Workarounds(session.database).of(project.name)
        confirmed = [one for one in known if _is_news(one, opening, workspace.stores)]
    if news := [one for one in confirmed[:_MAX_WORKAROUNDS] if told.add(one.id)]:
        lines += ["Workarounds learnt in this project:", *map(workaround_line, news)]
    if new or (not event.resumed and (opening.waiting or opening.over_budget)):
        recent = recent_in(project, read_failures(session.database), event.env.seconds())
        errors = {each.pattern for each in without_routine(recent) if each.status == "open"}
        lines += _left_out(opening, len(errors))
    lines += filter(None, [loaded.warning])
    if warnings:  # last, since the end is what a message that is too long loses
        session.unheard(warnings)  # no later hook need repeat them
        lines.append("kb cannot read everything:")
        lines += [f"- {one_line(warning, 300)}" for warning in warnings[:_MAX_WARNINGS]]
    is_with_the_user = event.moment == START and not event.resumed
    return reference.wrap("\n".join(lines), _on_corrections(event, client) * is_with_the_user)


def _begin(session: Session, *, is_resumed: bool) -> None:
    """Forget what no longer holds from an earlier start, and note where the session works."""
    if not is_resumed:  # whatever was shown has left the model's context
        session.notes.forget(*IN_CONTEXT)
    session.notes.forget(Kind.CLIENT_LOADS)
    session.note_whereabouts()
    claude_code.unmark_session(session.env, session.id)  # its last server may have died
    session.database.forget_old_sessions()


def _reminder(client: Client, session: Session) -> str:
    """A line for the user, once, when enough evidence waits for `kb learn`; or else "".

    turn_end.py does the counting, so that a start only has to read the counts.
    """
    news = Waiting(session.database, project_at(session.env).name).news()
    way = f"--with {client.name}" if client.name in _CAN_BE_ASKED else "--worksheet"
    commands = {SESSIONS: f"kb learn {way}", COMMITS: f"kb learn --commits {way}"}
    return " ".join(
        f"kb can look for lessons in {what}: run `{commands[kind]}`." for kind, what in news.items()
    )


def _index_new_entries(workspace: Workspace) -> None:
    """After a clone or a pull, start on the index now, so that it is ready for the first prompt."""
    if any(catalog.has_read_files for catalog in workspace.catalogs()):
        workspace.corpus().update()  # only now is Whoosh loaded: the brief needs none


def _on_corrections(event: HookEvent, client: Client) -> str:
    """A line that asks the agent to record the user's corrections.

    The agent knows when it has been corrected, which no list of phrases could tell.
    """
    way = (
        "kb's capture tool" if client.has_kb_tools(event.env) else "`kb capture TITLE --rule RULE`"
    )
    return f"kb: if the user corrects you in a way that outlasts this task, record it with {way}."


def _is_news(workaround: Workaround, opening: Opening, stores: Stores) -> bool:
    """Whether a workaround belongs in the opening text.

    One that can only be recognised by its error is told when that error comes. That cannot be
    done for an MCP call in Codex, which runs no hook after one that fails. One that an opening rule
    already names is left out: another clone may have made an entry of it.
    """
    is_general = bool(workaround.guard) or workaround.is_formatter or workaround.kind == CALL
    is_a_rule = any(workaround.command in rule.entry.advice for rule in opening.rules)
    return is_general and not is_a_rule and is_worth_volunteering(workaround, stores)


def _rule_line(rule: Rule) -> str:
    return reference.rule_line(rule.as_dict() | {"origin": rule.origin}, RULE_LENGTH)


def _left_out(opening: Opening, errors: int) -> list[str]:
    """A line that counts what the opening text omits, or no line if it omits nothing."""
    parts = [
        (opening.over_budget, f"{plural(opening.over_budget, 'rule')} over the budget"),
        (opening.waiting, f"{plural(opening.waiting, 'scoped rule')} for later"),
        (errors, plural(errors, "unresolved error")),
    ]
    said = "; ".join(text for count, text in parts if count)
    return [f"Left out: {said}. `kb brief` has more."] if said else []
