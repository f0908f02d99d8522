"""Undoing a recurrence takes back what it alone gave, whether its event is folded or pending."""

import pytest

from tests.agent import NO_PRICE
from tests.support import capture, git

EVERYTHING = {
    "tags": ["fly"],
    "fix": "Warm the cache",
    "rule": "Warm the cache first",
    "cause": "It starts cold",
    "severity": "high",
    "category": "deploy",
    "error": NO_PRICE,
    "guards": ["fly deploy"],
    "failed_approaches": ["Waiting"],
    "files": ["fly.toml"],
    "standing": True,
}


@pytest.fixture(params=["folded", "pending", "folded, then pending", "pending, then folded"])
def undone(request, store, base):
    """The entry after a first capture, a recurrence, something later, and the recurrence's undo."""

    def play(recurrence, later, first=None):
        id_ = base.capture("T", **first or {}).id
        if request.param.startswith("pending"):
            git(store, "switch", "-c", "feature")
        commit = base.capture("T", **recurrence).commit
        if request.param == "folded, then pending":
            git(store, "switch", "-c", "feature")
        later(id_) if callable(later) else base.capture("T", **later)
        if request.param == "pending, then folded":
            base.sweep(fix_safe=True)
        expected = base.show(id_)
        base.undo(commit)
        assert base.show(id_).xN == expected.xN - 1
        return base.show(id_), expected

    return play


def test_all_that_was_given_again_stays(undone):
    entry, expected = undone(EVERYTHING, EVERYTHING)
    assert all(getattr(entry, key) == getattr(expected, key) for key in EVERYTHING)
    assert all(getattr(entry, key) for key in EVERYTHING)


def test_what_only_it_gave_goes_and_a_later_text_takes_its_place(undone):
    entry, _ = undone(
        {"tags": ["a", "b"], "fix": "One", "cause": "Cold", "severity": "critical", "what": "Slow"},
        {"tags": ["b", "c"], "fix": "Two", "cause": "Empty", "severity": "high"},
    )
    assert (entry.tags, entry.severity, entry.what) == (("b", "c"), "high", "")
    assert (entry.fix, entry.cause) == ("Two", "Empty")
    assert entry.alternatives == entry.other_versions == ()


def test_feedback_that_gave_the_same_again_stays(undone, base):
    entry, _ = undone(
        {"fix": "New", "outcome": "success", "failed_approaches": ["Waiting"]},
        lambda id_: base.feedback(id_, better="New", failed="Waiting"),
        first={"fix": "Old", "outcome": "partial"},
    )
    assert (entry.fix, entry.alternatives) == ("New", ("Old",))
    assert [end.tried for end in entry.failed_approaches] == ["Waiting"]


def test_a_differing_rule_that_was_given_twice_still_wants_review(undone):
    entry, _ = undone({"rule": "Use pnpm"}, {"rule": "Use pnpm"}, first={"rule": "Use yarn"})
    assert (entry.other_versions, entry.needs_review) == (("rule: Use pnpm",), True)


def test_a_later_change_of_status_stands(base):
    id_ = base.capture("T").id
    base.archive(id_)
    commit = base.capture("T").commit
    base.graduate(id_)
    base.restore(id_)
    base.undo(commit)
    assert base.show(id_).status == "active"


def test_the_first_fix_outlives_the_undo_of_one_that_was_bettered_again(base):
    id_ = base.capture("T", fix="First").id
    commit = base.feedback(id_, better="Second").commit
    base.feedback(id_, better="Third")
    base.undo(commit)
    assert base.show(id_).fix == "Third"
    assert "First" in base.show(id_).alternatives


def test_a_tag_that_another_clone_gave_at_the_same_time_stays(base, store, tmp_path):
    id_ = base.capture("T").id
    git(tmp_path, "clone", store, "other")
    capture("T", "--tag", "both", cwd=tmp_path / "other")
    commit = base.capture("T", tags=["both", "mine"]).commit
    git(store, "pull", "--no-rebase", "--no-edit", tmp_path / "other", "main")
    base.undo(commit)
    assert base.show(id_).tags == ("both",)
