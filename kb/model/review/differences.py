"""What has changed in an entry, or in a store's settings, in a reviewer's words.

Every field of an entry is compared. One that has no words of its own here, such as a new one, is
shown with its old and new value under "Details".
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from kb.core import guards, lints
from kb.core.project import SETTINGS_FILE
from kb.model.advice import standing_fixes
from kb.model.entry import Entry
from kb.model.fields import LISTS, changed_fields
from kb.model.review.quoting import becomes, quoted, visible
from kb.model.settings import Settings

# What a reviewer should read first comes first.
HEADINGS = {
    "unreadable": "Files that kb cannot read",
    "setting": "Settings",
    "new": "New rules",
    "rule": "Changed rules",
    "fix": "Fixes and dead ends",
    "guard": "Guards",
    "lint": "Lints",
    "scope": "Who is told, and when",
    "prevention": "Prevention",
    "severity": "Severity",
    "status": "Archives and other status changes",
    "deleted": "Deleted",
    "merged": "Merged",
    "count": "Counts",
    "detail": "Details",
}
_KINDS = {
    **dict.fromkeys(("fix", "alternatives", "failed_approaches", "outcome"), "fix"),
    **dict.fromkeys(("standing", "when", "applies", "example_tasks", "error"), "scope"),
    **dict.fromkeys(("files", "code", "commands", "project", "project_only"), "scope"),
    **dict.fromkeys(("visibility", "group", "draft"), "scope"),
    **dict.fromkeys(("prevented_by", "prevention"), "prevention"),
}
_IN_OWN_WORDS = (
    *("rule", "guards", "lint", "proved_lints", "severity", "status", "archive_reason"),
    *("merged_into", "xN", "confidence", "history"),
)
_FOLLOW_THE_COUNT = ("importance", "first_seen", "last_seen")
# Left out of a whole entry, since the rows about it say them.
_SAID_ELSEWHERE = ("id", "guards", "lint", "proved_lints", "history", "severity", "status", "xN")
_STRONGER_THAN = {"warn": ("pause", "block"), "pause": ("block",)}
_WORDS = "in words"

_Check = dict[str, Any]  # a guard or a lint


class Difference(NamedTuple):
    """One thing that changed in an entry. Its `kind` is a key of HEADINGS.

    `details` are further lines, such as the other fields of a new entry. No text in it has a line
    break or an invisible character, and no change is cut short.
    """

    kind: str
    id: str
    title: str
    message: str
    details: Sequence[str] = ()


def differences(before: Entry | None, after: Entry | None) -> list[Difference]:
    """What changed between two versions of an entry, such as its severity: "medium → high".

    `before` is None for a new entry, and `after` for a deleted one.
    """
    entry = after or before
    if entry is None:
        return []
    return [
        Difference(kind, entry.id, visible(entry.name), visible(message), [*map(visible, details)])
        for kind, message, *details in _changes(before, after)
    ]


def setting_differences(before: Settings, after: Settings) -> list[Difference]:
    """A row for each setting that differs, such as `learn: "ask" becomes "auto"`."""
    return [
        Difference("setting", SETTINGS_FILE, key, f"{key}: {quoted(old)} becomes {quoted(new)}", [])
        for key, old, new in zip(Settings._fields, before, after, strict=True)
        if quoted(old) != quoted(new)  # as text, since the cache turns a tuple into a list
    ]


def _changes(before: Entry | None, after: Entry | None) -> Iterator[tuple[str, ...]]:
    """Each change as its kind, its message and any details."""
    old, new = before or Entry(), after or Entry()
    yield from (("guard", *row) for row in _guard_changes(old, new))
    yield from (("lint", *row) for row in _lint_changes(old, new))
    if after is None:
        yield "deleted", "deleted, or no longer readable", *_whole(old)
    elif before is None:
        marks = [new.severity, f"x{new.xN}", *([] if new.status == "active" else [new.status])]
        marks += ["draft"] * new.draft + ["standing: in every session"] * new.standing
        rest = _whole(new._replace(rule="", title=new.title if new.rule else ""))
        yield "new", f"{new.advice} ({', '.join(marks)})", *rest, *_contexts(old, new)
    else:
        yield from _edits(old, new)


def _edits(before: Entry, after: Entry) -> Iterator[tuple[str, ...]]:
    changed = changed_fields(before, after)
    if "rule" in changed or before.advice != after.advice:
        yield "rule", becomes(before.advice, after.advice)
    if "severity" in changed:
        yield "severity", f"{before.severity} → {after.severity}"
    if "status" in changed or "archive_reason" in changed:
        reason = f" ({after.archive_reason})" if after.archive_reason else ""
        yield "status", f"{before.status} → {after.status}{reason}", *_reach_changes(before, after)
    if "merged_into" in changed:
        where = f"merged into {after.merged_into}" if after.merged_into else "split off again"
        yield "merged", where, *_reach_changes(before, after)
    yield from (("fix", message) for message in _fix_verdicts(before, after))
    figures = [f"x{before.xN} → x{after.xN}"] if "xN" in changed else []
    if "confidence" in changed:
        figures.append(f"confidence {before.confidence:g} → {after.confidence:g}")
    if (contexts := _contexts(before, after)) or figures:
        yield "count", ", ".join(figures) or "History changes", *contexts
    told = (*_IN_OWN_WORDS, *(_FOLLOW_THE_COUNT if "xN" in changed else ()))
    for key in (key for key in changed if key not in told):
        details = (
            _reach_changes(before, after) if key in ("standing", "visibility", "draft") else []
        )
        message = _field_change(key, getattr(before, key), changed[key])
        yield _KINDS.get(key, "detail"), f"{key}: {message}", *details


def _field_change(key: str, old: Any, new: Any) -> str:
    if isinstance(old, str) and old and new:
        return becomes(old, new)
    if key in LISTS and sorted(old) != sorted(new):
        added = [f"adds {quoted(item)}" for item in new if item not in old]
        return "; ".join(added + [f"removes {quoted(item)}" for item in old if item not in new])
    return f"{quoted(old)} becomes {quoted(new)}"


def _whole(entry: Entry) -> list[str]:
    """A line for each field that the entry sets."""
    given = changed_fields(Entry(), entry)
    return [f"{key}: {quoted(value)}" for key, value in given.items() if key not in _SAID_ELSEWHERE]


def _contexts(before: Entry, after: Entry) -> list[str]:
    """A line for the `context` of each event that has come or gone, since `kb show` prints it."""
    old, new = ([(e.kind, e.details.get("context")) for e in x.history] for x in (before, after))
    rows = [("gains", *row) for row in new if row[1] and row not in old]
    rows += [("loses", *row) for row in old if row[1] and row not in new]
    return [f"History {verb}: {kind}, {quoted(context)}" for verb, kind, context in rows]


def _reach(entry: Entry) -> list[str]:
    """The ways in which an entry gets to agents."""
    is_shared = not (entry.is_by_name_only or entry.is_withdrawn)
    is_offered = is_shared and entry.status == "active"
    ways = {
        "in every session": is_offered and entry.standing and not entry.draft,
        "before a task": is_offered,
        "as a rule for the brief": is_offered and not entry.draft,
        "for its error": is_shared,
        "by its guards and lints": is_shared and entry.can_recur and (entry.guards or entry.lint),
    }
    return [way for way, is_open in ways.items() if is_open and not entry.merged_into]


def _reach_changes(before: Entry, after: Entry) -> list[str]:
    """Where advice is no longer given, and where it now is. Advice that returns is shown whole."""
    old, new, lines = _reach(before), _reach(after), []
    if lost := [way for way in old if way not in new]:
        lines += [f"no longer given {', '.join(lost)}: {quoted(before.advice)}"]
    if gained := [way for way in new if way not in old]:
        lines += [f"now given {', '.join(gained)}", *_whole(after)]
        lines += [f"guard: {_guard_in_words(after, guard)}" for guard in after.guards]
        lines += [f"lint: {lint_in_words(after, lint)}" for lint in after.lint]
    return lines


def _fix_verdicts(before: Entry, after: Entry) -> Iterator[str]:
    """A line for each fix that an event has taken out of use or brought back, with no edit."""
    old, new = (standing_fixes(entry._replace(status="active")) for entry in (before, after))
    for fix in (after.fix, *after.alternatives):
        if fix in (before.fix, *before.alternatives) and (fix in old) != (fix in new):
            yield f"{'gives again' if fix in new else 'no longer gives'} the fix {quoted(fix)}"


def _guard_changes(before: Entry, after: Entry) -> Iterator[tuple[str, ...]]:
    """A message and its details for each guard that came, went or changed.

    Their actions are compared too, since a new severity can change those by itself.
    """
    old, new = (
        [guard | {"action": guards.action_of(guard, entry.severity)} for guard in entry.guards]
        for entry in (before, after)
    )
    for was, now in _paired(old, new, guards.describe, _subject_of):
        if not now:
            yield (f"removes a guard: {_guard_in_words(before, was)}",)
        elif not was:
            yield f"adds a guard: {_guard_in_words(after, now)}", *_examples(now)
        elif (words := _guard_in_words(after, now)) == _guard_in_words(before, was):
            yield f"changes a guard: {words}", f"{quoted(was)} becomes {quoted(now)}"
        else:
            is_weaker = was["action"] in _STRONGER_THAN.get(now["action"], ())
            is_on_the_same = guards.describe(was) == guards.describe(now)
            earlier = was["action"] if is_on_the_same else _guard_in_words(before, was)
            verb = "weakens" if is_weaker else "changes"
            yield f"{verb} a guard: {earlier} → {words}", *_examples(now)


def _subject_of(guard: _Check) -> object:
    return [guard.get(key) for key in guards.CONDITIONS]


def _guard_in_words(entry: Entry, guard: _Check) -> str:
    return f"{guards.action_of(guard, entry.severity)} on {guards.describe(guard)}"


def _paired(
    old: Sequence[_Check], new: Sequence[_Check], *likenesses: Callable[[_Check], object]
) -> Iterator[tuple[_Check, _Check]]:
    """Each guard or lint that changed, as it was and as it is. {} stands for none.

    Two count as versions of one if a function of `likenesses` gives the same for both. Give the
    strictest function first.
    """
    gone, come = [each for each in old if each not in new], [x for x in new if x not in old]
    for likeness in likenesses:
        for now in [*come]:
            if was := next((each for each in gone if likeness(each) == likeness(now)), None):
                gone.remove(was)
                come.remove(now)
                yield was, now
    yield from (({}, now) for now in come)
    yield from ((was, {}) for was in gone)


def _lint_changes(before: Entry, after: Entry) -> Iterator[tuple[str, ...]]:
    """A message and its details for each lint that came, went or changed.

    A new lint counts as a change to one that has gone, if their pattern or their files agree.
    """
    old, new = (  # with their words, which a proof that comes or goes can alter by itself
        [lint | {_WORDS: lint_in_words(entry, lint)} for lint in entry.lint]
        for entry in (before, after)
    )
    for was, now in _paired(old, new, lints.key_of, lints.pattern_of, lambda x: x.get("files")):
        if not now:
            yield (f"removes a lint: {was[_WORDS]}",)
        elif not was:
            yield f"adds a lint: {now[_WORDS]}", *_examples(now)
        elif was[_WORDS] == now[_WORDS]:
            yield f"changes a lint's examples: {now[_WORDS]}", *_examples(now)
        else:
            is_weaker = lints.level_of(was) == lints.ERROR != lints.level_of(now)
            verb = "weakens" if is_weaker else "changes"
            yield f"{verb} a lint: {was[_WORDS]} → {now[_WORDS]}", *_examples(now)
    known = {*before.proved_lints, *map(lints.key_of, after.lint)}
    if unused := [key for key in after.proved_lints if key not in known]:
        yield (f"proved_lints: claims a proof for {', '.join(unused)}, which is none of its lints",)


def lint_in_words(entry: Entry, lint: dict[str, Any]) -> str:
    """One of an entry's lints, such as "proved error on `yaml.load($X)` in *.py"."""
    if lints.level_of(lint) != lints.ERROR:
        return lints.in_full(lint)
    return f"{'' if lints.key_of(lint) in entry.proved_lints else 'un'}proved {lints.in_full(lint)}"


def _examples(guard_or_lint: dict[str, Any]) -> list[str]:
    return [
        f"{key}: {quoted(guard_or_lint[key])}" for key in guards.EXAMPLES if key in guard_or_lint
    ]
