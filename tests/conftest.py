"""Every test gets a scratch home folder, and none sees the user's settings or secrets."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from kb.environment import NEW_REQUESTS
from kb.redact import known
from kb.redact.names import kind_of_name
from tests.support import git, make_store

settings.register_profile(
    "kb", deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("kb")

MODEL_CACHE = os.environ.get("HF_HOME", str(Path.home() / ".cache/huggingface"))
INHERITED = (
    "GIT_",
    "XDG_",
    "KB_",
    "CLAUDE",
    "CODEX_",
    "COPILOT_",
    "CURSOR_",
    "GEMINI_",
    "GITHUB_",
    "NO_COLOR",
    "FORCE_COLOR",
    "EDITOR",
    "VISUAL",
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The scratch home. Tests start in an empty folder, with the starter pack off."""
    for name in list(os.environ):
        if (name.startswith(INHERITED) or kind_of_name(name)) and not name.startswith("KB_TEST_"):
            monkeypatch.delenv(name)
    NEW_REQUESTS.clear()
    monkeypatch.setattr(known, "_values", frozenset())
    folder = tmp_path / "home"
    (folder / "work").mkdir(parents=True)
    for name in ("HOME", "USERPROFILE"):  # the second is Windows's
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("HF_HOME", MODEL_CACHE)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("KB_STARTER", "0")
    monkeypatch.setenv("KB_AGENT", "tester")
    monkeypatch.chdir(folder / "work")
    return folder


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A standalone store, which is also the working folder."""
    path = make_store(tmp_path / "store")
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def base(store):
    from kb import KnowledgeBase

    with KnowledgeBase.open() as opened:
        yield opened


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A code repository named `shop` with a project store, which is also the working folder."""
    path = tmp_path / "shop"
    path.mkdir()
    (path / "app.py").write_text("print('hello')\n")
    git(path, "init", "-b", "main")
    git(path, "add", ".")
    git(path, "commit", "-m", "Start")
    make_store(path / ".kb")
    monkeypatch.chdir(path)
    return path


@pytest.fixture
def clock(monkeypatch):
    """Call it with a date or a time to set kb's clock."""
    return lambda moment: monkeypatch.setenv("KB_NOW", moment)
