"""Which repositories are one project, and what crosses from one project to another."""

import shutil

import pytest

from kb.core.environment import Environment
from kb.core.project import hosted_name, name_to_record, project_at
from tests.agent import MISSING_YAML, NO_PRICE, Agent
from tests.support import capture, git, ids, kb, show, snapshot

NORTH, SOUTH = "git@example.com:north/backend.git", "https://example.com/south/backend"
PNPM = ("--rule", "Install with pnpm", "--severity", "high", "--guard", "npm install")


@pytest.fixture
def enter(tmp_path, monkeypatch):
    """Go to a repository. It is made on the first visit, with these remotes."""

    def enter(folder, **remotes):
        path = tmp_path / folder
        if not path.exists():
            git(tmp_path, "init", path)
            git(path, "commit", "--allow-empty", "-m", "Start")
        for name, url in remotes.items():
            git(path, "remote", "add", name, url)
        monkeypatch.chdir(path)
        return path

    return enter


def name():
    return project_at(Environment()).name


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://github.com/Acme/Shop.git/", "acme/shop"),
        ("git@github.com:acme/shop.git", "acme/shop"),
        ("github-work:acme/shop", "acme/shop"),
        ("ssh://git@ssh.github.com:443/acme/shop.git", "acme/shop"),
        ("https://dev:p@ss/word@example.com/acme/shop.git?token=abc", "acme/shop"),
        ("https://gitlab.com/acme/web/shop.git", "acme/web/shop"),
        ("https://acme@dev.azure.com/acme/web/_git/shop", "acme/web/shop"),
        ("git@ssh.dev.azure.com:v3/acme/web/shop", "acme/web/shop"),
        ("https://example.com/scm/acme/shop.git", "acme/shop"),
        ("ssh://git@example.com:7999/shop.git", "example.com/shop"),
        ("git@example.com:shop.git", "example.com/shop"),
        ("/srv/git/shop.git", ""),
        ("../a:b/shop", ""),
        ("file:///srv/git/shop.git", ""),
        ("C:\\git\\shop", ""),
    ],
)
def test_a_remote_has_one_name_however_it_is_spelt(url, expected):
    assert hosted_name(url) == expected


@pytest.mark.parametrize(
    ("remotes", "expected"),
    [
        ({}, "backend"),
        ({"github": NORTH}, "north/backend"),
        ({"heroku": "https://example.com/app.git", "origin": NORTH}, "north/backend"),
        ({"origin": SOUTH, "upstream": NORTH}, "north/backend"),
        ({"origin": SOUTH, "upstream": "https://example.com/north/template"}, "south/backend"),
        ({"origin": "."}, "backend"),
    ],
)
def test_which_remote_names_the_project(enter, remotes, expected):
    enter("backend", **remotes)
    assert name() == expected


@pytest.mark.parametrize("remotes", [{}, {"origin": NORTH}])
def test_clones_and_worktrees_are_the_same_project(enter, tmp_path, remotes):
    original = enter("backend", **remotes)
    expected = name_to_record(Environment())
    capture("Second lock file", *PNPM, "--project-only")
    git(tmp_path, "clone", original, "copy")
    git(tmp_path, "clone", f"file://{tmp_path}/copy", "copy-of-copy")
    git(original, "worktree", "add", tmp_path / "feature")
    for folder in ("copy", "copy-of-copy", "feature"):
        enter(folder)
        assert name() == expected
        held = Agent(folder).tries("npm install")
        assert ("Install with pnpm" in held, ", from " in held) == (True, False)


@pytest.mark.parametrize("north", [{}, {"origin": NORTH}])
@pytest.mark.parametrize("south", [{}, {"origin": SOUTH}])
def test_two_repositories_with_one_folder_name_are_two_projects(enter, north, south):
    enter("north/backend", **north)
    Agent().fails("pytest", NO_PRICE)
    capture("Second lock file", *PNPM, "--project-only")
    enter("south/backend", **south)
    capture("Stale cache")
    assert "KeyError" not in kb("brief").out
    assert Agent().tries("npm install") == ""
    assert len(kb("stats", "--json").json["projects"]) == 2
    assert len(ids("list", "--project", "backend")) == 2
    enter("north/backend")
    assert "KeyError" in kb("brief").out
    assert "pnpm" in Agent().tries("npm install")


def test_what_was_stored_before_the_remote_was_added_stays_the_projects(enter):
    enter("api")
    Agent().fails("pytest", NO_PRICE)
    old = capture("Second lock file", *PNPM, "--project-only", "--error", MISSING_YAML)
    enter("api", origin=NORTH)
    new = capture("Stale cache")
    assert (show(old)["project"], show(new)["project"]) == ("api", "north/backend")
    assert "- (high) Install with pnpm" in Agent().tries("npm install")
    assert "KeyError" in kb("brief").out
    assert "project: api" in kb("recall", MISSING_YAML, "--json").json["hits"][0]["same"]
    assert [each["name"] for each in kb("stats", "--json").json["projects"]] == ["north/backend"]
    for wanted in ("api", "backend", "north/backend"):
        assert set(ids("list", "--project", wanted)) == {old, new}
        assert len(kb("inbox", "list", "--project", wanted, "--json").json) == 1


def test_a_repository_without_a_remote_keeps_its_name_when_it_moves(enter, tmp_path):
    path = enter("old/backend")
    capture("Stale cache")
    (tmp_path / "new").mkdir()
    shutil.move(path, tmp_path / "new")
    enter("new/backend")
    assert name() == "backend"


def test_credentials_are_never_stored(enter, home):
    enter("backend", origin="https://dev:opensesame@example.com/north/backend.git")
    Agent().fails("pytest", NO_PRICE)
    assert show(capture("Stale cache"))["project"] == "north/backend"
    assert not any(b"opensesame" in data for data in snapshot(home).values())


def test_the_variable_outranks_the_repository(enter, monkeypatch):
    enter("backend", origin=NORTH)
    monkeypatch.setenv("KB_PROJECT", "payroll")
    assert show(capture("Stale cache"))["project"] == "payroll"


def test_a_lesson_from_another_project_says_so(enter):
    enter("webshop")
    capture("Second lock file", *PNPM, "--error", MISSING_YAML, "--fix", "Install it")
    enter("diary")
    agent = Agent()
    assert "(high, from webshop) Install with pnpm" in agent.starts()
    assert "(high, from webshop) Install with pnpm" in agent.tries("npm install")
    assert agent.denied
    assert "This error is known from webshop" in agent.fails("python check.py", MISSING_YAML)


def test_a_project_only_lesson_stays_at_home(enter, home, monkeypatch):
    enter("webshop")
    agent = Agent()
    agent.fails("python check.py", MISSING_YAML)
    agent.passes("pnpm install")
    agent.passes("python check.py")
    record = kb("inbox", "list", "--json").json[0]["id"]
    id_ = capture("Second lock file", *PNPM, "--from", record, "--project-only")
    asked = [("preflight", "install with pnpm"), ("recall", MISSING_YAML)]
    assert [ids(*question) for question in asked] == [[id_], [id_]]
    for folder in (enter("diary"), home / "work"):
        monkeypatch.chdir(folder)
        agent = Agent(folder.name)
        assert [ids(*question) for question in asked] == [[], []]
        assert (agent.starts(), agent.tries("npm install"), kb("brief").out) == ("", "", "")
        assert agent.fails("python check.py", MISSING_YAML) == ""
        assert ids("recall", id_) == [id_]


def test_an_added_project_store_is_another_projects(project, enter):
    capture("Second lock file", *PNPM, "--project-only")
    kb("store", "add", "shop", project / ".kb")
    assert "pnpm" in Agent().tries("npm install")
    enter("diary")
    assert Agent().tries("npm install") == ""


@pytest.mark.parametrize("first", [(), ("--project-only",)])
def test_a_project_only_rule_is_never_merged_with_another_projects(enter, first):
    enter("webshop")
    one = capture("Second lock file", *PNPM, *first)
    enter("diary")
    other = capture("Second lock file", *PNPM, "--project-only")
    assert capture("Second lock file", *PNPM, "--project-only") == other != one
    assert kb("sweep", "--fix-safe", "--json").json["findings"] == []
    for folder in ("webshop", "diary"):
        enter(folder)
        assert "Install with pnpm" in Agent(folder).tries("npm install")
