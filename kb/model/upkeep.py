"""The rules that keep a store small and current: which entries retire, and what a sweep reports.

The "hot list" is the entries that may go in the brief. An entry "graduates" out of it when nobody
has met the mistake or its rule for a while.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from posixpath import splitext
from typing import NamedTuple

from kb.core.globs import covers, is_glob, segments
from kb.core.lints import ERROR, key_of, level_of
from kb.core.text import kb_command, one_line, plural
from kb.model.advice import contradict, standing_fixes
from kb.model.entry import Entry
from kb.model.events import CLOCK_SLACK, OCCURRENCES, in_force
from kb.model.lifecycle import with_plausible_dates
from kb.model.merge import are_kept_apart, are_namesakes, may_be_one, same_wording
from kb.model.settings import Settings

FIX_SAFE = "kb sweep --fix-safe"
TO_AUTOMATE = "unprevented"
RULE_WORDS = range(3, 61)  # how long a usable rule is
_MOST_TO_AUTOMATE = 5
_SIGNS_OF_LIFE = (*OCCURRENCES, "worked", "failed", "bettered", "restored")

_MOST_PROPOSALS = 5


class Finding(NamedTuple):
    """One thing that `kb sweep` reports, about the entries with these ids."""

    kind: str
    ids: list[str]
    message: str
    command: str  # the one that mends it
    store: str = ""


def hot_order(entry: Entry) -> tuple[int, int, int, int, str]:
    """Sort key: the most severe first, then the most frequent, important and recent."""
    recency = int(entry.last_seen.replace("-", "") or 0)
    return entry.rank, -entry.xN, -entry.importance, -recency, entry.id


def is_hot(entry: Entry) -> bool:
    """Whether an entry is in the hot list: an active, shared rule that matters enough to show."""
    matters = (entry.severity != "low" or entry.standing) and not entry.draft
    return entry.status == "active" and matters and not entry.is_by_name_only and entry.gives_a_rule


def is_linted(entry: Entry) -> bool:
    """Whether the entry has a lint of level error that passed its proof, and so is prevented."""
    return any(
        level_of(lint) == ERROR and key_of(lint) in entry.proved_lints for lint in entry.lint
    )


def has_weak_rule(entry: Entry) -> bool:
    """Whether the entry lacks a line that an agent could act on, judged mostly by its length."""
    return entry.draft or not entry.gives_a_rule or len(entry.rule.split()) not in RULE_WORDS


def needs_refining(entry: Entry) -> bool:
    """Whether an active entry has a weak rule, or does not say where it applies.

    A guard or a lint says so: each brings the rule up where it matches.
    """
    scope = (entry.applies, entry.example_tasks, entry.standing, entry.code)
    is_placed = any((*scope, entry.guards, entry.lint, entry.when))
    return entry.status == "active" and (has_weak_rule(entry) or not is_placed)


def last_active(entry: Entry, today: date, last_shown: str = "") -> str:
    """The last day on which anyone met the mistake or its rule. Empty if no day is known."""
    days = [event.time[:10] for event in in_force(entry.history) if event.kind in _SIGNS_OF_LIFE]
    return latest_day([*days, entry.first_seen, entry.last_seen, last_shown], today)


def latest_day(days: Iterable[str], today: date) -> str:
    """The latest of some days, or "". A day in the future is a wrong clock's, and is ignored."""
    return max((day for day in days if day <= _last_plausible_day(today)), default="")


def days_since(day: str, today: date) -> int:
    """How many days ago a day was. 0 if unknown, so that nothing retires for want of a date."""
    return (today - date.fromisoformat(day)).days if day else 0


def is_kept_whatever_its_age(entry: Entry) -> bool:
    return entry.severity == "critical" or entry.standing


def is_ready_to_graduate(entry: Entry, last_use: str, today: date, days: int) -> bool:
    """Whether an entry may leave the hot list, having gone unused for this many days."""
    is_eligible = entry.status == "active" and not is_kept_whatever_its_age(entry)
    return is_eligible and bool(last_use) and days_since(last_use, today) >= days


def depends_on(entry: Entry, dependency: str) -> bool:
    """Whether the entry's `depends_on` names a dependency.

    `node` matches `node:>=20`. A version is compared as text, not as a range, so it must be the
    same.
    """
    wanted = dependency.strip().casefold()
    labels = (label.strip().casefold() for label in entry.depends_on)
    return any(
        label.startswith(wanted) and label[len(wanted) :][:1] in ("", *":@<>=~^! ")
        for label in labels
    )


def plan_merges(groups: Iterable[list[str]], entries: Mapping[str, Entry]) -> dict[str, str]:
    """Which entries to merge into which, given groups of ids with a key in common.

    The oldest survives, so that every clone makes the same choice. Imported entries are left
    alone: their authors wrote them apart, whatever title or error they share.
    """
    sets = {id_: [entries[id_]] for id_ in entries if not entries[id_].source}
    for group in sorted(groups):
        heads: list[str] = []
        for id_ in filter(sets.__contains__, group):
            for head in heads:
                if sets[head] is sets[id_]:
                    break
                if all(_may_be_joined(one, other) for one in sets[head] for other in sets[id_]):
                    sets[head].extend(newcomers := sets[id_])
                    sets.update((entry.id, sets[head]) for entry in newcomers)
                    break
            else:
                heads.append(id_)
    merges: dict[str, str] = {}
    for members in {id(members): members for members in sets.values()}.values():
        oldest, *others = sorted(members, key=_age)
        merges |= {entry.id: oldest.id for entry in others}
    return merges


def contradiction(one: Entry, other: Entry) -> Finding:
    """The finding for two entries that give opposite advice.

    Its command withdraws the older rule, which is the likelier to be out of date.
    """
    older, newer = sorted((one, other), key=_age)
    message = (
        f'Opposite rules: "{one_line(older.advice, 200)}" and "{one_line(newer.advice, 200)}". '
        "Withdraw the wrong one. If both hold, use `kb edit A --distinct-from B`."
    )
    withdraw = kb_command("archive", older.id, "--wrong")
    return Finding("contradiction", [older.id, newer.id], message, withdraw)


def findings_for(entry: Entry, settings: Settings, today: date, last_use: str) -> Iterator[Finding]:
    """A sweep's findings about one entry by itself, such as that it is stale or needs review."""

    def found(kind: str, message: str, verb: str, *options: str) -> Finding:
        return Finding(kind, [entry.id], message, kb_command(verb, entry.id, *options))

    if entry.status == "fixed":
        yield Finding("fixed_not_archived", [entry.id], "Fixed, but not archived.", FIX_SAFE)
    if entry.needs_review and entry.status != "archived":
        yield found("needs_review", "Marked as needing review.", "edit", "--reviewed")
    if entry.status != "active":
        return
    entry = with_plausible_dates(entry, f"{_last_plausible_day(today)}T23:59:59Z")
    quiet = 0 if is_kept_whatever_its_age(entry) else days_since(last_use, today)
    # Archiving would turn a lint off, and one that finds nothing is still doing its job.
    if entry.severity == "low" and quiet > settings.low_stale_after_days and not entry.lint:
        message = f"Low, and not seen or shown for {quiet} days."
        yield found("low_stale", message, "archive", "--reason", "stale")
    elif entry.severity == "low" and entry.xN >= settings.low_recurring_count:
        message = f"Low, yet seen {entry.xN} times."
        yield found("low_recurring", message, "edit", "--severity", "medium")
    if entry.severity == "medium" and quiet > settings.medium_quiet_after_days:
        message = f"Medium, and not seen or shown for {quiet} days."
        yield found("medium_quiet", message, "edit", "--severity", "low")
    has_age = entry.last_seen or entry.is_imported
    if not has_age and not last_active(entry._replace(first_seen=""), today):
        message = "No last_seen date, so its age is unknown."
        yield found("missing_dates", message, "edit", "--last-seen", today.isoformat())
    yield from _from_feedback(entry, settings)


def _from_feedback(entry: Entry, settings: Settings) -> Iterator[Finding]:
    """Findings for a rule that agents keep calling irrelevant, and for a fix that has failed."""
    kinds = [event.kind for event in in_force(entry.history)]
    noise = kinds.count("irrelevant")
    if noise >= settings.noisy_after_irrelevant and noise > kinds.count("worked"):
        message = f"Called irrelevant {plural(noise, 'time')}. Narrow its wording, or archive it."
        yield Finding("noisy", [entry.id], message, kb_command("edit", entry.id))
    if "failed" in kinds and entry.fix and not standing_fixes(entry):
        message = "Its fix was reported to fail, and it has no other that works."
        command = kb_command("feedback", entry.id, "--better", "FIX")
        yield Finding("failing_fix", [entry.id], message, command)


def files_gone(entry: Entry, moved_to: Mapping[str, Sequence[str]]) -> Finding:
    """The finding for an entry whose `files` name some that no longer exist.

    `moved_to` has each such pattern, with those that should replace it, if any.
    """
    options = []
    for old, new in moved_to.items():
        options += ["--remove-file", old, *(word for each in new for word in ("--file", each))]
    message = f"Names files that no longer exist: {with_new_names(moved_to)}."
    return Finding("missing_files", [entry.id], message, kb_command("edit", entry.id, *options))


def with_new_names(moved_to: Mapping[str, Sequence[str]]) -> str:
    """Patterns that have gone, in words such as "a.py (now b.py), c.py"."""
    return ", ".join(
        f"{old} (now {', '.join(new)})" if new else old for old, new in moved_to.items()
    )


def prevention_gone(entry: Entry, reference: str, lapse: str, moved_to: str) -> Finding:
    """The finding for an entry whose test or lint rule is gone, for the reason `lapse`.

    `moved_to` is where git saw its file go, if anywhere. Otherwise the entry's rule is needed
    again.
    """
    options = ["--remove-prevented-by", reference]
    if moved_to:
        _, mark, names = reference.partition("::")
        options += ["--prevented-by", moved_to + mark + names]
        message = f"Its prevention has moved: {lapse} (now {moved_to})."
    else:
        is_last = entry.status != "active" and len(entry.prevented_by) == 1
        options += ["--status", "active"] if is_last else []
        message = f"Its prevention has gone: {lapse}. Put it back, or rely on the rule again."
    return Finding("prevention_gone", [entry.id], message, kb_command("edit", entry.id, *options))


def wants_automation(entry: Entry) -> bool:
    """Whether the mistake has been made more than once, and no test, lint or guard stops it."""
    return entry.status == "active" and entry.xN > 1 and not stopped_by(entry)


def stopped_by(entry: Entry) -> str:
    """What stops an entry's mistake: "prevention", "lint", "guard", or "" if nothing does."""
    means = {"prevention": entry.prevented_by, "lint": is_linted(entry), "guard": entry.guards}
    return next((name for name, is_there in means.items() if is_there), "")


def command_to_automate(entry: Entry) -> str:
    """The command that adds a guard or a lint to an entry, with capitals for what to fill in.

    A guard fits a failed command, unless the entry names code. If the entry has an error that is
    not yet proved, the command proves that one.
    """
    if (entry.error or entry.commands) and not (entry.lint or entry.files or entry.code):
        return kb_command("edit", entry.id, "--guard", "COMMAND")
    errors = (lint for lint in entry.lint if level_of(lint) == ERROR)
    blank = {"files": entry.files or ["GLOB"], "match": {"pattern": "PATTERN"}}
    lint = json.dumps(next(errors, blank), default=str)
    return kb_command("edit", entry.id, "--lint", lint, "--fixed-in", "COMMIT")


def to_automate(entries: Iterable[Entry]) -> Iterator[Finding]:
    """Findings for the few most repeated mistakes that no test, lint or guard stops.

    This is the team's to-do list. It is kept short, so that it gets done.
    """
    wanting = sorted(filter(wants_automation, entries), key=lambda e: (-e.xN, e.rank, e.id))
    for entry in wanting[:_MOST_TO_AUTOMATE]:
        lack = "nothing stops it"
        if entry.lint:
            has_error = ERROR in map(level_of, entry.lint)
            lack = "its lint is not proved" if has_error else "its lint only asks"
        message = (
            f'"{one_line(entry.name, 100)}" happened {entry.xN} times, and {lack}. '
            "A guard stops a command, a proved lint stops code, and --prevented-by names a test."
        )
        yield Finding(TO_AUTOMATE, [entry.id], message, command_to_automate(entry))


def _last_plausible_day(today: date) -> str:
    return (today + CLOCK_SLACK).isoformat()


def _may_be_joined(one: Entry, other: Entry) -> bool:
    is_disputed = one.is_withdrawn or other.is_withdrawn or contradict(one, other)
    share_only_a_title = same_wording("title", one.name, other.name) and are_namesakes(one, other)
    is_apart = share_only_a_title or are_kept_apart(one, other)
    return may_be_one(one, other) and not is_disputed and not is_apart


def _age(entry: Entry) -> tuple[str, str, str]:
    started = entry.history[0].time if entry.history else ""
    return entry.first_seen or "9999", started, entry.id


# New patterns for files that have moved


def renamed_patterns(pattern: str, moves: Mapping[str, str]) -> list[str]:
    """Patterns to replace one whose files have moved, given each file's old and new path.

    `src/api/*.py` may give `server/api/*.py`. A place to which only a few of the files went is left
    out.
    """
    votes = Counter(_renamed(pattern, old, new) for old, new in sorted(moves.items()))
    most = max(votes.values(), default=0)
    pin = "/" if pattern.startswith("/") else ""
    return [pin + new for new, count in votes.most_common(_MOST_PROPOSALS) if count * 2 >= most]


def _renamed(pattern: str, old: str, new: str) -> str:
    """As wide as the pattern was, if some such pattern covers the new path; else that path."""
    wanted, before, after = segments(pattern), segments(old), segments(new)
    if wanted[-1] == before[-1] and not any(map(is_glob, wanted)):
        return new
    old_type, new_type = splitext(old)[1], splitext(new)[1]
    if old_type and wanted[-1].endswith(old_type):
        wanted[-1] = wanted[-1].removesuffix(old_type) + new_type
    ending = "/" if pattern.endswith("/") else ""
    candidates = ("/".join(parts) + ending for parts in _candidates(wanted, before, after))
    return next((candidate for candidate in candidates if covers(candidate, new)), new)


def _candidates(wanted: list[str], before: list[str], after: list[str]) -> Iterator[list[str]]:
    if len(before) == len(after):  # folders changed their names
        names = dict(zip(before, after, strict=True))
        yield [names.get(part, part) for part in wanted]
    plain = next((at for at, part in enumerate(wanted) if is_glob(part)), len(wanted))
    for start in range(len(before)):
        if plain and before[start : start + plain] == wanted[:plain]:  # this folder moved
            below = len(before) - start - plain
            if folder := after[: max(len(after) - below, 0)]:
                yield folder + wanted[plain:]
    yield wanted
