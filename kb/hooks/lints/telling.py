"""Chooses which findings an agent is told of, and puts them into words."""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence

from kb.clients import reference
from kb.clients.messages import Reply
from kb.core.files import read_code
from kb.core.lints import ERROR, Check, describe
from kb.core.text import one_line
from kb.hooks import news
from kb.hooks.lints.project import LintedProject
from kb.hooks.lints.work import git_of
from kb.learning.database import Kind, Notes
from kb.lint.findings import Finding
from kb.lint.linter import Linter
from kb.lint.matching import OUT_OF_TIME

_MOST_QUESTIONS = 3
_MOST_PLACES = 5  # of one lint
_MOST_TROUBLES = 4
_SAMPLE = 200  # files, in which to count how often a question matches
_SECONDS_TO_COUNT = 0.7
_ROOM = reference.ROOM - 700  # less the heading and the advice
_ADVICE = (
    "kb: Mend each error, and change the code if a question's answer calls for it. If code is "
    "right as it is, put a comment `kb-ignore: ID reason` on its line or just above, with the ID "
    "that follows the colon in the [brackets]."
)


class Message:
    """What one hook says about the code, in any number of projects.

    `written` is the text that the agent has just sent in an edit, if any.
    """

    def __init__(self, notes: Notes, written: str = "") -> None:
        self._notes = notes
        self._written = written
        self._blocks: list[str] = []
        self._questions = 0
        self._troubles: list[str] = []
        self.findings: list[Finding] = []  # all that it tells of

    def add(
        self, project: LintedProject, findings: Iterable[Finding], nearby: Sequence[Finding]
    ) -> list[Finding]:
        """Add as many findings as there is room for, and return those. Errors come first.

        A question is put once in a session, the rarest first. `nearby` are all the matches in the
        files at hand.
        """
        by_check: dict[Check, list[Finding]] = {}
        for finding in findings:
            if not self.has_asked(finding.check):
                by_check.setdefault(finding.check, []).append(finding)
        questions = [check for check, some in by_check.items() if some[0].level != ERROR]
        counts = Counter(each.check for each in nearby)
        if len(questions) > _MOST_QUESTIONS:
            counts += _matches_in_a_sample(project, questions, {each.file.path for each in nearby})
        added = []
        for check in sorted(by_check, key=lambda one: (one in questions, counts[one])):
            block = _block(by_check[check], "" if project.is_here else project.root, self._written)
            fits = sum(map(len, (*self._blocks, block))) < _ROOM
            if fits and (check not in questions or self._may_ask(check)):
                self._blocks.append(block)
                added += by_check[check]
        self.findings += added
        return added

    def has_asked(self, check: Check) -> bool:
        return "ask" in check.lint and check.name in self._notes.all(Kind.QUESTION_PUT)

    def add_troubles(self, linter: Linter) -> None:
        """Add what the linter could not check.

        A lasting fault is said once in a session. A lack of time is said each time, since the
        agent would take the next silence for clean code.
        """
        for check, why in linter.problems.items():
            if why == OUT_OF_TIME or self._notes.add(Kind.GAP_TOLD, check.name):
                lint = one_line(describe(check.lint), 80)
                self._troubles.append(f"The lint {lint} {_source(check)}. {why}")
        for path, why in linter.skipped.items():
            if self._notes.add(Kind.GAP_TOLD, path):
                self._troubles.append(f"{path}: {why}")

    def as_reply(self, heading: str) -> Reply:
        """The findings under a heading and how to answer them, then what could not be checked."""
        found = reference.wrap("\n".join([heading, *self._blocks]), _ADVICE) if self._blocks else ""
        return Reply(found, notice=self._notice()) | Reply(reference.wrap(self.troubles()))

    def _notice(self) -> str:
        """One line for the user about the findings. A lesson is named once for each file."""
        new = [
            each
            for each in sorted(self.findings, key=lambda each: each.level != ERROR)
            if self._notes.add(Kind.FINDING_SEEN, f"{each.check.id} {each.file.path}")
        ]
        is_sure = any(each.level == ERROR for each in new)
        happened = (
            "found a repeat of a past mistake" if is_sure else "asked about a possible repeat"
        )
        return news.line(happened, {each.check.id: each.check.rule for each in new})

    def troubles(self) -> str:
        """What could not be checked, as plain lines; or "" if all was."""
        lines = [f"- {one_line(each, 500)}" for each in self._troubles[:_MOST_TROUBLES]]
        if more := len(self._troubles[_MOST_TROUBLES:]):
            lines.append(f"- And {more} more, which `kb lint` lists.")
        return "\n".join(["kb could not check all of the code:", *lines]) if lines else ""

    def _may_ask(self, check: Check) -> bool:
        """Whether there is room for a question that no other hook has put. If so, notes it."""
        has_room = self._questions < _MOST_QUESTIONS
        may = has_room and self._notes.add(Kind.QUESTION_PUT, check.name)
        self._questions += may
        return may


def _block(findings: list[Finding], root: str, written: str) -> str:
    """A lint's rule, its question if it has one, and where it matches."""
    check = findings[0].check
    lines = [f"- ({findings[0].level}) {one_line(check.rule, 300)} {_source(check)}"]
    if ask := check.lint.get("ask"):
        lines.append(f"  Question: {one_line(ask, 300)}")
    for finding in findings[:_MOST_PLACES]:
        line = finding.file.lines[finding.line - 1].strip()
        # Masking is slow to load, and the agent's own words hold no secret from it.
        said = one_line(line if line in written else finding.code, 120)
        if finding.unmet_needs:
            said = f"this needs a change to {one_line(' and '.join(finding.unmet_needs), 200)} too"
        path = one_line(os.path.join(root, finding.file.path), 200)
        lines.append(f"  {path}:{finding.line}: {said}")
    if len(findings) > _MOST_PLACES:
        lines.append("  And more, which `kb lint` lists.")
    return "\n".join(lines)


def _source(check: Check) -> str:
    return reference.source({"store": check.store, "id": check.id})


def _matches_in_a_sample(
    project: LintedProject, checks: list[Check], counted: set[str]
) -> Counter[Check]:
    """How often each lint matches in the project's other files, or in a sample of them."""
    linter = Linter(checks, time.monotonic() + _SECONDS_TO_COUNT)
    paths = git.files() if (git := git_of(project)) else []
    sample = [path for path in paths[:: len(paths) // _SAMPLE + 1] if path not in counted]
    files = (
        (path, read_code(os.path.join(project.root, path)) or b"")
        for path in filter(linter.checks_for, sample)
    )
    return Counter(each.check for each in linter.in_files(files))
