import os
import sys

import pytest

from tests.agents.support import Agent


@pytest.fixture(autouse=True)
def _kb_on_the_path(monkeypatch):
    """Hooks must find this kb on the PATH."""
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


@pytest.fixture
def agent():
    return Agent()
