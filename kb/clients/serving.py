"""Marks that tell a session's command hooks that the plugin's MCP server answers in their place.

A mark is a file, named after the session and the client's process, that holds the server's process
id. The shell reads it, so that no Python starts. `kb hook` runs only if there is no mark, or if
that process has gone.
"""

from __future__ import annotations

import os
from contextlib import suppress

from kb.core.environment import Environment

HOOK_TOOL = "hook"
IS_SERVED = (
    'm="${XDG_STATE_HOME:-$HOME/.local/state}/kb/serving/$CLAUDE_CODE_SESSION_ID.$PPID"; '
    '{ read -r p <"$m" && kill -0 $p; } 2>/dev/null'
)


def mark(env: Environment, session: str) -> None:
    """Say that this process answers the session's hooks. Raises OSError if it cannot."""
    path = os.path.join(_folder(env), f"{session}.{os.getppid()}")
    if session.replace("-", "").isalnum() and not _is_own(path):
        os.makedirs(_folder(env), exist_ok=True)
        with open(path, "wb") as file:
            file.write(b"%d\n" % os.getpid())


def unmark_session(env: Environment, session: str) -> None:
    _remove([path for path in marks(env) if os.path.basename(path).startswith(f"{session}.")])


def unmark_own(env: Environment) -> None:
    _remove([path for path in marks(env) if _is_own(path)])


def marks(env: Environment) -> list[str]:
    with suppress(OSError):
        return [os.path.join(_folder(env), name) for name in os.listdir(_folder(env))]
    return []


def _folder(env: Environment) -> str:
    return env.user_dir("STATE", "serving")


def _is_own(path: str) -> bool:
    with suppress(OSError), open(path, "rb") as file:
        return file.read() == b"%d\n" % os.getpid()
    return False


def _remove(paths: list[str]) -> None:
    for path in paths:
        with suppress(OSError):
            os.remove(path)
