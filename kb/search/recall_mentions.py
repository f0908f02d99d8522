"""Match an error against an entry that stores none, but quotes or describes one."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from kb.diagnose.compare import Likeness, compare_statements
from kb.diagnose.conditions import ANYWHERE, condition_named
from kb.diagnose.result import OWN, Diagnosis, Statement
from kb.diagnose.statement import has_telling_type, names_one_error, read_message, specificity
from kb.diagnose.technology import technology_named
from kb.diagnose.tokens import stem, substance, weight
from kb.search.error_terms import passages

if TYPE_CHECKING:
    from kb.model.entry import Entry

QUOTED = 0.85  # the share of an error's words that a sentence must hold to be quoting it


class Passage(NamedTuple):
    """A sentence or a quotation from an entry, read as if it were an error message."""

    statement: Statement
    words: frozenset[str]  # all of them, masked or not, as written and as stems


def compare_with_words(found: Diagnosis, entry: Entry) -> Likeness:
    if not found.statements:
        return Likeness()
    error, all_passages = found.statements[0], [*map(_passage, passages(entry))]
    stacks = {technology_named(name).stack for name in (found.technology, entry.tech) if name}
    one_stack = len(stacks) < 2 or condition_named(error.condition).reach == ANYWHERE
    said = {word for passage in all_passages for word in passage.words}
    about_it = all(subject == OWN or subject in said for subject in error.subjects)
    best = Likeness()
    for passage in all_passages:
        share = _share(error, passage)
        same = about_it and one_stack and _states(error, passage, share)
        best = max(best, Likeness(same, (0.9 if same else 0.6) * share))
    return best


def _states(error: Statement, passage: Passage, share: float) -> bool:
    theirs = passage.statement
    if specificity(error) < 1:
        return False
    if names_one_error(error.code) and error.code.lower() in passage.words:
        return True
    if theirs.condition and theirs.condition == error.condition:
        if theirs.subjects and not set(theirs.subjects) <= {*error.subjects, OWN}:
            return False
        same_thing = theirs._replace(subjects=error.subjects)  # the entry names it somewhere
        if compare_statements(error, same_thing, one_stack=True).same:
            return True
    telling = substance(error.words) + 2 * has_telling_type(error)
    # "Permission denied" is quoted by many entries: a short error must be most of the sentence.
    return share >= QUOTED and telling >= max(2, min(3, 0.6 * substance(theirs.words)))


def _share(error: Statement, passage: Passage) -> float:
    weights = {word: weight(word) for word in error.words}
    if has_telling_type(error):
        weights[error.error_type.lower()] = 0.5 if substance(error.words) >= 3 else 2.0
    shared = sum(value for word, value in weights.items() if word in passage.words)
    return shared and shared / sum(weights.values())


@lru_cache(maxsize=2048)
def _passage(text: str) -> Passage:
    statement = read_message(text).statement
    written = re.findall(r"[\w@-]+(?:[./][\w-]+)*", text.lower())
    written += [part for word in written if "." in word for part in word.split(".")]
    words = {*written, *map(stem, written), *statement.words, *statement.subjects}
    return Passage(statement, frozenset(words))
