"""Claude Code's hooks, as calls of a tool that is not listed, so that the model never sees it."""

import json
import threading
from collections.abc import Mapping
from typing import Any

import anyio

from kb.agents import serving
from kb.agents.clients.claude_code import ClaudeCode, payload_from
from kb.agents.hooks.dispatch import DEADLINE_SECONDS, LONG_DEADLINE_SECONDS, Hearing
from kb.agents.mcp.session import Session
from kb.environment import Environment
from kb.error_log import swallowing


async def answer_hook(session: Session, arguments: Mapping[str, Any]) -> str:
    """What `kb hook` would print. Like that, it never fails, and never outlasts its deadline."""
    payload, hearings = payload_from(arguments), list[Hearing]()

    def answer() -> object:
        with swallowing(Environment(), "mcp hook", Exception), session.lending() as own:
            id_ = str(payload.get("session_id", ""))
            # Only a plugin's hooks are sure to last as long as its server. If no mark can be
            # written, this fails, and the command that stands by answers alone.
            if own.get("CLAUDE_PLUGIN_ROOT"):
                serving.mark(own, id_)
            env = session.for_hooks(id_, own)
            hearings.append(Hearing(ClaudeCode(env), payload, route="server"))
            if said := hearings[0].answer():
                # What it has just counted is read again now, while the model thinks.
                here = Environment(payload.get("cwd"), env.variables)
                threading.Thread(target=session.read_ahead, args=[here]).start()
            return said
        return None

    is_guarding = payload.get("hook_event_name") == "PreToolUse"
    with anyio.move_on_after(LONG_DEADLINE_SECONDS if is_guarding else DEADLINE_SECONDS):
        return json.dumps(await anyio.to_thread.run_sync(answer, abandon_on_cancel=True) or {})
    return json.dumps((hearings and hearings[0].give_up()) or {})
