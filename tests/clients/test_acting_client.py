"""An event names the client that acted, beside the person."""

import asyncio
import os

import pytest

from kb.clients import usual_name
from tests.agent import Agent
from tests.support import KB, capture, git, kb, show


def acted(id_):
    return [(event["actor"], event.get("client")) for event in show(id_)["history"]]


@pytest.mark.parametrize(
    ("variables", "client"),
    [
        ({}, None),
        ({"CLAUDECODE": "1"}, "claude-code"),
        ({"CLAUDECODE": "1", "CODEX_THREAD_ID": "7"}, "codex"),
        ({"GEMINI_CLI": "1"}, "gemini-cli"),
        ({"CLAUDECODE": "1", "KB_CLIENT": 'my\n"own"'}, 'my "own"'),
    ],
)
def test_a_command_knows_the_client_that_ran_it(store, monkeypatch, variables, client):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    id_ = capture("T")
    assert (show(id_)["author"], acted(id_)) == ("tester", [("tester", client)])


def test_a_queued_event_keeps_its_client_whoever_commits_it(project, monkeypatch):
    id_ = capture("T", "--guard", "fly deploy")
    monkeypatch.delenv("KB_AGENT")
    git(project, "config", "user.name", "Ann")
    monkeypatch.setenv("CODEX_THREAD_ID", "7")
    Agent().tries("fly deploy")
    kb("feedback", id_, "--worked")
    assert acted(id_)[1:] == [("Ann", "claude-code"), ("Ann", "codex")]


@pytest.mark.parametrize(
    ("said", "name"),
    [
        ("claude-code", "claude-code"),
        ("gemini-cli-mcp-client", "gemini-cli"),
        ("github-copilot-developer", "copilot-cli"),
        ("cursor-vscode", "cursor"),
        ("Visual Studio Code", "visual-studio-code"),
    ],
)
def test_a_client_has_one_name(said, name):
    assert usual_name(said) == name


def test_an_mcp_client_is_known_by_its_greeting(store):
    from mcp import Client, StdioServerParameters
    from mcp.types import Implementation

    id_ = capture("T")

    async def talk():
        server = StdioServerParameters(command=KB[0], args=[*KB[1:], "mcp"], env=dict(os.environ))
        codex = Implementation(name="codex-mcp-client", version="1")
        async with Client(server, client_info=codex) as client:
            await client.call_tool("feedback", {"id": id_, "worked": True})

    asyncio.run(talk())
    assert acted(id_)[-1] == ("tester", "codex")


def test_the_figures_tell_one_persons_clients_apart(store, monkeypatch):
    capture("T")
    for client in ("codex", "claude-code", "codex"):
        monkeypatch.setenv("KB_CLIENT", client)
        capture("T")
    stats = kb("stats", "--json").json
    counts = [(share["name"], share["occurrences"]) for share in stats["by_client"]]
    assert counts == [("codex", 2), ("claude-code", 1), ("", 1)]
    assert [share["name"] for share in stats["by_agent"]] == ["tester"]
    assert "By client" in kb("stats").out
