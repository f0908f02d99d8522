"""Every test gets a scratch home folder, and none sees the user's settings or secrets."""

import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from kb.core.environment import NEW_REQUESTS
from kb.redact import known
from kb.redact.names import kind_of_name
from tests.agent import Agent
from tests.fleet.clones import Fleet
from tests.support import capture, git, kb, make_store

settings.register_profile(
    "kb", deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("kb")

MEMORY = "/dev/shm"  # Linux's; in a container it is often too small, or cannot hold programs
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
    "PYTHONDONTWRITEBYTECODE",  # with it, each kb that a test starts would compile all of kb
    "NO_COLOR",
    "FORCE_COLOR",
    "EDITOR",
    "VISUAL",
)


def pytest_configure():
    """Keep the scratch folders in memory if there is room, since kb flushes all that it writes."""
    if os.access(MEMORY, os.W_OK):
        status = os.statvfs(MEMORY)
        if status.f_bavail * status.f_frsize > 4 * 2**30 and not status.f_flag & os.ST_NOEXEC:
            os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY)


def pytest_sessionstart():
    """Collect garbage seldom, as kb's own processes do."""
    gc.set_threshold(100_000)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """The scratch home. Tests start in an empty folder, with the starter pack off."""
    return move_into_scratch_home(tmp_path, monkeypatch)


def move_into_scratch_home(tmp_path, monkeypatch):
    for name in list(os.environ):
        if (name.startswith(INHERITED) or kind_of_name(name)) and not name.startswith("KB_TEST_"):
            monkeypatch.delenv(name)
    NEW_REQUESTS.clear()
    monkeypatch.setattr(known, "_values", frozenset())
    folder = tmp_path / "home"
    (folder / "work").mkdir(parents=True)
    for name in ("HOME", "USERPROFILE"):  # the second is Windows's
        monkeypatch.setenv(name, str(folder))
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)  # for hooks
    monkeypatch.setenv("HF_HOME", MODEL_CACHE)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    # Otherwise each commit, fetch and merge starts a second git, which finds nothing to pack.
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'maintenance.auto=false'")
    monkeypatch.setenv("KB_STARTER", "0")
    monkeypatch.setenv("KB_AGENT", "tester")
    monkeypatch.chdir(folder / "work")
    return folder


@pytest.fixture(scope="session")
def templates(tmp_path_factory):
    """A real `store` and `shop`, made once: a copy is twenty times quicker than `kb init`."""
    folder = tmp_path_factory.mktemp("templates")
    with pytest.MonkeyPatch.context() as monkeypatch:
        move_into_scratch_home(folder, monkeypatch)
        make_store(folder / "store")
        git(folder, "init", "-b", "main", "shop")
        (folder / "shop/app.py").write_text("print('hello')\n")
        git(folder / "shop", "add", ".")
        git(folder / "shop", "commit", "-m", "Start")
        make_store(folder / "shop/.kb")
    return folder


def work_in_a_copy(template, tmp_path, monkeypatch):
    copy = tmp_path / template.name
    shutil.copytree(template, copy, ignore=shutil.ignore_patterns("*.sample"))
    git(copy, "update-index", "--refresh")  # the files have new inodes
    monkeypatch.chdir(copy)
    return copy


@pytest.fixture
def store(templates, tmp_path, monkeypatch):
    """A standalone store, which is also the working folder."""
    return work_in_a_copy(templates / "store", tmp_path, monkeypatch)


@pytest.fixture
def workspace(store):
    """For the operations that KnowledgeBase does not offer."""
    from kb.actions.workspace import Workspace
    from kb.core.environment import Environment

    with Workspace(Environment()) as opened:
        yield opened


@pytest.fixture
def base(store):
    from kb import KnowledgeBase

    with KnowledgeBase.open() as opened:
        yield opened


@pytest.fixture
def project(templates, tmp_path, monkeypatch):
    """A code repository named `shop` with a project store, which is also the working folder."""
    return work_in_a_copy(templates / "shop", tmp_path, monkeypatch)


@pytest.fixture(scope="session")
def first_clone(tmp_path_factory):
    """A folder with the remote and its clone `a`, made once, and the id of their entry."""
    folder = tmp_path_factory.mktemp("fleet")
    with pytest.MonkeyPatch.context() as monkeypatch:
        move_into_scratch_home(folder, monkeypatch)
        git(folder, "init", "--bare", "-b", "main", "remote.git")
        store = make_store(folder / "a")
        git(store, "remote", "add", "origin", folder / "remote.git")
        known = capture("Known", "--rule", "First wording", cwd=store)
        kb("sync", cwd=store)
    return folder, known


@pytest.fixture
def fleet(first_clone, tmp_path):
    return Fleet(tmp_path, *first_clone)


@pytest.fixture(scope="session")
def starter_cache(tmp_path_factory):
    """kb's cache folder after it has indexed the starter pack, and nothing else."""
    with pytest.MonkeyPatch.context() as monkeypatch:
        home = move_into_scratch_home(tmp_path_factory.mktemp("starter"), monkeypatch)
        monkeypatch.delenv("KB_STARTER")
        kb("preflight", "deploy to fly")
    return home / ".cache"


@pytest.fixture
def turn_on_starter(starter_cache, home, monkeypatch):
    """Call it to turn the starter pack on. Its catalog and index are already in the cache."""
    shutil.copytree(starter_cache, home / ".cache", dirs_exist_ok=True)
    return lambda: monkeypatch.delenv("KB_STARTER")


@pytest.fixture
def agent():
    """One session of Claude Code, which talks to kb's hooks."""
    return Agent()


@pytest.fixture
def clock(monkeypatch):
    """Call it with a date or a time to set kb's clock."""
    return lambda moment: monkeypatch.setenv("KB_NOW", moment)
