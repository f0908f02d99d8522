"""How far a stored fix carries over to the error at hand, and what to do with it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from kb.diagnose.result import OWN, Diagnosis
from kb.diagnose.technology import is_technology, technology_named
from kb.search.recall.result import EXACT, PATTERN

if TYPE_CHECKING:
    from kb.model.entry import Entry
    from kb.model.settings import Settings
    from kb.search.recall.match import Found

_SAME_TOOL = 0.85  # the similarity of messages that one tool printed, whatever else its log names


class Situation(NamedTuple):
    """The error at hand."""

    diagnosis: Diagnosis
    command: str = ""
    project: str = ""


class Reasoning(NamedTuple):
    same: list[str]
    different: list[str]
    transferability: str


def reason(situation: Situation, found: Found) -> Reasoning:
    if found.by_name:
        return Reasoning([found.why.removeprefix("its ")], [], "high")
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
    technology = technology_match(ours, found) == 1
    return Reasoning(
        same, different, transferability(technology, same_error, _same_domain(situation, found))
    )


def transferability(technology: bool, error: bool, domain: bool) -> str:
    """From which of the three are the same."""
    if technology and (error or domain):
        return "high" if error and domain else "medium"
    return "low" if technology or error else "none"


def action(level: str, transfer: str, entry: Entry) -> str:
    if level == EXACT and transfer == "high" and entry.confidence >= 0.8 and not entry.needs_review:
        return "apply"
    return "adapt" if transfer in ("high", "medium") and entry.confidence >= 0.5 else "investigate"


def technology_match(ours: Diagnosis, found: Found) -> float:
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


def score(
    similarity: float, technology: float, idle_days: int, confidence: float, uses: int
) -> float:
    """The order of hits within one match level."""
    recency = 1 / (1 + idle_days / 30)
    use = min(uses / 10, 1)
    return 0.35 * similarity + 0.25 * technology + 0.15 * recency + 0.15 * confidence + 0.1 * use


def freshness(idle_days: int, settings: Settings) -> float:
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
