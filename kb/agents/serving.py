"""Marks by which a session's command hooks know that its MCP server answers in their place.

A mark is named after the session and the client's process. It holds the server's process id, and
the settings file that sends hooks to the server. The shell reads it, so that no Python starts.
`kb hook` runs if there is no mark, if that process has gone, or if that file has gone or changed.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress

from kb.environment import Environment

HOOK_TOOL = "hook"
IS_SERVED = (
    'm="${XDG_STATE_HOME:-$HOME/.local/state}/kb/serving/$CLAUDE_CODE_SESSION_ID.$PPID"; '
    '{ read -r p f <"$m" && kill -0 $p && [ -e "$f" ] && ! [ "$f" -nt "$m" ]; } 2>/dev/null'
)


def mark(env: Environment, session: str, find_settings: Callable[[], str]) -> None:
    path = os.path.join(_folder(env), f"{session}.{os.getppid()}")
    server, settings = _read(path)
    with suppress(OSError):
        if server == str(os.getpid()) and os.path.getmtime(settings) <= os.path.getmtime(path):
            return
    os.makedirs(_folder(env), exist_ok=True)
    if session.replace("-", "").isalnum():
        with open(path, "wb") as file:
            file.write(os.fsencode(f"{os.getpid()} {find_settings()}\n"))


def unmark_session(env: Environment, session: str) -> None:
    _remove([path for path in marks(env) if os.path.basename(path).startswith(f"{session}.")])


def unmark_own(env: Environment) -> None:
    _remove([path for path in marks(env) if _read(path)[0] == str(os.getpid())])


def marks(env: Environment) -> list[str]:
    with suppress(OSError):
        return [os.path.join(_folder(env), name) for name in os.listdir(_folder(env))]
    return []


def _folder(env: Environment) -> str:
    return env.user_dir("STATE", "serving")


def _read(path: str) -> tuple[str, str]:
    with suppress(OSError), open(path, "rb") as file:
        server, _, settings = os.fsdecode(file.read()).rstrip("\n").partition(" ")
        return server, settings
    return "", ""


def _remove(paths: list[str]) -> None:
    for path in paths:
        with suppress(OSError):
            os.remove(path)
