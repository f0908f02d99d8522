"""Trying lints on their examples, a fix, past commits and the work tree. Nothing is written.

kb.lint.proof turns what they find into verdicts.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from kb.actions.lint import findings_in_tree, project_git
from kb.actions.transactions import scope_paths
from kb.actions.workspace import Workspace
from kb.core.environment import tracked
from kb.core.errors import InvalidData, UsageError
from kb.core.guards import EXAMPLES
from kb.core.lints import (
    ERROR,
    GLOB_KEYS,
    MASKED,
    Check,
    globs_under,
    key_of,
    level_of,
    pattern_of,
    spelt_out,
)
from kb.core.project import PROJECT_FOLDER, is_store, repository_root
from kb.lint.examples import faults_of
from kb.lint.findings import Finding
from kb.lint.linter import Linter
from kb.lint.proof import COMMITS_TRIED, Proof, Trials, account_of, verdict
from kb.model.fields import known_key
from kb.redact import redact, redact_all
from kb.redact.values import MARK
from kb.store.git import versions
from kb.store.git.removals import Renames
from kb.store.git.repository import Git
from kb.store.git.versions import Change, Wanted

_COMMITS_AT_ONCE = 25

# A commit, or each file's bytes before and after. "" is the uncommitted change, and {} is no fix.
Fix = str | Change


def prove(
    workspace: Workspace,
    lints: Sequence[Any],
    fixed_in: Fix | list[Fix] = "",
    known: Sequence[Any] = (),
) -> list[Proof]:
    """The verdict on each lint, in order. A bad lint is refused in its verdict, and raises nothing.

    Given several fixes, a lint's verdict is from the first that proves it, or else from the first
    of all. `known` are the lints that the entry has already. Raises UsageError for a commit that
    git does not know.
    """
    if not lints:
        return []
    given = fixed_in if isinstance(fixed_in, list) else [fixed_in]
    git = project_git(workspace) if any(given) or repository_root(workspace.env.cwd) else None
    fixes = [_resolved(git, fix) for fix in given] if git else []
    paths = project_paths(workspace)
    proofs = [_on_its_examples(lint, paths, workspace.env.cwd) for lint in lints]
    checks = {at: Check(proof.lint) for at, proof in enumerate(proofs) if not proof.refusal}
    linter = Linter(checks.values())
    trials = _trials(workspace, git, linter, fixes) if git and checks else {}
    for at, check in checks.items():
        is_known = pattern_of(check.lint) in map(pattern_of, known)
        tried = trials.get(check) or [Trials({})]
        verdicts = [verdict(check.lint, each, is_known) for each in tried]
        best = next((each for each in verdicts if each.proved), verdicts[0])
        if problem := linter.problems.get(check):
            best = Proof(check.lint, best.level, problem)
        proofs[at] = best._replace(lint=_without_secrets(check.lint, paths))
    return [proof._replace(refusal=redact(proof.refusal)) for proof in proofs]


def unrefused(proofs: Sequence[Proof]) -> tuple[Proof, ...]:
    """The proofs, if none is refused. Otherwise raises UsageError with every refusal."""
    if refusals := [account_of(proof) for proof in proofs if proof.refusal]:
        raise UsageError("\n".join(refusals) + "\n", "Nothing was written.")
    return tuple(proofs)


def refuse_claims(names: Iterable[str]) -> None:
    """Raise UsageError if a caller's fields would set `proved_lints`."""
    if "proved_lints" in map(known_key, names):
        raise UsageError("Only a proof sets proved_lints.", "Name the fix with --fixed-in REV.")


def project_paths(workspace: Workspace, *, only_tracked: bool = False) -> list[str]:
    """The project's files that git tracks or would track, sorted, and without those in `.kb/`.

    There are none outside a repository, or in one that is only a store.
    """
    root = repository_root(workspace.env.cwd)
    if not root or is_store(root):
        return []
    git = project_git(workspace)
    paths = git.names("ls-files") if only_tracked else git.files()
    return sorted({path for path in paths if not path.startswith(f"{PROJECT_FOLDER}/")})


def _resolved(git: Git, fix: Fix) -> Fix:
    """The fix, with a commit's full id in place of its name."""
    if not (fix and isinstance(fix, str)):
        return fix
    if commit := git.commit_id(fix):
        return commit
    raise UsageError(f"git knows no commit {fix!r}.", "Name the commit with the fix.")


def _on_its_examples(given: object, paths: Sequence[str], cwd: str) -> Proof:
    """A first verdict. It refuses a lint that is malformed, holds a secret or fails an example."""
    try:
        lint = spelt_out(given)
    except InvalidData as error:
        return Proof({}, ERROR, str(error))
    for key in GLOB_KEYS:
        if (patterns := globs_under(lint, key)) == lint.get(key):  # otherwise it is refused below
            lint[key] = list(scope_paths(patterns, cwd))
    masked = redact_all(lint)
    if key_of(masked) != key_of(lint):
        return Proof(masked, level_of(lint), MASKED)
    faults = faults_of(lint, paths)
    return Proof(masked if faults else lint, level_of(lint), " ".join(faults))


def _without_secrets(lint: dict[str, Any], paths: Sequence[str]) -> dict[str, Any]:
    """The lint as it is stored. An example that no longer holds once it is masked is left out."""
    masked = redact_all(lint)
    bare = {key: value for key, value in masked.items() if key not in EXAMPLES}
    for key in masked.keys() & EXAMPLES:
        masked[key] = [
            text
            for text in masked[key]
            if MARK not in text or not faults_of(bare | {key: [text]}, paths)
        ]
    return spelt_out(masked)


def _trials(
    workspace: Workspace, git: Git, linter: Linter, fixes: Sequence[Fix]
) -> dict[Check, list[Trials]]:
    """For each lint, what it finds in each fix, in past commits and in the work tree."""
    on_fixes = [_on_a_fix(git, linter, fix) for fix in fixes]
    commits, history = versions.recent_commits(git, COMMITS_TRIED), []
    for at in tracked(range(len(commits)), "Trying past commits", workspace.progress):
        if at % _COMMITS_AT_ONCE == 0:
            some = commits[at : at + _COMMITS_AT_ONCE]
            history += linter.in_changes(versions.changes_of(git, linter.checks_for, some))
    tree = findings_in_tree(workspace, git, linter)
    return {
        check: [each._replace(history=history, tree=tree).of_one_lint(check) for each in on_fixes]
        for check in linter.checks
    }


def _on_a_fix(git: Git, linter: Linter, fix: Fix) -> Trials:
    """What all the lints find in a fix's files, before it and after."""
    change = _change_of(git, linter.checks_for, fix)
    before, after = linter.on_both_sides(change)
    if any(change[finding.file.path][1] is None for finding in before):
        after += _moved_out_of_reach(linter, _change_of(git, bool, fix), before)
    return Trials(change, is_named=bool(fix), before=before, after=after)


def _change_of(git: Git, wanted: Wanted, commit: Fix) -> Change:
    """What a commit changed, or what is uncommitted. A merge changes all that its branch did."""
    if isinstance(commit, dict):
        return commit
    if not commit:
        return versions.uncommitted_change(git, wanted, git.commit_id("HEAD"))
    today, parent = cache(Renames(git).today), git.commit_id(f"{commit}^")
    fix = versions.change_between(git, lambda at: wanted(at) or wanted(today(at)), parent, commit)
    # A lint is written for the files as they are, and an old fix's may have moved since.
    moved = {at: now for at in fix if fix[at][1] and (now := today(at)) and now not in fix}
    return {moved.get(path, path): sides for path, sides in fix.items()}


def _moved_out_of_reach(linter: Linter, fix: Change, before: Sequence[Finding]) -> list[Finding]:
    """The findings that a fix only moved, from a deleted file to one that their lint leaves out."""
    added = {path: new for path, (old, new) in fix.items() if old is None and new}
    moved = []
    for check, path in {(each.check, each.file.path) for each in before}:
        if fix[path][1] is None:
            copies = [
                (path, new) for at, new in added.items() if check not in linter.checks_for(at)
            ]
            mistakes = {each.signature for each in before if each.file.path == path}
            moved += [
                each for each in Linter([check]).in_files(copies) if each.signature in mistakes
            ]
    return moved
