"""One thin adapter for each agent client."""

from __future__ import annotations

from kb.agents.clients.base import Client
from kb.errors import UsageError

NAMES = ("claude-code", "codex", "gemini-cli", "copilot-cli", "cursor")


def client_named(name: str) -> Client:
    if name not in NAMES:
        raise UsageError(f"kb knows no client called {name!r}.", f"Use one of {', '.join(NAMES)}.")
    module = __import__(f"{__name__}.{name.replace('-', '_')}", fromlist=["CLIENT"])
    client: Client = module.CLIENT
    return client
