"""What lints do at each moment of a session. Any of the moments may be missing.

| Moment | Work |
|---|---|
| A start or a prompt | Note the time, or take a baseline if no hook may come before the next tool |
| The first tool call that can write | Take a baseline of the work tree, if there is none |
| After an edit | Lint the file, and tell what the edit brought |
| The end of a turn | Lint all that differs from the baseline, and perhaps send the agent back |

This runs around every tool call, so git and the linter are loaded only when there is work for them.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

from kb.clients.base import Client
from kb.clients.messages import (
    AFTER_TOOL,
    BEFORE_TOOL,
    FAILED,
    TURN_END,
    HookEvent,
    Reply,
    users_words,
)
from kb.core.files import MAX_FILE_BYTES, read_code
from kb.core.project import repository_root
from kb.core.text import encodable, is_binary
from kb.hooks.lints.baselines import ACTIVE, ENDED, READY, Baseline, sends_all_events
from kb.hooks.lints.project import LintedProject, by_project
from kb.hooks.session import Session
from kb.learning.database import Kind, checksum

_MOST_PATHS = 20  # of one call
_FAILED = "The code was not linted, because of an error. `kb doctor` says why."


def lints_at(event: HookEvent, client: Client, session: Session) -> Reply:
    """What lints have to say about an event, which is usually nothing. A failure is said too."""
    with session.despite_errors("lints"):
        if event.moment == TURN_END:
            from kb.hooks.lints.replies import reply_to_a_turn

            return reply_to_a_turn(event, client, session)
        if _begins_a_turn(event):
            session.notes.take(Kind.SENT_BACK, "")  # each turn may be sent back once
        keep_baselines(event, client)
        return _after_a_call(event, session) if event.moment == AFTER_TOOL else Reply()
    if event.moment == TURN_END:
        return Reply(notice=f"kb: {_FAILED}")
    event.env.gaps.append(_FAILED)
    return Reply()


# Baselines


def keep_baselines(event: HookEvent, client: Client) -> None:
    """See that each repository which the agent may change has a baseline.

    At the end of a turn, call this only if a tool has run: it counts as the hook after that tool.
    """
    for root in _repositories_of(event):
        baseline = Baseline(event.env, event.session, root)
        if event.moment == BEFORE_TOOL:
            is_kept = baseline.activate(READY)
        elif event.moment in (AFTER_TOOL, TURN_END):
            is_kept = baseline.activate(READY, ENDED)
        elif baseline.state in (READY, ACTIVE) and not _begins_a_turn(event):
            is_kept = True  # such as a subagent's start, in the midst of a turn
        elif is_kept := baseline.state != ACTIVE and _can_wait_for_a_tool(event, client, root):
            baseline.mark()
        if not is_kept:
            from kb.hooks.lints.work import take_baseline  # once in a turn

            take_baseline(event, root)


def _begins_a_turn(event: HookEvent) -> bool:
    """Whether a person has had the work tree since the agent last did."""
    return not event.step.subagent and (event.resumed or bool(users_words(event.prompt)))


def _can_wait_for_a_tool(event: HookEvent, client: Client, root: str) -> bool:
    """Whether a baseline can be left to the first tool call. The model waits for this hook."""
    if client.reports_every_write and sends_all_events(client, event):
        return True
    with LintedProject(event, root) as project:
        return not project.had_lints()


def _repositories_of(event: HookEvent) -> set[str]:
    """The root of the repository that the agent is in, and of any other that its call names.

    A home folder that is kept in git is no project, and too large to look through.
    """
    call, start = event.step.call, event.step.cwd or event.env.cwd
    if event.step.reads:
        return set()
    named = ("", *(each.works_in for each in call.commands), *call.changed_paths)
    paths = (
        encodable(each[:4096]).replace("\0", "")
        for each in list(dict.fromkeys(named))[:_MOST_PATHS]
    )
    roots = (repository_root(os.path.join(start, os.path.expanduser(path))) for path in paths)
    return set(filter(None, roots)) - {os.path.realpath(event.env.home)}


# Edits


def _after_a_call(event: HookEvent, session: Session) -> Reply:
    """The findings of an edit. Any other call has none."""
    reply, edited = Reply(), () if event.step.outcome == FAILED else event.step.call.paths
    for root, paths in by_project(event, edited).items():
        with LintedProject(event, root) as project:
            covered = project.covered(paths)
            texts = {path: read_code(os.path.join(root, path)) for path in covered}
            verifies = _meets_new_lints(project, covered, session)
            if verifies or any(_is_worth_linting(project, *each) for each in texts.items()):
                from kb.hooks.lints.replies import reply_to_an_edit

                reply |= reply_to_an_edit(event, project, session, texts, verifies=verifies)
    return reply


def _meets_new_lints(project: LintedProject, paths: Iterable[str], session: Session) -> bool:
    """Whether these files' lints are new to the session, which has yet to hear of a broken one.

    The starter pack's are known to be sound, so a project with none of its own tries none.
    """
    checks = (check for path in paths for check in project.checks_for(path))
    own = [str(check.lint) for check in checks if check.store != "starter"]
    return bool(own) and session.notes.add(Kind.LINTS_TRIED, checksum(*own))


def _is_worth_linting(project: LintedProject, path: str, data: bytes | None) -> bool:
    """Whether a lint might match in a file, or the agent must hear why it cannot be checked."""
    data = data or b""
    return len(data) > MAX_FILE_BYTES or is_binary(data) or project.could_match(path, data)
