"""Claude Code's hooks, as calls of a tool that is not listed, so that the model never sees it."""

import json
import threading
from collections.abc import Mapping
from typing import Any

from kb.clients import serving
from kb.clients.claude_code import ClaudeCode, payload_from
from kb.core.environment import Environment
from kb.error_log import swallowing
from kb.hooks.dispatch import DEADLINE_SECONDS, LONG_DEADLINE_SECONDS, Hearing
from kb.mcp.session import Session


def prepare_for_hooks() -> None:
    """In the plugin's server, load what the first prompt needs while the client starts up."""
    if _is_the_plugins():
        import kb.hooks.prompt  # noqa: F401


def answer_hook(session: Session, arguments: Mapping[str, Any]) -> str:
    """What `kb hook` would print. Like that, it never fails, and never outlasts its deadline."""
    payload, hearings, answers = payload_from(arguments), list[Hearing](), list[object]()

    def answer() -> None:
        with swallowing(Environment(), "mcp hook", Exception):
            id_ = str(payload.get("session_id", ""))
            # Only a plugin's hooks are sure to last as long as its server. If no mark can be
            # written, this fails, and the command that stands by answers alone.
            if _is_the_plugins():
                serving.mark(Environment(), id_)
            hearings.append(Hearing(ClaudeCode(session.for_hooks(id_)), payload, route="server"))
            answers.append(hearings[0].answer())

    is_guarding = payload.get("hook_event_name") == "PreToolUse"
    worker = threading.Thread(target=answer, daemon=True)
    worker.start()
    worker.join(LONG_DEADLINE_SECONDS if is_guarding else DEADLINE_SECONDS)
    if worker.is_alive() and hearings:
        return json.dumps(hearings[0].give_up() or {})
    return json.dumps((answers and answers[0]) or {})


def _is_the_plugins() -> bool:
    return bool(Environment().get("CLAUDE_PLUGIN_ROOT"))
