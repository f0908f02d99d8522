"""What a session remembers of its findings, and what became of each by the end of a turn.

A finding enters the ledger when an edit or a turn brings it. It leaves when it is mended, silenced
by a comment, or left in the code as a turn ends. That outcome is counted in its lint's record.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from kb.core import lints
from kb.core.files import read_code
from kb.core.lints import Check
from kb.core.text import text_of
from kb.hooks.lints.project import LintedProject
from kb.hooks.lints.telling import Message
from kb.hooks.lints.work import checksum_of_file, paths_of_the_branch
from kb.hooks.record import note_finding
from kb.hooks.session import Session
from kb.learning.database import Kind, Notes, checksum
from kb.lint.findings import File, Finding
from kb.lint.linter import Change, Linter
from kb.store.counts import IGNORED, LEFT, MENDED
from kb.store.git.snapshot import Work

WAITING = "waiting"  # the agent has not heard of the finding
TOLD = "told"  # it heard of it after an edit
RETURNED = "returned"  # it was sent back for it at the end of a turn
SETTLED = "settled"  # a `needs` that was left unmet, and must not come up in each later turn

_MOST_OF_A_LINT = 20  # in one change; a sweeping one could otherwise use up the hook's time
_UNCOPIED = "A lint matches here, but kb has no earlier copy to tell if that is new. See `kb lint`."


class Row(NamedTuple):
    """What is remembered of one finding. No code is kept."""

    state: str
    lint: str  # its check's `name`
    path: str
    line: int
    agent: str  # the subagent that was told of it, or "" for the main agent


class Ledger:
    """The findings of one session in one project. `rows` has them by the keys of `by_key`."""

    def __init__(self, session: Session, root: str) -> None:
        self._notes, self._agent = session.notes, session.subagent
        self._prefix = f"{root}\n"
        self.rows = {
            key.removeprefix(self._prefix): Row(*json.loads(fields))
            for key, fields in self._notes.all(Kind.FINDING).items()
            if key.startswith(self._prefix)
        }

    def own_rows(self) -> dict[str, Row]:
        """The rows that this agent answers for: a subagent's own, or all for the main agent."""
        return {key: row for key, row in self.rows.items() if self._agent in ("", row.agent)}

    def put(self, key: str, finding: Finding, state: str) -> None:
        row = Row(state, finding.check.name, finding.file.path, finding.line, self._agent)
        self.rows[key] = row
        self._notes.put(Kind.FINDING, self._prefix + key, json.dumps(row))

    def drop(self, key: str) -> Row:
        self._notes.take(Kind.FINDING, self._prefix + key)
        return self.rows.pop(key)

    def add_change(self, change: Change) -> set[str]:
        """Take in a turn's change, and return all the paths that the session has changed.

        A file that is back as the session found it does not count.
        """
        first = json.loads(self._notes.get(Kind.FILES_CHANGED, self._prefix) or "{}")
        for path, both in change.items():
            before, after = (checksum_of_file(data) if data else None for data in both)
            if first.setdefault(path, before) == after and any(both):
                del first[path]
        self._notes.put(Kind.FILES_CHANGED, self._prefix, json.dumps(first))
        return set(first)


class Review:
    """Lints a turn's work, and brings the project's ledger up to date. Then `tell`, and `settle`.

    `work` is None if it is not known. Only the findings of edits are then looked at again.
    """

    def __init__(
        self, project: LintedProject, session: Session, linter: Linter, work: Work | None
    ) -> None:
        self._project, self._session, self._linter = project, session, linter
        self._ledger = Ledger(session, project.root)
        self._checks = {check.name: check for check in project.checks}
        self._change = work.change if work else {}
        self._changed_in_session = self._ledger.add_change(self._change)
        new = self._new_in(work) if work else []
        self._matches = [*linter.matches, *self._matches_in_other_files()]
        needs = {each.check: each for each in (*self._earlier_needs(), *new) if each.unmet_needs}
        self._in_code = by_key([*self._matches, *needs.values()], new)
        self._update_ledger(first_few(new), knows_the_turn=bool(work))

    def tell(self, message: Message) -> None:
        """Add the errors that have not yet sent the agent back, and the questions not yet put.

        Findings that an earlier turn could not tell are added only if this turn changed a file.
        """
        states = (TOLD, WAITING) if self._change else (TOLD,)
        due = {
            self._in_code[key]: key
            for key, row in self._ledger.own_rows().items()
            if row.state in states and key in self._in_code
        }
        in_order = sorted(due, key=lambda each: (each.file.path, each.line))
        for finding in message.add(self._project, in_order, self._matches):
            self._ledger.put(due[finding], finding, RETURNED)
        for finding, key in due.items():
            if self._ledger.rows[key].state == WAITING and message.has_asked(finding.check):
                self._ledger.drop(key)

    def settle(self, *, is_over: bool) -> None:
        """If the turn is over, record as left all that the agent was told of and is still there."""
        for key, row in self._ledger.own_rows().items():
            finding = self._in_code.get(key)
            if not finding or row.state not in (TOLD, RETURNED):
                continue
            if is_over:
                self._close(key, finding, LEFT)
            elif finding.level != lints.ERROR and not self._session.subagent:
                self._ledger.put(key, finding, RETURNED)  # the agent may yet act on it

    # What is in the code

    def _new_in(self, work: Work) -> list[Finding]:
        """The findings that the turn brought, less those that came with other people's commits."""
        linter = self._linter
        of_unknown_age = self._matches_in(work.uncopied)
        linter.skipped |= {f.file.path: _UNCOPIED for f in of_unknown_age if not f.is_ignored}
        new = [each for each in linter.in_change(work.change) if self._still_holds(each)]
        if not new:
            return []
        paths = {each.file.path for each in new}
        steps = [work.incoming(paths), *work.own_steps(paths)]
        if steps == [{}, {path: work.change[path] for path in paths}]:
            return new  # as is usual, nothing was committed, and the files were clean
        again = Linter({each.check for each in new}, linter.deadline)
        theirs, *ours = again.in_changes(steps)
        linter.problems.update(again.problems)
        own = Counter(each.signature for found in ours for each in found)
        own -= Counter(each.signature for each in theirs)
        return [each for each in new if own[each.signature]]

    def _matches_in_other_files(self) -> list[Finding]:
        """The matches in the files that have a row in the ledger, and that the turn left alone."""
        paths = {row.path for row in self._ledger.own_rows().values() if row.state != SETTLED}
        return self._matches_in(paths.difference(self._change))

    def _earlier_needs(self) -> Iterator[Finding]:
        """The `needs` from earlier turns that are still unmet."""
        for row in self._ledger.own_rows().values():
            if (check := self._checks.get(row.lint)) and "needs" in check.lint:
                file = File(row.path, text_of(self._read(row.path)))
                line = min(row.line, len(file.lines))
                if self._still_holds(finding := Finding(check, file, line, line, "")):
                    yield finding

    def _still_holds(self, finding: Finding) -> bool:
        """False for a `needs` that the session or the branch has met. Updates its `unmet_needs`."""
        if "needs" not in finding.check.lint:
            return True
        finding.unmet_needs = lints.unmet_needs(finding.check.lint, self._changed_so_far)
        return bool(finding.unmet_needs) and finding.file.path in self._changed_in_session

    @cached_property
    def _changed_so_far(self) -> set[str]:
        return self._changed_in_session.union(paths_of_the_branch(self._project))

    def _matches_in(self, paths: Iterable[str]) -> list[Finding]:
        return self._linter.in_files((path, self._read(path)) for path in paths)

    def _read(self, path: str) -> bytes:
        return read_code(os.path.join(self._project.root, path)) or b""

    # What became of the findings

    def _update_ledger(self, new: list[Finding], *, knows_the_turn: bool) -> None:
        """Take out the findings that are no longer in the code, and add the `new` ones."""
        brought = set(new)
        fresh = {key: each for key, each in self._in_code.items() if each in brought}
        silenced = [each for each in new if each.is_ignored]
        for key, row in self._ledger.own_rows().items():
            if key not in self._in_code:
                self._account_for(key, fresh, silenced)
            elif knows_the_turn and row.state == TOLD and key not in fresh:
                self._ledger.drop(key)  # new to its file, but only moved there
        for key in fresh.keys() - self._ledger.rows.keys():
            self._ledger.put(key, fresh[key], WAITING)

    def _account_for(self, key: str, fresh: dict[str, Finding], silenced: list[Finding]) -> None:
        """Drop the row of a finding that has gone, and record it as ignored or mended.

        If its code was only reworded, the `fresh` finding takes over its state instead.
        """
        row, linter = self._ledger.rows[key], self._linter
        if self._checks.get(row.lint) in linter.problems or row.path in linter.skipped:
            return  # a later look will tell
        if under_comment := next((each for each in silenced if each.check.name == row.lint), None):
            silenced.remove(under_comment)
            self._close(key, under_comment, IGNORED)
            return
        self._ledger.drop(key)
        for other, finding in fresh.items():
            is_reworded = (finding.check.name, finding.file.path) == (row.lint, row.path)
            if is_reworded and other not in self._ledger.rows:
                self._ledger.put(other, finding, row.state)
                return
        if not self._lives_on(row):
            self._record(row, MENDED)

    def _lives_on(self, gone: Row) -> bool:
        """Whether a finding was told again in other words, or went with its file to a new name."""
        if not self._read(gone.path):
            return any(each.check.name == gone.lint for each in self._matches)
        told = (row for key, row in self._ledger.rows.items() if key in self._in_code)
        return any((e.lint, e.path, e.line) == (gone.lint, gone.path, gone.line) for e in told)

    def _close(self, key: str, finding: Finding, outcome: str) -> None:
        """Record the outcome of a finding that stays in the code."""
        self._record(self._ledger.drop(key), outcome)
        if finding.unmet_needs:
            self._ledger.put(key, finding, SETTLED)

    def _record(self, row: Row, outcome: str) -> None:
        """Count an outcome, unless the agent never heard of the finding."""
        if row.state in (TOLD, RETURNED) and (check := self._checks.get(row.lint)):
            project = self._project
            note_finding(check, outcome, self._session.id, project.stores, project.catalogs)


def roots_with_findings(notes: Notes) -> set[str]:
    """The projects in which a session's ledger has rows."""
    return {key.partition("\n")[0] for key in notes.all(Kind.FINDING)}


def first_few(findings: Iterable[Finding]) -> list[Finding]:
    """The first 20 findings of each lint, and the first 20 that a comment silences."""
    counts, kept = Counter[tuple[Check, bool]](), []
    for each in findings:
        counts[kind := (each.check, each.is_ignored)] += 1
        if counts[kind] <= _MOST_OF_A_LINT:
            kept.append(each)
    return kept


def by_key(findings: Iterable[Finding], new: Iterable[Finding]) -> dict[str, Finding]:
    """Findings that are not silenced, by keys that stay the same when their lines move.

    The same code may be in a file several times. The `new` ones are then numbered last, so that
    their keys are the ones to go when there are fewer. A `needs` has one key for the whole project.
    """
    last, counts, keyed = set(new), Counter[tuple[str, str]](), {}
    for each in sorted(findings, key=lambda one: one in last):
        if each.is_ignored:
            continue
        counts[code := (each.file.path, each.signature)] += 1
        parts = (each.check.name,) if each.unmet_needs else (*code, str(counts[code]))
        keyed[checksum(*parts)] = each
    return keyed
