"""One adapter for each agent client, which turns its events and settings into kb's own terms.

base.py has what an adapter must do, and messages.py has those terms.
"""

from __future__ import annotations

from kb.clients.base import Client
from kb.core.environment import Environment
from kb.core.errors import UsageError

NAMES = ("claude-code", "codex", "gemini-cli", "copilot-cli", "cursor", "opencode")


def client_named(name: str, env: Environment) -> Client:
    """The adapter for one of NAMES. Only that adapter's module is loaded."""
    if name not in NAMES:
        raise UsageError(f"kb knows no client called {name!r}.", f"Use one of {', '.join(NAMES)}.")
    module = __import__(f"{__name__}.{name.replace('-', '_')}", fromlist=["CLIENT"])
    client: Client = module.CLIENT(env)
    return client


def usual_name(said: str) -> str:
    """kb's name for a client that introduces itself as, say, `codex-mcp-client`."""
    words = said.lower().replace("-", " ").split()
    known = (name for name in NAMES if name.removesuffix("-cli") in words)
    return next(known, "-".join(words))


def all_clients(env: Environment) -> list[Client]:
    return [client_named(name, env) for name in NAMES]
