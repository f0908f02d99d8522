"""Decide whether two diagnoses state the same error."""

from __future__ import annotations

from functools import cache, lru_cache
from itertools import chain, pairwise, product
from typing import NamedTuple

from kb.diagnose.conditions import ANYWHERE, LOOSE, condition_named
from kb.diagnose.result import OWN, Diagnosis, Statement
from kb.diagnose.statement import (
    ASSERTION,
    NOT_FOUND,
    TEST,
    any_program_may_say,
    has_telling_type,
    is_known,
    named_subjects,
    names_one_error,
    specificity,
)
from kb.diagnose.technology import are_rivals
from kb.diagnose.tokens import TYPE_WEIGHT, is_unknown, stem, substance, weight
from kb.diagnose.words import OPPOSITES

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
    """Whether two errors are the same one, and how alike they are."""

    same: bool = False
    similarity: float = 0.0  # 0 to 1; orders entries, and decides nothing


def compare(found: Diagnosis, stored: Diagnosis) -> Likeness:
    """How alike a newly found error and a stored one are.

    It is the best match between the main error of either diagnosis and any error of the other.
    """
    one_stack = not are_rivals(found.technology, stored.technology)
    best = _compare_tests(found, stored)
    for (i, ours), (j, theirs) in product(
        enumerate(found.statements), enumerate(stored.statements)
    ):
        if (i and j) or TEST in (ours.condition, theirs.condition):
            continue
        same, similarity = compare_statements(ours, theirs, one_stack=one_stack)
        same = same and not _causes_differ(ours, theirs)
        is_wrapped = any(error.cause == ours.words for error in found.statements)
        if same and not ours.subjects and (is_wrapped or not is_known(ours)):
            same = not _miss_other_things(found, stored)
        best = max(best, Likeness(same, similarity * (SIDE_ERROR if i or j else 1)))
    return best


def holds_only_a_wrapper(found: Diagnosis, stored: Diagnosis) -> bool:
    """Whether the stored error is only a headline, for which the new output gives a cause.

    Many causes share a headline such as "Deploy failed", so the stored fix may be for another one.
    """
    if len(stored.statements) != 1:
        return False
    headline = stored.statements[0]
    if headline.subjects or has_telling_type(headline) or is_known(headline):
        return False  # it says what is wrong, whatever lies behind that
    return any(
        error.wraps and error.words == headline.words and not set(error.cause) <= set(error.words)
        for error in found.statements
    )


def _causes_differ(a: Statement, b: Statement) -> bool:
    """Whether each of two headlines has a cause that says or names something that the other lacks.

    What they share does not make up for that, since a tool prints its boilerplate for every cause.
    """
    sides = (a, b), (b, a)
    names_other = all(set(one.cause_about) - set(other.cause_about) for one, other in sides)
    unshared = (set(one.cause) - {*other.cause, *other.words} for one, other in sides)
    return names_other or all(substance(tuple(words)) >= 1 for words in unshared)


def _compare_tests(found: Diagnosis, stored: Diagnosis) -> Likeness:
    """A test can fail for many reasons, so names count only where neither output gives one."""
    diagnoses = found, stored
    if not all(d.statements and d.statements[0].condition == TEST for d in diagnoses):
        return Likeness()
    ours, theirs = ({s.subjects for s in d.statements if s.condition == TEST} for d in diagnoses)
    shared = len(ours & theirs)
    one_cause = not _causes_differ(found.statements[0], stored.statements[0])
    same = one_cause and 2 * shared > min(len(ours), len(theirs))
    return Likeness(same, shared / len(ours | theirs))


def _miss_other_things(*diagnoses: Diagnosis) -> bool:
    """Whether each output names something that it lacks, and the other does not name it."""
    ours, theirs = (
        {name for s in diagnosis.statements if s.condition != TEST for name in named_subjects(s)}
        for diagnosis in diagnoses
    )
    return bool(ours - theirs and theirs - ours)


def compare_statements(a: Statement, b: Statement, *, one_stack: bool) -> Likeness:
    """How alike two single error messages are.

    `one_stack` is false if they come from rival tools, such as Python and Ruby. They must then
    agree more closely to be the same.
    """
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
    if _is_cause_in(a, b) or _is_cause_in(b, a):
        return Likeness(one_stack or _agreed(a, b) >= 3, similarity)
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
    if a.speaker and b.speaker and a.speaker != b.speaker and any_program_may_say(a):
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
    if _figures_differ(a, b) or _details_differ(a, b) or _end_apart(a, b):
        return True
    ours, theirs = named_subjects(a), named_subjects(b)
    if ours and theirs:
        return not (ours <= theirs or theirs <= ours)
    mentioned = _mentions(a, b.subjects) and _mentions(b, a.subjects)
    return not (mentioned or _is_cause_in(a, b) or _is_cause_in(b, a))


def _figures_differ(a: Statement, b: Statement) -> bool:
    """Whether both name options, or both give numbered codes, and none is the same."""
    for mark in "" if is_known(a) else "-#":
        ours, theirs = ({f.partition("=")[0] for f in s.figures if f[0] == mark} for s in (a, b))
        if ours and theirs and ours.isdisjoint(theirs):
            return True
    return False


def _clauses(statement: Statement) -> list[tuple[str, ...]]:
    """The clauses that say something, in order."""
    edges = pairwise((0, *statement.clauses, len(statement.words)))
    return list(filter(substance, (statement.words[start:end] for start, end in edges)))


def _end_apart(a: Statement, b: Statement) -> bool:
    """Whether two chains share a clause, and then each goes on to a cause that the other lacks."""
    ours, theirs = _clauses(a), _clauses(b)
    shared = [
        (i, j)
        for (i, one), (j, other) in product(enumerate(ours, 1), enumerate(theirs, 1))
        if _overlap(_weighted(one), _weighted(other)) >= SAME_DETAIL
    ]
    if not shared or (is_known(a) and a.condition == b.condition):
        return False
    i, j = max(shared, key=sum)
    return all(substance(tuple(chain(*rest))) >= 1 for rest in (ours[i:], theirs[j:]))


def _is_cause_in(cause: Statement, whole: Statement) -> bool:
    """Whether one message is the end of the other's chain, and says enough to be known by it."""
    alone = _clauses(cause)
    needed = 3 if cause.condition else 1.5  # "permission denied" ends chains of every kind
    is_end = len(alone) < len(_clauses(whole)) and _clauses(whole)[-len(alone) :] == alone
    is_about_it = set(cause.subjects) <= set(whole.subjects)
    return is_end and is_about_it and substance(cause.words) >= needed


def _weighted(words: tuple[str, ...]) -> dict[str, float]:
    return {word: weight(word) for word in words}


def _swap_unknown_words(a: Statement, b: Statement) -> bool:
    """Whether each has a rare word that the other lacks, which may name what is absent."""
    ours, theirs = {*a.words, *a.detail}, {*b.words, *b.detail}
    return all(any(map(is_unknown, only)) for only in (ours - theirs, theirs - ours))


def _details_differ(a: Statement, b: Statement) -> bool:
    """Whether one headline stands over two causes. A known error is the same whatever follows."""
    if is_known(a) or min(substance(a.detail), substance(b.detail)) < 1:
        return False
    return _overlap(_weighted(a.detail), _weighted(b.detail)) < SAME_DETAIL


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
    ends = [_weighted(s.words[max(s.clauses, default=0) :]) for s in (a, b)]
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
    """Whether two messages use opposite words, or one turns the other's "not" on a new word."""
    only_a, only_b = set(a.words).difference(b.words), set(b.words).difference(a.words)
    ours, theirs = ({word for before, word in pairwise(s.words) if before == "not"} for s in (a, b))
    if ours and theirs and ours.isdisjoint(theirs) and not (only_a and only_b):
        return True
    return any(pair & only_a and pair & only_b for pair in _opposites())


@cache
def _opposites() -> set[frozenset[str]]:
    return {frozenset(map(stem, pair.split("/"))) for pair in OPPOSITES.split()}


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
