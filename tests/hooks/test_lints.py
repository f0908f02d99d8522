"""Lints in a session: after an edit, at the end of a turn, and what is recorded of them."""

import json
import os
import shutil
import stat
import time
from pathlib import Path

import pytest

from kb import error_log
from kb.clients import client_named
from kb.core.environment import Environment
from kb.hooks.dispatch import answer
from tests.agent import Agent, Served, replay, write_session
from tests.support import git, kb, write_entry

BAD, GOOD = "data = yaml.load(file)\n", "data = yaml.safe_load(file)\n"
RULE = "Use the safe loader"
NEEDS = {"files": ["settings.toml"], "needs": ["example.toml"]}


def add_lint(id_, lint, rule="Take care"):
    write_entry(Path(".kb"), id_, f"rule: {rule}\nlint: {json.dumps([lint])}")


def commit(message="Change"):
    git(".", "add", ".")
    git(".", "commit", "-m", message)


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def writes(agent, path, text, **fields):
    """A `Write`, whose payload does not show what the file held."""
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(text)
    given = {"file_path": os.path.abspath(path), "content": text}
    return agent.send("PostToolUse", tool_name="Write", tool_input=given, **fields)


def edits(agent, path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))
    return agent.edits(path, old, new)


def stops(agent, event="Stop", **fields):
    payload = {"hook_event_name": event, "session_id": agent.session, "cwd": os.getcwd()}
    reply = agent.reply_to(payload | fields)
    assert reply.get("decision") == ("block" if "reason" in reply else None)
    return reply.get("reason") or reply.get("systemMessage", "")


def outcomes():
    """How many findings were counted as mended, ignored and left."""
    counts = {}
    for file in Path(Environment().user_dir("STATE")).rglob("queue.jsonl"):
        for line in filter(None, file.read_text().splitlines()):
            for key in json.loads(line).get("shown", ()):
                if key.startswith("lint:"):
                    counts[key.split(":")[-2]] = counts.get(key.split(":")[-2], 0) + 1
    return counts


def baselines():
    return list(Path(Environment().user_dir("STATE")).glob("baselines/*"))


class RealAgent(Agent):
    """A session whose events name a transcript in Claude Code's own folder, as real ones do."""

    @property
    def transcript(self):
        return Path.home() / ".claude/projects/shop/one.jsonl"

    def reply_to(self, payload):
        return super().reply_to(payload | {"transcript_path": str(self.transcript)})


@pytest.fixture(autouse=True)
def shop(project):
    add_lint("safe-yaml", {"files": ["*.py"], "match": "yaml.load($X)"}, RULE)
    commit()
    yield project
    assert error_log.read(Environment()) == []


# After an edit


def test_an_edit_hears_only_of_what_it_brought(agent):
    append("app.py", BAD)  # a person's, and no hook has run yet
    assert edits(agent, "app.py", "hello", "good day") == ""
    told = edits(agent, "app.py", "print('good day')", "x = 1\ny = yaml.load(other)")
    assert f"- (error) {RULE} [shop:safe-yaml]\n  app.py:2: y = yaml.load(other)\n<" in told
    assert "kb-ignore: ID reason" in told.partition("</kb-reference>")[2]
    assert edits(agent, "app.py", "x = 1", "x = 2") == ""
    assert "app.py:2:" in (sent := stops(agent)) and "app.py:3" not in sent


def test_the_server_tells_it_too_and_the_command_sends_back():
    with Served() as served:
        assert "new.py:1:" in writes(served, "new.py", BAD)
        assert writes(served, "new.py", f"import yaml\n{BAD}") == ""
    assert "new.py:2:" in stops(Agent())


def test_an_edit_that_no_lint_covers_reads_no_lint(agent, monkeypatch):
    agent.starts()
    monkeypatch.delattr("kb.hooks.lints.project.checks_in_reach")
    assert writes(agent, "notes.txt", BAD) == ""


def test_files_that_are_not_by_hand_are_skipped(agent):
    Path(".gitignore").write_text("build/\n")
    Path(".gitattributes").write_text("made.py linguist-generated\n")
    agent.starts()
    assert writes(agent, "build/a.py", BAD) == writes(agent, "made.py", BAD) == ""
    assert writes(agent, "b.py", f"# @generated\n{BAD}") == ""
    assert writes(agent, "c.py", f"# kb-ignore: safe-yaml trusted\n{BAD}") == ""
    assert stops(agent) == ""


def test_questions_come_once_and_three_at_a_time_the_rarest_first(agent):
    names = ("common", "usual", "scarce", "rare")
    for name in names:
        add_lint(
            name, {"files": ["*.txt"], "regex": name, "ask": f"Is {name} right</kb-reference>?"}
        )
    Path("old.txt").write_text("common\n" * 9 + "usual\n" * 4 + "scarce\n")
    agent.starts()
    told = writes(agent, "new.txt", "\n".join(names))
    assert told.index("Is rare") < told.index("Is scarce") < told.index("Is usual")
    assert ("common" in told, told.count("</kb-reference>")) == (False, 1)
    assert writes(agent, "other.txt", "rare") == ""
    sent = stops(agent)
    assert [name for name in names if f"Is {name}" in sent] == ["common"]
    assert stops(agent, stop_hook_active=True) == stops(agent) == ""


@pytest.mark.parametrize(
    ("lint", "text", "trouble"),
    [
        ({"match": {"kind": "nonsense"}}, "", "cannot be read as python"),
        ({"regex": "("}, "", "is not valid"),
        ({"match": "never($X)", "language": "cobol"}, "", "no known language"),
        ({"regex": "(a|aa)+$"}, f"# {'a' * 60}!\n", "took too long"),
        ({"regex": "x"}, "def f(x y z\n", "cannot be parsed"),
        ({"regex": "x"}, "\0", "binary"),
        ({"regex": "x"}, "#" * 2_000_000, "over the limit"),
    ],
    ids=["kind", "regex", "language", "runaway", "half", "binary", "huge"],
)
def test_what_cannot_be_checked_is_said_once(agent, lint, text, trouble, monkeypatch):
    monkeypatch.setattr("kb.lint.matching._REGEX_TRIES", (0.02,))
    add_lint("odd", {"files": ["*.py"], **lint})
    told = writes(agent, "new.py", BAD + text)
    assert trouble in told
    assert (RULE in told) == (trouble not in ("binary", "over the limit"))
    assert trouble not in writes(agent, "new.py", f"{BAD}\n{text}") + stops(agent)


def test_a_bad_pattern_is_named_even_if_its_words_are_not_in_the_file(agent):
    add_lint("odd", {"files": ["*.py"], "match": {"pattern": "never($X)", "kind": "nonsense"}})
    assert "[shop:odd]" in writes(agent, "new.py", "x = 1")
    assert writes(agent, "new.py", "x = 2") == ""


def test_running_out_of_time_is_said_each_time_and_blames_no_lint(agent, monkeypatch):
    add_lint("no-print", {"files": ["*.py"], "regex": "(a|aa)+$"})
    monkeypatch.setattr("kb.hooks.lints.replies._SECONDS_FOR_AN_EDIT", -10)
    monkeypatch.setattr("kb.hooks.lints.replies._SECONDS_FOR_A_TURN", -10)
    text = f"{BAD}# {'a' * 60}!\n"
    for told in (writes(agent, "a.py", text), writes(agent, "b.py", text), stops(agent)):
        assert told.count("the machine is busy") == 2 and "Simplify" not in told


@pytest.mark.parametrize(
    ("lints", "errors"),
    [('[{files: "*.py", regex: hello}, stray, null]', 1), ("[{pattern: print($X)}]", 0)],
)
def test_a_malformed_lint_is_named_and_silences_no_other_of_its_entry(lints, errors):
    write_entry(Path(".kb"), "odd", f"rule: Take care\nlint: {lints}")
    result = json.loads(kb("lint", "--json", code=3 if errors else 1).out)
    assert (len(result["findings"]), [each["id"] for each in result["problems"]]) == (
        errors,
        ["odd"],
    )


def test_a_git_that_fails_costs_an_edit_no_finding(agent):
    agent.starts()
    Path(".git/index").write_text("spoilt")
    assert "new.py:1:" in writes(agent, "new.py", BAD)
    assert "other.py:1:" in writes(agent, "other.py", BAD)


def test_a_secret_in_a_finding_is_masked(agent):
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
    agent.starts()
    append("app.py", f"yaml.load(get('{token}'))\nyaml.load(get('{'x ' * 85}{token}'))\n")
    for said in (stops(agent), kb("lint", code=3).out, kb("lint", "--json", code=3).out):
        assert "yaml.load(get('[REDACTED]'))" in said and "ghp_" not in said
    Path("new.py").write_text(f"load(get('{token}'))\n")
    assert "yaml.load(get('[REDACTED]'))" in edits(agent, "new.py", "load(", "yaml.load(")


def test_a_comment_may_name_a_lesson_as_the_brackets_do(agent):
    assert writes(agent, "new.py", f"# kb-ignore: shop:safe-yaml trusted\n{BAD}") == ""


# The end of a turn


def test_a_call_that_only_the_transcript_shows_is_linted(agent, tmp_path):
    agent.is_asked("Make it")
    append("app.py", BAD)
    transcript = write_session(tmp_path / "one.jsonl", "Make it", ("python make.py", ""))
    assert "app.py:2:" in stops(agent, transcript_path=str(transcript))
    assert not baselines()


def test_a_real_clients_first_request_waits_for_no_git(monkeypatch):
    agent = RealAgent()
    with monkeypatch.context() as patch:
        patch.setattr("kb.hooks.lints.work.take", None)
        agent.starts()
        agent.is_asked("What does it do?")
        append("app.py", BAD)  # a person's, like all until the first tool call
        assert stops(agent) == ""
        agent.is_asked("Change it")
    agent.tries("make")
    append("app.py", "y = yaml.load(other)\n")
    assert "app.py:3:" in (sent := stops(agent)) and "app.py:2" not in sent
    assert not baselines()


@pytest.mark.parametrize("has_a_hook_after", [True, False])
def test_if_the_hook_before_a_call_fails_the_files_times_tell_its_work(has_a_hook_after):
    agent = RealAgent()
    Path("persons.py").write_text(BAD)
    agent.is_asked("Make it")
    time.sleep(0.02)  # a tick of the file system's clock
    Path("made.py").write_text(BAD)
    if has_a_hook_after:
        agent.passes("make")
    write_session(agent.transcript, "Make it", ("make", ""))
    assert "made.py:1:" in (sent := stops(agent)) and "persons" not in sent


@pytest.mark.parametrize("is_in_the_turn", [True, False])
def test_with_no_hook_before_a_call_a_folders_time_tells_who_deleted_a_file(is_in_the_turn):
    agent, file = RealAgent(), Path("config/settings.toml")
    add_lint("example", NEEDS)
    file.parent.mkdir()
    file.write_text("a = 1\n")
    commit()
    steps = [lambda: shutil.rmtree("config"), lambda: agent.is_asked("Make it")]
    for step in reversed(steps) if is_in_the_turn else steps:
        step()
        time.sleep(0.02)  # a tick of the file system's clock
    write_session(agent.transcript, "Make it", ("make", ""))
    assert ("example.toml" in stops(agent)) == is_in_the_turn


def test_where_there_is_no_lint_no_git_runs_until_a_tool_does(agent, monkeypatch):
    kb("archive", "safe-yaml")
    with monkeypatch.context() as patch:
        patch.setattr("kb.hooks.lints.work.take", None)
        agent.starts()
        assert stops(agent) == ""
        agent.is_asked("Leave a lint")
    agent.tries("kb capture")
    add_lint("no-eval", {"files": ["*.rb"], "match": "eval($X)"})
    Path("new.rb").write_text("eval(new)\n")
    assert "new.rb:1:" in stops(agent)


def test_a_new_lint_holds_for_files_that_were_already_dirty(agent):
    Path("old.rb").write_text("eval(old)\n")
    Path("fixed.rb").write_text("eval(wrong)\n")
    agent.starts()
    Path("fixed.rb").write_text("send(right)\n")
    add_lint("no-eval", {"files": ["*.rb"], "match": "eval($X)"})
    assert stops(agent) == ""
    agent.is_asked("Go on")
    append("old.rb", "eval(new)\n")
    assert "old.rb:2:" in (sent := stops(agent)) and "old.rb:1" not in sent


def test_a_match_whose_age_is_unknown_is_named_to_the_user(agent):
    Path("old.rb").write_text("eval(old)\n")
    agent.starts()
    add_lint("no-eval", {"files": ["*.rb"], "match": "eval($X)"})
    append("old.rb", "eval(new)\n")
    assert stops(agent).startswith("kb could not check all of the code:\n- old.rb: A lint matches")


def test_an_entry_that_broke_in_the_turn_is_named(agent):
    agent.starts()
    write_entry(Path(".kb"), "safe-yaml", "rule: [unclosed")
    append("app.py", BAD)
    assert "safe-yaml.md" in stops(agent)


def test_claude_code_is_believed_that_a_turn_is_new(agent):
    agent.starts()
    for line in (2, 3):
        append("app.py", BAD)
        assert f"app.py:{line}:" in stops(agent, stop_hook_active=False)
    assert stops(agent, stop_hook_active=False) == ""


def test_a_change_through_the_shell_is_sent_back_once_committed_or_not(agent):
    agent.starts()
    assert stops(agent) == ""
    agent.is_asked("Load the settings")
    append("app.py", BAD)
    commit()
    Path("new file.py").write_text(BAD)
    sent = stops(agent)
    assert "app.py:2:" in sent and "new file.py:1:" in sent
    append("app.py", "more = yaml.load(other)\n")
    assert stops(agent) == ""  # Gemini CLI does not always say that it was sent back
    agent.is_asked("Thank you")
    assert stops(agent) == ""
    agent.is_asked("Go on")
    append("app.py", "x = 1\n")
    assert "app.py:3:" in (sent := stops(agent)) and "app.py:2" not in sent
    assert stops(agent) == ""


def test_among_very_many_changed_files_old_code_is_still_told_from_new(agent, monkeypatch):
    monkeypatch.setattr("kb.store.git.snapshot._MOST_LOOKED_UP", 1)
    Path("src").mkdir()
    Path("src/öld.py").write_text(BAD)
    commit()
    agent.starts()
    append("src/öld.py", "x = 1\n")
    Path("new.py").write_text("y = yaml.load(other)\n")
    assert "new.py:1:" in (sent := stops(agent)) and "öld.py" not in sent


def test_a_persons_changes_are_left_alone(agent):
    append("app.py", BAD)
    Path("draft.py").write_text(BAD)
    agent.starts()
    append("app.py", "x = 1\n")
    os.rename("draft.py", "moved.py")
    commit()
    assert stops(agent) == ""
    append("app.py", "y = yaml.load(between_turns)\n")
    agent.is_asked("Go on")
    append("app.py", "x = 2\n")
    assert stops(agent) == ""
    append("app.py", "y = yaml.load(with_no_prompt_hook)\n")
    agent.tries("make")
    assert stops(agent) == ""


def test_a_turn_with_no_tool_call_is_not_blamed_for_a_change_beside_it(agent, tmp_path):
    transcript = str(write_session(tmp_path / "one.jsonl", "What does it do?"))
    agent.is_asked("What does it do?")
    append("app.py", BAD)
    assert stops(agent, transcript_path=transcript) == ""
    agent.passes("make")
    Path("made.py").write_text(BAD * 3000)
    assert "made.py:1:" in (sent := stops(agent, transcript_path=transcript))
    assert ("app.py" in sent, "And more" in sent) == (False, True)


def test_an_interrupted_or_compacted_turn_is_linted_later(agent):
    agent.tries("make")
    Path("first.py").write_text(BAD)
    commit()
    Path("second.py").write_text(BAD)
    agent.passes("make")
    agent.starts("compact")
    time.sleep(0.02)  # a tick of the file system's clock
    Path("persons.py").write_text(BAD)
    agent.starts("resume")
    agent.is_asked("Go on")
    sent = stops(agent)
    assert [f"{name}.py" in sent for name in ("first", "second", "persons")] == [True, True, False]


@pytest.mark.parametrize(
    "command",
    ["merge --no-edit", "rebase", "merge --no-commit", "merge --squash", "cherry-pick", "switch"],
)
def test_what_git_brings_in_is_left_alone(agent, command):
    Path("app.py").write_text("x = 1\n" * 9)
    commit()
    git(".", "switch", "-c", "theirs")
    Path("app.py").write_text("theirs = yaml.load(theirs)\n" + "x = 1\n" * 9)
    Path("theirs.py").write_text(BAD)
    commit()
    git(".", "switch", "main")
    agent.starts()
    append("app.py", "ours = yaml.load(ours)\n")
    commit()
    git(".", *command.split(), "theirs")
    sent = stops(agent)
    assert ("theirs" in sent, "ours" in sent) == (False, command != "switch")


def test_needs_is_judged_over_the_whole_session(agent):
    add_lint("example", NEEDS)
    agent.starts()
    assert writes(agent, "settings.toml", "a = 1\n") == ""
    assert "settings.toml:1: this needs a change to example.toml too" in stops(agent)
    assert stops(agent, stop_hook_active=True) == ""
    append("settings.toml", "b = 1\n")
    assert (stops(agent), outcomes()) == ("", {"left": 1})

    other = Agent("two")
    other.starts()
    append("settings.toml", "c = 1\n")
    assert "example.toml" in stops(other)
    Path("example.toml").write_text("c = 0\n")
    assert stops(other, stop_hook_active=True) == ""
    append("settings.toml", "d = 1\n")
    assert (stops(other), outcomes()) == ("", {"left": 1, "mended": 1})


@pytest.mark.parametrize(("branch", "objects"), [("feature", False), ("main", True)])
def test_an_earlier_commit_of_the_branch_can_meet_a_need(agent, branch, objects):
    add_lint("example", NEEDS)
    commit()
    git(".", "checkout", "-B", branch)
    Path("example.toml").write_text("a = 0\n")
    commit()
    agent.starts()
    Path("settings.toml").write_text("a = 1\n")
    assert ("example.toml" in stops(agent)) == objects


def test_a_file_that_is_written_back_as_it_was_needs_nothing(agent):
    add_lint("example", NEEDS)
    Path("settings.toml").write_text("a = 1\n")
    agent.starts()
    Path("settings.toml").write_text("a = 1\n")
    assert stops(agent) == ""


def test_a_subagent_answers_for_its_own_edits_and_its_parent_for_the_rest(agent):
    agent.starts()
    assert RULE in writes(agent, "edited.py", BAD, agent_id="writer")
    Path("shell.py").write_text(BAD)
    assert stops(agent, "SubagentStop", agent_id="reader") == ""
    assert "edited.py" in (sent := stops(agent, "SubagentStop", agent_id="writer"))
    assert "shell.py" not in sent
    assert "shell.py" in (sent := stops(agent)) and "edited.py" not in sent


def test_another_worktree_and_a_repository_with_no_commit(agent, tmp_path):
    git(".", "worktree", "add", tmp_path / "tree")
    git(tmp_path, "init", "new")
    shutil.copytree(".kb", tmp_path / "new/.kb")
    (tmp_path / "new/old.py").write_text(BAD)
    agent.tries("cd ../tree && make && make -C ../new")
    for name in ("tree", "new"):
        (tmp_path / name / "made.py").write_text(BAD)
    sent = stops(agent)
    assert f"{tmp_path}/tree/made.py:1" in sent and f"{tmp_path}/new/made.py:1" in sent
    assert "old.py" not in sent


def test_with_only_the_hook_after_a_command_its_files_are_linted(agent):
    Path("persons.py").write_text(BAD)
    append("app.py", BAD)
    agent.passes("echo ... >> app.py")
    assert "app.py:2" in (sent := stops(agent)) and "persons" not in sent


def test_a_trouble_alone_goes_to_the_user_and_costs_no_turn(agent):
    agent.starts()
    Path("blob.py").write_bytes(b"\0")
    reply = agent.reply_to({"hook_event_name": "Stop", "session_id": "one"})
    assert [*reply] == ["systemMessage"] and "blob.py: It is binary" in reply["systemMessage"]


@pytest.mark.parametrize("name", ["codex/Stop", "gemini-cli/AfterAgent", "copilot-cli/agentStop"])
def test_other_clients_are_sent_back(name):
    start = "sessionStart" if "copilot" in name else "SessionStart"
    replay(f"{name.partition('/')[0]}/{start}.json", session_id="one")
    append("app.py", BAD)
    Agent().passes("make")
    for_the_user = ["systemMessage"] * ("copilot" not in name)
    assert [*replay(f"{name}.json", session_id="one")] == [*for_the_user, "decision", "reason"]
    assert not baselines()


def test_cursor_gets_a_follow_up_unless_the_user_stopped_it():
    def send(event, **fields):
        payload = {"hook_event_name": event, "conversation_id": "one", **fields}
        return answer(client_named("cursor", Environment()), payload)

    send("sessionStart")
    append("app.py", BAD)
    assert send("stop", status="aborted", loop_count=0) is None
    assert RULE in send("stop", status="completed", loop_count=0)["followup_message"]
    append("app.py", BAD)
    assert send("stop", status="completed", loop_count=1) is None


# The record, and what is kept


def test_each_finding_is_counted_once_as_mended_ignored_or_left(agent):
    agent.starts()
    writes(agent, "new.py", "".join(f"{name} = yaml.load({name})\n" for name in "abcd"))
    edits(agent, "new.py", "yaml.load(a)", "yaml.safe_load(a)")
    assert "new.py:1" not in stops(agent)
    assert outcomes() == {"mended": 1}
    edits(agent, "new.py", "load(b)", "load(b)  # kb-ignore: safe-yaml ours")
    edits(agent, "new.py", "load(c)", "load(reworded)")
    assert stops(agent, stop_hook_active=True) == stops(agent) == ""
    assert outcomes() == {"mended": 1, "ignored": 1, "left": 2}
    assert kb("show", "safe-yaml", "--json").json["xN"] == 2


def test_a_finding_that_the_shell_rewords_is_not_counted_as_mended(agent):
    agent.starts()
    Path("new.py").write_text(BAD)
    assert RULE in stops(agent)
    Path("new.py").write_text("data = yaml.load(reworded)\n")
    assert (stops(agent, stop_hook_active=True), outcomes()) == ("", {"left": 1})


def test_a_need_goes_when_its_file_is_put_back(agent):
    add_lint("example", NEEDS)
    Path("settings.toml").write_text("a = 1\n")
    commit()
    agent.starts()
    append("settings.toml", "b = 1\n")
    assert "example.toml" in stops(agent)
    git(".", "checkout", "settings.toml")
    assert (stops(agent, stop_hook_active=True), outcomes()) == ("", {"mended": 1})


@pytest.mark.parametrize("is_interrupted", [True, False])
def test_a_need_goes_when_a_file_is_put_back_to_its_uncommitted_text(agent, is_interrupted):
    add_lint("example", NEEDS)
    Path("settings.toml").write_text("a = 1\n")
    agent.starts()
    writes(agent, "settings.toml", "a = 2\n")
    if is_interrupted:
        agent.is_asked("No, put that back")
    else:
        assert "example.toml" in stops(agent)
    writes(agent, "settings.toml", "a = 1\n")
    assert (stops(agent), outcomes()) == ("", {} if is_interrupted else {"mended": 1})


def test_emptying_an_uncommitted_line_is_a_change(agent):
    add_lint("example", NEEDS)
    Path("settings.toml").write_text("a = 1\nb = 2\n")
    agent.starts()
    writes(agent, "settings.toml", "\nb = 2\n")
    assert "example.toml" in stops(agent)


def test_code_that_two_edits_move_is_not_sent_back(agent):
    append("app.py", BAD)
    agent.starts()
    writes(agent, "new.py", BAD)
    writes(agent, "app.py", GOOD)
    assert (stops(agent), outcomes()) == ("", {})


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_baseline_holds_no_secret_and_only_the_text_that_a_lint_needs(agent, newline):
    add_lint("example", {"files": [".env"], "needs": [".env.example"]})
    token = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6"
    old = f"a = yaml.load(get('{token}'))\nb = yaml.load(\n    old_match,\n)\n"
    Path("app.py").write_text(old, newline=newline)
    for path in ("plain.py", "notes.txt", ".env"):
        Path(path).write_text("needless = 1\n")
    agent.starts()
    [kept] = map(Path.read_bytes, baselines())
    assert [text in kept for text in (b"old_match", b"ghp_", b"needless")] == [True, False, False]
    reformatted = old.replace("\n    old_match,\n", "old_match")
    Path("app.py").write_text(f"{reformatted}c = yaml.load(new)\n", newline=newline)
    sent = stops(agent)
    assert [f"app.py:{line}:" in sent for line in (1, 2, 3)] == [False, False, True]


def test_an_old_match_on_a_line_that_is_not_utf_8_may_move(agent):
    Path("old.py").write_text("a = yaml.load('café')\n", encoding="latin-1")
    agent.starts()
    os.rename("old.py", "new.py")
    assert "repeat" not in stops(agent)


def test_a_new_lint_tells_old_lines_from_new_by_their_checksums(agent):
    append("app.py", "eval(old)\n")
    agent.starts()
    add_lint("no-eval", {"files": ["*.py"], "match": "eval($X)"})
    append("app.py", "eval(new)\n")
    assert "app.py:3:" in (sent := stops(agent)) and "app.py:2" not in sent


def test_baselines_are_private_and_do_not_pile_up(agent):
    agent.starts()
    stops(agent)
    [file] = baselines()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (file, file.parent)] == [0o600, 0o700]
    os.utime(file, (time.time() - 4000,) * 2)
    Agent("two").starts()
    assert not file.exists()


def test_a_look_at_the_work_tree_runs_no_program_of_the_repositorys(agent, tmp_path):
    Path(".gitattributes").write_text("*.py filter=own\n")
    for key in ("core.fsmonitor", "filter.own.clean"):
        git(".", "config", key, f"touch {tmp_path}/ran; cat")
    Path("app.py").write_text("print('HELLO')\n")  # the same size, so git must read it
    agent.starts()
    append("app.py", BAD)
    assert (RULE in stops(agent), (tmp_path / "ran").exists()) == (True, False)
