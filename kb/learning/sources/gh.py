"""The one place that runs `gh`. It reads GitHub's REST API with the user's own login."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import time
from base64 import b64decode
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple
from urllib.parse import quote

from kb.clients.messages import Json
from kb.core.environment import Environment, Notify
from kb.core.errors import KbError
from kb.core.project import git_folder, host_of, hosted_name, main_worktree, own_urls, remote_urls
from kb.core.text import decode, one_line
from kb.redact import redact
from kb.store.git.repository import Git

_SECONDS = 120  # for one request
_LONGEST_WAIT = 60  # seconds; if GitHub asks for more, the user had better come back later
_MOST_WAITS = 3
_NOT_LOGGED_IN = 4  # gh's exit code
_GONE = (404, 410, 422)  # the last is for a commit that it does not know
_COLOURS = "--allow-escape-sequences"
_KEPT = "What was read is kept, and the next run goes on from there."
# These would put colours or a trace into what gh prints.
_UNWANTED = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
_ENTERPRISE_TOKENS = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")


class Gone(KbError):
    """GitHub does not have what was asked for, or has it no longer."""


class Unavailable(KbError):
    """GitHub's server failed at one request. It may still answer others."""


class _Response(NamedTuple):
    status: int  # 0 if gh had no answer
    headers: dict[str, str]  # by their names in lower case
    body: bytes
    exit_code: int
    complaint: str  # gh's


class GitHub:
    """The GitHub repository that a clone belongs to. Paths are those under `repos/OWNER/NAME/`.

    Raises KbError if `gh` is not installed, or nothing names a repository.
    """

    def __init__(self, git: Git, notify: Notify) -> None:
        env = git.env
        program = shutil.which("gh", path=env.get("PATH"))
        if not program:
            raise KbError(
                "GitHub's `gh` is not installed.",
                "Get it from https://cli.github.com and run `gh auth login`, "
                "or name a file that holds the evidence.",
            )
        self._program, self._git, self._notify = os.path.abspath(program), git, notify
        self._writers: dict[str, bool] = {}
        self.host, self.name = _repository(git.root, env)
        # A token that names no host must not go to whichever one a remote names.
        is_chosen = env.get("GH_HOST") or env.get("GH_REPO").count("/") == 2
        dropped = _UNWANTED if is_chosen else _UNWANTED + _ENTERPRISE_TOKENS
        self._variables = {name: env.get(name) for name in env.variables if name not in dropped}
        # `gh api` does not take the host from the remote.
        self._options = () if self.host == env.get("GH_HOST") else ("--hostname", self.host)

    def get(self, path: str) -> Any:
        """The JSON at a path. Raises Gone if there is none, and KbError for any other failure."""
        return self._json(self._request(path), path)

    def pages(self, path: str, key: str = "") -> Iterator[list[Any]]:
        """Each page of a list, fetched when it is needed. `key` names a list inside an object."""
        for number in count(1):
            page = f"{path}{'&' if '?' in path else '?'}per_page=100&page={number}"
            response = self._request(page)
            found = self._json(response, path)
            yield found[key] if key else found
            if 'rel="next"' not in response.headers.get("link", ""):
                return

    def text(self, path: str) -> str:
        """The plain text at a path, such as a log."""
        return decode(self._request(path).body, errors="replace")

    def file_at(self, commit: str, path: str) -> bytes | None:
        """A file as it was at a commit, or None if there is no such file or no such commit now.

        It comes from the clone or, if the commit was squashed or forced away, from GitHub.
        """
        if self._git.commit_id(commit):
            return self._git.files_at(commit, [path]).get(path)
        try:
            found = self.get(f"contents/{quote(path)}?ref={quote(commit)}")
        except Gone:
            return None
        # A folder is a list. A submodule, and a file of over 1 MB, come without their content.
        return b64decode(found.get("content") or "") if isinstance(found, dict) else None

    def is_a_writer(self, user: Json | None) -> bool:
        """Whether a comment's or a run's user is a person who may push: no bot or deleted account.

        A comment's `author_association` does not tell: a member or a collaborator may only be
        allowed to read, and a member whose membership is private appears as a contributor.
        """
        login = (user or {}).get("login") or "ghost"
        if login == "ghost" or login.endswith("[bot]") or (user or {}).get("type") == "Bot":
            return False
        if login not in self._writers:
            self._writers[login] = self._permission_of(login) in ("admin", "maintain", "write")
        return self._writers[login]

    def _permission_of(self, login: str) -> str:
        try:
            return str(self.get(f"collaborators/{quote(login, safe='')}/permission")["permission"])
        except Gone:
            return "none"

    def _request(self, path: str) -> _Response:
        response = self._run(path)
        if _COLOURS in response.complaint:  # gh 2.97 and later ask for it; older ones refuse it
            response = self._run(path, _COLOURS)
        for _ in range(_MOST_WAITS):
            wait = response.headers.get("retry-after", "")
            if not (response.exit_code and wait.isdecimal() and int(wait) <= _LONGEST_WAIT):
                break
            self._notify(f"GitHub asks for a pause of {wait} s.")
            time.sleep(int(wait))
            response = self._run(path)
        if response.exit_code:
            raise self._failure(response, path)
        return response

    def _run(self, path: str, *options: str) -> _Response:
        command = [self._program, "api", f"repos/{self.name}/{path}", "--include", *options]
        try:
            done = subprocess.run(
                [*command, *self._options],
                cwd=self._git.root,
                env=self._variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise KbError(f"{self.host} gave no answer in {_SECONDS} seconds.", _KEPT) from None
        head, body = b"", done.stdout
        if body.startswith(b"HTTP/"):
            head, body = [*re.split(rb"\r?\n\r?\n", body, maxsplit=1), b""][:2]
        headers = re.findall(r"(?m)^([\w-]+): (.*?)\r?$", head.decode(errors="replace").lower())
        complaint = one_line(redact(done.stderr.decode(errors="replace")), 300)
        status = re.search(r"HTTP (\d{3})", complaint)
        code = int(status[1]) if status else 0
        return _Response(code, dict(headers), body, done.returncode, complaint)

    def _json(self, response: _Response, path: str) -> Any:
        try:
            return json.loads(response.body)
        except ValueError:
            raise KbError(
                f"{self.host} did not answer {path} with JSON.",
                "Check that it is a GitHub host, and that no proxy stands in the way.",
            ) from None

    def _failure(self, response: _Response, path: str) -> KbError:
        """The error for a failed request, with its way out."""
        status, headers, said = response.status, response.headers, response.complaint
        if response.exit_code == _NOT_LOGGED_IN or status == 401:
            return KbError(
                f"gh is not logged in to {self.host}.",
                f"Run `gh auth login --hostname {self.host}`, or set GH_TOKEN. "
                "For another forge, name a file that holds the evidence.",
            )
        is_used_up = status == 403 and headers.get("x-ratelimit-remaining") == "0"
        if is_used_up or status == 429 or "rate limit" in said.lower():
            return KbError(f"GitHub's rate limit is reached. Try again {_when(headers)}.", _KEPT)
        message = f"Could not read {path.partition('?')[0]} of {self.name} on {self.host}: {said}\n"
        if status in (403, *_GONE):
            return (KbError if status == 403 else Gone)(
                message,
                "See whose login `gh auth status` shows, and that it has access. "
                "GH_REPO=HOST/OWNER/NAME names another repository. "
                "For another forge, name a file that holds the evidence.",
            )
        return (Unavailable if status >= 500 else KbError)(message, f"Try again. {_KEPT}")


def _when(headers: dict[str, str]) -> str:
    """When a rate limit ends, such as "after 14:05 UTC"."""
    if (seconds := headers.get("retry-after", "")).isdecimal():
        return f"in {seconds} seconds"
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return time.strftime("after %H:%M UTC", time.gmtime(int(reset) + 59))
    return "in a few minutes"


def _repository(root: str, env: Environment) -> tuple[str, str]:
    """The host and the OWNER/NAME that GH_REPO or the project's remote gives.

    A fork's pull requests are in its upstream, so that comes before its origin.
    """
    default = env.get("GH_HOST") or "github.com"
    given = env.get("GH_REPO")
    if named := re.fullmatch(r"(?:([^/]+)/)?([\w.-]+/[\w.-]+)", given):
        return named[1] or default, named[2]
    urls = [given] if given else own_urls(remote_urls(git_folder(main_worktree(root))))
    for url in urls:
        if re.fullmatch(r"[\w.-]+/[\w.-]+", name := hosted_name(url)):
            host = host_of(url)
            is_an_ssh_alias = not url.startswith("http") and re.match(r"[^.]*$|github\.com\W", host)
            return env.get("GH_HOST") or (default if is_an_ssh_alias else host), name
    raise KbError(
        f"GH_REPO is {redact(given)!r}." if given else "This project has no remote on GitHub.",
        "Set GH_REPO to OWNER/NAME or HOST/OWNER/NAME, or name a file that holds the evidence.",
    )
