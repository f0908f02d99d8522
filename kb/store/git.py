"""The one place that runs git, and the questions that kb asks of a repository."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import NamedTuple, cast

from kb.errors import KbError
from kb.model.redact import redact
from kb.model.text import one_line
from kb.store.files import write_atomic

INSIDE_GIT = "KB_INSIDE_GIT"  # set for git's hooks: the repository whose store is locked
_TIMEOUT_SECONDS = 120
# Inside a git hook, these would aim kb's commands at another repository, index or date.
_INHERITED = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_CONFIG"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
    *("GIT_NAMESPACE", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_REFLOG_ACTION"),
    *(f"GIT_{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")),
    *("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE", "GIT_EXTERNAL_DIFF"),
)
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}
_environment_lock = threading.Lock()


class GitMissing(KbError):
    def __init__(self) -> None:
        super().__init__("git is not installed.", "Install it, and check that it is on PATH.")


class GitFailed(KbError):
    def __init__(self, command: str, output: str) -> None:
        lines = [line for line in output.splitlines() if not line.startswith("hint:")]
        self.output = output
        self.reason = one_line(redact(" ".join(lines[-12:])), 600) or "it gave no reason"
        self.reason += "" if self.reason.endswith(".") else "."
        super().__init__(f"git {command} failed: {self.reason}", "Mend that, and try again.")


class Folders(NamedTuple):
    own: str  # differs from `common` in a linked worktree
    common: str


class Git:
    """`watch` surrounds each command that takes git's locks."""

    def __init__(
        self, root: str, watch: Callable[[], AbstractContextManager[None]] = nullcontext
    ) -> None:
        if not shutil.which("git"):
            raise GitMissing
        self.root = root
        self._watch = watch

    def read(self, *arguments: str) -> str:
        return self._run(arguments).decode(errors="surrogateescape").removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """The answer to a question that git refuses when the answer is "no" or "none"."""
        try:
            return self.read(*arguments)
        except GitFailed:
            return None

    def names(self, command: str, *arguments: str) -> list[str]:
        return [name for name in self.read(command, "-z", *arguments).split("\0") if name]

    def change(self, *arguments: str, paths: Iterable[str] | None = None, text: str = "") -> str:
        """Run a command that writes. `paths` or `text` reach it on standard input."""
        if paths is not None:
            arguments += ("--pathspec-from-file=-", "--pathspec-file-nul")
            text = "\0".join(map(literal, paths))
        environment = self._identity()
        with self._watch():
            return self._run(arguments, text, environment).decode(errors="replace")

    def transfer(self, *arguments: str) -> str:
        """Run a command that talks to a remote. Without a terminal, nothing can prompt."""
        with self._watch():
            return self._run(arguments, detached=not os.isatty(0)).decode(errors="replace")

    def commit_only(self, paths: list[str], message: str) -> bool:
        """Commit these paths and no others. Returns False if none of them had changed."""
        message_file = os.path.join(self.folders.own, "KB_MESSAGE")
        write_atomic(message_file, message)
        try:
            self.change("add", paths=paths)
            try:
                self.change("commit", "--quiet", "--only", f"--file={message_file}", paths=paths)
            except GitFailed:
                if set(paths).isdisjoint(self.names("diff", "--cached", "--name-only")):
                    return False
                raise
        except GitFailed:
            with suppress(GitFailed):  # leave nothing staged for the user's next commit to take
                self.change("reset", "--quiet", paths=paths)
            raise
        return True

    @cached_property
    def config(self) -> dict[str, str]:
        pairs = (item.partition("\n") for item in self.names("config", "--list"))
        return {key: value for key, _, value in pairs}

    @cached_property
    def folders(self) -> Folders:
        found = self.read("rev-parse", "--git-dir", "--git-common-dir").split("\n")
        return Folders(*(os.path.join(self.root, folder) for folder in found))

    def user_name(self) -> str:
        return os.environ.get("GIT_AUTHOR_NAME") or self.config.get("user.name") or login_name()

    def branch(self) -> str | None:
        """The current branch, or None on a detached HEAD."""
        ref = self.ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def branches(self, under: str = "refs/heads") -> list[str]:
        refs = self.read("for-each-ref", "--format=%(refname)", under).split()
        return [ref.removeprefix(f"{under}/") for ref in refs if ref != f"{under}/HEAD"]

    def default_branch(self, recorded: str = "") -> str | None:
        """The recorded branch, else origin's, else the only one; None in any doubt."""
        if recorded:
            return recorded
        if remote_head := self.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
            return remote_head.removeprefix("refs/remotes/origin/")
        branches = self.branches() or [self.branch() or ""]
        return branches[0] if len(branches) == 1 else None

    def commit_id(self, revision: str) -> str | None:
        return self.ask(
            "rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )

    def contains(self, revision: str, commit: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", commit, revision) is not None

    def operation_in_progress(self) -> str | None:
        present = set(os.listdir(self.folders.own))
        return next((name for mark, name in _OPERATIONS.items() if mark in present), None)

    def uncommitted(self, folder: str = ".") -> dict[str, str]:
        """Each changed or untracked path under a folder, with git's two status letters."""
        options = ("--porcelain", "--untracked-files=all", "--no-renames")
        return {row[3:]: row[:2] for row in self.names("status", *options, "--", literal(folder))}

    def files_at(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those of `paths` that the commit has."""
        paths = [path for path in paths if "\n" not in path]
        requests = "".join(f"{commit}:{path}\n" for path in paths)
        output, found, at = self._run(("cat-file", "--batch"), requests), {}, 0
        for path in paths:
            end = output.index(b"\n", at)
            size = output[at:end].rpartition(b" ")[2]
            at = end + 1
            if size.isdigit():
                found[path] = output[at : at + int(size)]
                at += int(size) + 1
        return found

    def _identity(self) -> dict[str, str]:
        """What git needs in order to commit, where the user has set nothing."""
        name = os.environ.get("KB_AGENT") or login_name()
        fallbacks = {"name": name, "email": os.environ.get("EMAIL") or "kb@localhost"}
        environment = {
            f"GIT_{role}_{part}".upper(): fallback
            for role in ("author", "committer")
            for part, fallback in fallbacks.items()
            if not (self.config.get(f"user.{part}") or self.config.get(f"{role}.{part}"))
            and not os.environ.get(f"GIT_{role}_{part}".upper())
        }
        if os.environ.get("KB_NOW"):
            from kb.store.clock import now

            environment["GIT_AUTHOR_DATE"] = now().isoformat(timespec="seconds")
        return environment

    def _run(
        self,
        arguments: tuple[str, ...],
        text: str = "",
        environment: dict[str, str] | None = None,
        detached: bool = False,
    ) -> bytes:
        variables = {INSIDE_GIT: self.root, "GIT_OPTIONAL_LOCKS": "0", **(environment or {})}
        if detached:
            variables |= {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
        with _without(_INHERITED):
            import git  # GitPython takes 100 ms to import, which reads never pay

            running = git.Git(self.root).execute(
                ["git", *arguments],
                istream=subprocess.PIPE,
                as_process=True,
                env=variables,
                start_new_session=detached and sys.platform != "win32",
            )
        process = cast("subprocess.Popen[bytes]", running.proc)
        timeout = float(os.environ.get("KB_GIT_TIMEOUT") or _TIMEOUT_SECONDS)
        try:
            output, errors = process.communicate(text.encode(errors="surrogateescape"), timeout)
        except subprocess.TimeoutExpired:
            process.terminate()  # on this signal git removes its own locks
            process.wait()
            raise GitFailed(arguments[0], f"no answer in {timeout:g} seconds") from None
        if process.returncode:
            raise GitFailed(arguments[0], (output + errors).decode(errors="replace"))
        return output


def literal(path: str) -> str:
    """A path that git will not read as a pattern."""
    return f":(literal){path}"


def login_name() -> str:
    import getpass

    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "kb"


@contextmanager
def _without(names: Iterable[str]) -> Iterator[None]:
    """GitPython can add to a command's environment but not take from it."""
    with _environment_lock:
        removed = {name: os.environ.pop(name) for name in names if name in os.environ}
        try:
            yield
        finally:
            os.environ.update(removed)
