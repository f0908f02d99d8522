from tests.agent import MISSING_YAML, RECORDED, records, write_session
from tests.support import kb


def test_recurring_failures_and_their_fixes_are_ready_to_capture(home, project):
    folder = home / ".claude/projects/shop"
    failure = ("python check.py", MISSING_YAML)
    write_session(folder / "a.jsonl", failure, ("pip install pyyaml", ""), ("python check.py", ""))
    write_session(folder / "b.jsonl", failure, failure, ("make", "make: *** No targets.  Stop."))
    (folder / "broken.jsonl").write_text("not json")

    dry = kb("scan", "--dry-run", "--json")
    assert "broken.jsonl" in dry.err
    assert (dry.json["transcripts"], dry.json["calls"], dry.json["failures"]) == (2, 6, 3)
    (pattern,) = dry.json["patterns"]
    assert (pattern["sessions"], pattern["projects"]) == (2, ["shop"])
    assert (pattern["fix"], records()) == ("Ran `pip install pyyaml`", [])

    for _ in range(2):
        assert pattern["id"] in kb("scan").out
        assert sorted(record.id for record in records()) == sorted(pattern["records"])
    id_ = kb("capture", "--from", pattern["id"], "--json").json["id"]
    assert kb("show", id_, "--json").json["fix"] == pattern["fix"]
    assert kb("show", id_, "--json").json["xN"] == 2


def test_one_error_is_one_pattern_across_clients():
    found = kb("scan", RECORDED, "--json").json
    assert (found["transcripts"], found["patterns"][0]["sessions"]) == (4, 4)


def test_a_guard_is_tried_on_past_commands(tmp_path):
    token = "ghp_" + "a1B2" * 9
    commands = [f"git push --force https://{token}@host/x", "git push", "echo 'git push --force'"]
    write_session(tmp_path / "a.jsonl", *((command, "") for command in commands))
    trial = kb("scan", tmp_path / "a.jsonl", "--guard", "git push --force", "--json").json
    assert trial["commands"] == 3
    assert [m["command"] for m in trial["matches"]] == [
        "git push --force https://[REDACTED]@host/x"
    ]


def test_nothing_to_read_is_explained(tmp_path):
    assert "no transcripts" in kb("scan").err
    assert "no transcript at" in kb("scan", tmp_path / "missing", code=1).err
