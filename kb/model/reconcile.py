"""Make one version of an entry out of two, after two clones have changed it.

Reconciling never conflicts, and gives one result from either side.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from kb.model.advice import renews, rule_differs, without_advice
from kb.model.entry import SEVERITIES, Entry, is_withdrawal
from kb.model.events import OCCURRENCES, in_force, union
from kb.model.fields import FLAGS, LABELS, LISTS, PROSE
from kb.model.lifecycle import reopened, with_history
from kb.model.merge import distinct, earliest, other_version, same_wording
from kb.model.values import to_text

_TEXTS = (*PROSE, "fix", "error", "outcome", "group", "source", *LABELS)
# Two captures of one mistake differ in these as a matter of course, and History names both.
_FROM_THE_CAPTURE = ("project", "author", "source")
# Where both sides changed one of these, the earlier value in its row stands.
_PRECEDENCE: dict[str, tuple[object, ...]] = {
    "severity": SEVERITIES,
    "visibility": ("private", "team", "public"),
    **dict.fromkeys(FLAGS, (True, False)),
}
_STATUS_PRECEDENCE = ("active", "fixed", "archived", "graduated")


def reconcile_entries(base: Entry | None, ours: Entry, theirs: Entry) -> Entry:
    """One entry with the changes that each side has made since `base`.

    `base` is None when both sides added the entry. All must have been through `lifecycle.settle`,
    so that their figures follow from their histories.
    """
    if base is None:
        ours, theirs = _beside(ours, theirs), _beside(theirs, ours)
    merged = reconcile_content(base, ours, theirs)
    merged = with_history(merged, union(ours.history, theirs.history))
    counted = {event.id for event in in_force(merged.history) if event.kind in OCCURRENCES}
    for side, other in ((ours, theirs), (theirs, ours)):
        unknown_to_other = counted - {event.id for event in other.history}
        if side.status == "active" and unknown_to_other:
            return reopened(merged)  # a recurrence beats a concurrent graduation or archive
    return merged


def _beside(entry: Entry, other: Entry) -> Entry:
    """One clone's capture of a mistake, adjusted for another clone's capture of the same.

    As in one clone, new advice replaces withdrawn advice or a draft, and a different rule does not
    raise the confidence.
    """
    if entry.is_withdrawn and not other.is_withdrawn and renews(entry, other):
        return without_advice(entry)._replace(status="active", archive_reason="")
    if entry.draft and not other.draft:  # both imported it, and the other has refined it
        return entry._replace(rule=other.rule, draft=False)
    if other.draft or not rule_differs(entry, other):
        return entry
    history = (
        e._replace(details={**e.details, "differs": "rule"}) if e.kind == "captured" else e
        for e in entry.history
    )
    return entry._replace(history=tuple(history))


def reconcile_content(base: Entry | None, ours: Entry, theirs: Entry) -> Entry:
    """`reconcile_entries` for all but the history and its figures, which stay those of `ours`."""
    both_added, base = base is None, base or Entry(severity="")
    sides = (base, ours, theirs)
    changes: dict[str, Any] = {
        key: reconcile_list(*(getattr(e, key) for e in sides)) for key in LISTS
    }

    texts, lost = _reconcile_by_key(*({key: getattr(e, key) for key in _TEXTS} for e in sides))
    changes |= texts
    for key in ("sections", "extra"):
        changes[key], lost_here = _reconcile_by_key(*(getattr(e, key) for e in sides))
        lost += lost_here
    for key, order in _PRECEDENCE.items():
        changes[key] = min(_changed(*(getattr(e, key) for e in sides)), key=order.index)
    changes["merged_into"] = min(
        _changed(*(e.merged_into for e in sides)), key=lambda i: (not i, i)
    )
    changes["status"], changes["archive_reason"] = min(
        _changed(*((e.status, e.archive_reason) for e in sides)),
        key=lambda state: (
            not is_withdrawal(state[1]),
            _STATUS_PRECEDENCE.index(state[0]),
            state[1],
        ),
    )
    changes["first_seen"] = earliest(*_changed(*(e.first_seen for e in sides)))
    changes["last_seen"] = max(_changed(*(e.last_seen for e in sides)))

    kept = [(key, text) for key, text in lost if not (both_added and key in _FROM_THE_CAPTURE)]
    versions = (other_version(key or "notes", text) for key, text in sorted(kept))
    changes["other_versions"] = distinct((*changes["other_versions"], *versions))
    # Two captures with one id have one error, whose traces differ only in paths and times.
    changes["needs_review"] |= any(not (both_added and key == "error") for key, _ in kept)
    if not (changes["title"].strip() or changes["rule"].strip()):  # each side removed one
        changes["title"], changes["rule"] = base.title, base.rule
    return ours._replace(**changes)


def _changed(base: Any, ours: Any, theirs: Any) -> list[Any]:
    """The values that the sides chose: one, or two if they disagree."""
    if ours == theirs or theirs == base:
        return [ours]
    return [theirs] if ours == base else [ours, theirs]


def _reconcile_by_key(
    base: Mapping[str, Any], ours: Mapping[str, Any], theirs: Mapping[str, Any]
) -> tuple[dict[str, Any], list[tuple[str, str]]]:
    """Reconcile key by key. Also returns the (key, text) pairs that lost."""
    merged, lost = {}, []
    absent = object()
    for key in reconcile_list((), tuple(ours), tuple(theirs)):
        chosen = _changed(*(side.get(key, absent) for side in (base, ours, theirs)))
        # The fuller wording stands, and any wording beats a removal.
        present = [value for value in chosen if value is not absent]
        present.sort(key=lambda value: (len(to_text(value)), repr(value)), reverse=True)
        if present:
            merged[key] = present[0]
        texts = [to_text(value) for value in present]
        if len(texts) == 2 and texts[1].strip() and not same_wording(key, *texts):
            lost.append((key, texts[1]))
    return merged, lost


def reconcile_list(
    base: tuple[Any, ...], ours: tuple[Any, ...], theirs: tuple[Any, ...]
) -> tuple[Any, ...]:
    """The items that either side added or both kept, without those that either removed.

    Their order does not depend on which side is ours.
    """
    chosen = _changed(base, ours, theirs)
    if len(chosen) == 1:
        return tuple(chosen[0])
    in_base, in_ours, in_theirs = ({repr(item) for item in side} for side in (base, ours, theirs))
    wanted = (in_ours & in_theirs) | ((in_ours | in_theirs) - in_base)
    # A side that already holds the result keeps its order, so merging again changes nothing.
    sides = sorted(chosen, key=lambda side: ({repr(item) for item in side} != wanted, repr(side)))
    return distinct(item for side in sides for item in side if repr(item) in wanted)
