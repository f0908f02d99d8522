import json

from tests.agents.support import MISSING_YAML, RECORDED, records
from tests.support import kb


def write_transcript(path, *calls):
    """A Claude Code transcript of (command, output) calls; an output marks a failure."""
    rows = []
    for number, (command, output) in enumerate(calls):
        use = {"type": "tool_use", "id": str(number), "name": "Bash", "input": {"command": command}}
        result = {"type": "tool_result", "tool_use_id": str(number), "is_error": bool(output)}
        result["content"] = output and f"Exit code 1\n{output}"
        about = {
            "sessionId": path.stem,
            "cwd": "/gone/shop",
            "timestamp": f"2026-05-01T10:0{number}:00Z",
        }
        rows.append({"type": "assistant", "message": {"content": [use]}, **about})
        rows.append({"type": "user", "message": {"content": [result]}, **about})
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_recurring_failures_and_their_fixes_are_ready_to_capture(home, store):
    folder = home / ".claude/projects/shop"
    failure = ("python check.py", MISSING_YAML)
    write_transcript(
        folder / "a.jsonl", failure, ("pip install pyyaml", ""), ("python check.py", "")
    )
    write_transcript(folder / "b.jsonl", failure, failure, ("make", "make: *** No targets.  Stop."))
    (folder / "broken.jsonl").write_text("not json")

    dry = kb("scan", "--dry-run", "--json")
    assert "broken.jsonl" in dry.err
    assert (dry.json["transcripts"], dry.json["calls"], dry.json["failures"]) == (2, 6, 3)
    (pattern,) = dry.json["patterns"]
    assert (pattern["sessions"], pattern["projects"]) == (2, ["shop"])
    assert (pattern["fix"], records()) == ("Ran `pip install pyyaml`", [])

    for _ in range(2):
        assert pattern["id"] in kb("scan").out
        assert [record.id for record in records()] == [pattern["id"]]
    id_ = kb("capture", "--from", pattern["id"], "--json").json["id"]
    assert kb("show", id_, "--json").json["fix"] == pattern["fix"]


def test_one_error_is_one_pattern_across_clients():
    found = kb("scan", RECORDED, "--json").json
    assert (found["transcripts"], found["patterns"][0]["sessions"]) == (4, 4)


def test_a_guard_is_tried_on_past_commands(tmp_path):
    token = "ghp_" + "a1B2" * 9
    commands = [f"git push --force https://{token}@host/x", "git push", "echo 'git push --force'"]
    write_transcript(tmp_path / "a.jsonl", *((command, "") for command in commands))
    trial = kb("scan", tmp_path / "a.jsonl", "--guard", "git push --force", "--json").json
    assert trial["commands"] == 3
    assert [m["command"] for m in trial["matches"]] == [
        "git push --force https://[REDACTED]@host/x"
    ]


def test_nothing_to_read_is_explained(tmp_path):
    assert "no transcripts" in kb("scan").err
    assert "no transcript at" in kb("scan", tmp_path / "missing", code=1).err
