"""Running lints over files or over a change: which lint sees which file, and what is new."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from kb.core import lints
from kb.core.files import MAX_FILE_BYTES
from kb.core.lints import Check, coverage
from kb.core.text import decode, is_binary
from kb.lint.findings import File, Finding, new_among
from kb.lint.languages import (
    fault_of_language,
    is_generated,
    is_named,
    language_for,
    languages_named_by,
)
from kb.lint.matching import Matcher, Parse

_BATCH_CHARACTERS = 4_000_000  # for one run of ast-grep, which takes a few seconds

# The bytes of each file that a change touches, before it and after. None stands for no file.
Change = Mapping[str, tuple[bytes | None, bytes | None]]
_Work = tuple[File, list[Check]]


class Linter:
    """Runs some lints, and keeps what it could not do. Report that beside the findings.

    `problems` says why each lint that failed could not run, and `skipped` why each file was not
    fully checked. `deadline` is a moment of `time.monotonic`.

    A file that lacks the words of every pattern is not parsed. If `parses_all` is set it is,
    which is slower, but tells of each syntax error.
    """

    def __init__(self, checks: Iterable[Check], deadline: float = float("inf")) -> None:
        self.checks = list(checks)
        self.deadline = deadline
        self._matcher = Matcher(deadline)
        self.problems = self._matcher.problems
        self.skipped = self._matcher.skipped
        self.parses_all = False
        self.checks_for = coverage(self.checks)
        self.matches: list[Finding] = []  # all in the files of the last change, old ones too
        self._examined: set[Check] = set()

    def verify(self) -> None:
        """Note in `problems` the lints that cannot run, even those that no file will reach."""
        work: dict[str, list[Check]] = {}
        for check in self.checks:
            if self._is_sound(check) and "match" in check.lint:
                for language in languages_named_by(check.lint):
                    work.setdefault(language, []).append(check)
        self._matcher.by_structure(
            [(File("", ""), language, some) for language, some in work.items()]
        )

    def in_files(
        self, files: Iterable[tuple[str, bytes]], advance: Callable[[], None] = lambda: None
    ) -> list[Finding]:
        """All findings in these files, each given as a path and its bytes, silenced ones too.

        Lints with `needs` are left out, since only a change can break them. `advance` is called
        once for each file, when it is done.
        """
        found = self._in_versions(files, advance)
        return [finding for each in found for finding in each if "needs" not in finding.check.lint]

    def in_change(self, change: Change, *, judges_needs: bool = True) -> list[Finding]:
        """The findings that a change brings, silenced ones too.

        `change` must name every changed file, but needs the bytes only of those that are covered.
        Turn `judges_needs` off for a change that is not yet complete, such as one edit.
        """
        return self.in_changes([change], judges_needs=judges_needs)[0]

    def in_changes(
        self, changes: Sequence[Change], *, judges_needs: bool = True
    ) -> list[list[Finding]]:
        """`in_change` for each of several changes, such as past commits, in far less time."""
        after = self._in_each(changes, side=1)
        self.matches = [one for each in after[-1:] for one in each if "needs" not in one.check.lint]
        skipped = set(self.skipped)
        # Most changes leave no finding, and then it does not matter what there was before.
        earlier = [change if found else {} for change, found in zip(changes, after, strict=True)]
        before = self._in_each(earlier, side=0)
        for path in self.skipped.keys() - skipped:  # what was wrong with it has been mended
            del self.skipped[path]
        results = []
        for change, old, new in zip(changes, before, after, strict=True):
            # A lint that failed on the old text cannot tell what is new.
            new = [one for one in new_among(new, old) if one.check not in self.problems]
            plain = [one for one in new if "needs" not in one.check.lint]
            results.append(plain + (self._with_unmet_needs(change, new) if judges_needs else []))
        return results

    def on_both_sides(self, change: Change) -> tuple[list[Finding], list[Finding]]:
        """All findings in a change's files before it, and all after it.

        A file that the change made unreadable keeps its findings, since nothing shows them gone.
        """
        before = self._in_each([change], side=0)[0]
        skipped = set(self.skipped)
        after = self._in_each([change], side=1)[0]
        spoilt = self.skipped.keys() - skipped
        kept = [each for each in before if each.file.path in spoilt]
        return before, kept + [each for each in after if each.file.path not in spoilt]

    def in_text(self, check: Check, text: str, language: str = "") -> list[Finding]:
        """The findings of one lint in an example, which a `match` reads as `language`."""
        file = File("the example", f"{text}\n")
        if "match" in check.lint:
            return self._matcher.by_structure([(file, language, [check])])
        return self._matcher.by_regex([(file, check)])

    # Changes

    def _in_each(self, changes: Sequence[Change], side: int) -> list[list[Finding]]:
        """For each change, the findings in its files as they were before (0) or are after (1)."""
        sides = [[(path, both[side]) for path, both in change.items()] for change in changes]
        versions = dict.fromkeys(
            (p, data) for each in sides for p, data in each if data is not None
        )
        found = dict(zip(versions, self._in_versions(versions), strict=True))
        return [
            [one for path, data in each if data is not None for one in found[path, data]]
            for each in sides
        ]

    def _with_unmet_needs(self, change: Change, new: Sequence[Finding]) -> list[Finding]:
        """One finding for each lint whose `needs` the change lacks, at the first file at fault."""
        found = []
        for check in self.checks:
            if not (unmet := lints.unmet_needs(check.lint, change)):
                continue
            if check.lint.keys() & lints.SEEKING:
                places = [one for one in new if one.check is check]
            else:
                covered = (path for path in change if check in self._runnable_for(path, ""))
                places = [_at_first_change(check, path, *change[path]) for path in covered]
            for finding in sorted(places, key=lambda one: one.is_ignored)[:1]:
                finding.unmet_needs = unmet
                found.append(finding)
        return found

    # Files

    def _in_versions(
        self, files: Iterable[tuple[str, bytes]], advance: Callable[[], None] = lambda: None
    ) -> list[list[Finding]]:
        """The findings in each file, in the order of their lines. A path may come several times."""
        results: list[list[Finding]] = []
        for batch in _in_batches(self._work_for(path, data) for path, data in files):
            found: dict[File, list[Finding]] = {file: [] for file, _ in batch}
            parsed = [each for file, checks in batch for each in _by_language(file, checks)]
            searched = [(file, one) for file, some in batch for one in some if "regex" in one.lint]
            for finding in (*self._matcher.by_structure(parsed), *self._matcher.by_regex(searched)):
                found[finding.file].append(finding)
            for findings in found.values():
                results.append(sorted(findings, key=lambda one: (one.line, one.check.id)))
                advance()
        return results

    def _work_for(self, path: str, data: bytes) -> _Work:
        """A file's text, and the lints that have to be tried on it."""
        text = decode(data[:MAX_FILE_BYTES], errors="replace") if self.checks_for(path) else ""
        checks = [
            each for each in self._runnable_for(path, text) if each.lint.keys() & lints.SEEKING
        ]
        checks = [each for each in checks if "regex" in each.lint or self._can_parse(each, path)]
        if checks and is_binary(data):
            self.skipped[path], checks = "It is binary.", []
        elif checks and len(data) > MAX_FILE_BYTES:
            self.skipped[path], checks = "It is over the limit of 1 MB.", []
        lower_case = text.lower() if checks else ""
        checks = [
            check for check in checks if check.could_match(lower_case) or self._parses_anyway(check)
        ]
        return File(path, text if checks else ""), checks

    def _parses_anyway(self, check: Check) -> bool:
        """Whether to parse a file that lacks a lint's words, only to find syntax errors.

        The starter pack's lints never do, since nobody asked for them.
        """
        return self.parses_all and "match" in check.lint and check.store != "starter"

    def _runnable_for(self, path: str, text: str) -> list[Check]:
        """The sound lints that cover a file. A generated file gets only those that name it."""
        checks = self.checks_for(path)
        if checks and is_generated(path, text):
            name = posixpath.basename(path)
            checks = [check for check in checks if name in lints.names_of_files(check.lint)]
        return list(filter(self._is_sound, checks))

    def _is_sound(self, check: Check) -> bool:
        """Whether a lint can run, as far as is known. If not, `problems` says why."""
        if check not in self._examined:
            self._examined.add(check)
            if fault := check.fault or fault_of_language(check.lint):
                self.problems[check] = fault
        return check not in self.problems

    def _can_parse(self, check: Check, path: str) -> bool:
        """Whether a `match` can read a file. If not, and it names that kind, `skipped` says so."""
        if language_for(check.lint, path):
            return True
        if is_named(check.lint, path):
            self.skipped[path] = f"No `match` can read this language, so {check.id} left it out."
        return False


def _by_language(file: File, checks: list[Check]) -> list[Parse]:
    """A file's `match` lints, grouped by the language in which each reads it."""
    by_language: dict[str, list[Check]] = {}
    for check in checks:
        if "match" in check.lint:
            by_language.setdefault(language_for(check.lint, file.path), []).append(check)
    return [(file, language, some) for language, some in by_language.items()]


def _in_batches(work: Iterable[_Work]) -> Iterator[list[_Work]]:
    batch, size = [], 0
    for file, checks in work:
        batch.append((file, checks))
        size += len(file.text)
        if size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    yield batch


def _at_first_change(check: Check, path: str, before: bytes | None, after: bytes | None) -> Finding:
    """A finding about a whole file, placed where it first differs so that a diff can show it."""
    old, new = (File(path, decode(data or b"", errors="replace")) for data in (before, after))
    pairs = enumerate(zip(old.lines, new.lines, strict=False), 1)
    line = next((at for at, (was, now) in pairs if was != now), min(len(old.lines), len(new.lines)))
    return Finding(check, new, line, line, "")
