"""A wrapper's headline never outweighs its cause. The outputs are model-written."""

import json
from pathlib import Path

import pytest

from kb.diagnose.compare import compare
from kb.diagnose.diagnosis import Output, diagnose, pattern_of, shares_quoted

ROWS = map(json.loads, Path(__file__).with_name("wrappers.jsonl").read_text("utf-8").splitlines())
WRAPPERS = {row["name"]: row for row in ROWS}
PEER_CONFLICT = WRAPPERS["eresolve"]["output"].replace("{}", WRAPPERS["eresolve"]["causes"][0])


def is_claimed(new, stored):
    found, known = diagnose(new), diagnose(stored)
    is_exact = found.fingerprint == known.fingerprint != ""
    return (
        is_exact or compare(found, known).same or shares_quoted(Output(new), [(stored, known)])[0]
    )


@pytest.mark.parametrize("name", WRAPPERS)
def test_the_cause_decides_and_the_headline_does_not(name):
    causes = WRAPPERS[name]["causes"]
    one, other = (WRAPPERS[name]["output"].replace("{}", cause) for cause in causes)
    assert not is_claimed(one, other)
    assert not is_claimed(other, one)
    assert pattern_of(diagnose(one)) != pattern_of(diagnose(other))
    assert is_claimed(causes[0], one)
    assert is_claimed(one, causes[0])
    assert not is_claimed(other, causes[0])


def test_a_closing_remark_does_not_hide_a_cause_with_no_troubled_word():
    log = "Error: cannot publish the ledger\n\n{}\n\nThe release was aborted by the coordinator"
    assert not is_claimed(log.format("the volume is sealed"), log.format("the quota is used up"))


def test_a_cause_that_says_little_needs_its_headline():
    log = "Error: failed to {}\n\nCaused by:\n    Permission denied (os error 13)"
    assert not is_claimed(log.format("read the signing key"), log.format("bind the admin socket"))


def test_a_peer_conflict_is_the_same_in_another_project():
    assert is_claimed(PEER_CONFLICT.replace("shop@1.0.0", "blog@3.2.0"), PEER_CONFLICT)


def test_a_message_inside_a_longer_one_is_another_error():
    longer = "RuntimeError: asyncio.run() cannot be called from a running event loop"
    assert not is_claimed("RuntimeError: no running event loop", longer)


def test_an_error_that_a_killed_run_survived_is_never_exact():
    progress = "".join(f"Installing part {number}\n" for number in range(30))
    assert diagnose(f'ERROR:  database "shop" does not exist\n{progress}').fingerprint == ""


@pytest.mark.parametrize(
    "place",
    ["project ':flutter_map_view'", "project ':fluttertoast'", "django-shop", "/srv/redis/app"],
)
def test_a_chosen_name_does_not_decide_the_technology(place):
    assert diagnose(f"error: cannot seal {place} in build.gradle").technology == "gradle"


@pytest.mark.parametrize(
    "rest",
    [
        "error: cannot seal the ledger volume",
        "Checked 12 files. No fixes applied.",
        "a.ts lint " + "━" * 20,
    ],
)
def test_a_repeat_or_the_next_part_of_a_report_is_no_cause(rest):
    error = "error: cannot seal the ledger volume"
    assert diagnose(f"{error}\n\n{rest}").fingerprint == diagnose(error).fingerprint != ""
