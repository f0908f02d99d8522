"""Decide whether two diagnoses state the same error."""

from __future__ import annotations

from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

from kb.diagnose.conditions import ANYWHERE, LOOSE, condition_named
from kb.diagnose.result import OWN, Diagnosis, Statement
from kb.diagnose.statement import (
    ASSERTION,
    NOT_FOUND,
    TEST,
    has_telling_type,
    is_known,
    named_subjects,
    names_one_error,
    specificity,
)
from kb.diagnose.tables.words import OPPOSITES
from kb.diagnose.technology import are_rivals
from kb.diagnose.tokens import TYPE_WEIGHT, is_unknown, stem, substance, weight

SAME_WORDING = 0.7
SAME_ACROSS_STACKS = 0.8  # a library's message reaches many languages almost unchanged
# Each message having words that the other lacks is how look-alikes differ. One message merely
# saying more is how versions, wrappers and truncated pastes differ.
SWAPPED_COST, ADDED_COST = 1.5, 0.3
BRIEF = 10  # words
SAME_DETAIL = 0.5
SAME_WITH_CODE = 0.35  # a code may cover several messages, but seldom two that are this close
ASIDE = 0.4  # later sentences explain, and are reworded more often
_NULL = stem("null")  # a missing value is another mistake than a wrong one
SIDE_ERROR = 0.9  # an error that is not the main one of its output counts for a little less


class Likeness(NamedTuple):
    same: bool = False
    similarity: float = 0.0  # 0 to 1; orders entries, and decides nothing


def compare(found: Diagnosis, stored: Diagnosis) -> Likeness:
    """The best match between the main error of either diagnosis and any error of the other."""
    one_stack = not are_rivals(found.technology, stored.technology)
    best = _compare_tests(found, stored)
    for (i, ours), (j, theirs) in product(
        enumerate(found.statements), enumerate(stored.statements)
    ):
        if (i and j) or TEST in (ours.condition, theirs.condition):
            continue
        same, similarity = compare_statements(ours, theirs, one_stack=one_stack)
        is_headline = not (is_known(ours) or ours.subjects)
        same = same and not (is_headline and _miss_other_things(found, stored))
        best = max(best, Likeness(same, similarity * (SIDE_ERROR if i or j else 1)))
    return best


def _compare_tests(*diagnoses: Diagnosis) -> Likeness:
    """A test can fail for many reasons, so names count only where neither output gives one."""
    if not all(d.statements and d.statements[0].condition == TEST for d in diagnoses):
        return Likeness()
    ours, theirs = ({s.subjects for s in d.statements if s.condition == TEST} for d in diagnoses)
    shared = len(ours & theirs)
    return Likeness(2 * shared > min(len(ours), len(theirs)), shared / len(ours | theirs))


def _miss_other_things(*diagnoses: Diagnosis) -> bool:
    """Whether each output names something that it lacks, and the other does not name it."""
    ours, theirs = (
        {name for s in diagnosis.statements if s.condition != TEST for name in named_subjects(s)}
        for diagnosis in diagnoses
    )
    return bool(ours - theirs and theirs - ours)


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
    if a.code == b.code and names_one_error(a.code):
        # "A is not assignable to B" is about its types, and any two may clash.
        other_types = a.condition == "type_mismatch" and names and not shared_names
        is_translated = any(not "".join(s.words).isascii() for s in (a, b))
        is_close = wording >= SAME_WITH_CODE or is_translated
        return Likeness(is_close and not other_types, 0.5 + 0.5 * similarity)
    agreed = _agreed(a, b)
    if a.code and a.code == b.code and agreed >= 2 and _opens_with_other(a, b):
        return Likeness(True, similarity)  # "404" and "404 Not Found"
    if not one_stack:
        return Likeness(wording >= SAME_ACROSS_STACKS and agreed >= 4.5, similarity)
    if a.condition == ASSERTION and not shared_names and agreed < 5:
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
    if NOT_FOUND in (a.condition, b.condition) and _swap_unknown_words(a, b):
        return True
    classed = [s for s in (a, b) if s.condition not in ("", NOT_FOUND)]
    loose = [not is_known(statement) for statement in classed]
    # A loose row may be a rewording of a narrow one; two rows of one sort are two errors.
    reworded = wording >= 0.85 and _agreed(a, b) >= 4
    if a.condition != b.condition and loose in ([True, True], [False, False]) and not reworded:
        return True
    if len(loose) == 2 and a.condition != b.condition and (_NULL in a.words) != (_NULL in b.words):
        return True
    if _details_differ(a, b):
        return True
    ours, theirs = named_subjects(a), named_subjects(b)
    if ours and theirs:
        return not (ours <= theirs or theirs <= ours)
    return not (_mentions(a, b.subjects) and _mentions(b, a.subjects))


def _swap_unknown_words(a: Statement, b: Statement) -> bool:
    """Whether each has a rare word that the other lacks, which may name what is absent."""
    ours, theirs = {*a.words, *a.detail}, {*b.words, *b.detail}
    return all(any(map(is_unknown, only)) for only in (ours - theirs, theirs - ours))


def _details_differ(a: Statement, b: Statement) -> bool:
    """Whether one headline stands over two causes. A known error is the same whatever follows."""
    if is_known(a) or min(substance(a.detail), substance(b.detail)) < 1:
        return False
    return _overlap(*({word: weight(word) for word in s.detail} for s in (a, b))) < SAME_DETAIL


def _codes_of_two_tools(a: Statement, b: Statement) -> bool:
    """Drivers have their own codes for one error, as `42P01` and `P2021` for a missing table."""
    return a.condition == b.condition and condition_named(a.condition).reach == ANYWHERE


def _mentions(statement: Statement, subjects: tuple[str, ...]) -> bool:
    said = {*statement.names, *statement.words, *statement.detail}
    return all(subject == OWN or subject in said or stem(subject) in said for subject in subjects)


def _same_by_table(a: Statement, b: Statement, one_stack: bool) -> bool:
    if named_subjects(a) and named_subjects(a) == named_subjects(b):
        conditions = {a.condition, b.condition}
        is_brief = max(len(s.words + s.detail) for s in (a, b)) <= BRIEF
        if is_brief and NOT_FOUND in conditions and conditions <= {NOT_FOUND, "command_not_found"}:
            return True  # both say little but that one thing is absent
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


def _opens_with_other(a: Statement, b: Statement) -> bool:
    short, long = sorted((a.words, b.words), key=len)
    return long[: len(short)] == short and substance(long[len(short) :]) <= 1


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
    features |= {subject: 1.0 for subject in statement.subjects if subject != OWN}
    if statement.code:
        features[statement.code] = 1.0
    return features


def _overlap(a: dict[str, float], b: dict[str, float]) -> float:
    shared = sum(value for key, value in a.items() if key in b)
    fewer, more = sorted((sum(a.values()) - shared, sum(b.values()) - shared))
    return shared and shared / (shared + SWAPPED_COST * fewer + ADDED_COST * (more - fewer))
