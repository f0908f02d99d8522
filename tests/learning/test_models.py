"""`--with`, when the client misbehaves. test_real_clients.py has the real ones."""

import json

import pytest

from tests.support import capture, commits, kb, show


@pytest.fixture
def client(project, tmp_path, monkeypatch):
    """Call it with the shell script that stands in for `claude`."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:/usr/bin:/bin")

    def install(script):
        (tmp_path / "bin/claude").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin/claude").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("""echo '{"is_error": true, "result": "Not logged in"}'; exit 1""", "Not logged in"),
        ("sleep 60", "no answer in 1 seconds"),
        ("""echo '{"result": "Here is a poem"}'""", "did not answer the worksheet"),
        ("printf '\\377'", "failed"),
    ],
)
def test_a_failure_is_explained_and_loses_nothing(script, message, client, project, monkeypatch):
    capture("Refunds were sent twice")
    client(script)
    monkeypatch.setenv("KB_MODEL_TIMEOUT", "1" if "sleep" in script else "60")
    before = commits(project)
    said = kb("refine", "--with", "claude-code", code=1).err
    assert message in said and "Nothing was changed" in said
    assert (commits(project), "1 entry" in kb("refine").out) == (before, True)


def test_a_missing_or_unknown_client(project, tmp_path, monkeypatch):
    assert "gemini-cli" in kb("learn", "--with", "cursor", code=2).err
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "`codex` is not on the PATH" in kb("learn", "--with", "codex", code=1).err


def test_it_says_what_it_sends_and_a_dry_run_sends_nothing(client, tmp_path):
    id_ = capture("Refunds were sent twice")
    reply = {"structured_output": {"entries": [{"id": id_, "applies": "Refunds"}]}}
    client(f"cat > {tmp_path}/sent; echo '{json.dumps(reply)}'")
    assert "Would send" in kb("refine", "--with", "claude-code", "--dry-run").err
    assert not (tmp_path / "sent").exists()
    said = kb("refine", "--with", "claude-code").err
    assert f"Sending {len((tmp_path / 'sent').read_text()):,} characters to claude-code" in said
    assert show(id_)["applies"] == "Refunds"
