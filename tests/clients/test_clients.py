"""Each adapter, against what its client really sent."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.clients import NAMES, client_named, transcripts
from kb.clients.messages import FAILED, PASSED, UNKNOWN, Remark
from kb.core.environment import Environment
from kb.core.errors import InvalidData
from tests.agent import MISSING_YAML, NO_PRICE, RECORDED, recorded


def read(name, **changes):
    payload = recorded(name) | changes
    client = client_named(name.partition("/")[0], Environment())
    return client.read(payload, Path(name).name.split(".")[0])


@pytest.mark.parametrize(
    "name",
    [
        "claude-code/PostToolUseFailure.Bash.json",
        "codex/PostToolUse.Bash-failed.json",
        "gemini-cli/AfterTool.run_shell_command-failed.json",
        "copilot-cli/postToolUse.bash-failed.json",
        "copilot-cli/claude-format/PostToolUse.Bash-failed.json",
    ],
)
def test_every_client_reports_the_same_failure_alike(name):
    step = read(name).step
    assert (step.call.tool, step.call.command) == ("Bash", "python3 check.py")
    assert (step.outcome, step.exit_code, step.output.strip()) == (FAILED, 3, NO_PRICE)


@pytest.mark.parametrize(
    ("name", "outcome"),
    [
        ("claude-code/PostToolUse.Bash.json", PASSED),
        ("claude-code/PostToolUse.Bash-background.json", UNKNOWN),
        ("claude-code/PostToolUse.Bash-timeout.json", UNKNOWN),
        ("claude-code/PostToolUse.Bash-grep-no-match.json", UNKNOWN),
        ("claude-code/PostToolUseFailure.Bash-timeout.json", FAILED),
        ("claude-code/PostToolUseFailure.Edit.json", FAILED),
        ("claude-code/PostToolUseFailure.mcp.json", FAILED),
        ("codex/PostToolUse.Bash.json", PASSED),
        ("gemini-cli/AfterTool.run_shell_command.json", PASSED),
        ("gemini-cli/AfterTool.replace-failed.json", FAILED),
        ("copilot-cli/postToolUse.bash.json", PASSED),
        ("copilot-cli/postToolUseFailure.edit.json", FAILED),
    ],
)
def test_outcomes(name, outcome):
    assert read(name).step.outcome == outcome


@pytest.mark.parametrize(
    "name",
    [
        "codex/PostToolUse.apply_patch.json",
        "gemini-cli/AfterTool.replace.json",
        "copilot-cli/postToolUse.edit.json",
    ],
)
def test_edits_have_one_shape(name):
    step = read(name).step
    assert (step.call.tool, step.call.command, step.outcome) == ("Edit", "", PASSED)
    assert [Path(path).name for path in step.call.paths] == ["app.py"]
    assert step.replaced.endswith("sum(items)")
    assert step.call.text.endswith("sum(items, 0)")


def test_without_its_transcript_codex_is_judged_by_the_output():
    name = "codex/PostToolUse.Bash-failed.json"
    assert read(name, transcript_path=None, tool_response=MISSING_YAML).step.outcome == FAILED
    assert read(name, transcript_path=None, tool_response="fine").step.outcome == UNKNOWN


def test_cursor_as_documented():
    cursor = client_named("cursor", Environment())
    call = {"conversation_id": "c", "cwd": "", "workspace_roots": ["/shop"], "tool_name": "Shell"}
    call["tool_input"] = {"command": "make"}
    done = cursor.read(call | {"tool_output": '{"exitCode": 2, "output": "no"}'}, "postToolUse")
    assert (done.session, done.env.cwd, done.step.exit_code, done.step.output) == (
        "c",
        "/shop",
        2,
        "no",
    )
    failed = call | {"error_message": "no", "failure_type": "error"}
    assert cursor.read(failed, "postToolUseFailure").step.outcome == FAILED
    refused = failed | {"failure_type": "permission_denied"}
    assert cursor.read(refused, "postToolUseFailure").step.outcome == UNKNOWN


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini-cli", "copilot-cli"])
def test_transcripts_give_the_calls_in_order(client):
    events = list(
        transcripts.read_whole(str(RECORDED / client / "transcript.jsonl"), Environment())
    )
    said = [(event.by_user, event.text) for event in events if isinstance(event, Remark)]
    assert (True, "Fix the failing check") in said
    assert (False, "Done.") in said
    steps = [event for event in events if not isinstance(event, Remark)]
    shown = [(s.call.tool, s.outcome, s.exit_code or 0) for s in steps if s.call.tool != "Read"]
    assert shown[:4] == [
        ("Bash", PASSED, 0),
        ("Bash", FAILED, 3),
        ("Edit", FAILED, 0),
        ("Edit", PASSED, 0),
    ]
    assert steps[1].output.strip() == NO_PRICE
    assert [step.time for step in steps] == sorted({step.time for step in steps})


def test_a_row_that_is_half_written_is_read_next_time(tmp_path):
    whole = (RECORDED / "codex/transcript.jsonl").read_bytes()
    path = tmp_path / "growing.jsonl"
    path.write_bytes(whole[: whole.index(b'"exit_code":3')])
    where = {"session": "s", "cwd": "/shop"}
    first, offset = transcripts.read_new(
        client_named("codex", Environment()), str(path), 0, **where
    )
    path.write_bytes(whole)
    second, end = transcripts.read_new(
        client_named("codex", Environment()), str(path), offset, **where
    )
    assert [step.call.command for step in first] == ["echo hello"]
    assert (second[0].call.command, end) == ("python3 check.py", len(whole))


def test_another_kind_of_file_is_named(tmp_path):
    (tmp_path / "notes.jsonl").write_bytes(b'{"a": 1}\n\xff\n[]\n')
    with pytest.raises(InvalidData, match=r"notes\.jsonl holds no conversation"):
        list(transcripts.read_whole(str(tmp_path / "notes.jsonl"), Environment()))


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)


def spoil(value, data):
    """The value with one part, at any depth, replaced by arbitrary JSON."""
    if not value or not isinstance(value, dict | list) or data.draw(st.integers(0, 3)) == 0:
        return data.draw(JSON)
    key = data.draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
    value[key] = spoil(value[key], data)
    return value


@given(st.sampled_from(sorted(RECORDED.glob("*/*.json"))), st.sampled_from(NAMES), st.data())
def test_a_payload_of_any_shape_can_be_read(path, name, data):
    payload = spoil(json.loads(path.read_text()), data)
    if isinstance(payload, dict) and (
        event := client_named(name, Environment()).read(payload, path.name.split(".")[0])
    ):
        assert isinstance(event.step.call.command + event.step.output + event.env.cwd, str)


@given(st.sampled_from(NAMES[:4]), st.data())
def test_transcript_rows_of_any_shape_can_be_read(name, data):
    lines = (RECORDED / name / "transcript.jsonl").read_text().splitlines()
    rows = [json.loads(line) for line in lines if "ool" in line or "call" in line][:8]
    rows = [row for row in (spoil(row, data) for row in rows) if isinstance(row, dict)]
    for _, step in client_named(name, Environment()).steps_in(rows):
        assert isinstance(step.call.command + step.output + step.cwd, str)
