"""`kb setup`: connects a client to kb with hooks, the MCP server and a skill."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from kb.clients.base import Client
from kb.clients.messages import file_holds
from kb.core.errors import InvalidData, KbError
from kb.core.files import read_template, write_atomic
from kb.core.text import encoding_of
from kb.setup import settings
from kb.setup.wiring import Wiring

MARK = "Written by `kb setup`"
_IGNORE_LINES = rf"# This machine's own\. {MARK}\.\r?\nsettings\.local\.json\r?\n"
_BETWEEN_WORDS = '(?: |", ")'  # of a hook's command: a line in settings, and a list in a script

Edits = list[tuple[str, Callable[[str], str]]]  # each a file, and what becomes of its text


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
    """The changes that would connect a client to kb, or with `remove` disconnect it.

    `project` is the project's root, or None for the user's settings. Nothing is written yet, so
    that one bad file leaves all of them as they were.
    """
    wiring = _wiring(client, project, sync)
    skill = read_template("skill", "SKILL.md")
    if client.script:
        edits: Edits = [(client.hooks_file(project), partial(_own_file, wiring.script(), remove))]
    else:
        edits = _settings_edits(wiring, project, remove) + _leftovers(client, project)
    edits.append((_skill_file(client, project), partial(_own_file, skill, remove)))
    changes: dict[str, Change] = {}  # a client may keep hooks and servers in one file
    for path, edit in edits:
        _refuse_escape(path, project)
        with _naming(path):
            change = changes.get(path) or Change(path, text := read_settings(path), text)
            changes[path] = change._replace(after=edit(change.after))
    return [change for change in changes.values() if change.before or change.after or remove]


def apply(changes: list[Change]) -> None:
    """Write or remove the files, as `plan` has worked out."""
    for change in changes:
        if change.action == "removed" and not os.path.islink(change.path):
            os.remove(change.path)
            if not change.before.startswith("#!"):  # git's own folder of hooks stays
                _remove_empty_folders(change.path)
        elif change.action != "unchanged":
            write_atomic(os.path.realpath(change.path), change.after or _empty(change.path))
            if change.after.startswith("#!"):
                os.chmod(change.path, 0o755)


def installed(client: Client, project: str | None) -> Wiring | None:
    """The wiring that a client's hooks were set up with, up to date or not; None if it has none."""
    with _naming(path := client.hooks_file(project)):
        text = read_settings(path)
    hook = rf"hook{_BETWEEN_WORDS}{client.name}"
    syncs = bool(re.search(rf"{hook}(?:{_BETWEEN_WORDS}[\w.]+)?{_BETWEEN_WORDS}--sync", text))
    return _wiring(client, project, syncs) if re.search(hook, text) else None


def files_of(client: Client, project: str) -> list[str]:
    """The files in which a client may be connected to kb."""
    return [client.hooks_file(project), client.mcp_file(project), _skill_file(client, project)]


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


def program_for(project: str | None) -> str:
    """How a hook should call kb: by name, or by its full path if it is not on the PATH.

    Project settings are shared, so only a user's own may name a path on this machine.
    """
    beside_python = shutil.which("kb", path=os.path.dirname(sys.executable))
    return "kb" if project or shutil.which("kb") else (beside_python or "kb").replace(os.sep, "/")


@contextlib.contextmanager
def _naming(path: str) -> Iterator[None]:
    """Turn InvalidData into an error that names the settings file that it is about."""
    try:
        yield
    except InvalidData as error:
        raise KbError(f"Cannot use {path}. {error.message}", "Mend it and try again.") from None


def _wiring(client: Client, project: str | None, sync: bool) -> Wiring:
    return Wiring(client, program_for(project), sync, is_users=not project)


def _settings_edits(wiring: Wiring, project: str | None, remove: bool) -> Edits:
    client, comments = wiring.client, wiring.client.takes_comments

    def with_hooks(text: str) -> str:
        hooks = {} if remove else wiring.hooks()
        return settings.with_hooks(text, client.name, hooks, client.hooks_preamble(), comments)

    def with_server(text: str) -> str:
        setting = None if remove else client.mcp_setting(wiring.program)
        if client.mcp_file(project).endswith(".toml"):
            return settings.with_toml_server(text, setting)
        return settings.with_json_server(text, setting, comments)

    return [(client.hooks_file(project), with_hooks), (client.mcp_file(project), with_server)]


def _leftovers(client: Client, project: str | None) -> Edits:
    """Edits that take out what kb 0.1.0 added: hooks in the local settings, and an ignore line."""
    local, edits = client.local_settings_file(project), Edits()
    ignoring = os.path.join(os.path.dirname(local), ".gitignore")
    if local != client.hooks_file(project) and file_holds(local, rb'"kb_route"'):
        edits.append((local, lambda text: settings.with_hooks(text, client.name, {}, {})))
    if file_holds(ignoring, _IGNORE_LINES.encode()):
        edits.append((ignoring, partial(re.sub, _IGNORE_LINES, "")))
    return edits


def _skill_file(client: Client, project: str | None) -> str:
    return os.path.join(client.settings_folder(project), "skills", "kb", "SKILL.md")


def _own_file(wanted: str, remove: bool, text: str) -> str:
    """The new text of a file that is wholly kb's, such as the skill."""
    if text and MARK not in text:
        return text  # the user has made it their own
    return "" if remove else text if text.replace("\r\n", "\n") == wanted else wanted


def _refuse_escape(path: str, project: str | None) -> None:
    inside = os.path.join(os.path.realpath(project), "") if project else ""
    if not os.path.realpath(path).startswith(inside):
        raise KbError(
            f"{path} leads out of the project through a symbolic link.",
            "Replace the link with a file, or use --user.",
        )


def _empty(path: str) -> str:
    return "{}\n" if path.endswith(".json") else ""


def _remove_empty_folders(path: str) -> None:
    """Remove the empty folders above a file, as far up as the client's own, such as `.claude`."""
    with contextlib.suppress(OSError):
        for _ in range(4):
            if os.path.basename(path).startswith("."):
                return
            path = os.path.dirname(path)
            os.rmdir(path)
