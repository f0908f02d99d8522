"""What a lint's trials show: whether it is refused, proved or unproved, and how to say so.

kb.actions.proof runs the trials. A refusal quotes code, so that its reader can mend the pattern.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from kb.core import lints
from kb.core.lints import ERROR, Check
from kb.core.text import decode, one_line, plural
from kb.lint.findings import Finding, new_among
from kb.lint.linter import Change
from kb.lint.patterns import hint_for
from kb.redact import redact
from kb.redact.known import is_meant_for_secrets, without_personal_data

COMMITS_TRIED = 200
CASES_KEPT = 50
_MOST_COMMITS_FOR_AN_ERROR = 10
_CASES_PRINTED = 20
_LINES_QUOTED = 8


class Case(NamedTuple):
    """A place in the work tree where a lint matches, and its first line."""

    file: str
    line: int
    code: str


class Proof(NamedTuple):
    """The verdict on one `lint`, which is given as it would be stored.

    `refusal` says why it must not be stored, and `note` why it is not `proved`. It would have
    spoken on `spoke_on` of the last `commits`. `cases` are the first of its `case_count` matches.
    """

    lint: dict[str, Any]
    level: str
    refusal: str = ""
    proved: bool = False
    note: str = ""
    spoke_on: int = 0
    commits: int = 0
    cases: tuple[Case, ...] = ()
    case_count: int = 0
    next: str = ""  # what to do about them


class Trials(NamedTuple):
    """What was found in one fix, in past commits and in the work tree."""

    fix: Change
    is_named: bool = False  # the caller named the fix; the uncommitted change may be no fix at all
    before: Sequence[Finding] = ()  # in the fix's files
    after: Sequence[Finding] = ()
    history: Sequence[Sequence[Finding]] = ()  # the new findings of each recent commit
    tree: Sequence[Finding] = ()

    def of_one_lint(self, check: Check) -> Trials:
        """The trials with only this lint's findings. Silenced ones count only in the fix."""

        def unsilenced(findings: Sequence[Finding]) -> list[Finding]:
            return [each for each in findings if each.check is check and not each.is_ignored]

        return self._replace(
            before=[each for each in self.before if each.check is check],
            after=[each for each in self.after if each.check is check],
            history=[*map(unsilenced, self.history)],
            tree=unsilenced(self.tree),
        )


class _Doubt(NamedTuple):
    """Why the fix does not prove a lint. If it `refutes` it, no example can make up for that."""

    why: str
    refutes: bool = False


def verdict(lint: dict[str, Any], trials: Trials, is_known: bool = False) -> Proof:
    """The verdict on a lint that can run and gets its examples right.

    A question may be wrong, so the fix and the history never refuse one. A lint whose pattern
    `is_known` to its entry already needs no new fix or example.
    """
    level = lints.level_of(lint)
    doubt = _doubt_of_needs(lint, trials) if "needs" in lint else _doubt_of_pattern(lint, trials)
    spoken = [findings[0] for findings in trials.history if findings]
    is_vouched_for = is_known or "fires_on" in lint or not lint.keys() & lints.SEEKING
    refusal = _refusal(trials, doubt, spoken, is_vouched_for) if level == ERROR else ""
    action = "mend it." if level == ERROR else f"ask: {one_line(lint['ask'], 300)}"
    note = doubt.why.partition("\n")[0] if doubt else ""
    if doubt and not trials.is_named:
        # If its own files were changed, that is likely the fix, and the pattern misses it.
        is_missed = not trials.before and any(lints.covers(lint, path) for path in trials.fix)
        cause = note if is_missed else "No uncommitted fix proves it."
        note = f"{cause} `kb edit ID --fixed-in REV` tries a commit."
    return Proof(
        lint,
        level,
        refusal,
        proved=not (doubt or refusal),
        note=note,
        spoke_on=len(spoken),
        commits=len(trials.history),
        cases=tuple(_masked(_case(each)) for each in trials.tree[:CASES_KEPT]),
        case_count=len(trials.tree),
        next=f"Look at each now, while the fix is fresh, and {action}" if trials.tree else "",
    )


def proved_keys(proofs: Iterable[Proof]) -> tuple[str, ...]:
    """What an entry's `proved_lints` gains.

    A question gives nothing, or taking away its `ask` by hand would make a proved error of it.
    """
    return tuple(lints.key_of(each.lint) for each in proofs if each.proved and each.level == ERROR)


def account_of(proof: Proof) -> str:
    """A proof in words, with the other cases and what to do about them."""
    name = f"The lint on {one_line(lints.describe(proof.lint), 200)}" if proof.lint else "A lint"
    if proof.refusal:
        return f"{name} is refused. {proof.refusal}"
    standing = "proved" if proof.proved else "unproved"
    kind = "" if proof.level == ERROR else " as a question"
    said = f"{name} is {standing}{kind}. {proof.note}".strip()
    if proof.commits:
        recent = plural(proof.commits, "commit")
        said += f" It would have spoken on {proof.spoke_on} of the last {recent}."
    if not proof.cases:
        return said
    head = f"It finds {plural(proof.case_count, 'other case')}. {proof.next}"
    lines = [said, head, *map(_quoted, proof.cases[:_CASES_PRINTED])]
    if proof.case_count > _CASES_PRINTED:
        lines.append(f"  and {proof.case_count - _CASES_PRINTED} more, which `kb lint` lists")
    return "\n".join(lines)


def _refusal(
    trials: Trials, doubt: _Doubt | None, spoken: Sequence[Finding], is_vouched_for: bool
) -> str:
    """Why an error must not be stored, or "".

    `spoken` has one finding from each past commit that it would have spoken on. A lint that
    `is_vouched_for`, as by an example, can do without a fix.
    """
    if doubt and doubt.refutes:
        return doubt.why
    if doubt and not (trials.is_named or is_vouched_for):
        way_out = (
            "If the fix is committed, give --fixed-in REV. If there is no fix, put an example of "
            'the mistake in the lint: "fires_on": ["CODE"].'
        )
        return f"{doubt.why}\n{way_out}"
    if len(spoken) > _MOST_COMMITS_FOR_AN_ERROR:
        return (
            f"It would have spoken on {len(spoken)} of the last {len(trials.history)} commits, and "
            f"an error may on {_MOST_COMMITS_FOR_AN_ERROR}. Narrow it, or give it an `ask`, which "
            f"makes it a question. It matched:{_listed(spoken)}"
        )
    return ""


def _doubt_of_pattern(lint: dict[str, Any], trials: Trials) -> _Doubt | None:
    """Why the fix does not prove a `match` or a `regex`, or None if it does.

    An error must match before the fix, and less after it. A question must only match before.
    """
    before, after = trials.before, trials.after
    if not trials.is_named and all(new and old is None for old, new in trials.fix.values()):
        return _Doubt("There is no uncommitted change to prove it on.")  # a new file fixes nothing
    if not before:
        hint = hint_for(lint.get("match"))
        why = f"It matches nothing before the fix.{hint}\n{_what_changed(lint, trials.fix)}"
        return _Doubt(
            why + (f"\nAfter it, it matches:{_listed(after)}" if after else ""), trials.is_named
        )
    if len(after) < len(before) or lints.level_of(lint) != ERROR:
        return None
    counts = f"It matches {plural(len(before), 'time')} before the fix, and {len(after)} after it."
    why = f"{counts} Make it quiet on the mended code, or give it an `ask`."
    # If the change rewrote a match, it was a fix, which the lint cannot tell from the mistake.
    is_rewritten = bool({each.signature for each in before} - {each.signature for each in after})
    return _Doubt(
        f"{why}\nBefore:{_listed(before)}\nAfter:{_listed(after)}", trials.is_named or is_rewritten
    )


def _doubt_of_needs(lint: dict[str, Any], trials: Trials) -> _Doubt | None:
    """Why the fix does not prove a lint with `needs`, or None if it does.

    The fix must change a needed file. And the rest of the fix, or a recent commit, must have the
    change that called for that.
    """
    unmet = lints.unmet_needs(lint, trials.fix)
    if lint.keys() & lints.SEEKING:
        is_called_for = bool(new_among(trials.after, trials.before))
    else:
        is_called_for = any(lints.covers(lint, path) for path in trials.fix)
    if unmet == lint["needs"] or (unmet and is_called_for):
        why = f"The fix does not change {' or '.join(unmet)}.\n{_files_changed(trials.fix)}"
        return _Doubt(why, trials.is_named)
    if is_called_for or any(trials.history):
        return None
    return _Doubt("Neither the fix nor a recent commit has the change that it looks for.")


def _what_changed(lint: dict[str, Any], fix: Change) -> str:
    """The lines that the fix took out of the lint's files, which are what it should match."""
    covered = [path for path in fix if lints.covers(lint, path)]
    if not covered:
        return f"It covers no file of the fix. {_files_changed(fix)}"
    removed = []
    for path in covered:
        old, new = (decode(data or b"", errors="replace").split("\n") for data in fix[path])
        kept = {"", *map(str.strip, new)}
        gone = ((at, line) for at, line in enumerate(old, 1) if line.strip() not in kept)
        removed += [Case(path, at, line) for at, line in gone]
    if not removed:
        return "The fix only adds lines, so match the code that lacks them, as with `not`."
    return f"The fix took out:{_some(removed)}"


def _files_changed(fix: Change) -> str:
    more = ", and more" if len(fix) > _LINES_QUOTED else ""
    return f"The fix changes {one_line(', '.join([*fix][:_LINES_QUOTED])) or 'nothing'}{more}."


def _case(finding: Finding) -> Case:
    return Case(finding.file.path, finding.line, finding.code)


def _listed(findings: Sequence[Finding]) -> str:
    return _some([_case(each) for each in findings])


def _some(cases: Sequence[Case]) -> str:
    more = f"\n  and {len(cases) - _LINES_QUOTED} more" if len(cases) > _LINES_QUOTED else ""
    return "".join(f"\n{_quoted(_masked(case))}" for case in cases[:_LINES_QUOTED]) + more


def _masked(case: Case) -> Case:
    """The case without secrets or personal data, and with no code at all from a file like `.env`.

    A proof goes back to the model that chose the lint's files, and may end up in a CI log. The code
    is masked before it is cut, since half a secret is not recognised.
    """
    code = "" if is_meant_for_secrets(case.file) else redact(case.code[:2000])
    return case._replace(code=one_line(without_personal_data(code), 200))


def _quoted(case: Case) -> str:
    return f"  {one_line(case.file)}:{case.line}: {case.code or '(not shown)'}"
