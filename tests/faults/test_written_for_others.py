"""What kb writes for other people holds nothing from the user's other stores and projects."""

from pathlib import Path

import pytest

from tests.support import capture, git, kb, make_store, show


@pytest.fixture
def client(tmp_path, monkeypatch):
    """Another repository, whose lesson is in the personal store."""
    folder = tmp_path / "client"
    git(tmp_path, "init", folder)
    git(folder, "remote", "add", "origin", "git@example.test:bigbank/merger.git")
    monkeypatch.setenv("KB_AGENT", "client.person")
    capture("Falcon leaked", "--rule", "Never run Falcon", "--severity", "high", cwd=folder)
    return folder


def written(*options, cwd="."):
    kb("brief", "--write", "AGENTS.md", *options, cwd=cwd)
    return Path(cwd, "AGENTS.md").read_text()


def test_the_written_brief_holds_only_the_projects_store(client, project, tmp_path):
    kb("store", "add", "team", make_store(tmp_path / "team"))
    capture("Lost jobs", "--rule", "Drain the queue", "--store", "team")
    capture("No changelog", "--rule", "Update the changelog")
    assert [word in written() for word in ("changelog", "Drain", "Falcon")] == [True, False, False]
    assert "Drain" in written("--store", "team")


def test_a_store_of_many_projects_gives_the_written_brief_only_this_ones(client, tmp_path):
    git(tmp_path, "init", "open")
    capture("No changelog", "--rule", "Update the changelog", cwd=tmp_path / "open")
    text = written(cwd=tmp_path / "open")
    assert ("changelog" in text, "Falcon" in text) == (True, False)


def test_the_report_holds_only_the_projects_store(client, project):
    capture("No changelog")
    page = kb("report", "--output", "-").out
    assert [word in page for word in ("No changelog", "Falcon", "bigbank")] == [True, False, False]
    assert "Falcon" in kb("report", "--output", "-", "--store", "personal").out


@pytest.mark.parametrize("options", [(), ("--project", "bigbank/merger")])
def test_the_public_report_names_no_person_or_repository(client, options):
    for _ in range(2):
        capture("Image moved", "--visibility", "public", "--context", "at BigBank", cwd=client)
    page = kb("report", "--public", "--output", "-", *options, cwd=client).out.lower()
    assert "image moved" in page
    assert [word for word in ("bigbank", "client.person", "falcon") if word in page] == []


@pytest.mark.parametrize("where", [("--visibility", "private"), ("--store", "personal")])
def test_a_shared_entry_cannot_name_an_unshared_one(project, where):
    shared, unshared = capture("Shared"), capture("Falcon", *where)
    assert "is not shared" in kb("edit", shared, "--distinct-from", unshared, code=1).err
    kb("edit", unshared, "--distinct-from", shared)
    assert "falcon" not in git(project, "log", "-p").lower()


def test_a_published_entry_does_not_name_the_private_ones_merged_into_it(project):
    kept, other = (capture(title, "--visibility", "private") for title in ("Kept", "Other"))
    kb("merge", kept, other)
    kb("edit", kept, "--visibility", "team")
    assert show(kept)["xN"] == 2
    assert other not in git(project, "log", "-p")


def test_what_is_published_does_not_name_its_repository_in_a_path(client):
    error = 'File "/srv/merger/x.py", line 3\nfatal: git@example.test:bigbank/merger.git not found'
    capture("Clone failed", "--visibility", "public", "--error", error, cwd=client)
    for words in (("export",), ("report", "--output", "-")):
        text = kb(*words, "--public", cwd=client).out
        assert ("/srv/project/x.py" in text, "merger" in text) == (True, False)


def test_the_report_leaves_out_the_groups_of_whoever_writes_it(project):
    kb("config", "groups", "hr")
    capture("Payroll leaked", "--group", "hr")
    assert "Payroll" not in kb("report", "--output", "-").out


def test_published_lists_do_not_name_the_repository_either(client):
    lists = [
        f"{option}=make -C /srv/merger" for option in ("--failed", "--alternative", "--command")
    ]
    capture("Build failed", "--visibility", "public", *lists, cwd=client)
    text = kb("export", "--public", cwd=client).out
    assert (text.count("make -C /srv/project"), "merger" in text) == (3, False)


@pytest.mark.parametrize("command", [("export",), ("report", "--output", "-")])
def test_ids_scopes_guards_and_lints_are_published_without_names(client, command, monkeypatch):
    monkeypatch.chdir(client)
    public = ("--visibility", "public")
    lint = '{"files": ["src/merger/*.py"], "regex": "eval", "fires_on": ["eval(x)"]}'
    mail = '{"tool": "mail_send", "argument": "to", "is": "ingrid@example.com"}'
    scope = ("--file", "src/merger/jobs.py", "--code", "open('/home/ingrid/x')", "--lint", lint)
    guards = ("--guard", "rm /srv/merger/db", "--guard", mail, "--guard", "make wipe")
    capture("Lost /srv/merger/db", *public, *scope, *guards)
    kb("edit", capture("Ingrid was paged", *public), "--title", "Somebody was paged")
    kb("merge", kept := capture("The tag moved", *public), capture("In /srv/merger/ci", *public))
    text = kb(*command, "--public").out
    assert [word for word in ("merger", "ingrid") if word in text.lower()] == []
    for published in (kept, "somebody-was-paged-", "src/project/jobs.py", "make wipe", "eval"):
        assert published in text
    assert "mail_send" not in text
