"""Running kb and git as a user would, in a home folder of their own."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from unittest.mock import patch

from kb import KnowledgeBase
from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from kb.model.values import Problem

KB = [sys.executable, "-m", "kb"]
LANDINGS = ("merge", "squash", "rebase")


class CommandFailed(RuntimeError):
    """A command exited with an error."""


class User:
    def __init__(self, home: Path, **variables: str) -> None:
        home.mkdir(parents=True, exist_ok=True)
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("KB_", "GIT_", "XDG_"))
        }
        self.home = home
        self.env = inherited | {"HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", **variables}

    def run(self, *command: object, cwd: Path | None = None) -> str:
        done = subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.home,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise CommandFailed(f"{command} exited {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout.strip()

    def git(self, *arguments: object, cwd: Path | None = None) -> str:
        return self.run("git", *arguments, cwd=cwd)

    def kb(self, *arguments: object, cwd: Path | None = None):
        """What a command prints with --json."""
        return json.loads(self.run(*KB, *arguments, "--json", cwd=cwd))

    @contextmanager
    def workspace(self, store: Path, cwd: Path | None = None) -> Iterator[Workspace]:
        """Use kb inside this process, which saves starting Python. Not for several threads."""
        with (
            patch.dict(os.environ, self.env, clear=True),
            Workspace(Environment(cwd or self.home), str(store), notify=lambda _: None) as opened,
        ):
            yield opened

    @contextmanager
    def open(self, store: Path) -> Iterator[KnowledgeBase]:
        """The same, through the public class."""
        with self.workspace(store) as workspace:
            yield KnowledgeBase(workspace)

    def unreadable(self, store: Path) -> list[Problem]:
        """The files of a store that kb has to skip."""
        with self.workspace(store) as workspace:
            return [problem for catalog in workspace.catalogs() for problem in catalog.problems()]


class Member(User):
    """Somebody with a clone of a shared store."""

    def __init__(self, home: Path, url: str) -> None:
        super().__init__(home, KB_AGENT=home.name, KB_STARTER="0", **_git_identity(home.name))
        self.name = home.name
        self.store = home / "store"
        self.git("clone", "--quiet", url, self.store)

    def in_store(self, *arguments: object) -> str:
        return self.git(*arguments, cwd=self.store)

    def sync(self, *, review: bool = False) -> str | None:
        """Sync, or raise. Returns the branch that awaits a pull request, if there is one."""
        with self.open(self.store) as base:
            [result] = base.sync(review=review)
        if result.status == "failed":
            raise CommandFailed(f"{self.name} could not sync: {result.message}")
        return result.branch if result.status == "review" else None


class Host(User):
    """A git host with one store. Like GitHub, it lands pull requests with no merge driver."""

    def __init__(self, home: Path, *, review: bool = False) -> None:
        super().__init__(home, KB_STARTER="0", **_git_identity("host"))
        self.remote, self._hub = home / "store.git", home / "hub"
        self.git("init", "--bare", "--initial-branch=main", self.remote)
        first = home / "first"
        with patch.dict(os.environ, self.env, clear=True):
            KnowledgeBase.init(first)
        if review:
            with (first / "kb.yaml").open("a") as settings:
                settings.write("review: true\n")
            self.git("commit", "--all", "--message=Review every change", cwd=first)
        self.git("push", self.remote, "HEAD:main", cwd=first)
        self.git("clone", self.remote, self._hub)

    def tree(self) -> str:
        return self.git("rev-parse", "main^{tree}", cwd=self.remote)

    def land(self, branch: str, how: str, *, delete: bool) -> bool:
        """Land a branch on main in one of the LANDINGS. False if it conflicts."""
        self._in_hub("fetch", "--prune")
        start = f"origin/{branch}" if how == "rebase" else "origin/main"
        self._in_hub("switch", "--detach", start)
        try:
            if how == "rebase":
                self._in_hub("rebase", "--force-rebase", "origin/main")
            elif how == "squash":
                self._in_hub("merge", "--squash", f"origin/{branch}")
                self._in_hub("commit", "--allow-empty", f"--message=Squash {branch}")
            else:
                self._in_hub("merge", "--no-ff", f"--message=Merge {branch}", f"origin/{branch}")
        except CommandFailed:
            if not self._in_hub("ls-files", "--unmerged"):
                raise
            self._in_hub(*(("rebase", "--abort") if how == "rebase" else ("reset", "--hard")))
            return False
        self._in_hub("push", "origin", "HEAD:refs/heads/main", *([f":{branch}"] if delete else []))
        return True

    def branches_with(self, text: str) -> list[str]:
        """The branches that have ever held a text."""
        branches = self.git("branch", "--format=%(refname:short)", cwd=self.remote).split()
        return [b for b in branches if self.git("log", "--oneline", "-S", text, b, cwd=self.remote)]

    def purge(self, entry: str, branches: str) -> None:
        """Take an entry's files out of the whole history of `main`, or of `--branches`."""
        stream = self.git("fast-export", "--no-data", branches, cwd=self.remote)
        lines = (line for line in stream.split("\n") if not re.match(rf"[MD] .*/{entry}[./]", line))
        command = ["git", "fast-import", "--quiet", "--force"]
        text = "\n".join((*lines, ""))
        subprocess.run(command, cwd=self.remote, env=self.env, input=text, text=True, check=True)

    def refusing_pushes(self) -> AbstractContextManager[None]:
        return git_hook(self.remote, "pre-receive", "echo 'service unavailable'; exit 1")

    @contextmanager
    def serving(self) -> Iterator[str]:
        """Serve the store with `git daemon` on loopback, and give its URL."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        options = ["--listen=127.0.0.1", f"--port={port}", "--export-all", "--enable=receive-pack"]
        # Started by its own name, so that ending the process ends the server and not a wrapper.
        program = Path(self.git("--exec-path"), "git-daemon")
        command = [program, *options, "--max-connections=0", f"--base-path={self.home}"]
        with subprocess.Popen(command, env=self.env, stderr=subprocess.DEVNULL) as daemon:
            try:
                for _ in range(200):
                    with socket.socket() as client:
                        if client.connect_ex(("127.0.0.1", port)) == 0:
                            break
                    time.sleep(0.05)
                yield f"git://127.0.0.1:{port}/{self.remote.name}"
            finally:
                daemon.terminate()

    def _in_hub(self, *arguments: object) -> str:
        return self.git(*arguments, cwd=self._hub)


@contextmanager
def git_hook(git_folder: Path, name: str, script: str) -> Iterator[None]:
    hook = git_folder / "hooks" / name
    hook.write_text(f"#!/bin/sh\n{script}\n")
    hook.chmod(0o755)
    try:
        yield
    finally:
        hook.unlink()


def _git_identity(name: str) -> dict[str, str]:
    return {
        f"GIT_{role}_{part}": value
        for role in ("AUTHOR", "COMMITTER")
        for part, value in (("NAME", name), ("EMAIL", f"{name}@example.com"))
    }
