"""Decide whether two diagnoses state the same error."""

from __future__ import annotations

from functools import cache, lru_cache
from typing import NamedTuple

from kb.diagnose.conditions import ANYWHERE, LOOSE, condition_named
from kb.diagnose.result import OWN, Diagnosis, Statement
from kb.diagnose.statement import has_telling_type, names_one_error, specificity
from kb.diagnose.tables.words import OPPOSITES
from kb.diagnose.technology import technology_named
from kb.diagnose.tokens import TYPE_WEIGHT, stem, substance, weight

SAME_WORDING = 0.7
SAME_ACROSS_STACKS = 0.8  # a library's message reaches many languages almost unchanged
# Each message having words that the other lacks is how look-alikes differ. One message merely
# saying more is how versions, wrappers and truncated pastes differ.
SWAPPED_COST, ADDED_COST = 1.5, 0.3
ASIDE = 0.4  # later sentences explain, and are reworded more often
_NULL = stem("null")  # a missing value is another mistake than a wrong one
SIDE_ERROR = 0.9  # an error that is not the main one of its output counts for a little less


class Likeness(NamedTuple):
    same: bool = False
    similarity: float = 0.0  # 0 to 1; orders entries, and decides nothing


def compare(found: Diagnosis, stored: Diagnosis) -> Likeness:
    """The best match between the main error of either diagnosis and any error of the other."""
    stacks = {technology_named(d.technology).stack for d in (found, stored) if d.technology}
    best = Likeness()
    for i, ours in enumerate(found.statements):
        for j, theirs in enumerate(stored.statements[: 1 if i else None]):
            if _is_title(ours, found, theirs) or _is_title(theirs, stored, ours):
                continue
            same, similarity = compare_statements(ours, theirs, one_stack=len(stacks) < 2)
            best = max(best, Likeness(same, similarity * (SIDE_ERROR if i or j else 1)))
    return best


def _is_title(statement: Statement, diagnosis: Diagnosis, other: Statement) -> bool:
    """Whether a statement only opens its output's main one, while `other` goes on to a cause."""
    size = len(statement.words)
    longer = (diagnosis.statements[0].words, other.words)
    return size > 0 and all(len(w) > size and w[:size] == statement.words for w in longer)


def compare_statements(a: Statement, b: Statement, *, one_stack: bool) -> Likeness:
    wording = _overlap(_features(a), _features(b))
    names = {*a.names, *b.names}
    shared_names = len(set(a.names).intersection(b.names))
    similarity = 0.85 * wording + 0.15 * (shared_names / len(names) if names else wording)
    if min(specificity(a), specificity(b)) < 1 or _conflict(a, b, wording):
        return Likeness(False, 0.7 * similarity)
    if _same_by_table(a, b, one_stack):
        return Likeness(True, 0.5 + 0.5 * similarity)
    if _opposed(a, b):
        return Likeness(False, 0.7 * similarity)
    agreed = _agreed(a, b)
    if not one_stack:
        return Likeness(wording >= SAME_ACROSS_STACKS and agreed >= 4.5, similarity)
    if a.condition == "assertion_failed" and not shared_names and agreed < 5:
        return Likeness(False, similarity)
    # Short messages differ by little, so they must agree all the more.
    needed = SAME_WORDING if agreed >= 3 else 0.85 if agreed >= 2 else 0.95
    return Likeness(wording >= needed or _same_cause(a, b) or _ends_with_other(a, b), similarity)


def _agreed(a: Statement, b: Statement) -> float:
    """How much two statements have in common, in telling words."""
    names = len(set(a.names).intersection(b.names))
    return (
        substance(tuple(set(a.words).intersection(b.words)))
        + 0.5 * min(names, 2)
        + len(set(a.subjects).intersection(b.subjects) - {OWN})
        + bool(a.code and a.code == b.code)
        + bool(a.condition and a.condition == b.condition)
        + 2 * (has_telling_type(a) and a.error_type == b.error_type)
    )


def _conflict(a: Statement, b: Statement, wording: float) -> bool:
    """Whether something that identifies an error differs."""
    if a.code and b.code and a.code != b.code and not _codes_of_two_tools(a, b):
        return True
    loose = [condition_named(s.condition).reach == LOOSE for s in (a, b) if s.condition]
    # A loose row may be a rewording of a narrow one; two rows of one sort are two errors.
    reworded = wording >= 0.85 and _agreed(a, b) >= 4
    if a.condition != b.condition and loose in ([True, True], [False, False]) and not reworded:
        return True
    if len(loose) == 2 and (_NULL in a.words) != (_NULL in b.words) and a.condition != b.condition:
        return True
    ours, theirs = set(a.subjects), set(b.subjects)
    if ours - {OWN} and theirs - {OWN}:
        return not (ours - {OWN} <= theirs or theirs - {OWN} <= ours)
    return not (_mentions(a, b.subjects) and _mentions(b, a.subjects))


def _codes_of_two_tools(a: Statement, b: Statement) -> bool:
    """Drivers have their own codes for one error, as `42P01` and `P2021` for a missing table."""
    return a.condition == b.condition and condition_named(a.condition).reach == ANYWHERE


def _mentions(statement: Statement, subjects: tuple[str, ...]) -> bool:
    said = {*statement.names, *statement.words}
    return all(subject == OWN or subject in said or stem(subject) in said for subject in subjects)


def _same_by_table(a: Statement, b: Statement, one_stack: bool) -> bool:
    if a.code == b.code and names_one_error(a.code):
        return one_stack or substance(tuple(set(a.words).intersection(b.words))) >= 1
    reach = condition_named(a.condition).reach
    return a.condition == b.condition and reach != LOOSE and (one_stack or reach == ANYWHERE)


def _same_cause(a: Statement, b: Statement) -> bool:
    """Whether two chains such as "deploy: upload: quota exceeded" end in the same telling cause."""
    ends = [{word: weight(word) for word in s.words[s.last_clause :]} for s in (a, b)]
    return min(substance(tuple(end)) for end in ends) >= 4 and _overlap(*ends) >= 0.85


def _ends_with_other(a: Statement, b: Statement) -> bool:
    """Whether one is all of the other behind a wrapper's words, or a person's in any language."""
    short, long = sorted((a.words, b.words), key=len)
    english = tuple(filter(str.isascii, long))
    return substance(short) >= 3.5 and english[-len(short) :] == short


def _opposed(a: Statement, b: Statement) -> bool:
    only_a, only_b = set(a.words).difference(b.words), set(b.words).difference(a.words)
    return any(_opposites().get(word, frozenset()) & only_b for word in only_a)


@cache
def _opposites() -> dict[str, frozenset[str]]:
    table: dict[str, frozenset[str]] = {}
    for pair in OPPOSITES.split():
        one, other = map(stem, pair.split("/"))
        table[one] = table.get(one, frozenset()) | {other}
        table[other] = table.get(other, frozenset()) | {one}
    return table


@lru_cache(maxsize=1024)
def _features(statement: Statement) -> dict[str, float]:
    features = {word: ASIDE * weight(word) for word in statement.words[statement.asides :]}
    features |= {word: weight(word) for word in statement.words[: statement.asides]}
    features |= {word: 0.1 for word in features if weight(word) == TYPE_WEIGHT}
    if statement.error_type:
        # The more a message says, the less its type may outweigh a change in it.
        telling = 2.0 if substance(statement.words) < 3 else 1.2
        features[statement.error_type] = telling if has_telling_type(statement) else 0.6
    if statement.code:
        features[statement.code] = 1.0
    return features


def _overlap(a: dict[str, float], b: dict[str, float]) -> float:
    shared = sum(value for key, value in a.items() if key in b)
    fewer, more = sorted((sum(a.values()) - shared, sum(b.values()) - shared))
    return shared and shared / (shared + SWAPPED_COST * fewer + ADDED_COST * (more - fewer))
