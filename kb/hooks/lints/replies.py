"""Lints an edit, or all that a turn has changed, and answers the client."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress

from kb.clients import reference
from kb.clients.base import Client
from kb.clients.messages import SENT_BACK, HookEvent, Reply
from kb.core.project import project_root
from kb.hooks.lints.baselines import active_roots
from kb.hooks.lints.project import LintedProject
from kb.hooks.lints.review import TOLD, Ledger, Review, by_key, first_few, roots_with_findings
from kb.hooks.lints.telling import Message
from kb.hooks.lints.work import finish_turn, git_of, load_baseline, text_before
from kb.hooks.session import Session
from kb.learning.database import Kind
from kb.lint.linter import Linter
from kb.store.git.repository import GitFailed
from kb.store.git.versions import by_hand

# Each counts from the end of the time for reading entries, when a hook has two or six seconds left.
_SECONDS_FOR_AN_EDIT, _SECONDS_FOR_A_TURN = 1.2, 4.0


def reply_to_an_edit(
    event: HookEvent,
    project: LintedProject,
    session: Session,
    texts: Mapping[str, bytes | None],
    *,
    verifies: bool,
) -> Reply:
    """The new findings in these files, and what could not be checked, if there is anything.

    `texts` are the files as they are on disk. With `verifies`, every lint that covers them is
    tried, even one whose words they lack.
    """
    shown = {path: text_before(event.step, data) for path, data in texts.items()}
    is_exact = None not in shown.values()
    before = shown if is_exact else _as_the_turn_began(project, texts)
    checks = dict.fromkeys(check for path in texts for check in project.checks_for(path))
    linter = Linter(checks, event.env.deadline + _SECONDS_FOR_AN_EDIT)
    if verifies:
        linter.verify()
    change = {path: (before.get(path, data), data) for path, data in texts.items()}
    found = linter.in_change(change, judges_needs=False)
    new = {each for each in first_few(found) if not each.is_ignored}
    if not (new or linter.problems or linter.skipped) or not (own := _by_hand(project, texts)):
        return Reply()
    ledger, message = Ledger(session, project.root), Message(session.notes, event.step.call.text)
    keys = {
        finding: key
        for key, finding in by_key(linter.matches, found).items()
        if finding in new and finding.file.path in own
        # Without the text before this very edit, an earlier edit's findings seem new again.
        if is_exact or key not in ledger.rows
    }
    for finding in message.add(project, keys, linter.matches):
        if keys[finding] not in ledger.rows:
            ledger.put(keys[finding], finding, TOLD)
    message.add_troubles(linter)
    return message.as_reply("This edit may repeat a past mistake:")


def reply_to_a_turn(event: HookEvent, client: Client, session: Session) -> Reply:
    """A reply that sends the agent back, or that only has a notice of what was not checked.

    A subagent shares the work tree with others, so it answers only for its own edits.
    """
    env, notes, is_main = event.env, session.notes, not session.subagent
    # Not every client remembers that it was sent back. With no database, nor would kb.
    was_sent_back = notes.take(Kind.SENT_BACK, session.subagent) and not event.is_first_stop
    may_send_back = event.may_go_on and session.database.durable and not was_sent_back
    message, with_findings = Message(notes), roots_with_findings(notes)
    for root in sorted({project_root(env.cwd), *active_roots(env, session.id), *with_findings}):
        with LintedProject(event, root) as project:
            work = finish_turn(event, project, client) if is_main else None
            if root in with_findings or (work and work.change):
                linter = Linter(project.checks, env.deadline + _SECONDS_FOR_A_TURN)
                review = Review(project, session, linter, work)
                if may_send_back:
                    review.tell(message)
                review.settle(is_over=is_main and not message.findings)
                if client.shows_notices or may_send_back:
                    message.add_troubles(linter)
    # Where the user would see no notice, the agent has to pass on what was not checked.
    if message.findings or (message.troubles() and not client.shows_notices):
        notes.put(Kind.SENT_BACK, session.subagent, "yes")
        return Reply(SENT_BACK) | message.as_reply("This turn's changes may repeat a past mistake:")
    gaps = session.new_gaps() if client.shows_notices else ""
    return Reply(notice=reference.defuse("\n".join(filter(None, (message.troubles(), gaps)))))


def _as_the_turn_began(project: LintedProject, paths: Collection[str]) -> dict[str, bytes | None]:
    """The files' texts in the baseline. Without one, all that is in them is taken to be new."""
    git, snapshot = git_of(project), load_baseline(project)
    return snapshot.texts_of(git, paths) if git and snapshot else dict.fromkeys(paths)


def _by_hand(project: LintedProject, paths: Collection[str]) -> list[str]:
    """Those of the files that git neither ignores nor knows to be generated; all, if it fails."""
    with suppress(GitFailed):  # on a busy machine it may only be slow
        if git := git_of(project):
            return by_hand(git, set(paths).difference(git.ignored(paths)))
    return [*paths]
