"""kb's part in git's commits and merges: committing only its own paths, and merging entries.

`git commit --only` takes in all that a pre-commit hook adds, such as a formatter's `git add -u`.
So where there are hooks, kb takes git's steps one by one, and gives the hooks a copy of the index.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from contextlib import suppress
from tempfile import TemporaryDirectory

from kb.core.errors import KbError
from kb.core.files import read_entry_text, write_atomic
from kb.store.format.entry import reconcile_texts
from kb.store.git.changes import read_paths
from kb.store.git.repository import Git, GitFailed

_HOOKS = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit")
# `git hook run` came with git 2.36. Git uses an alias only where it has no such command.
_HOOK_RUN_FOR_OLDER_GIT = (
    'alias.hook=!run() { hook=$(git rev-parse --git-path "hooks/$3"); shift 4; '
    '[ ! -x "$hook" ] || "$hook" "$@"; }; run'
)

_SETTING = "merge.kb.driver"


# Committing


def commit_only(git: Git, paths: list[str], message: str) -> bool:
    """Commit these paths and no others. Returns False if none of them had changed."""
    try:
        if any(_has_hook(git, name) for name in _HOOKS):
            with TemporaryDirectory(prefix="kb-commit-", dir=git.folders.own) as folder:
                return _HookedCommit(git, paths, folder).make(message)
        return _commit_plainly(git, paths, message)
    except GitFailed:
        with suppress(GitFailed):  # leave nothing staged for the user's next commit to take
            git.change("reset", "--quiet", paths=paths)
        raise


def objection_to(git: Git, message: str) -> str:
    """What the commit-msg hook says against a message, or "" if it agrees. Nothing is committed."""
    if not _has_hook(git, "commit-msg"):
        return ""
    try:
        with TemporaryDirectory(prefix="kb-commit-", dir=git.folders.own) as folder:
            trial = _HookedCommit(git, [], folder)
            trial.run_hook("commit-msg", trial.write_message(message))
    except GitFailed as error:
        return error.reason
    except OSError as error:
        raise KbError(f"{error}.") from None
    return ""


class _HookedCommit:
    """One commit, with its index and its message in a scratch `folder`."""

    def __init__(self, git: Git, paths: list[str], folder: str) -> None:
        self._git, self._paths, self._folder = git, paths, folder
        index = os.path.join(folder, "index")
        with suppress(FileNotFoundError):  # a new repository has none
            shutil.copy2(os.path.join(git.folders.own, "index"), index)
        name, email = re.split(" <|> ", git.change("var", "GIT_AUTHOR_IDENT"))[:2]
        # `git commit` gives its hooks these too.
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email}
        self._scratch = git.with_variables(GIT_INDEX_FILE=index, GIT_EDITOR=":", **author)

    def make(self, message: str) -> bool:
        git, parent = self._git, self._git.commit_id("HEAD")
        if self._own_tree() == (parent and git.read("rev-parse", f"{parent}^{{tree}}")):
            git.change("reset", "--quiet", paths=self._paths)
            return False
        self.run_hook("pre-commit")
        tree = self._own_tree()  # with kb's files as the hook has formatted them
        file = self.write_message(message)
        self.run_hook("prepare-commit-msg", file, "message")
        self.run_hook("commit-msg", file)
        with open(file, encoding="utf-8", errors="surrogateescape") as opened:
            message = git.change("stripspace", text=opened.read())
        options = ["-p", parent] if parent else []
        options += ["-S"] if git.ask("config", "--type=bool", "commit.gpgsign") == "true" else []
        commit = git.change("commit-tree", *options, tree, text=message).strip()
        git.change("reset", "--quiet", tree, paths=self._paths)
        subject = message.partition("\n")[0]
        # Given the parent, this fails if somebody else has committed meanwhile.
        git.change("update-ref", "-m", f"commit: {subject}", "HEAD", commit, parent or "")
        with suppress(GitFailed):  # as for git, it is too late to refuse
            self.run_hook("post-commit")
        self._take_back_additions(commit, tree)
        return True

    def write_message(self, message: str) -> str:
        """Returns the file, for hooks to read and change."""
        file = os.path.join(self._folder, "COMMIT_EDITMSG")
        with open(file, "w", encoding="utf-8", newline="\n") as opened:
            opened.write(message)
        return file

    def run_hook(self, name: str, *arguments: str) -> None:
        if not _has_hook(self._git, name):
            return
        run = ("-c", _HOOK_RUN_FOR_OLDER_GIT, "hook", "run", "--ignore-missing", name, "--")
        try:
            self._scratch.change(*run, *arguments)
        except GitFailed as error:
            raise GitFailed(f"commit's {name} hook", error.output) from None

    def _own_tree(self) -> str:
        """Stage kb's paths on top of HEAD, and nothing else. Returns the tree that this makes."""
        self._scratch.change("reset", "--quiet", paths=["."])
        self._scratch.change("add", paths=self._paths)
        return self._scratch.change("write-tree").strip()

    def _take_back_additions(self, commit: str, tree: str) -> None:
        """Return to kb's commit if a post-commit hook has amended it with files, or added one."""
        git, head = self._git, self._git.commit_id("HEAD")
        if head and head != commit:
            found = git.read("rev-parse", f"{head}^{{tree}}")
            # A commit that somebody else has just made did not come from the scratch index.
            if tree != found == self._scratch.change("write-tree").strip():
                git.change("update-ref", "-m", "kb: leave out a hook's files", "HEAD", commit, head)


def _commit_plainly(git: Git, paths: list[str], message: str) -> bool:
    file = os.path.join(git.folders.own, "KB_MESSAGE")
    with open(file, "w", encoding="utf-8") as opened:
        opened.write(message)
    git.change("add", paths=paths)
    try:
        git.change("commit", "--quiet", "--only", f"--file={file}", paths=paths)
    except GitFailed:
        if set(paths).isdisjoint(read_paths(git, "--cached")):
            return False
        raise
    return True


def _has_hook(git: Git, name: str) -> bool:
    is_configured = any(key.startswith(("core.hookspath", "hook.")) for key in git.config)
    return is_configured or os.path.exists(os.path.join(git.folders.common, "hooks", name))


# The merge driver for entries


def driver_command() -> str:
    """The shell command by which git has kb merge two versions of an entry."""
    # -P keeps a `kb` folder in the merged repository from being run in place of kb. Without the
    # fallback, a driver that cannot start would leave our side alone in a clean-looking file.
    python = shlex.quote(sys.executable).replace("%", "%%")
    fallback = "git merge-file -L ours -L base -L theirs %A %O %B"
    return f"{python} -P -m kb merge-driver %O %A %B %P || {fallback}"


def register_driver(git: Git) -> None:
    """Put the merge driver in this clone's git config, unless it is already there."""
    if git.config.get(_SETTING) != driver_command():
        git.change("config", "--local", _SETTING, driver_command())
        git.config[_SETTING] = driver_command()


def reconcile_files(base: str, ours: str, theirs: str, path: str) -> None:
    """Do the merge driver's work: write the merge of three versions of `path` into `ours`.

    If one of them cannot be read, this raises and changes nothing.
    """
    id_ = os.path.basename(path).removesuffix(".md")
    texts = map(read_entry_text, (base, ours, theirs))
    write_atomic(ours, reconcile_texts(id_, *texts))
