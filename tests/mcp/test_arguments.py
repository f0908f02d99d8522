"""Arguments as models send them, through the server itself."""

import pytest

from kb.core.errors import UsageError
from kb.mcp.arguments import checked, schema_of
from kb.mcp.tools import Tools
from tests.agent import Served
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
    assert [guard["command"] for guard in entry["guards"]] == ["crontab -r"]
    assert server.call("preflight", task=None, files="job.py", limit=None)["hits"]


def test_a_null_takes_nothing_away_and_a_wrong_value_is_still_refused(server):
    id_ = capture("The job ran twice", "--fix", "Take a lock")
    server.call("feedback", id=id_, worked=True, better=None, failed=None, wrong=None)
    assert show(id_)["fix"] == "Take a lock"
    assert "severity" in server.call("capture", title="T", severity="dire")
    assert "id" in server.call("show", id=None)


SCHEMA = schema_of(Tools(None).capture)


@pytest.mark.parametrize(
    ("given", "taken"),
    [
        ({"minutes": "30", "importance": 5.0}, {"minutes": 30, "importance": 5}),
        ({"new": "True", "standing": 0}, {"new": True, "standing": False}),
        ({"guards": ["rm", {"path": "a"}, None]}, {"guards": ["rm", {"path": "a"}]}),
        ({"key_lines": [12], "wait_for_previous": True}, {"key_lines": ["12"]}),
    ],
)
def test_a_value_that_plainly_means_one_thing_is_taken(given, taken):
    assert repr(checked(given, SCHEMA)) == repr(taken)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"minutes": 2.5}, "`minutes` must be of type integer"),
        ({"minutes": True}, "`minutes` must be of type integer"),
        ({"minutes": -1}, "`minutes` must be at least 0"),
        ({"importance": 11}, "`importance` must be at most 10"),
        ({"new": "maybe"}, "`new` must be of type boolean"),
        ({"title": {"a": 1}}, "`title` must be of type string"),
        ({"guards": [True]}, "`guards` must be of type string or object"),
        ({"outcome": "fine"}, "`outcome` must be one of success, failure, partial"),
    ],
)
def test_any_other_is_refused_by_name(given, cause):
    with pytest.raises(UsageError, match=cause):
        checked(given, SCHEMA)
