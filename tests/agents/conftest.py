import os
import sys

import pytest

from tests.agents.support import Agent


@pytest.fixture(autouse=True)
def _scratch_clients(monkeypatch):
    """No test may reach a real client's settings, and hooks must find this kb on the PATH."""
    for name in ("CODEX_HOME", "COPILOT_HOME", "COPILOT_CLI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


@pytest.fixture
def agent():
    return Agent()
