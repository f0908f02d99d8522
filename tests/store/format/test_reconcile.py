"""Properties of the merge driver, over random changes on two sides."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.model.entry import SEVERITIES, Entry
from kb.model.events import OCCURRENCES, Event
from kb.model.lifecycle import apply
from kb.store.format.entry import parse_entry, reconcile_texts, render_entry

CAPTURED = Event("2026-01-01T00:00:00Z", "start0", "captured")
START = render_entry(apply(Entry(id="a", title="t", rule="first", tags=("x", "y")), [CAPTURED]))
WORDS = st.sampled_from(["alpha", "beta", "gamma delta", ""])
KINDS = ["seen", "fired", "worked", "failed", "bettered", "graduated", "archived", "restored"]
STEP = st.one_of(
    st.tuples(st.just("event"), st.tuples(st.sampled_from(KINDS), WORDS)),
    st.tuples(st.sampled_from(["rule", "cause", "fix", "topic", "merged_into", "comment"]), WORDS),
    st.tuples(st.just("severity"), st.sampled_from(SEVERITIES)),
    st.tuples(st.just("tags"), st.lists(st.sampled_from("xyzw"), unique=True).map(tuple)),
    st.tuples(
        st.sampled_from(["extra", "sections"]), WORDS.map(lambda word: {"Own": word or "own"})
    ),
    st.tuples(st.just("needs_review"), st.booleans()),
)
STEPS = st.lists(STEP, max_size=4)


def changed(side, steps, text=START):
    for n, (key, value) in enumerate(steps):
        entry = parse_entry("a", text)
        if key == "event":
            details = {"tried": value[1], "fix": value[1]}
            event = Event(f"2026-02-01T00:00:0{n}Z", f"{side}{n}", value[0], details=details)
            text = render_entry(apply(entry, [event]), text)
        elif key == "comment":
            text = text.replace("---\n", f"---\n# {side} {value}.\n", 1)
        else:
            text = render_entry(entry._replace(**{key: value}), text)
    return text


@pytest.mark.slow
@given(STEPS, STEPS, st.sampled_from([START, ""]))
@settings(max_examples=150)
def test_either_side_gives_one_result_and_merging_twice_changes_nothing(left, right, base):
    ours, theirs = changed("ours", left), changed("theirs", right)
    merged = reconcile_texts("a", base, ours, theirs)
    assert reconcile_texts("a", base, theirs, ours) == merged
    assert reconcile_texts("a", theirs, merged, theirs) == merged  # as git would, the second time
    assert reconcile_texts("a", base, merged, merged) == merged
    assert reconcile_texts("a", base, merged, theirs) == merged

    occurrences = sum(key == "event" and value[0] in OCCURRENCES for key, value in left + right)
    assert parse_entry("a", merged).xN == 1 + occurrences
    for side in (ours, theirs):
        entry = parse_entry("a", side)
        assert all(text in merged for text in (entry.cause, entry.fix))
        assert all(line in merged for line in side.split("\n") if line.startswith("# "))


def test_two_rewrites_of_a_rule_keep_both_wordings():
    sides = (changed("s", [("rule", rule)]) for rule in ("use -f", "use -F"))
    entry = parse_entry("a", reconcile_texts("a", START, *sides))
    assert (entry.rule, entry.other_versions, entry.needs_review) == (
        "use -f",
        ("rule: use -F",),
        True,
    )


def test_lists_merge_as_three_way_sets():
    ours, theirs = changed("o", [("tags", ("x", "z"))]), changed("t", [("tags", ("x", "y", "w"))])
    assert set(parse_entry("a", reconcile_texts("a", START, ours, theirs)).tags) == {"x", "z", "w"}


def test_a_recurrence_beats_a_later_graduation():
    ours = changed("ours", [("event", ("seen", ""))])
    theirs = changed("theirs", [("cause", "c"), ("event", ("graduated", ""))])
    assert parse_entry("a", reconcile_texts("a", START, ours, theirs)).status == "active"


def test_feedback_does_not_beat_a_graduation():
    ours, theirs = (changed(kind, [("event", (kind, ""))]) for kind in ("worked", "graduated"))
    assert parse_entry("a", reconcile_texts("a", START, ours, theirs)).status == "graduated"
