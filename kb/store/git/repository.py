"""The one place that runs git, and the questions that kb asks of a repository."""

from __future__ import annotations

import getpass
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cached_property
from typing import NamedTuple, cast

from kb.core.environment import Environment
from kb.core.errors import KbError, UsageError
from kb.core.files import WINDOWS_LOCK, read_or_empty
from kb.core.project import PROJECT_FOLDER, git_folder, is_store, main_worktree
from kb.core.text import one_line
from kb.redact import redact
from kb.store.places import Store

INSIDE_GIT = "KB_INSIDE_GIT"  # set for git's hooks: the repository whose store is locked
_TIMEOUT_SECONDS = 120
_LONGEST_TIMEOUT_SECONDS = 86_400
_QUICK_SECONDS = 2.0
_OWN_CONFIG, _FILTER_SIGNS = ("config", "config.worktree"), (b"filter", b"include")
# By default git leaves new objects, refs and the index for the system to flush.
_FLUSH = {"core.fsync": "added,reference"}
# Inside a git hook, these would aim kb's commands at another repository, index or date.
_INHERITED = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_CONFIG"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH"),
    *("GIT_NAMESPACE", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_REFLOG_ACTION"),
    *(f"GIT_{kind}_PATHSPECS" for kind in ("LITERAL", "GLOB", "NOGLOB", "ICASE")),
    *("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE", "GIT_EXTERNAL_DIFF"),
)
_UNSET_AND_RUN = """
import os, subprocess, sys
for name in sys.argv[1].split():
    os.unsetenv(name)
os.putenv("NoDefaultCurrentDirectoryInExePath", "1")  # never a repository's own git.exe
sys.exit(subprocess.call(sys.argv[2:], stdin=sys.stdin, stdout=sys.stdout, stderr=sys.stderr))
"""
_OPERATIONS = {
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick or revert",
    "BISECT_LOG": "bisect",
}


class GitMissing(KbError):
    def __init__(self) -> None:
        super().__init__("git is not installed.", "Install it, and check that it is on PATH.")


class GitFailed(KbError):
    """A git command failed. `reason` is its last words on one line, without secrets."""

    def __init__(self, command: str, output: str, status: int | None = None) -> None:
        lines = [line for line in output.splitlines() if not line.startswith("hint:")]
        self.output = output
        # git answers "no" with 1. It uses 1 for some failures too, but then it complains.
        self.means_no = status == 1 and not any(
            line.startswith(("error:", "fatal:", "warning: ignoring broken")) for line in lines
        )
        self.reason = one_line(redact(" ".join(lines[-12:])), 600) or "it gave no reason"
        self.reason += "" if self.reason.endswith(".") else "."
        super().__init__(f"git {command} failed: {self.reason}", "Mend that, and try again.")


class Folders(NamedTuple):
    own: str  # differs from `common` in a linked worktree
    common: str


class Git:
    """Runs git in the work tree at `root`.

    `watch` surrounds each command that takes git's locks, so that a journal can note that it is
    running.
    """

    def __init__(
        self,
        root: str,
        env: Environment,
        watch: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> None:
        if not shutil.which("git"):
            raise GitMissing
        self.root = root
        self.env = env
        self.overrides = dict(_FLUSH)  # of git's config, for kb's own commands
        self._variables: dict[str, str] = {}
        self._watch = watch
        self._timeout = _timeout_seconds(env.get("KB_GIT_TIMEOUT"))

    @classmethod
    def of(cls, store: Store) -> Git:
        return cls(store.root or store.path, store.env)

    def with_variables(self, **variables: str) -> Git:
        """The same repository, for commands that need these in their environment."""
        return self._copy(_variables=self._variables | variables)

    def with_config(self, settings: dict[str, str]) -> Git:
        """The same repository, for commands that need these settings in place of the user's."""
        return self._copy(overrides=self.overrides | settings)

    def read(self, *arguments: str, text: str = "") -> str:
        """What a command prints. `text` reaches it on standard input."""
        return self._run(arguments, text).decode(errors="surrogateescape").removesuffix("\n")

    def ask(self, *arguments: str, text: str = "") -> str | None:
        """What a command prints, or None if git answers "no" or "none". Other failures raise."""
        try:
            return self.read(*arguments, text=text)
        except GitFailed as error:
            if error.means_no:
                return None
            raise

    def names(self, command: str, *arguments: str) -> list[str]:
        """The paths or other items that a command lists. It must take `-z`."""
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

    def ignored(self, paths: Iterable[str]) -> dict[str, str]:
        """Those of the paths that git would not add, each with its rule, as FILE:LINE:PATTERN."""
        output = self.ask("check-ignore", "--verbose", "--stdin", "-z", text="\0".join(paths))
        fields = iter((output or "").split("\0"))
        rows = zip(fields, fields, fields, fields, strict=False)
        return {path: ":".join(rule) for *rule, path in rows if not rule[2].startswith("!")}

    @cached_property
    def config(self) -> dict[str, str]:
        pairs = (item.partition("\n") for item in self.names("config", "--list"))
        return {key: value for key, _, value in pairs}

    @cached_property
    def folders(self) -> Folders:
        found = self.read("rev-parse", "--git-dir", "--git-common-dir").split("\n")
        return Folders(*(os.path.join(self.root, folder) for folder in found))

    def user_name(self) -> str:
        return self.env.get("GIT_AUTHOR_NAME") or self.config.get("user.name") or login_name()

    def branch(self) -> str | None:
        """The current branch, or None on a detached HEAD."""
        ref = self.ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def branches(self, under: str = "refs/heads") -> list[str]:
        """The names of the local branches, or of those `under` refs/remotes/origin or the like."""
        refs = self.read("for-each-ref", "--format=%(refname)", under).split()
        return [ref.removeprefix(f"{under}/") for ref in refs if ref != f"{under}/HEAD"]

    def default_branch(self, recorded: str = "") -> str | None:
        """The branch that kb.yaml has `recorded`, else origin's default, else the only branch.

        None if there is any doubt.
        """
        if recorded:
            return recorded
        if remote_head := self.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
            return remote_head.removeprefix("refs/remotes/origin/")
        branches = self.branches() or [self.branch() or ""]
        return branches[0] if len(branches) == 1 else None

    def commit_id(self, revision: str) -> str | None:
        """The full id of the commit that a revision names, or None if there is no such commit."""
        # Asked plainly, a HEAD whose commit is damaged does not pass for an empty repository.
        name = revision if revision == "HEAD" else f"{revision}^{{commit}}"
        return self.ask("rev-parse", "--quiet", "--verify", "--end-of-options", name)

    def contains(self, revision: str, commit: str) -> bool:
        """Whether a commit is in the history of a revision."""
        return self.ask("merge-base", "--is-ancestor", commit, revision) is not None

    def operation_in_progress(self) -> str | None:
        """What somebody is in the middle of, such as "merge" or "rebase", or None."""
        present = set(os.listdir(self.folders.own))
        return next((name for mark, name in _OPERATIONS.items() if mark in present), None)

    def uncommitted(self, *folders: str) -> dict[str, str]:
        """Each changed or untracked path, with git's two status letters. `folders` narrow that."""
        options = ("--porcelain", "--untracked-files=all", "--no-renames", "--ignore-submodules")
        rows = self.names("status", *options, "--", *map(literal, folders))
        return {row[3:]: row[:2] for row in rows if os.path.basename(row[3:]) != WINDOWS_LOCK}

    def files_at(self, commit: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The contents of those of `paths` that the commit has."""
        found = self.contents(f"{commit}:{path}" for path in paths if "\n" not in path)
        return {name.removeprefix(f"{commit}:"): data for name, data in found.items()}

    def contents(self, names: Iterable[str]) -> dict[str, bytes]:
        """The contents of those objects that exist, each named by its id or as COMMIT:PATH.

        GitPython's own reader refuses SHA-256 repositories, and takes a failure for a missing file.
        """
        names = list(names)
        requests = "".join(f"{name}\n" for name in names)
        output = self._run(("cat-file", "--batch"), requests) if names else b""
        found, at = {}, 0
        for name in names:
            end = output.index(b"\n", at)
            size = output[at:end].rpartition(b" ")[2]
            at = end + 1
            if size.isdigit():
                found[name] = output[at : at + int(size)]
                at += int(size) + 1
        return found

    def files(self, *limits: str) -> list[str]:
        """The files that git tracks, or would if they were added. `limits` narrow that."""
        return self.names("ls-files", "--cached", "--others", "--exclude-standard", *limits)

    def untracked(self) -> list[str]:
        """The files that git neither tracks nor ignores. A nested repository is not one."""
        listed = self.names("ls-files", "--others", "--exclude-standard")
        return [path for path in listed if not path.endswith("/")]

    def is_shallow(self) -> bool:
        return self.read("rev-parse", "--is-shallow-repository") == "true"

    def is_partial(self) -> bool:
        """Whether this clone downloads the contents of old files only when they are asked for."""
        return any(key.endswith((".promisor", ".partialclone")) for key in self.config)

    def hides(self, folder: str) -> bool:
        """Whether a sparse checkout leaves out files under a folder."""
        rows = self.names("ls-files", "-t", "--", literal(folder))
        return any(row.startswith("S ") for row in rows)

    def _copy(self, **attributes: dict[str, str]) -> Git:
        other = object.__new__(type(self))  # the module `copy` would cost each hook 2 ms to load
        vars(other).update(vars(self), **attributes)
        return other

    def _identity(self) -> dict[str, str]:
        """The variables that give a commit an author and a committer, if the user has set none."""
        name = self.env.get("KB_AGENT") or login_name()
        fallbacks = {"name": name, "email": self.env.get("EMAIL") or "kb@localhost"}
        environment = {
            f"GIT_{role}_{part}".upper(): fallback
            for role in ("author", "committer")
            for part, fallback in fallbacks.items()
            if not (self.config.get(f"user.{part}") or self.config.get(f"{role}.{part}"))
            and not self.env.get(f"GIT_{role}_{part}".upper())
        }
        if self.env.get("KB_NOW"):
            environment["GIT_AUTHOR_DATE"] = self.env.now().isoformat(timespec="seconds")
        return environment

    def _run(
        self,
        arguments: tuple[str, ...],
        text: str = "",
        environment: dict[str, str] | None = None,
        detached: bool = False,
    ) -> bytes:
        variables = {INSIDE_GIT: self.root, "GIT_OPTIONAL_LOCKS": "0", **(environment or {})}
        variables |= self._variables
        variables |= {"LC_ALL": "C", "LANGUAGE": "C"}  # kb reads some of git's messages
        if detached:
            variables |= {"GIT_TERMINAL_PROMPT": "0", "GCM_INTERACTIVE": "never"}
        inherited = [name for name in _INHERITED if self.env.get(name) and name not in variables]
        unset = _without(inherited) if inherited else []
        overrides = [word for pair in self.overrides.items() for word in ("-c", "=".join(pair))]
        line, timeout = [*unset, "git", *overrides, *arguments], self._timeout
        with self._started(line, {**self.env.variables, **variables}, detached) as process:
            try:
                output, errors = process.communicate(text.encode(errors="surrogateescape"), timeout)
            except subprocess.TimeoutExpired:
                process.terminate()  # on this signal git removes its own locks
                process.wait()
                raise GitFailed(arguments[0], f"no answer in {timeout:g} seconds") from None
        if process.returncode:
            said = (output + errors).decode(errors="replace")
            raise GitFailed(arguments[0], said, process.returncode)
        return output

    @contextmanager
    def _started(
        self, line: list[str], variables: dict[str, str], detached: bool
    ) -> Iterator[subprocess.Popen[bytes]]:
        import git  # here, because GitPython runs git as it loads, and fails if there is none

        running = git.Git(self.root).execute(  # it ends the process once nothing refers to it
            line,
            istream=subprocess.PIPE,
            as_process=True,
            env=variables,
            start_new_session=detached and sys.platform != "win32",
        )
        yield cast("subprocess.Popen[bytes]", running.proc)


class QuickGit(Git):
    """A Git for hooks. It starts git itself, since GitPython loads too slowly, and gives up soon.

    Nobody asked for a hook's git, so it runs none of the programs that the repository's own config
    names: no filter, and no monitor of the file system.
    """

    def __init__(self, root: str, env: Environment) -> None:
        super().__init__(root, env)
        self._timeout = min(self._timeout, _QUICK_SECONDS)
        self.overrides = {"core.fsmonitor": ""}
        folders = {git_folder(root), git_folder(main_worktree(root))}
        files = (os.path.join(each, name) for each in folders for name in _OWN_CONFIG)
        if any(word in read_or_empty(file).lower() for file in files for word in _FILTER_SIGNS):
            filters = {key.rpartition(".")[0] for key in self.config if key.startswith("filter.")}
            parts = ("clean", "process", "required")
            self.overrides |= {f"{name}.{part}": "" for name in filters for part in parts}

    @contextmanager
    def _started(
        self, line: list[str], variables: dict[str, str], detached: bool
    ) -> Iterator[subprocess.Popen[bytes]]:
        pipe, program = subprocess.PIPE, shutil.which(line[0])  # never the repository's own git.exe
        with subprocess.Popen(
            line,
            executable=program,
            cwd=self.root,
            env=variables,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
        ) as process:
            yield process


def literal(path: str) -> str:
    """A path that git will not read as a pattern."""
    return f":(literal){path}"


def login_name() -> str:
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "kb"


def _without(variables: list[str]) -> list[str]:
    """The words to put before a command so that it runs without these variables.

    GitPython can add to a command's environment, but not take from it.
    """
    if sys.platform == "win32":  # which has no `env`
        return [sys.executable, "-I", "-S", "-c", _UNSET_AND_RUN, " ".join(variables)]
    return ["env", *(f"-u{name}" for name in variables)]


def _timeout_seconds(setting: str) -> float:
    with suppress(ValueError):
        seconds = float(setting.strip() or _TIMEOUT_SECONDS)
        if seconds > 0:
            return min(seconds, _LONGEST_TIMEOUT_SECONDS)
    raise UsageError(
        f"KB_GIT_TIMEOUT is {setting!r}, which is not a number of seconds.",
        f"Unset it, or give one such as {_TIMEOUT_SECONDS}.",
    )


def hidden_store(root: str, env: Environment) -> KbError | None:
    """An error to show if a sparse checkout leaves out the store in `root`, or else None.

    Without it, the store would seem to hold no mistakes.
    """
    is_standalone = is_store(root)
    folder = "mistakes" if is_standalone else f"{PROJECT_FOLDER}/mistakes"
    if os.path.isdir(os.path.join(root, folder)) or not Git(root, env).hides(folder):
        return None
    way_out = "disable" if is_standalone else f"add {PROJECT_FOLDER}"
    return KbError(
        f"A sparse checkout leaves out the store in {root}, so its rules and guards are off.",
        f"Run `git sparse-checkout {way_out}` there.",
    )
