"""What lints do at each moment of a session. Any of the moments may be missing.

| Moment | Work |
|---|---|
| A start, a prompt, or else the first tool call | Take a baseline of the work tree |
| After an edit | Lint the file, and tell what the edit brought |
| The end of a turn | Lint all that differs from the baseline, and perhaps send the agent back |

This runs around every tool call, so git and the linter are loaded only when there is work for them.
"""

from __future__ import annotations

import os
from collections.abc import Iterable

from kb.clients import messages
from kb.clients.base import Client
from kb.clients.messages import FAILED, HookEvent, Reply, users_words
from kb.core.files import MAX_FILE_BYTES, read_code
from kb.core.lints import Check
from kb.core.project import repository_root
from kb.core.text import encodable
from kb.error_log import swallowing
from kb.hooks.lints.baselines import ACTIVE, ENDED, READY, Baseline
from kb.learning.database import Database, Kind, Notes, checksum

_MOST_PATHS = 20  # of one call
_FAILED = "The code was not linted, because of an error. `kb doctor` says why."


def lints_at(event: HookEvent, client: Client, session: object = None) -> Reply:
    """What lints have to say about an event, which is usually nothing. A failure is said too."""
    with swallowing(event.env, "lints", Exception):
        if event.moment == messages.TURN_END:
            from kb.hooks.lints.turn_end import end_turn

            return end_turn(event, client)
        if event.moment == messages.AFTER_TOOL:
            return _after_tool(event)
        _before_work(event)
        return Reply()
    if event.moment == messages.TURN_END:
        return Reply(notice=f"kb: {_FAILED}")
    event.env.gaps.append(_FAILED)
    return Reply()


def _before_work(event: HookEvent) -> None:
    """See that each repository which the agent may now change has a baseline."""
    # A person has had the work tree since the agent last did, even if that turn was interrupted.
    is_new_turn = not event.step.subagent and (event.resumed or bool(users_words(event.prompt)))
    if is_new_turn:
        with Database.open_or_forget(event.env) as database:
            Notes(database, event.session).take(Kind.SENT_BACK, "")  # it may have its own return
    is_tool = event.moment == messages.BEFORE_TOOL
    for baseline in _baselines(event):
        has_one = baseline.activate(READY) if is_tool else baseline.state in (READY, ACTIVE)
        if is_new_turn or not has_one:
            from kb.hooks.lints.work import begin_turn  # once in a turn

            begin_turn(event, baseline.root, ACTIVE if is_tool else READY)


def _after_tool(event: HookEvent) -> Reply:
    step = event.step
    for baseline in _baselines(event):
        if not baseline.activate(READY, ENDED):
            from kb.hooks.lints.work import begin_late  # no hook came before this one

            begin_late(event, baseline.root)
    if not step.call.paths or step.outcome == FAILED:
        return Reply()
    from kb.hooks.lints.place import Place, by_project  # most calls are no edit

    said = []
    for root, paths in by_project(event, step.call.paths).items():
        with Place(event, root) as place:
            if not place.may_lint(paths):
                continue
            checks = {path: place.checks_for(path) for path in paths}
            texts = {path: read_code(os.path.join(root, path)) for path in paths if checks[path]}
            is_first = bool(texts) and _are_untried(event, checks.values())
            if is_first or any(_may_match(checks[at], data or b"") for at, data in texts.items()):
                from kb.hooks.lints.edit import lint_edit

                said.append(lint_edit(event, place, texts, verifies=is_first))
    notice = next((each.notice for each in said if each.notice), "")
    return Reply("\n".join(each.text for each in said if each.text), notice=notice)


def _baselines(event: HookEvent) -> list[Baseline]:
    """A baseline for the repository of the agent's folder, and for any other that its call names.

    A home folder that is kept in git is no project, and too large to look through.
    """
    call, start = event.step.call, event.step.cwd or event.env.cwd
    if event.step.reads:
        return []
    named = ("", *(each.works_in for each in call.commands), *call.changed_paths)
    paths = (
        encodable(each[:4096]).replace("\0", "")
        for each in list(dict.fromkeys(named))[:_MOST_PATHS]
    )
    roots = {repository_root(os.path.join(start, os.path.expanduser(path))) for path in paths}
    projects = filter(None, roots - {os.path.realpath(event.env.home)})
    return [Baseline(event.env, event.session, root) for root in projects]


def _are_untried(event: HookEvent, checks: Iterable[list[Check]]) -> bool:
    """Whether the session meets these lints for the first time, so that a broken one is news.

    The starter pack's are known to be sound, so a project with none of its own tries none.
    """
    own = [str(check.lint) for some in checks for check in some if check.store != "starter"]
    if not own:
        return False
    with Database.open_or_forget(event.env) as database:
        return Notes(database, event.session).add(Kind.LINTS_TRIED, checksum(*own))


def _may_match(checks: list[Check], data: bytes) -> bool:
    """Whether a file is worth the linter's time, if only to say why it cannot be checked."""
    if len(data) > MAX_FILE_BYTES or b"\0" in data:
        return True
    text = data.decode(errors="replace").lower()
    return any("needs" not in check.lint and check.could_match(text) for check in checks)
