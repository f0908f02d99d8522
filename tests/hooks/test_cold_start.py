"""A new container or worktree: guards hold at once, and the rest is said aloud."""

import os
import shutil
import subprocess
import sys

import pytest

from kb import error_log
from kb.clients import client_named
from kb.core import environment
from kb.core.environment import Environment
from kb.hooks.dispatch import HookRun
from kb.store import background
from kb.store.catalog import update
from kb.store.format import loading
from tests.agent import Agent
from tests.support import git, kb, show, write_entry

WIPE = "rule: Never wipe the shop\nseverity: critical\n"
BLOCK = "guards:\n  - command: shopctl wipe\n    action: block"


@pytest.fixture
def jobs(monkeypatch):
    """The background jobs that were asked for. None runs, and no hook has time to spare."""
    asked = []
    monkeypatch.setattr(environment, "_READING_SECONDS", 0)  # as if the store were huge
    monkeypatch.setattr(update, "_GRACE_SECONDS", 600)
    monkeypatch.setattr(background, "_start", lambda job, env, **_: asked.append(job))
    return asked


@pytest.fixture
def large(project, home, jobs):
    for number in range(210):
        write_entry(project / ".kb", f"e{number}", f"rule: Check thing{number} first")
    write_entry(project / ".kb", "wipe", WIPE + BLOCK)
    git(project, "add", ".")
    git(project, "commit", "-m", "Fill")
    shutil.rmtree(home / ".cache", ignore_errors=True)
    return project / ".kb"


@pytest.fixture
def parsed(monkeypatch):
    ids, parse = [], loading.parse_entry
    monkeypatch.setattr(loading, "parse_entry", lambda i, text: ids.append(i) or parse(i, text))
    return ids


def test_the_first_guard_holds_and_counts_having_parsed_only_its_entry(large, agent, jobs, parsed):
    said = agent.tries("shopctl wipe")
    assert agent.denied and "still being read" in said
    assert (set(parsed), set(jobs)) == ({"wipe"}, {"index"})
    assert agent.tries("ls") == ""  # it has been told
    assert show("wipe")["xN"] == 2
    assert error_log.read(Environment()) == []


@pytest.mark.parametrize(
    "front",
    [
        'guards: ["shopctl wipe"]\n',
        "guards: shopctl wipe\n",
        "Guards:\n- Command: shopctl wipe\n",
        '"guards":\n  # why\n\n  - shopctl wipe\ntags: [a]\n',
        "guards:\n  - regex: 'shopctl\\s+wipe'\n",
        "guards: [\n{command: shopctl wipe}\n]\n",
        "guards:\n  - other\n  - command: >-\n      shopctl\n      wipe\n",
        "what: |\n  guards: none\nguards:\n  - shopctl wipe\n",
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_however_its_file_is_written(front, encoding, newline, large, agent):
    (large / "mistakes/wipe.md").write_text(f"---\n{WIPE}{front}---\n", encoding, newline=newline)
    assert agent.tries("sudo shopctl wipe --now") and agent.denied


def test_a_guard_that_came_with_a_merge_holds_and_an_archived_one_does_not(large, agent, home):
    kb("merge", "e1", "wipe")
    shutil.rmtree(home / ".cache")
    assert "[shop:e1]" in agent.tries("shopctl wipe")
    kb("archive", "e1")
    shutil.rmtree(home / ".cache")
    assert agent.tries("shopctl wipe") == ""


def test_after_a_large_pull_a_guard_that_has_gone_is_gone(large, agent):
    kb("list")
    for path in large.glob("mistakes/*.md"):
        path.write_text(path.read_text().replace("first", "now").replace("l wipe", "l drop"))
    assert "Never wipe" not in agent.tries("shopctl wipe")
    assert "Never wipe" in agent.tries("shopctl drop")


def test_and_one_that_an_entry_has_from_another_stays(large, agent):
    write_entry(large, "wipe", f"{WIPE}merged_into: e1\n{BLOCK}")
    kb("list")
    for path in large.glob("mistakes/e*.md"):
        path.write_text(path.read_text().replace("first", "now"))
    assert "[shop:e1]" in agent.tries("shopctl wipe")


def test_an_entry_that_breaks_in_a_session_is_named_once(project, agent):
    write_entry(project / ".kb", "early", "rule: [")
    assert "early.md" in agent.starts()
    write_entry(project / ".kb", "wipe", f"<<<<<<< ours\n{WIPE}{BLOCK}")
    said = agent.tries("shopctl wipe")
    assert ("wipe.md" in said, "early.md" in said, agent.tries("ls")) == (True, False, "")


def test_a_hook_that_has_the_time_reads_everything(large, agent, monkeypatch, jobs):
    monkeypatch.setattr(environment, "_READING_SECONDS", 600)
    assert "still being read" not in agent.tries("shopctl wipe") and agent.denied
    assert jobs == []


def test_one_that_runs_short_reads_critical_and_standing_rules_first(large, monkeypatch, parsed):
    write_entry(large, "x", "rule: Use pnpm\nseverity: low\nstanding: true")
    write_entry(large, "y", "rule: Back up first\nseverity: critical")
    write_entry(large, "z", "rule: Old advice\nseverity: critical\nstatus: archived")
    monkeypatch.setattr(environment, "_READING_SECONDS", 10)
    monkeypatch.setattr("time.monotonic", lambda: len(parsed))  # a second for each entry
    cold = Agent("cold").starts()
    assert all(text in cold for text in ("Never wipe", "Use pnpm", "Back up", "still being read"))
    assert "Old advice" not in cold and len(parsed) == 10


def test_of_too_many_guards_those_like_the_call_are_read_and_the_lack_is_said(
    large, agent, monkeypatch, parsed
):
    for number in range(210):
        write_entry(large, f"e{number}", f"rule: R\nguards:\n  - shopctl thing{number}")
    monkeypatch.setattr(update, "_GRACE_SECONDS", 0)
    said = agent.tries("shopctl wipe")
    assert agent.denied and "Some guards have not been read" in said
    assert len(parsed) < 30


def test_what_a_hook_saves_meanwhile_costs_the_job_nothing(large, agent, monkeypatch, parsed):
    parse = loading.parse_entry

    def parse_while_a_hook_runs(id_, text):
        if id_ == "e5" and not agent.denied:
            agent.tries("shopctl wipe")
        return parse(id_, text)

    monkeypatch.setattr(loading, "parse_entry", parse_while_a_hook_runs)
    assert show("wipe")["xN"] == 2
    assert agent.denied and parsed.count("e7") == 1


def test_a_guard_holds_though_the_brief_has_used_up_its_time(large, agent, parsed):
    write_entry(large, "drop", "rule: Keep the tables\n" + BLOCK.replace("wipe", "drop"))
    brief = agent.starts()
    assert "Never wipe" in brief and "still being read" in brief and parsed == ["wipe"]
    assert agent.tries("shopctl drop") and agent.denied


def test_long_histories_count_as_large(project, agent, jobs, parsed):
    line = "- 2025-01-01T00:00:00Z fired by a [{:012x}]\n"
    history = "\n## History\n\n" + "".join(map(line.format, range(1200)))
    for number in range(30):
        (project / f".kb/mistakes/e{number}.md").write_text(f"---\nrule: R{number}\n---\n{history}")
    write_entry(project / ".kb", "wipe", WIPE + BLOCK)
    assert agent.tries("shopctl wipe") and agent.denied
    assert (set(parsed), set(jobs)) == ({"wipe"}, {"index"})


def test_a_closed_home_folder_moves_the_cache(large, home, tmp_path, monkeypatch, agent):
    (home / ".cache").touch()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    kb("preflight", "warm up")
    assert "kb:" not in agent.tries("shopctl wipe") and agent.denied
    assert "kb-cache-" in kb("doctor").out


def test_with_no_cache_at_all_guards_hold_and_the_way_out_is_named(
    large, home, tmp_path, monkeypatch, agent, jobs, parsed
):
    monkeypatch.setattr(environment, "_READING_SECONDS", 10)
    monkeypatch.setattr("time.monotonic", lambda: len(parsed))  # a second for each entry
    (home / ".cache").touch()
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (tmp_path / f"kb-cache-{os.getuid()}").mkdir(mode=0o755)  # others could have read it
    assert "Never wipe" in (brief := agent.starts()) and "XDG_CACHE_HOME" in brief
    assert agent.tries("shopctl wipe") and agent.denied
    assert jobs == []


def test_with_no_cache_a_small_store_lacks_nothing(project, home, monkeypatch, agent):
    write_entry(project / ".kb", "cart", "rule: Give the cart a default\nfiles: [app.py]")
    (home / "closed").touch()
    for name in ("XDG_CACHE_HOME", "TMPDIR"):
        monkeypatch.setenv(name, str(home / "closed"))
    said = agent.edits("app.py", event="PreToolUse")
    assert "a default" in said and "kb:" not in said


def test_slow_regexes_cost_no_other_entry_its_guard(project, agent):
    for number in range(120):  # 6 seconds, if each had its full time
        write_entry(project / ".kb", f"a{number}", "rule: S\nguards:\n  - regex: '(a|aa)+$'")
    write_entry(project / ".kb", "z", f"{WIPE}guards:\n  - regex: '[w][i][p][e]'")
    said = agent.tries(f"shopctl wipe {'a' * 60}!")
    assert agent.denied and "Never wipe" in said
    assert "regex of a0, a1, a10 and others was too slow" in said


def test_a_hook_that_runs_out_of_time_says_so_and_leaves_the_work_to_a_job(project, jobs):
    payload = {"hook_event_name": "PreToolUse", "cwd": str(project)}
    said = HookRun(client_named("claude-code", Environment()), payload).give_up()
    assert ("no guard or rule was checked" in str(said), jobs) == (True, ["index"])
    gemini, call = client_named("gemini-cli", Environment()), {"cwd": str(project)}
    assert HookRun(gemini, call, "BeforeTool").give_up() is None  # it would drop the text
    assert "ran out of time" in str(HookRun(gemini, call, "AfterTool").answer())


def test_the_real_job_ends_the_wait(large):
    subprocess.run([sys.executable, "-m", "kb.jobs", "index"], check=True)
    assert "kb:" not in Agent().starts()
