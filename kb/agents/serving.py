"""Marks by which a session's command hooks know that its MCP server answers in their place.

A mark is named after the session and the client's process, and holds the server's process id. The
shell reads it, so that no Python starts. Without it, or if that process has gone, `kb hook` runs.
"""

from __future__ import annotations

import os
from contextlib import suppress

from kb.environment import Environment

HOOK_TOOL = "hook"
IS_SERVED = (
    '{ read p <"${XDG_STATE_HOME:-$HOME/.local/state}/kb/serving/$CLAUDE_CODE_SESSION_ID.$PPID"'
    " && kill -0 $p; } 2>/dev/null"
)


def mark(env: Environment, session: str) -> None:
    path = os.path.join(_folder(env), f"{session}.{os.getppid()}")
    if session.replace("-", "").isalnum() and _holder(path) != str(os.getpid()):
        os.makedirs(_folder(env), exist_ok=True)
        with open(path, "w", encoding="ascii") as file:
            file.write(f"{os.getpid()}\n")


def unmark(env: Environment, *, session: str = "", own: bool = False) -> None:
    """Remove all marks, a session's, or this server's own. A server that is asked marks again."""
    for path in marks(env):
        is_meant = os.path.basename(path).startswith(session)
        if is_meant and (not own or _holder(path) == str(os.getpid())):
            with suppress(OSError):
                os.remove(path)


def marks(env: Environment) -> list[str]:
    with suppress(OSError):
        return [os.path.join(_folder(env), name) for name in os.listdir(_folder(env))]
    return []


def _folder(env: Environment) -> str:
    return env.user_dir("STATE", "serving")


def _holder(path: str) -> str:
    with suppress(OSError), open(path, encoding="ascii", errors="replace") as file:
        return file.read().strip()
    return ""
