"""The steps of `kb learn` and `kb refine`, for the command line and for MCP.

kb makes a worksheet, a model answers it, kb checks the answers, and those that pass are committed.
A plain `kb learn` offers the confirmed workarounds, which need no model.
"""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kb.actions.learn import Learnt, Proposal, accept
from kb.actions.observations import destination_settings
from kb.actions.proof import project_paths
from kb.actions.stores import sync
from kb.actions.workspace import Workspace
from kb.core.environment import tracked
from kb.core.errors import InvalidData, KbError
from kb.core.text import one_line, plural
from kb.learning import proposals, scan
from kb.learning.inbox import opened
from kb.learning.sources import ci, commits, entries, reviews, sessions
from kb.learning.worksheets import answers, linting, models
from kb.learning.worksheets.sheet import Worksheet, compose, keep_reply, load, save
from kb.model.values import as_json
from kb.store.siblings import went_with_a_branch
from kb.store.sync.sync import Synced

SOURCES = {each.SOURCE.kind: each.SOURCE for each in (sessions, commits, reviews, ci, entries)}


class Checked(NamedTuple):
    """The proposals that passed kb's checks and are not yet committed, and the answers refused."""

    proposals: list[Proposal]
    rejected: list[dict[str, str]]
    sheet: Worksheet | None = None
    is_final: bool = False  # the model has had its further round for lints


class Result(NamedTuple):
    """What a commit of proposals did."""

    learnt: Learnt
    left: int  # sessions, commits or entries that wait for another worksheet
    synced: list[Synced]  # in review mode
    follow_up: Worksheet | None = None  # shows the model how its lints fared

    def as_dict(self) -> dict[str, Any]:
        more = {"left": self.left, "synced": self.synced, "follow_up": self.follow_up}
        return {**as_json(self.learnt), **as_json(more)}


class Learner:
    """One run of `kb learn` or `kb refine`. Its `kind` is a key of `SOURCES`."""

    def __init__(self, workspace: Workspace, kind: str) -> None:
        self._workspace, self._env, self._notify = workspace, workspace.env, workspace.notify
        self.source = SOURCES[kind]
        self.verb = "refine" if kind == "refine" else "learn"
        self._reply_file = ""  # where a client's reply is kept

    def worksheet(self, named: Sequence[str]) -> Worksheet:
        """Make a worksheet, and keep it for checking the answers.

        It is about the transcripts or entries that are `named`, or else the next batch.
        """
        with opened(self._env) as inbox, self._workspace.one_look():
            batch = self.source.gather(self._workspace, inbox, named)
        sheet = compose(self.source.kind, self.source.form, batch)
        if sheet.covers:
            save(sheet, self._workspace)
        return sheet

    def check(self, given: str | Mapping[str, Any], sheet: Worksheet | None = None) -> Checked:
        """Turn a model's reply into proposals. A bad answer is refused, and the rest stand.

        With no `sheet`, the reply is checked against the kept worksheet that it names. That
        may be from another source of the same command.
        """
        reply = answers.parse(given) if isinstance(given, str) else given
        sheet = sheet or self._saved_worksheet(reply)
        self.source = SOURCES.get(sheet.kind, self.source)
        is_final = sheet.kind == linting.KIND
        form = linting.FORM if is_final else self.source.form
        listed = list(enumerate(answers.listed(reply, form.answers), 1))
        checked, paths = Checked([], [], sheet, is_final), project_paths(self._workspace)
        with self._workspace.one_look():
            for number, answer in tracked(listed, "Checking answers", self._workspace.progress):
                try:
                    values = answers.typed(answer, form.keys)
                    proposed = form.propose(values, sheet, self._workspace, paths)
                    checked.proposals.extend(
                        linting.with_proved_lints(each, self._workspace) for each in proposed
                    )
                except KbError as error:
                    checked.rejected.append({"answer": _name(number, answer), "reason": str(error)})
        return checked

    def ask(self, client: str, named: Sequence[str], *, dry_run: bool = False) -> Checked:
        """Have a client answer a worksheet, and then mend its lints.

        A dry run only says what it would be sent.
        """
        models.program_of(client, self._env)
        sheet = self.worksheet(named)
        if not sheet.items:
            return Checked([], [], sheet)
        verb = "Would send" if dry_run else "Sending"
        self._notify(f"{verb} {len(sheet.text):,} characters to {client}. --worksheet shows them.")
        if dry_run:
            return Checked([], [], sheet)
        reply = models.ask(client, sheet, self._env)
        self._reply_file = keep_reply(reply, self.verb, self._workspace)
        try:
            return self._with_mended_lints(self.check(reply, sheet), sheet, client)
        except InvalidData as error:
            raise KbError(
                f"{client} did not answer the worksheet. {error.message} Nothing was changed.",
                f"Its reply is in {self._reply_file}. "
                "Try again, or mend that and give it to --answers.",
            ) from None
        except KeyboardInterrupt:
            self.say_how_to_go_on()
            raise

    def say_how_to_go_on(self) -> None:
        """After an interruption, name the command that takes up the client's reply, if any."""
        if self._reply_file:
            command = f"kb {self.verb} --answers {shlex.quote(self._reply_file)}"
            self._notify(f"The reply is kept. Go on with: {command}")

    def workarounds(self, transcripts: Sequence[str]) -> Checked:
        """Proposals for this project's workarounds that two sessions agree on.

        Any `transcripts` that are named are read first.
        """
        with opened(self._env) as inbox:
            if transcripts:
                paths = scan.find_transcripts(transcripts, self._env)
                read = scan.sessions_in(paths, self._env, self._notify, records=True)
                scan.learn_workarounds(list(read), inbox)
            waiting = proposals.waiting(inbox, self._workspace.project)
            # Only a person is offered these again: their branch may have been rejected.
            waiting += [
                workaround
                for workaround in inbox.workarounds.of(self._workspace.project)
                if went_with_a_branch(
                    workaround.entry, self._workspace.stores.reading, for_good=True
                )
            ]
            if young := sum(not workaround.is_confirmed for workaround in waiting):
                self._notify(
                    f"Not offered until a second session agrees: {plural(young, 'workaround')}."
                )
            confirmed = (workaround for workaround in waiting if workaround.is_confirmed)
            return Checked([proposals.whole_proposal(each, inbox) for each in confirmed], [])

    def commit(self, checked: Checked, *, dry_run: bool = False) -> Result:
        """Save the proposals in one commit. In review mode, also propose it to the team."""
        learnt = accept(self._workspace, checked.proposals, action=self.verb, dry_run=dry_run)
        learnt.rejected[:0] = checked.rejected
        sheet = checked.sheet
        if not dry_run:
            with opened(self._env) as inbox:
                proposals.close_failures(learnt, inbox)
                if sheet and (learnt.accepted or not learnt.rejected):  # else it was not answered
                    inbox.note_answered(sheet.covers)
                    inbox.waiting(self._workspace.project).start_afresh(sheet.kind, sheet.left)
        follow_up = None
        if sheet and not (dry_run or checked.is_final):
            by_id = {each.id: each.proposal for each in learnt.accepted}
            follow_up = linting.follow_up(by_id, sheet, self._env.cwd)
        if follow_up:
            save(follow_up, self._workspace)
        is_proposed = learnt.commits and destination_settings(self._workspace).review
        synced = sync(self._workspace) if is_proposed else []
        return Result(learnt, sheet.left if sheet else 0, synced, follow_up)

    def _saved_worksheet(self, reply: Mapping[str, Any]) -> Worksheet:
        """The worksheet that a reply names, or else the latest that it could be an answer to."""
        name = self.source.form.answers
        kinds = [kind for kind, source in SOURCES.items() if source.form.answers == name]
        if reply.get("worksheet"):
            kinds.append(linting.KIND)
        elif linting.FORM.answers in reply:
            kinds = [linting.KIND]
        else:
            answers.listed(reply, name)  # its error says more than that there is no such worksheet
        return load(kinds, reply.get("worksheet"), self._workspace)

    def _with_mended_lints(self, checked: Checked, first: Worksheet, client: str) -> Checked:
        """The proposals after the client has seen how their lints fared, if there is news of them.

        If this round fails, the first one's answers stand.
        """
        named = {f"lesson-{number}": each for number, each in enumerate(checked.proposals, 1)}
        if sheet := linting.follow_up(named, first, self._env.cwd):
            self._notify(f"Sending {len(sheet.text):,} more characters, on how its lints fared.")
            try:
                mended = self.check(models.ask(client, sheet, self._env), sheet)
            except KbError as error:
                self._notify(f"Its first answers stand, since it mended no lint: {error.message}")
            else:
                checked.rejected.extend(mended.rejected)
                named |= {m.id: linting.with_lints_of(m, named[m.id]) for m in mended.proposals}
        return checked._replace(proposals=list(named.values()), is_final=True)


def _name(number: int, answer: object) -> str:
    """How a message refers to an answer: by its number, and its title if it has one."""
    given = answer if isinstance(answer, dict) else {}
    name = given.get("title") or given.get("id") or given.get("rule")
    return f"{number} ({one_line(name, 60)})" if isinstance(name, str) else str(number)
