"""`kb setup`: connects a client to kb with hooks, the MCP server and a skill."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kb.agents import messages
from kb.agents.clients.base import Client
from kb.agents.setup import settings
from kb.errors import InvalidData, KbError
from kb.files import write_atomic
from kb.resources import read_template
from kb.text import encoding_of

_SKILL_MARK = "Written by `kb setup`"


class Change(NamedTuple):
    """A file's text now and as it should be. A file that does not exist has the text ""."""

    path: str
    before: str
    after: str

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "unchanged"
        return "created" if not self.before else "removed" if not self.after else "updated"


def plan(
    client: Client, project: str | None, *, remove: bool = False, sync: bool = False
) -> list[Change]:
    """Work out every change before making any, so that one bad file leaves all as they were."""
    program = program_for(project)
    hooks = {
        event: client.hook_setting(event, command)
        for event, command in ({} if remove else hook_commands(client, program, sync=sync)).items()
    }
    server = None if remove else client.mcp_setting(program)
    is_toml = client.mcp_file(project).endswith(".toml")
    with_server = settings.with_toml_server if is_toml else settings.with_json_server
    edits: list[tuple[str, Callable[[str], str]]] = [
        (
            client.hooks_file(project),
            lambda text: settings.with_hooks(text, client.name, hooks, client.hooks_preamble()),
        ),
        (client.mcp_file(project), lambda text: with_server(text, server)),
        (skill_file(client, project), lambda text: _with_skill(text, remove=remove)),
    ]
    changes: dict[str, Change] = {}  # a client may keep hooks and servers in one file
    for path, edit in edits:
        _refuse_escape(path, project)
        with naming(path):
            change = changes.get(path) or Change(path, text := read_settings(path), text)
            changes[path] = change._replace(after=edit(change.after))
    return list(changes.values())


def apply(changes: list[Change]) -> None:
    for change in changes:
        if change.action == "removed" and not os.path.islink(change.path):
            os.remove(change.path)
            _remove_empty_folders(change.path)
        elif change.action != "unchanged":
            write_atomic(os.path.realpath(change.path), change.after or _empty(change.path))


def hook_commands(client: Client, program: str, *, sync: bool = False) -> dict[str, str]:
    commands = {}
    for event, moment in client.events.items():
        if sync or moment != messages.END:  # syncing is all that kb does at the end
            flag = " --sync" if sync and moment in (messages.START, messages.END) else ""
            commands[event] = f"{shlex.quote(program)} hook {client.name} {event}{flag}"
    return commands


def skill_file(client: Client, project: str | None) -> str:
    return os.path.join(client.settings_folder(project), "skills", "kb", "SKILL.md")


def read_settings(path: str) -> str:
    """The file's text, with its own line ends."""
    try:
        with open(path, "rb") as file:
            data = file.read()
    except FileNotFoundError:
        return ""
    try:
        return data.decode(encoding_of(data))
    except UnicodeDecodeError:
        raise InvalidData("It is not UTF-8.") from None


@contextlib.contextmanager
def naming(path: str) -> Iterator[None]:
    try:
        yield
    except InvalidData as error:
        raise KbError(f"Cannot use {path}. {error.message}", "Mend it and try again.") from None


def program_for(project: str | None) -> str:
    """Project settings are shared, so only a user's own may name a path on this machine."""
    beside_python = shutil.which("kb", path=os.path.dirname(sys.executable))
    return "kb" if project or shutil.which("kb") else beside_python or "kb"


def _with_skill(text: str, *, remove: bool) -> str:
    if text and _SKILL_MARK not in text:
        return text  # the user has made it their own
    skill = read_template("skill", "SKILL.md")
    return "" if remove else text if text.replace("\r\n", "\n") == skill else skill


def _refuse_escape(path: str, project: str | None) -> None:
    if project and not os.path.realpath(path).startswith(
        os.path.join(os.path.realpath(project), "")
    ):
        raise KbError(
            f"{path} leads out of the project through a symbolic link.",
            "Replace the link with a file, or use --user.",
        )


def _empty(path: str) -> str:
    return "{}\n" if path.endswith(".json") else ""


def _remove_empty_folders(path: str) -> None:
    """Those that setup may have made: up to and including the client's own, such as `.claude`."""
    with contextlib.suppress(OSError):
        for _ in range(3):
            if os.path.basename(path).startswith("."):
                return
            path = os.path.dirname(path)
            os.rmdir(path)
