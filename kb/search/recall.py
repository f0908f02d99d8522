"""Turning the entries that match an error into advice.

`matches` finds them. Here they are put in order, and each is told with its fix, what is the same
and what differs this time, and whether to apply the fix, adapt it or only investigate.
"""

from __future__ import annotations

import shlex
from datetime import date, datetime
from typing import Any, NamedTuple

from kb.core.project import Project
from kb.core.text import kb_command, one_line
from kb.diagnose.diagnosis import Output, diagnose
from kb.diagnose.result import OWN, Diagnosis
from kb.diagnose.technology import is_technology, technology_named
from kb.model.advice import standing_fixes
from kb.model.entry import DeadEnd, Entry
from kb.model.lifecycle import is_regression
from kb.model.merge import with_dead_end
from kb.model.settings import Settings
from kb.model.values import as_json
from kb.search.corpus import LONGEST_NAME, Corpus, Hit
from kb.search.matches import EXACT, MATCH_LEVELS, PATTERN, Found, OwnNames, Situation, find_matches
from kb.store.catalog.catalog import Catalog
from kb.store.format.usage import Counts, all_counts

MAX_ALTERNATIVES = 5
_RECENT_DAYS = 30  # of showings that count for the order; a hook cannot read years of them
_SUGGESTED_LINES = 6  # of an error, in the command that would capture it: a headline and its cause

_SAME_TOOL = 0.85  # the similarity of messages that one tool printed, whatever else its log names


class RecallHit(NamedTuple):
    """An entry that may explain the error. Its first fields are those of a preflight hit."""

    id: str
    title: str
    rule: str
    severity: str
    xN: int
    confidence: float
    score: float  # orders hits within one match level
    why: str
    store: str
    match: str  # exact, similar or pattern
    status: str
    cause: str
    fix: str
    fix_date: str
    author: str  # of the fix
    alternatives: list[str]
    failed_approaches: list[DeadEnd]
    same: list[str]
    different: list[str]
    transferability: str  # high, medium, low or none
    action: str  # apply, adapt or investigate
    freshness: float
    regression: bool
    needs_review: bool


class Recall(NamedTuple):
    """The answer about an error: its diagnosis, the entries that match, and what to run next."""

    diagnosis: Diagnosis
    hits: list[RecallHit]
    next: str  # the command that records how it went

    def as_dict(self) -> dict[str, Any]:
        """The answer as JSON, without the diagnosis's `statements`, whose form may change."""
        diagnosis = self.diagnosis.as_dict()
        del diagnosis["statements"]
        return {"diagnosis": diagnosis, "hits": as_json(self.hits), "next": self.next}


class _Scored(NamedTuple):
    found: Found
    score: float
    idle_days: int


def recall(
    corpus: Corpus,
    text: str,
    *,
    whole: str,
    command: str = "",
    project: str = "",
    root: str,
    now: datetime,
    limit: int = 5,
) -> Recall:
    """The diagnosis and the best hits for raw output, a description, a topic or an id.

    `text` may be an excerpt without secrets. The `whole` output is only searched, and never shown.
    `root` is the project's folder. Nothing is recorded.
    """
    situation = Situation(diagnose(text, command), command, project)
    matches = find_matches(corpus, text, situation, Output(whole, text), OwnNames(root))
    ids = {found.entry.id for found in matches}
    usage = {each: _recent_showings(each, ids) for each in {found.catalog for found in matches}}
    scored = [_scored(found, situation, usage[found.catalog], now.date()) for found in matches]
    hits = [
        _hit(one, situation, corpus.viewer.project) for one in sorted(scored, key=_order)[:limit]
    ]
    return Recall(situation.diagnosis, hits, _next_command(hits, situation, text))


def transferability(technology: bool, error: bool, domain: bool) -> str:
    """How far a stored fix carries over to the error at hand: high, medium, low or none.

    Each argument says whether that is the same now as it was then. All three give "high".
    """
    if technology and (error or domain):
        return "high" if error and domain else "medium"
    return "low" if technology or error else "none"


def _recent_showings(catalog: Catalog, ids: set[str]) -> Counts:
    days = max(_RECENT_DAYS, catalog.settings.stale_after_days)
    return all_counts(catalog.store, catalog.survivors(), days=days, about=ids)


def _scored(found: Found, situation: Situation, usage: Counts, today: date) -> _Scored:
    """The match with the score that orders it within its level, and the days since its last use."""
    entry = found.entry
    confirmed = (event.time[:10] for event in entry.history if event.kind in ("worked", "bettered"))
    last_use = max(usage.last_used(entry.id), entry.last_seen, entry.first_seen, *confirmed)
    idle_days = max((today - date.fromisoformat(last_use)).days, 0) if last_use else 0
    score = (
        0.35 * found.similarity
        + 0.25 * _technology_match(situation.diagnosis, found)
        + 0.15 * (1 / (1 + idle_days / 30))
        + 0.15 * entry.confidence
        + 0.1 * min(usage.total(entry.id) / 10, 1)
    )
    return _Scored(found, score, idle_days)


def _order(scored: _Scored) -> tuple[int, bool, float, str]:
    found = scored.found
    return (
        MATCH_LEVELS.index(found.level),
        found.catalog.store.is_built_in,
        -scored.score,
        found.entry.id,
    )


def _hit(scored: _Scored, situation: Situation, here: Project) -> RecallHit:
    found, entry = scored.found, scored.found.entry
    if here.is_called(entry.project):  # perhaps by an older name
        situation = situation._replace(project=entry.project)
    same, different, transfer = _then_and_now(situation, found)
    fix, *alternatives = standing_fixes(entry) or [""]
    if fix != entry.fix and entry.outcome == "failure":
        entry = with_dead_end(entry, entry.fix, "reported as a failure")
    fix_date, author = _origin_of_fix(entry._replace(fix=fix))
    return RecallHit(
        **Hit.of(entry, found.catalog.store.name, scored.score, found.why)._asdict(),
        match=found.level,
        status=entry.status,
        cause=entry.cause,
        fix=fix,
        fix_date=fix_date,
        author=author,
        alternatives=alternatives[:MAX_ALTERNATIVES],
        failed_approaches=list(entry.failed_approaches),
        same=same,
        different=different,
        transferability=transfer,
        action=_action(found.level, transfer, entry),
        freshness=_freshness(scored.idle_days, found.catalog.settings),
        regression=found.level == EXACT and not found.by_name and is_regression(entry),
        needs_review=entry.needs_review,
    )


def _origin_of_fix(entry: Entry) -> tuple[str, str]:
    """When and by whom the present fix was written."""
    for event in reversed(entry.history):
        if event.kind == "bettered" and event.details.get("fix", entry.fix) == entry.fix:
            return event.time[:10], event.actor
    captor = next((event.actor for event in entry.history if event.kind == "captured"), "")
    return entry.first_seen, entry.author or captor


def _next_command(hits: list[RecallHit], situation: Situation, text: str) -> str:
    """The command to run afterwards: feedback on the best hit, or else a capture of the error."""
    if hits and hits[0].match != PATTERN:
        return kb_command("feedback", hits[0].id, "--worked")
    diagnosis = situation.diagnosis
    stated = diagnosis.key_lines[0] if diagnosis.key_lines else text[:LONGEST_NAME]
    words = ["kb", "capture", one_line(stated, 80).lstrip("- ") or "What went wrong"]
    if diagnosis.category:
        words += ["--error", "\n".join(map(one_line, diagnosis.key_lines[:_SUGGESTED_LINES]))]
    if situation.command:
        words += ["--command", one_line(situation.command, LONGEST_NAME)]
    return " ".join(map(_quoted, [*words, "--fix", "WHAT FIXED IT"]))


def _quoted(word: str) -> str:
    """The word quoted for a shell.

    Errors are full of single quotes, which shlex would spell in five characters each.
    """
    return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)


def _then_and_now(situation: Situation, found: Found) -> tuple[list[str], list[str], str]:
    """What is the same now as in the entry, what differs, and the transferability."""
    if found.by_name:
        return [found.why.removeprefix("its ")], [], "high"
    ours, theirs, entry = situation.diagnosis, found.stored, found.entry
    same_error = found.level != PATTERN
    same = ["error"] if same_error else []
    different = [] if same_error else ["error"]
    for label, now, then in (
        ("error type", ours.error_type, theirs.error_type),
        ("code", ours.code, theirs.code),
        ("subject", _subjects(ours), _subjects(theirs)),
        ("technology", ours.technology, next(iter(_technologies(found)), "")),
        ("category", ours.category, theirs.category or entry.category),
        ("file", _file_name(ours.files), _file_name(theirs.files or entry.files)),
        ("project", situation.project, entry.project),
    ):
        if now and then and now.lower() == then.lower():
            same.append(f"{label}: {now}")
        elif now and then:
            different.append(f"{label}: {now} now, {then} then")
    technology = _technology_match(ours, found) == 1
    return same, different, transferability(technology, same_error, _same_domain(situation, found))


def _action(level: str, transfer: str, entry: Entry) -> str:
    """What to do with the stored fix: apply it, adapt it, or investigate."""
    if level == EXACT and transfer == "high" and entry.confidence >= 0.8 and not entry.needs_review:
        return "apply"
    return "adapt" if transfer in ("high", "medium") and entry.confidence >= 0.5 else "investigate"


def _technology_match(ours: Diagnosis, found: Found) -> float:
    """1 for the same technology, or a tool and its language; 0.5 for one of the same kind."""
    names = _technologies(found)
    if found.level != PATTERN and found.similarity >= _SAME_TOOL:
        return 1.0
    if not (ours.technology and names):  # a bare message often names none
        return float(found.level != PATTERN)
    now = technology_named(ours.technology)
    best = 0.0
    for then in map(technology_named, names):
        if now.name == then.name or (
            now.stack == then.stack and "language" in (now.kind, then.kind)
        ):
            return 1.0
        if now.stack == then.stack or now.kind == then.kind:
            best = 0.5
    return best


def _freshness(idle_days: int, settings: Settings) -> float:
    """1 for a fix that was used lately, and less for one that should be checked again."""
    if idle_days >= settings.stale_after_days:
        return 0.5
    return 0.7 if idle_days >= settings.recheck_after_days else 1.0


def _technologies(found: Found) -> list[str]:
    """What the entry says it is about, what its error shows, or else what it is tagged with."""
    stated = [name.strip() for name in found.entry.tech.split(",")]
    names = [name for name in (*stated, found.stored.technology) if name]
    return names or [tag for tag in found.entry.tags if is_technology(tag)]


def _same_domain(situation: Situation, found: Found) -> bool:
    """An entry's `domain` must show in the error or its setting; without one, the category does."""
    ours, entry = situation.diagnosis, found.entry
    if entry.domain:
        setting = (
            *ours.key_lines,
            *ours.files,
            ours.category,
            situation.command,
            situation.project,
        )
        return entry.domain.lower() in " ".join(setting).lower() or (
            bool(entry.project) and entry.project == situation.project
        )
    categories = (found.stored.category, entry.category.lower())
    return found.level == EXACT or (bool(ours.category) and ours.category in categories)


def _subjects(diagnosis: Diagnosis) -> str:
    subjects = diagnosis.statements[0].subjects if diagnosis.statements else ()
    return ", ".join(subject for subject in subjects if subject != OWN)


def _file_name(paths: tuple[str, ...]) -> str:
    return paths[0].replace("\\", "/").rpartition("/")[2] if paths else ""
