"""Find the fix for an error: recognise, recall, reason, resolve, remember."""

from __future__ import annotations

import shlex
from datetime import date, datetime
from typing import TYPE_CHECKING, NamedTuple

from kb.core.text import kb_command, one_line
from kb.diagnose.diagnosis import Output, diagnose
from kb.model.advice import standing_fixes
from kb.model.lifecycle import is_regression
from kb.model.merge import with_dead_end
from kb.search import matches as explain
from kb.search.corpus import EXACT, MATCH_LEVELS, PATTERN, Hit, Recall
from kb.search.corpus import RecallHit as RecallHit
from kb.search.error_terms import OwnNames
from kb.search.matches import LONGEST_NAME, Found, Situation, find_matches
from kb.store.format.usage import showings

if TYPE_CHECKING:
    from kb.core.project import Project
    from kb.model.entry import Entry
    from kb.search.corpus import Corpus
    from kb.store.catalog.catalog import Catalog
    from kb.store.format.usage import Usage

MAX_ALTERNATIVES = 5
_RECENT_DAYS = 30  # of showings that count for the order; a hook cannot read years of them
_SUGGESTED_LINES = 6  # of an error, in the command that would capture it: a headline and its cause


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
    """Answer raw output, a description, a topic or an id. Nothing is recorded.

    `text` may be an excerpt without secrets. The `whole` output is only searched, and never shown.
    `root` is the project's folder.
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


def _recent_showings(catalog: Catalog, ids: set[str]) -> Usage:
    days = max(_RECENT_DAYS, catalog.settings.stale_after_days)
    return showings(catalog.store, ids, catalog.survivors(), days=days)


def _scored(found: Found, situation: Situation, usage: Usage, today: date) -> _Scored:
    entry = found.entry
    confirmed = (event.time[:10] for event in entry.history if event.kind in ("worked", "bettered"))
    last_use = max(usage.last_used(entry.id), entry.last_seen, entry.first_seen, *confirmed)
    idle_days = max((today - date.fromisoformat(last_use)).days, 0) if last_use else 0
    technology = explain.technology_match(situation.diagnosis, found)
    uses = usage.uses(entry.id)
    score = explain.score(found.similarity, technology, idle_days, entry.confidence, uses)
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
    same, different, transferability = explain.reason(situation, found)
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
        transferability=transferability,
        action=explain.action(found.level, transferability, entry),
        freshness=explain.freshness(scored.idle_days, found.catalog.settings),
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
    """Errors are full of single quotes, which shlex would spell in five characters each."""
    return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)
