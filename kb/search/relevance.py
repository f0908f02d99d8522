"""How likely an entry is to bear on a task, judged by the words that they share.

The task is read as clues: its words, each weighted by how much it tells, and linked to the terms
that an entry might use for it, such as a synonym. A few measures of the overlap with an entry are
its `Evidence`, and their weighted sum is the log odds that the entry applies.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from math import log, sqrt
from operator import mul
from typing import TYPE_CHECKING, NamedTuple

from kb.search.corpus import Corpus
from kb.search.document import ACTIVE, EVERY, HEADING, SCOPE, Profile, strength
from kb.search.terms import (
    SHORTEST_TYPO,
    Word,
    common_terms,
    harmless_openings,
    intended_terms,
    prior,
    related_terms,
    term_of,
    terms,
    words,
)
from kb.store.catalog.catalog import Catalog

if TYPE_CHECKING:
    from kb.search.embedding import Meaning, Meanings


_SENTENCE_END = re.compile(r"[.!?;]\s|\n|。")
_LONGEST_WHOLE = 1000  # characters; a task up to this long is one passage
_PASSAGE_LENGTH = 600
_MOST_PASSAGES = 8
_MOST_TYPOS = 5
_RELATED = 0.85
_MISSPELT = 0.85
# A term's share of the entries is estimated as if the store had this many more that lack it.
_IMAGINED_ENTRIES = 75
_RAREST = 1 / 300  # a term that is rarer than this says no more

_CANDIDATES_BY_WORDS = 40
_CANDIDATES_BY_MEANING = 10


class Clue(NamedTuple):
    """One word of a task."""

    text: str
    weight: float
    known: bool  # whether any entry has the word itself


class Link(NamedTuple):
    """What an entry's term is worth as a match for a clue."""

    clue: str  # the clue's term
    weight: float


class Task(NamedTuple):
    """A task, or one passage of a long one, ready to be compared with entries."""

    text: str
    clues: dict[str, Clue]  # by term
    links: dict[str, list[Link]]  # by the term that an entry would hold
    followers: dict[str, set[str]]  # the terms that come right after each term
    weight: float  # of all the clues
    only_looks: bool  # a question, or a command that changes nothing
    comparisons: int  # of a passage with an entry; each is a chance of a false match

    def search_weights(self) -> dict[str, float]:
        """The terms to look up in the index, each with the most that it can be worth."""
        return {term: max(link.weight for link in links) for term, links in self.links.items()}


class Overlap(NamedTuple):
    """What a task and an entry have in common."""

    worth: dict[str, float]  # of each clue that the entry matches
    terms: dict[str, str]  # the entry's term for each of those clues

    @property
    def total(self) -> float:
        return sum(self.worth.values())


class Evidence(NamedTuple):
    """The measures of how well an entry fits a task. The same type holds the weight of each."""

    constant: float
    fit: float  # shared weight, against the lengths of the task and the entry
    emphasis: float  # how much of all that the entry says is about the shared words
    scope: float  # shared weight, against the lengths of the task and the entry's scope
    has_scope: float  # 1 if it has one in words, and so more chances of a match
    phrase: float  # shared words that are neighbours in both
    size: float  # a larger store has more chance matches
    only_looks: float  # 1 for a question, or a command that changes nothing
    closeness: float = 0.0  # this and the rest come from `Meaning`
    behind: float = 0.0  # the closest entry
    crowd: float = 0.0
    routine: float = 0.0


# From a logistic regression; benchmarks/retrieval/fit.py prints them again.
BY_WORDS = Evidence(
    constant=-6.76, fit=16.34, emphasis=3.34, scope=4.48, has_scope=-0.18, phrase=2.0, size=-0.33,
    only_looks=-3.68,
)  # fmt: skip
BY_MEANING = Evidence(
    constant=-6.24, fit=5.45, emphasis=6.15, scope=5.3, has_scope=-0.59, phrase=2.07, size=-0.18,
    only_looks=-3.77, closeness=9.21, behind=-1.06, crowd=-6.82, routine=-3.51,
)  # fmt: skip


class JudgedCandidate(NamedTuple):
    """An entry that was compared with a task, and the words that matched (`why`)."""

    id: str
    catalog: Catalog
    evidence: Evidence
    why: str
    shared: float  # the weight of the words in common


def judge(corpus: Corpus, text: str, meanings: Meanings | None = None) -> list[JudgedCandidate]:
    """The entries that may bear on a task, once for each passage of it that they fit."""
    tasks = _read_passages(text, corpus)
    return [candidate for task in tasks for candidate in _judge_passage(corpus, task, meanings)]


def odds_of(evidence: Evidence, *, has_meaning: bool) -> float:
    """The log odds that an entry applies: 0 is an even chance, and -2 about one in eight.

    `has_meaning` says that the evidence includes the measures of the semantic extra.
    """
    return float(sum(map(mul, evidence, BY_MEANING if has_meaning else BY_WORDS)))


def _read_passages(text: str, corpus: Corpus) -> list[Task]:
    """A task, or the most promising passages of a very long one, each as a task of its own.

    Taken whole, a pasted log or document would drown the request, and share words with every entry.
    """
    if len(text) <= _LONGEST_WHOLE:
        return [_read_task(text, corpus, passages=1)]
    paragraphs = re.split(r"\n[ \t\r]*\n", text)
    every = chosen = [passage for paragraph in paragraphs for passage in _cut(paragraph)]
    if len(every) > _MOST_PASSAGES:
        # What is asked usually stands before or after what is pasted.
        middle = sorted(dict.fromkeys(every[1:-1]), key=lambda part: -_promise(part, corpus))
        chosen = [every[0], every[-1], *middle][:_MOST_PASSAGES]
    return [_read_task(passage, corpus, passages=len(every)) for passage in chosen]


def _cut(paragraph: str) -> list[str]:
    """A paragraph in passages, cut at the last line break in reach, or else full stop or space."""
    parts, start = [], 0
    while len(paragraph) - start > _PASSAGE_LENGTH:
        reach = (start + _PASSAGE_LENGTH // 2, start + _PASSAGE_LENGTH)
        breaks = (paragraph.rfind(sign, *reach) for sign in ("\n", ". ", " "))
        end = next((at + 1 for at in breaks if at >= 0), reach[1])
        parts.append(paragraph[start:end])
        start = end
    return [part for part in (*parts, paragraph[start:]) if part.strip()]


def _read_task(text: str, corpus: Corpus, passages: int) -> Task:
    sentences = [words(sentence) for sentence in _SENTENCE_END.split(text)]
    sentences = [sentence for sentence in sentences if sentence]
    spellings = {word.term: word.text for sentence in sentences for word in sentence}
    clues = {
        term: Clue(spelling, _weigh(term, corpus), _known(term, corpus))
        for term, spelling in spellings.items()
    }
    pairs = [pair for sentence in sentences for pair in pairwise(sentence)]
    links: dict[str, list[Link]] = {}
    for term, clue, quality in _readings(clues, pairs, corpus):
        if _known(term, corpus):
            weight = quality * min(_weigh(term, corpus), 2 * clues[clue].weight)
            links.setdefault(term, []).append(Link(clue, weight))
    followers: dict[str, set[str]] = {}
    for first, second in pairs:
        followers.setdefault(first.term, set()).add(second.term)
    return Task(
        text,
        clues,
        links,
        followers,
        weight=sum(clue.weight for clue in clues.values()),
        only_looks=len(sentences) == 1 and _only_looks(text),
        comparisons=passages * corpus.frequency(EVERY, (ACTIVE,)),
    )


def _promise(text: str, corpus: Corpus) -> float:
    """The weight of the words of a text that some entry has: a cheap guess at its chances."""
    return sum(_weigh(term, corpus) for term in sorted({*terms(text)}) if _known(term, corpus))


def _only_looks(text: str) -> bool:
    """Whether the text starts like a question, or like a command that changes nothing."""
    chained = any(sign in text for sign in ("&&", "|", ">", " then "))
    return not chained and f"{text.strip().lower()} ".startswith(harmless_openings())


def _weigh(term: str, corpus: Corpus) -> float:
    """How telling a term is, from 0 to 1, on the same scale in a store of any size."""
    entries = corpus.frequency(EVERY, (ACTIVE,)) + _IMAGINED_ENTRIES
    share = corpus.frequency(term, (ACTIVE,)) / entries
    return prior(term) * max(0.02, log(share + _RAREST) / log(_RAREST))


def _known(term: str, corpus: Corpus) -> bool:
    return corpus.frequency(term, (ACTIVE,)) > 0


def _readings(
    clues: dict[str, Clue], pairs: list[tuple[Word, Word]], corpus: Corpus
) -> list[tuple[str, str, float]]:
    """Each term that could stand for a clue: (term, the clue's term, how well it does)."""
    readings = [(term, term, 1.0) for term in clues]
    related = related_terms()
    readings += [(other, term, _RELATED) for term in clues for other in related.get(term, ())]
    for first, second in pairs:  # "web socket" for websocket
        rarer = max(first.term, second.term, key=lambda term: clues[term].weight)
        readings.append((term_of(first.text + second.text), rarer, 1.0))
    doubtful = (
        (term, clue.text)
        for term, clue in clues.items()
        if not clue.known and len(clue.text) >= SHORTEST_TYPO and clue.text.isalpha()
        if term not in common_terms() and term not in related
    )
    for term, text in islice(doubtful, _MOST_TYPOS):
        meant = intended_terms(text, corpus.terms(ACTIVE, text[:2]))
        readings += [(other, term, _MISSPELT) for other in meant]
    return readings


def _judge_passage(
    corpus: Corpus, task: Task, meanings: Meanings | None
) -> Iterator[JudgedCandidate]:
    by_words = islice(corpus.search(task.search_weights(), (ACTIVE,)), _CANDIDATES_BY_WORDS)
    profiles = {(catalog, profile.id): profile for profile, catalog, _ in by_words}
    comparison = meanings.compare(task.text) if meanings and task.clues else None
    if comparison:
        profiles = comparison.closest(_CANDIDATES_BY_MEANING) | profiles
    for (catalog, entry_id), profile in profiles.items():
        shared = _overlap(task, profile)
        meaning = comparison.meaning(catalog, entry_id) if comparison else None
        why = _matched_words(task, shared) or "similar in meaning"
        yield JudgedCandidate(
            entry_id, catalog, _evidence(task, profile, shared, meaning), why, shared.total
        )


def _overlap(task: Task, profile: Profile) -> Overlap:
    """Pair clues with the entry's terms, best first, using each of either only once."""
    offers = [
        (weight * strength(profile.places[term]), clue, term)
        for term in task.links.keys() & profile.places.keys()
        for clue, weight in task.links[term]
    ]
    shared = Overlap({}, {})
    for value, clue, term in sorted(offers, reverse=True):
        if clue not in shared.terms and term not in shared.terms.values():
            shared.worth[clue], shared.terms[clue] = value, term
    return shared


def _evidence(task: Task, profile: Profile, shared: Overlap, meaning: Meaning | None) -> Evidence:
    places = profile.places
    heading = sum(prior(term) * strength(at) for term, at in places.items() if at & HEADING)
    scope = sum(prior(term) for term, at in places.items() if at & SCOPE)
    asked = {clue: task.clues[clue].weight for clue in shared.terms}
    in_scope = sum(asked[clue] for clue, term in shared.terms.items() if places[term] & SCOPE)
    stressed = sum(asked[clue] ** 2 * profile.emphasis[term] for clue, term in shared.terms.items())
    # The constants keep a one-word task or entry from fitting anything perfectly.
    by_words = Evidence(
        constant=1.0,
        fit=sqrt(shared.total / sqrt((heading + scope / 2 + 3) * (task.weight + 0.5))),
        emphasis=stressed / sqrt(sum(clue.weight**2 for clue in task.clues.values()) + 0.5),
        scope=in_scope / sqrt((scope + 3) * (task.weight + 0.5)),
        has_scope=scope > 0,
        phrase=_phrase_weight(task, profile, shared),
        size=log(1 + task.comparisons / 75),
        only_looks=task.only_looks,
    )
    if meaning is None:
        return by_words
    return by_words._replace(
        closeness=sqrt(max(meaning.closeness, 0)),
        behind=max(meaning.best - meaning.closeness, 0),
        crowd=meaning.crowd,
        routine=meaning.routine,
    )


def _matched_words(task: Task, shared: Overlap, most: int = 5) -> str:
    """The task's words that count most, as it spelt them."""
    least = max(shared.worth.values(), default=0.0) / 5
    telling = [clue for clue, worth in shared.worth.items() if worth >= least]
    return ", ".join(task.clues[clue].text for clue in telling[:most])


def _phrase_weight(task: Task, profile: Profile, shared: Overlap) -> float:
    """The weight, at most 1, of the words that are neighbours in both the task and the entry."""
    weights = (
        min(task.clues[first].weight, task.clues[second].weight)
        for first in shared.worth
        for second in task.followers.get(first, ())
        if f"|{first} {second}|" in profile.pairs or f"|{second} {first}|" in profile.pairs
    )
    return min(1.0, sum(weights))
