"""Arguments as models send them, through the server itself."""

import pytest

from tests.agents.support import Served
from tests.support import capture, show


@pytest.fixture
def server(store):
    with Served() as served:
        yield served


def test_null_blank_and_a_string_for_a_list_are_taken(server):
    nothing = {"fix": None, "outcome": "", "importance": "", "minutes": None, "standing": ""}
    lists = {"tags": "cron", "files": "[a-z]*.py", "when": '["nightly", "cron job"]', "code": ""}
    odd = {"severity": " High", "guards": {"command": "crontab -r"}, "cause": ["No lock", "Slow"]}
    made = server.call("capture", title="The job ran twice", topic=7, **nothing, **lists, **odd)
    entry = show(made["id"])
    assert (entry["tags"], entry["files"]) == (["cron"], ["[a-z]*.py"])
    assert (entry["when"], entry["code"]) == (["nightly", "cron job"], [])
    assert (entry["severity"], entry["cause"], entry["topic"]) == ("high", "No lock\nSlow", "7")
    assert entry["guards"] == [{"command": "crontab -r"}]
    assert server.call("preflight", task=None, files="job.py", limit=None)["hits"]


def test_a_null_takes_nothing_away_and_a_wrong_value_is_still_refused(server):
    id_ = capture("The job ran twice", "--fix", "Take a lock")
    server.call("feedback", id=id_, worked=True, better=None, failed=None, wrong=None)
    assert show(id_)["fix"] == "Take a lock"
    assert "severity" in server.call("capture", title="T", severity="dire")
    assert "id" in server.call("show", id=None)
