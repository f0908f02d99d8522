"""Checking a project's code, or a change to it, against the lints of the entries in reach."""

from __future__ import annotations

import os
import posixpath
import tempfile
from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager, nullcontext
from itertools import accumulate
from pathlib import PurePath
from typing import NamedTuple

from kb.actions.workspace import Workspace
from kb.core.errors import KbError, UsageError
from kb.core.files import read_code, read_store_file
from kb.core.lints import ERROR, describe
from kb.core.project import PROJECT_FOLDER, is_store, repository_root
from kb.core.text import decode
from kb.lint.findings import Finding
from kb.lint.linter import Linter
from kb.store.catalog.reader import checks_in_reach
from kb.store.git import versions
from kb.store.git.changes import read_paths
from kb.store.git.repository import INSIDE_GIT, Git
from kb.store.git.versions import commit_named, fork_point

_FEW_FILES = 50  # so few are all parsed, to tell of any that is half written
_STORE_FOLDERS = {"mistakes", "events", "history", "usage", "reviews", "unconfirmed"}


class Found(NamedTuple):
    """A place where a lint matches. `code` is its first line, and `ask` a question's text.

    `needs` has the files that should have changed with it, and did not.
    """

    id: str
    file: str
    line: int
    end_line: int
    level: str
    rule: str
    ask: str
    code: str
    needs: list[str]
    store: str

    @classmethod
    def of(cls, finding: Finding) -> Found:
        """A linter's finding as plain values, with the secrets in its code masked."""
        check = finding.check
        place = (finding.file.path, finding.line, finding.end_line)
        said = (finding.level, check.rule, check.lint.get("ask", ""), finding.code)
        return cls(check.id, *place, *said, finding.unmet_needs, check.store)

    @property
    def remarks(self) -> list[str]:
        """What there is to say beside the rule: the files that it needs, and its question."""
        needs = f"Needs a change to {' and '.join(self.needs)}." if self.needs else ""
        return [remark for remark in (needs, self.ask) if remark]


class BrokenLint(NamedTuple):
    """A lint that could not run, so that its mistake may be in the code unseen.

    `lint` is empty if the whole entry or store that `id` names could not be read.
    """

    id: str
    lint: str
    message: str

    def __str__(self) -> str:
        what = f"The lint of {self.id}, {self.lint}," if self.lint else f"The lints of {self.id}"
        return f"{what} did not run. {self.message}"


class SkippedFile(NamedTuple):
    """A file that was not checked, or only in part, and why."""

    file: str
    message: str

    def __str__(self) -> str:
        return f"{self.file}: {self.message}"


class Linted(NamedTuple):
    """What the lints found, and what they could not check.

    `ignored` counts the silenced findings, and `lints` those that were in reach.
    """

    findings: list[Found]
    problems: list[BrokenLint]
    skipped: list[SkippedFile]
    ignored: int
    lints: int

    @property
    def has_errors(self) -> bool:
        return any(found.level == ERROR for found in self.findings)


def lint(
    workspace: Workspace, paths: Sequence[str] = (), *, diff: str = "", staged: bool = False
) -> Linted:
    """The findings in the project's code, or in the files and folders that `paths` name.

    With `diff`, only those that are new since the current branch left that branch or commit, or
    that a range such as `v1..v2` brought. With `staged`, only those that the next commit would
    bring.
    """
    if diff and staged:
        raise UsageError("--diff and --staged name two changes.", "Give one of them.")
    with _work_tree(workspace, needs_history=bool(diff or staged)) as git:
        if (diff or staged) and workspace.env.get(INSIDE_GIT) == git.root:
            return Linted([], [], [], 0, 0)  # a hook of kb's own commit, which holds no code
        if not (paths or repository_root(workspace.env.cwd)):
            paths = ["."]  # nothing says how far this project reaches
        below = {_in_project(os.fspath(path), workspace, git) for path in paths}
        with workspace.one_look():
            linter = Linter(checks_in_reach(workspace.stores, workspace.catalogs()))
            unread = list(_unread_lints(workspace))
        linter.verify()
        if staged:
            findings = _in_changes(linter, versions.staged_changes(git, linter.checks_for), below)
        elif diff:
            findings = _in_changes(linter, [_change_named(diff, git, linter)], below)
        else:
            findings = findings_in_tree(workspace, git, linter, below)
    if is_store(git.root):  # its entries quote the very mistakes that lints look for
        findings = [each for each in findings if not _is_below(each.file.path, _STORE_FOLDERS)]
    return _result(linter, findings, unread)


def lint_for_pre_commit(workspace: Workspace, paths: Sequence[str]) -> Linted:
    """The findings for a run of the pre-commit framework, which chose these files.

    For a commit or a push, only new ones count. `--all-files` and `--files` name files that are not
    staged, and then all count.
    """
    env, git = workspace.env, project_git(workspace)
    if (start := env.get("PRE_COMMIT_FROM_REF")) and (end := env.get("PRE_COMMIT_TO_REF")):
        return lint(workspace, paths, diff=f"{start}...{end}")
    is_committing = bool(env.get("GIT_INDEX_FILE"))
    is_staged = is_committing or set(paths) <= set(read_paths(git, "--cached"))
    return lint(workspace, paths, staged=is_staged)


def project_git(workspace: Workspace) -> Git:
    """The repository whose code is being worked on. Raises KbError outside one."""
    root = repository_root(workspace.env.cwd)
    if root is None:
        raise KbError("This is not a git repository.", "Run it in the code's checkout.")
    return Git(root, workspace.env)


def findings_in_tree(
    workspace: Workspace, git: Git, linter: Linter, below: Set[str] = frozenset()
) -> list[Finding]:
    """All findings in the work tree, or `below` some paths in it, silenced ones too."""

    def is_wanted(path: str) -> bool:
        return _is_below(path, below) and bool(linter.checks_for(path))

    paths = versions.paths_in_tree(git, is_wanted, posixpath.commonpath([*below] or ["."]) or ".")
    for path in below - set(paths):
        if is_wanted(path) and os.path.isfile(os.path.join(git.root, path)):
            linter.skipped[path] = "git ignores it, or has it marked as generated or vendored."
    linter.parses_all = len(paths) <= _FEW_FILES
    progress = workspace.progress
    with progress("Linting", len(paths)) if progress else nullcontext(lambda: None) as advance:
        return linter.in_files(_contents(git, paths, linter.skipped), advance)


def _result(linter: Linter, findings: Sequence[Finding], unread: list[BrokenLint]) -> Linted:
    """A linter's findings and troubles, as plain records."""
    shown = [Found.of(each) for each in findings if not each.is_ignored]
    problems = linter.problems.items()
    return Linted(
        findings=sorted(shown, key=lambda found: (found.file, found.line, found.id)),
        problems=unread + [BrokenLint(each.id, describe(each.lint), why) for each, why in problems],
        skipped=[SkippedFile(*each) for each in sorted(linter.skipped.items())],
        ignored=len(findings) - len(shown),
        lints=len(linter.checks),
    )


@contextmanager
def _work_tree(workspace: Workspace, *, needs_history: bool) -> Iterator[Git]:
    """The repository that is being worked on.

    Outside one, the folder that has `.kb/`, or else the working folder, is made the work tree of an
    empty repository. So its `.gitignore` holds, and the same code lists its files.
    """
    env, store = workspace.env, workspace.stores.nearest
    if needs_history or repository_root(env.cwd):
        yield project_git(workspace)
        return
    parent, name = os.path.split(store.path if store else "")
    root = os.path.realpath(parent if name == PROJECT_FOLDER else env.cwd)
    with tempfile.TemporaryDirectory(prefix="kb-lint-", ignore_cleanup_errors=True) as empty:
        Git(empty, env).read("init", "--bare", "--template=")
        yield Git(root, env).with_variables(GIT_DIR=empty, GIT_WORK_TREE=root)


def _unread_lints(workspace: Workspace) -> Iterator[BrokenLint]:
    """The stores and entries that could not be read, and whose lints have therefore not run."""
    if workspace.hidden_store:
        yield BrokenLint(PROJECT_FOLDER, "", str(workspace.hidden_store))
    catalogs = {catalog.store.path: catalog for catalog in workspace.catalogs()}
    for store in workspace.stores.reading:
        if not store.is_writable:  # the starter pack, or another worktree's business
            continue
        if store.path not in catalogs:
            yield BrokenLint(store.name, "", "That store cannot be read. `kb doctor` says why.")
            continue
        for problem in catalogs[store.path].problems():
            if problem.file.startswith("mistakes/") and _may_have_lint(store.file(problem.file)):
                yield BrokenLint(PurePath(problem.file).stem, "", f"{store.path}/{problem}")


def _may_have_lint(entry_file: str) -> bool:
    """Whether the file of an entry that cannot be parsed has the word `lint`, or might have."""
    try:
        return "lint" in decode(read_store_file(entry_file), errors="replace").lower()
    except (KbError, OSError):
        return True


def _change_named(diff: str, git: Git, linter: Linter) -> versions.Change:
    """The change that `--diff` names: from where HEAD, or the range's end, left the base."""
    base, dots, tip = diff.replace("...", "..").partition("..")
    if not dots:
        return versions.uncommitted_change(git, linter.checks_for, fork_point(git, base))
    tip = commit_named(git, tip or "HEAD")
    fork = fork_point(git, base or "HEAD", tip)
    return versions.change_between(git, linter.checks_for, fork, tip)


def _in_changes(
    linter: Linter, changes: Sequence[versions.Change], below: Set[str]
) -> list[Finding]:
    """The findings that are new in each of the changes, one from each parent of a commit.

    The whole of a change is read even if only a part is asked for, since code may have moved.
    """
    linter.parses_all = len(changes[0]) <= _FEW_FILES
    findings, *others = linter.in_changes(changes)
    for other in others:
        places = {(each.check, each.file.path, each.line) for each in other}
        findings = [each for each in findings if (each.check, each.file.path, each.line) in places]
    # A lint that is broken holds up only the changes that it is for.
    covering = {check for path in changes[0] for check in linter.checks_for(path)}
    for check in linter.problems.keys() - covering:
        if "files" in check.lint:  # without them it may be for any
            del linter.problems[check]
    return [each for each in findings if _is_below(each.file.path, below)]


def _is_below(path: str, places: Set[str]) -> bool:
    """Whether a path is one of these, or in one of them. No places stand for the whole project."""
    return not places or not places.isdisjoint((".", *accumulate(path.split("/"), posixpath.join)))


def _contents(
    git: Git, paths: Sequence[str], skipped: dict[str, str]
) -> Iterator[tuple[str, bytes]]:
    """Each path with its bytes, which are empty for a link, a submodule or a deleted file."""
    for path in paths:
        try:
            yield path, read_code(os.path.join(git.root, path)) or b""
        except OSError as error:
            skipped[path] = f"It cannot be read: {error.strerror}."


def _in_project(path: str, workspace: Workspace, git: Git) -> str:
    """A path from the project's root. A mistyped one is refused, or it would seem to be clean."""
    whole = PurePath(os.path.realpath(os.path.join(workspace.env.cwd, path)))
    root = os.path.realpath(git.root)
    if not os.path.exists(whole):
        raise UsageError(f"There is no {path}.", "Check the path.")
    if not whole.is_relative_to(root) or repository_root(str(whole)) not in (None, root):
        raise UsageError(f"{path} is outside this project.", "Run `kb lint` where it is.")
    return whole.relative_to(root).as_posix()
