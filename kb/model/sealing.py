"""Keep a busy entry's History short, and its figures exact.

Old routine events are sealed: they move into files that never change, and one baseline line, the
summary, stands for them. The files are the truth. The summary only spares readers from opening
them, and is worked out again whenever its `check` shows that it is out of date.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from kb.model.entry import Entry
from kb.model.events import MAX_IMPORTANCE, Event, added_by, in_force, replay, union
from kb.model.history import event_from_line, event_to_line
from kb.model.ids import digest
from kb.model.lifecycle import with_history

SUMMARY_ID = "sealed"  # sorts after the hexadecimal ids of events from the same second
EVENTS_PER_FILE = 200
EVENTS_LEFT = 100

_ROUTINE = ("seen", "fired", "worked", "failed", "irrelevant")

ReadFiles = Callable[[Sequence[str]], Mapping[str, str]]


class Sealed:
    """One entry's files of sealed events, each read only if it is needed.

    A file is named FIRST-DAY_LAST-DAY_DIGEST.md, so two clones that seal the same events agree.
    """

    def __init__(self, names: Iterable[str] = (), read: ReadFiles = lambda _names: {}) -> None:
        self.names = sorted(names)
        self._read = read
        self._events: dict[str, list[Event]] = {}
        self._ids_by_day: dict[str, set[str]] = {}

    def events(self, first_day: str = "", last_day: str = "9999") -> list[Event]:
        """The events of every file that reaches into these days."""
        names = [n for n in self.names if n[:10] <= last_day and n[11:21] >= first_day]
        if unread := [name for name in names if name not in self._events]:
            self._events |= {name: _events_in(text) for name, text in self._read(unread).items()}
        return [event for name in names for event in self._events[name]]

    def holds(self, event: Event) -> bool:
        """Whether an event is in one of these files."""
        day = event.time[:10]
        if day not in self._ids_by_day:
            self._ids_by_day[day] = {sealed.id for sealed in self.events(day, day)}
        return event.id in self._ids_by_day[day]

    def with_files(self, files: Mapping[str, str]) -> Sealed:
        """These files and some new ones, whose texts are given by their names."""
        grown = Sealed({*self.names, *files}, self._read)
        grown._events = self._events | {name: _events_in(text) for name, text in files.items()}
        return grown


def summary_of(entry: Entry) -> Event | None:
    """The line in an entry's History that stands for its sealed events, if it has one."""
    return next((event for event in entry.history if event.id == SUMMARY_ID), None)


def lacks_files(entry: Entry, sealed: Sealed) -> bool:
    """Whether the summary stands for more files than there are. Its figures are then trusted."""
    summary = summary_of(entry)
    if summary is None or "via" in summary.details:  # an older kb copies one along in a merge
        return False
    return bool(summary.details.get("files", 0) > len(sealed.names))


def expanded(entry: Entry, sealed: Sealed) -> Entry:
    """The entry with its sealed events back in its history, in place of their summary."""
    if lacks_files(entry, sealed) or not (sealed.names or summary_of(entry)):
        return entry
    lines = (event for event in entry.history if event.id != SUMMARY_ID)
    return with_history(entry, union(lines, sealed.events()))


def summarised(entry: Entry, sealed: Sealed) -> Entry:
    """The entry with an up-to-date summary in place of its sealed events."""
    if not sealed.names or lacks_files(entry, sealed) or _has_true_summary(entry, sealed):
        return entry
    return _with_summary(expanded(entry, sealed), {e.id for e in sealed.events()}, sealed.names)


def seal(
    entry: Entry, sealed: Sealed, now: str, spare: Collection[str] = ()
) -> tuple[Entry, dict[str, str]]:
    """Move the oldest routine events out of a `summarised` entry, if they would fill a file.

    Returns the entry, and the text of each new file by its name. The events whose ids are in
    `spare` stay.
    """
    routine = [
        event
        for event in entry.history
        if event.kind in _ROUTINE and "" < event.time <= now and event.id not in spare
    ]
    count = max(len(routine) - EVENTS_LEFT, 0) // EVENTS_PER_FILE * EVENTS_PER_FILE
    if not count or lacks_files(entry, sealed):
        return entry, {}
    files = {}
    for start in range(0, count, EVENTS_PER_FILE):
        events = routine[start : start + EVENTS_PER_FILE]
        text = "".join(f"{event_to_line(event)}\n" for event in events)
        files[f"{events[0].time[:10]}_{events[-1].time[:10]}_{digest(text)}.md"] = text
    replaced = {SUMMARY_ID, *(event.id for event in routine[:count])}
    return _with_summary(entry, replaced, sorted({*sealed.names, *files})), files


def aligned(base: Entry | None, ours: Entry, theirs: Entry) -> tuple[Entry, Entry]:
    """Two clones' versions of an entry, made ready to reconcile after either has sealed events.

    Both get the fuller summary, and both lose the lines that either has sealed, which would
    otherwise count twice.
    """
    before = summary_of(base) if base else None
    changed = [side for side in (ours, theirs) if summary_of(side) != before]
    if not changed:
        return ours, theirs
    summaries, gone = [], {SUMMARY_ID}
    for side in changed:
        if summary := summary_of(side):
            summaries.append(summary)
            left = {event.id for event in side.history}
            gone |= {
                event.id
                for event in (base.history if base else ())
                if event.kind in _ROUTINE and event.time <= summary.time and event.id not in left
            }
    fullest = sorted(summaries, key=lambda event: (event.details.get("files", 0), repr(event)))[-1:]

    def align(side: Entry) -> Entry:
        return with_history(side, union((e for e in side.history if e.id not in gone), fullest))

    return align(ours), align(theirs)


def _events_in(text: str) -> list[Event]:
    return [event for line in text.split("\n") if (event := event_from_line(line))]


def _with_summary(entry: Entry, replaced: set[str], names: Sequence[str]) -> Entry:
    """The entry with one summary line in place of the events `replaced`, which these files hold."""
    lines = [event for event in entry.history if event.id not in replaced]
    time = max((event.time for event in entry.history if event.id in replaced), default="")
    counted = in_force(entry.history)
    so_far = replay([e for e in counted if e.id in replaced or (e.time, e.id) < (time, SUMMARY_ID)])
    details = {
        "xN": sum(added_by(event) for event in counted if event.id in replaced),
        "confidence": so_far.confidence,
        "importance": so_far.importance,
        "files": len(names),
    }
    summary = Event(time, SUMMARY_ID, "baseline", details=details)
    summary = summary._replace(details={**details, "check": _check(summary, lines, names)})
    return with_history(entry, union(lines, [summary]))


def _has_true_summary(entry: Entry, sealed: Sealed) -> bool:
    """Whether the summary is up to date, and no sealed event also has a line of its own."""
    summary = summary_of(entry)
    if summary is None:
        return False
    lines = [event for event in entry.history if event is not summary]
    if summary.details.get("check") != _check(summary, lines, sealed.names):
        return False
    return not any(sealed.holds(event) for event in lines if event.time <= summary.time)


def _check(summary: Event, lines: Iterable[Event], names: Sequence[str]) -> str:
    """A digest of the summary's figures, and of all that they were worked out from."""
    figures = [str(summary.details.get(key)) for key in ("xN", "confidence", "importance")]
    bearing = [event.id for event in lines if _bears_on(summary, event)]
    return digest(summary.time, *figures, *names, *bearing)


def _bears_on(summary: Event, event: Event) -> bool:
    """Whether an event could alter the summary's figures. Most that arrive late cannot."""
    if event.kind in ("undone", "merged"):
        return True
    if event.time > summary.time:
        return False
    if summary.details.get("importance") != MAX_IMPORTANCE:
        return True
    if event.kind in ("seen", "worked"):
        return summary.details.get("confidence") != 1.0
    return event.kind not in ("fired", "irrelevant")
