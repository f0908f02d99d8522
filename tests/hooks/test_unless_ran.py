"""A guard with `unless_ran` is quiet once its command has passed since the last edit."""

import json
import os
import sys
import time

import pytest

from kb.clients import client_named
from kb.core.environment import Environment
from kb.core.guard_format import clean_guard
from kb.core.guards import Call, fires
from kb.hooks.dispatch import answer
from tests.agent import Agent, write_session
from tests.support import capture, git, kb, run_kb, show, write_entry

GUARD = {"command": "git push", "unless_ran": "make validate"}
CHECKED_FIRST = """\
make validate && git push
sudo make -j4 lint validate >log 2>&1 && git add -A && git push | tail
make validate && git commit -m "$(cat <<EOF\\nMend; it\\nEOF\\n)" &&\\n git push
sed -i s/a/b/ a.py; (make validate) && git push
bash -lc 'make validate && git push'
sh -c 'make validate' && git push
docker compose exec web make validate && git push
set -e\\nmake validate\\ngit push
set -o pipefail; make validate | tee log && git push
make validate || exit 1; git push
if make validate; then git push; fi
cd api && make validate && git push"""
UNCHECKED = """\
make validate; git push
make validate\\ngit push
make validate || git push
make validate & git push
make validate | tail && git push
(make validate && echo ok) | tail && git push
make validate || true && git push
true || make validate && git push
! make validate && git push
make validate || exit 0; git push
set -e; make validate && echo ok; git push
set -e; set +e; make validate; git push
if make validate; then echo ok; else git push; fi
echo $(make validate) && git push
echo make validate && git push
make -n validate && git push
make build && git push
ssh ci make validate && git push
make validate && echo x > a.py && git push
make -C ../blog validate && git push
git push && make validate && git push"""


def test_a_line_that_runs_the_check_first():
    for lines, is_firing in ((CHECKED_FIRST, False), (UNCHECKED, True)):
        for line in lines.split("\n"):
            assert fires(GUARD, Call(line.replace("\\n", "\n"))) == is_firing, line


@pytest.mark.parametrize(
    ("asked", "ran"),
    [
        ("pytest", "uv run pytest -q"),
        ("uv run pytest", "python3.12 -m pytest"),
        ("npm run test", "CI=1 npm test"),
        ("bash scripts/check.sh", "./scripts/check.sh"),
        ("./check.sh", "bash check.sh"),
        ("python check.py", "python3 ./check.py"),
        ("make lint && make test", "make test lint"),
    ],
)
def test_other_spellings_count(asked, ran):
    guard = clean_guard({"regex": "git +push", "unless_ran": asked})
    assert not fires(guard, Call(f"{ran} && git push"))
    assert fires(guard, Call(f"{ran} --help && git push"))


@pytest.mark.parametrize(
    ("asked", "whole", "parts"),
    [
        (
            "pytest",
            "-q -n 4|-x tests/|--junitxml out/a.xml .|--cov=src/shop|--basetemp /tmp/x",
            "tests/one.py|-q /repo/a.py::test|-x tests/unit|-k cart|--lf|billing",
        ),
        ("python -m pytest", "-q", "tests/one.py|-k cart"),
        ("python manage.py test", "--parallel 4", "shop.tests"),
        ("pytest tests/unit", "tests/more", "-m fast"),
        ("npm test", "-- --ci|-- -c jest.config.js", "-- cart|-- -t cart|-- --ci a.test.ts"),
        ("go test", "-race ./...", "./pkg/cart|-run Cart ./..."),
        ("cargo test", "--workspace|--features full", "cart|-p shop"),
        ("pytest", "--cov src/shop|/repo/tests|$PWD/tests/", "--verbose tests/unit"),
        ("vitest", "run|run --coverage", "run cart"),
        ("bazel test", "//...", "//shop:cart"),
        ("ruff check", "src tests|shop scripts|--ignore E501", "a.py"),
        ("eslint", "-c .eslintrc.js .|'src/**/*.ts'", "--fix src/a.ts"),
        ("cargo clippy", "--all-targets --tests", "--help"),
        ("pre-commit", "run --all-files", "run --files a.py"),
        ("git fetch", "origin main|-t", "--dry-run"),
        ("docker build", "-t shop .", "--help"),
        ("make test", "-k lint V=1", "TEST=cart"),
    ],
)
def test_a_part_of_the_checks_does_not_count(asked, whole, parts):
    guard = {"command": "git push", "unless_ran": asked}
    for more, is_firing in ((whole, False), (parts, True)):
        for words in more.split("|"):
            assert fires(guard, Call(f"{asked} {words} && git push")) == is_firing, words


def test_a_part_that_passes_changes_nothing_and_one_that_fails_undoes_a_pass(project, agent):
    capture("T", "--guard", "git push", "--unless-ran", "pytest", "--guard-action", "block")
    agent.passes("uv run pytest tests/one.py")
    assert agent.tries("git push")
    agent.passes("pytest")
    agent.passes("pytest tests/one.py")
    assert not agent.tries("git push")
    agent.fails("pytest tests/two.py", "1 failed")
    assert agent.tries("git push")


@pytest.fixture
def blocks(project, agent):
    """Whether a push is blocked now, in a project with a tracked `a.py` and an ignored `out/`."""
    guards = json.dumps([GUARD | {"action": "block"}])
    write_entry(project / ".kb", "validate", f"rule: Validate first\nguards: {guards}")
    (project / ".gitignore").write_text("out/\n")
    (project / "a.py").touch()
    git(project, "add", "-A")
    (project.parent / "blog").mkdir()
    git(project.parent / "blog", "init")
    return lambda line="git push": bool(agent.tries(line)) and agent.denied


def test_what_is_an_edit(blocks, agent, project):
    assert blocks()
    agent.passes("make validate > log")
    agent.passes("git add -A && git commit -m x; echo > out/a; echo > $TMP/a; touch ../blog/a")
    agent.edits("../plan.md")
    agent.edits(".kb/notes.md")
    assert not blocks()
    assert not blocks("echo > out/log; git push")
    assert blocks("sed -i s/a/b/ a.py && git push")
    assert Agent("other").tries("git push")
    by_subagent = {"tool_name": "Write", "tool_input": {"file_path": "b.py"}, "agent_id": "sub"}
    for edit in (
        lambda: agent.edits("a.py"),
        lambda: agent.fails("cd src && sed -i s/a/b/ b.py && false", ""),
        lambda: agent.passes("make validate && echo x >> a.py"),
        lambda: agent.send("PostToolUse", tool_response={}, **by_subagent),
        lambda: os.utime(project / "a.py", (time.time(), time.time())),  # as a formatter would
    ):
        edit()
        assert blocks()
        agent.passes("make validate")
        assert not blocks()


def test_what_is_a_pass(blocks, agent):
    for line in ("make validate | tail", "make validate || true", "make validate &"):
        agent.passes(line)
    agent.passes("cd ../blog && make validate")
    started = {"tool_input": {"command": "make validate"}, "tool_name": "Bash"}
    agent.send("PostToolUse", tool_response={"backgroundTaskId": "b1"}, **started)
    agent.send("PostToolUse", tool_response="no exit code here", **started)
    assert blocks()
    assert not blocks("cd src && make validate && cd .. && git push")
    agent.passes("kb run make validate")
    agent.fails("make build", "Error 1")
    assert not blocks("git push && git -C ../blog push")
    agent.fails("make validate", "Error 1")
    assert "First run: `make validate`" in agent.tries("git push")
    agent.passes("cd .. && make validate")  # from `src`: the folder is reported after the move
    assert not blocks()


def test_a_run_in_the_background_misses_the_edits_made_meanwhile(blocks, agent):
    def copilot(tool, arguments, ending):
        result = {"textResultForLlm": f"\n<shellId: 4 {ending}>"}
        payload = {
            "sessionId": "one",
            "toolName": tool,
            "toolArgs": arguments,
            "toolResult": result,
        }
        answer(client_named("copilot-cli", Environment()), payload, "postToolUse")

    for is_edited in (True, False):
        copilot("bash", {"command": "make validate"}, "is still running")
        assert blocks()
        if is_edited:
            agent.edits("a.py")
        copilot("read_bash", {"shellId": "4"}, "completed with exit code 0")
        assert blocks() == is_edited


def test_an_mcp_tool_can_wait_for_a_command(project, agent):
    capture("T", "--guard", "mcp__fly__deploy", "--unless-ran", "make", "--guard-action", "block")
    assert agent.send("PreToolUse", tool_name="mcp__fly__deploy", tool_input={})
    agent.passes("make")
    assert not agent.send("PreToolUse", tool_name="mcp__fly__deploy", tool_input={})


def test_a_pause_is_retried_once_for_each_edit_and_names_what_is_left(project, agent):
    checks = ["--unless-ran", "make lint", "--unless-ran", "make test"]
    id_ = capture("Pushed red code", "--guard", "git push", *checks)
    assert "unless `make lint` and `make test` passed" in kb("show", id_).out
    assert "First run: `make lint && make test`" in agent.tries("git push")
    assert agent.denied
    assert not agent.tries("git push")
    agent.edits("a.py")
    agent.passes("make lint")
    assert "First run: `make test`" in agent.tries("git push")
    kb("edit", id_, "--unless-ran", "make lint")
    assert not agent.tries("git push origin")


def test_the_end_of_a_turn_counts_no_push_that_was_in_order(blocks, agent, tmp_path):
    transcript = write_session(tmp_path / "one.jsonl", ("make validate", ""), ("git push", ""))
    agent.send("Stop", transcript_path=str(transcript))
    assert show("validate")["xN"] == 1


def test_with_no_session(project):
    check = [sys.executable, "-c", "pass"]
    options = ["--unless-ran", " ".join(check), "--guard-action", "block"]
    id_ = capture("T", "--guard", "git status", *options)
    assert id_ in kb("preflight", "--command", "git status").out
    assert "First run" in run_kb("run", "--no-pause", "git", "status").err
    assert "with `kb run`" in run_kb("run", "git", "status", code=1).err
    run_kb("run", *check)
    assert not run_kb("run", "git", "status").err


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"unless_ran": "make | tail"}, "no plain command"),
        ({"unless_ran": "git push origin"}, "itself"),
        ({"unless_ran": ""}, "empty"),
        ({"unless_run": "make"}, "means nothing"),
        ({"quiet_on": ["make validate; git push"]}, "fires on"),
    ],
)
def test_a_guard_that_could_not_be_satisfied_is_refused(store, keys, said):
    assert said in kb("capture", "T", "--guard", json.dumps(GUARD | keys), code=2).err
