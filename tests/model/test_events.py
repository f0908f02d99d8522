from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.core.errors import InvalidData
from kb.model.entry import Entry
from kb.model.events import Event, replay, time_after, union
from kb.model.fields import entry_from_record
from kb.model.history import event_from_line, event_from_record, event_to_line
from kb.model.lifecycle import apply, settle
from kb.model.pointers import follow_pointers


def history(*kinds):
    return tuple(Event(f"2026-01-01T00:00:{n:02}Z", f"event{n:02}", k) for n, k in enumerate(kinds))


def undone(second, target):
    return Event(
        f"2026-01-02T00:00:0{second}Z", f"undo{second}", "undone", details={"event": target}
    )


@pytest.mark.parametrize(
    ("kinds", "tally"),
    [
        ((), (1, 0.7, 5)),
        (("captured",), (1, 0.7, 5)),
        (("captured", "seen"), (2, 0.75, 6)),
        (("captured", "captured"), (2, 0.75, 6)),
        (("captured", "fired"), (2, 0.7, 6)),
        (("captured", "worked", "failed", "bettered", "irrelevant"), (1, 0.5, 5)),
        (("captured", *["worked"] * 5, "failed"), (1, 0.9, 5)),
        (("captured", *["bettered"] * 4, "worked"), (1, 0.4, 5)),
        (("captured", *["seen"] * 9), (10, 1.0, 10)),
    ],
)
def test_replay_clamps_at_each_step(kinds, tally):
    assert replay(history(*kinds)) == tally


def test_an_undone_event_is_skipped_and_an_undo_can_be_undone():
    events = (*history("captured", "seen"), undone(1, "event01"))
    assert replay(events).xN == 1
    assert replay((*events, undone(2, "undo1"))).xN == 2


def test_a_new_event_follows_one_from_a_clock_that_ran_a_little_ahead():
    now = datetime(2025, 12, 31, 22, tzinfo=UTC)
    assert time_after(history("captured"), now) == "2026-01-01T00:00:01Z"


def test_a_clock_that_ran_years_ahead_dates_no_later_event():
    now = datetime(2020, 1, 1, tzinfo=UTC)
    assert time_after(history("captured"), now) == "2020-01-01T00:00:00Z"


def test_a_count_raised_by_hand_becomes_one_baseline():
    entry = settle(
        entry_from_record({"id": "a", "title": "t", "xN": 7, "history": history("captured")})
    )
    assert [(e.kind, e.details) for e in entry.history][1:] == [("baseline", {"xN": 6})]
    assert settle(entry) == entry


def test_a_count_below_the_history_is_stale():
    record = {"id": "a", "title": "t", "xN": 2, "history": history("captured", "seen", "seen")}
    assert settle(entry_from_record(record)).xN == 3


def test_two_hand_set_counts_give_the_higher_not_the_sum():
    seven, nine = (settle(entry_from_record({"id": "a", "title": "t", "xN": n})) for n in (7, 9))
    assert replay(union(seven.history, nine.history)).xN == 9


@pytest.mark.parametrize(
    ("status", "reason", "auto", "after"),
    [
        ("fixed", "", True, "active"),
        ("graduated", "", True, "active"),
        ("archived", "fixed", True, "active"),
        ("archived", "obsolete", True, "archived"),
        ("archived", "obsolete", False, "active"),
    ],
)
def test_what_a_recurrence_reopens(status, reason, auto, after):
    entry = Entry(title="t", status=status, archive_reason=reason, history=history("captured"))
    seen = Event("2026-02-01T00:00:00Z", "later", "seen", details={"auto": auto})
    assert apply(entry, [seen]).status == after
    assert apply(apply(entry, [seen]), [seen]).xN == 2


def test_in_a_cycle_the_smallest_id_survives():
    pointers = {"a": "d", "d": "c", "c": "b", "b": "d"}
    assert {follow_pointers(pointers, id_) for id_ in pointers} == {"b"}


@given(actor=st.text(), project=st.text(), tried=st.text())
def test_any_text_survives_a_history_line(actor, project, tried):
    event = Event("2026-01-01T00:00:00Z", "abcdef", "failed", actor, project, {"tried": tried})
    line = event_to_line(event)
    assert "\n" not in line
    assert event_from_line(line) == event


@given(st.text(alphabet='- "[]=\\0123456789TZ:abinyseconfidxN.', max_size=80))
def test_any_line_is_an_event_a_note_or_a_named_fault(tail):
    try:
        event = event_from_line("- 2026-01-01T00:00:00Z seen " + tail)
    except InvalidData:
        return
    assert event is None or event_from_line(event_to_line(event)) == event


def test_the_documented_line_reads():
    line = "- 2026-12-01T16:40:11Z seen by web-agent in admin [c01be5572a9f]"
    event = Event("2026-12-01T16:40:11Z", "c01be5572a9f", "seen", "web-agent", "admin", {})
    assert event_from_line(line) == event
    assert event_to_line(event) == line


def test_an_event_id_cannot_name_a_path():
    with pytest.raises(InvalidData):
        event_from_record({"kind": "seen", "id": "../../x"})
