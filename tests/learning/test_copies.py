"""What only looks like a failure, a second session or a part of the error."""

import pytest

from tests.agent import Agent, records, write_session
from tests.support import capture, kb, show

TURNS = (("mypy src", "bash: line 1: mypy: command not found"), ("uv run mypy src", ""))

pytestmark = pytest.mark.usefixtures("project")


def fork_of(transcript):
    fork = transcript.with_name("fork.jsonl")
    fork.write_text(transcript.read_text().replace('"one"', '"fork"'))
    return fork


def proposed():
    return kb("learn", "--json").json["accepted"]


def test_a_fork_confirms_nothing_though_it_is_scanned_later(tmp_path):
    one = write_session(tmp_path / "past/one.jsonl", *TURNS)
    kb("scan", one)
    kb("scan", fork_of(one))
    assert (proposed(), len(records())) == ([], 1)
    kb("scan", write_session(tmp_path / "past/two.jsonl", *TURNS))
    assert [each["xN"] for each in proposed()] == [2]


def test_the_end_of_a_forks_turn_counts_nothing_of_its_parent(tmp_path):
    id_ = capture("No mypy", "--error", TURNS[0][1])
    one = write_session(tmp_path / "past/one.jsonl", *TURNS)
    Agent("one").send("Stop", transcript_path=str(one))
    Agent("fork").send("Stop", transcript_path=str(fork_of(one)))
    assert (show(id_)["xN"], len(records())) == (2, 1)


def test_a_closed_pipe_is_a_failure_only_if_the_output_says_so():
    Agent().fails("set -o pipefail; yes | head -1", "y", code=141)
    assert records() == []
    Agent().fails("set -o pipefail; mypy . | head -1", TURNS[0][1], code=141)
    assert len(records()) == 1


@pytest.mark.parametrize("exits", [0, 2])
def test_the_clients_wrapper_is_not_kept(exits):
    error = "icon.c:4:10: fatal error: png.h: No such file or directory"
    wrapped = (
        "<persisted-output>\nOutput too large (61KB). Full output saved to: /tmp/r1.txt\n\n"
        f"Preview (first 2KB):\n{error}\n...\n</persisted-output>"
    )
    Agent().fails("make", wrapped, exits) if exits else Agent().passes("make | cat", wrapped)
    assert records()[0].output == error


def test_learn_shows_all_that_it_commits_and_that_is_not_the_whole_output():
    for session in ("one", "two"):
        Agent(session).fails("sed -r s/a/b/ a.txt", "row 987-65-4320\nsed: illegal option -- r")
        Agent(session).passes("sed -E s/a/b/ a.txt")
    shown = kb("learn").out
    for accepted in kb("learn", "--yes", "--json").json["accepted"]:
        entry = show(accepted["id"])
        assert all(entry[key] in shown for key in ("title", "rule", "fix", "error", "project"))
    assert "Error     sed: illegal option -- r" in shown
    assert "987" not in shown
