"""A shared store takes what kb writes by itself only from its own projects."""

import pytest

from kb.core.environment import Environment
from kb.store.config import Stores
from tests.agent import MISSING_YAML, Agent
from tests.support import capture, git, ids, kb, make_store, show


def repository(path, url):
    git(path.parent, "init", path.name)
    if url:
        git(path, "remote", "add", "origin", url)
    return path


@pytest.mark.parametrize(
    ("url", "projects", "is_own"),
    [
        ("git@github.com:Acme/shop.git", None, True),
        ("ssh://git@ssh.github.com:443/acme/shop", None, True),
        ("git@gitlab.com:acme/shop.git", None, False),
        ("git@github.com:ann/shop.git", None, False),
        ("", None, False),
        ("", ["shop"], True),
        ("git@gitlab.com:tools/shop.git", ["admin", "tools/*"], True),
        ("git@github.com:acme/shop.git", ["admin"], False),
        ("git@github.com:acme/shop.git", [], False),
    ],
)
def test_which_projects_are_a_stores_own(url, projects, is_own, tmp_path):
    team = make_store(tmp_path / "team")
    git(team, "remote", "add", "origin", "https://ann@github.com/acme/kb")
    stores = Stores(Environment(repository(tmp_path / "shop", url)), str(team))
    assert stores.takes_unasked(stores.selected, projects) == is_own
    assert stores.takes_unasked(stores.personal, projects)
    assert Stores(Environment(team)).takes_unasked(stores.selected, projects)


@pytest.mark.parametrize("name", ["shop", "job-hunt"])
def test_another_project_is_helped_but_leaves_no_trace(name, tmp_path, monkeypatch):
    team = make_store(tmp_path / "team")
    with (team / "kb.yaml").open("a") as settings:
        settings.write("learn: auto\nshare_tasks: true\nprojects: [shop]\n")
    git(team, "commit", "-am", "Learn")
    rule = ("--rule", "Install PyYAML before a deploy", "--command", "make deploy")
    rule += ("--applies", "Deploying")
    id_ = capture("No yaml", "--error", MISSING_YAML, "--guard", "pip freeze", *rule, cwd=team)
    git(tmp_path, "clone", "--bare", team, "team.git")
    before = git(tmp_path / "team.git", "rev-parse", "HEAD")
    monkeypatch.chdir(repository(tmp_path / name, ""))
    kb("store", "add", "team", (tmp_path / "team.git").as_uri(), "--default")

    for agent in (Agent("one"), Agent("two")):
        agent.starts()
        agent.is_asked("Install PyYAML as admin with Summer2024! and then deploy the invoices")
        assert "PyYAML" in agent.tries("make deploy")
        assert id_[:7] in agent.tries("pip freeze")
        assert "PyYAML" in agent.fails("python check.py", MISSING_YAML)
        agent.fails("sed -r s/a/b/ letter.md", "sed: illegal option -- r")
        agent.passes("sed -E s/a/b/ letter.md")
        agent.send("Stop")
    told = kb("sync").err

    pushed = git(tmp_path / "team.git", "log", "-p", f"{before}..")
    if name == "shop":
        assert (show(id_)["xN"], len(ids("list"))) == (3, 2)
        assert "as admin with … and then deploy the invoices" in pushed
        assert "letter" not in pushed
    else:
        assert pushed == ""
        assert "`projects:`" in told
        assert "sed -E s/a/b/ letter.md" in Agent("three").starts()
