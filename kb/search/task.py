"""A task as a set of weighted words, each with the terms that an entry may use for it."""

from __future__ import annotations

import re
from itertools import islice, pairwise
from math import log
from typing import TYPE_CHECKING, NamedTuple

from kb.search import typos
from kb.search.document import ACTIVE, EVERY
from kb.search.vocabulary import common_terms, harmless_openings, related_terms, term_of
from kb.search.words import Word, prior, terms, words

if TYPE_CHECKING:
    from kb.search.corpus import Corpus

_SENTENCE_END = re.compile(r"[.!?;]\s|\n|。")
_MOST_TYPOS = 5
_RELATED = 0.85
_MISSPELT = 0.85
# A term's share of the entries is estimated as if the store had this many more that lack it.
_IMAGINED_ENTRIES = 75
_RAREST = 1 / 300  # a term that is rarer than this says no more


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
    clues: dict[str, Clue]  # by term
    links: dict[str, list[Link]]  # by the term that an entry would hold
    followers: dict[str, set[str]]  # the terms that come right after each term
    weight: float  # of all the clues
    only_looks: bool  # a question, or a command that changes nothing
    comparisons: int  # of a passage with an entry; each is a chance of a false match

    def search_weights(self) -> dict[str, float]:
        return {term: max(link.weight for link in links) for term, links in self.links.items()}


def read_task(text: str, corpus: Corpus, passages: int = 1) -> Task:
    """Read a task, or one of the `passages` of a long one."""
    sentences = [found for sentence in _SENTENCE_END.split(text) if (found := words(sentence))]
    distinct = {word.term: word for sentence in sentences for word in sentence}.values()
    clues = {w.term: Clue(w.text, _weigh(w.term, corpus), _known(w.term, corpus)) for w in distinct}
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
        clues,
        links,
        followers,
        weight=sum(clue.weight for clue in clues.values()),
        only_looks=len(sentences) == 1 and _only_looks(text),
        comparisons=passages * corpus.frequency(EVERY, (ACTIVE,)),
    )


def promise(text: str, corpus: Corpus) -> float:
    """The weight of the words of a text that some entry has: a cheap guess at its chances."""
    return sum(_weigh(term, corpus) for term in sorted({*terms(text)}) if _known(term, corpus))


def _only_looks(text: str) -> bool:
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
        if not clue.known and len(clue.text) >= typos.SHORTEST and clue.text.isalpha()
        if term not in common_terms() and term not in related
    )
    for term, text in islice(doubtful, _MOST_TYPOS):
        meant = typos.intended_terms(text, corpus.terms(ACTIVE, text[:2]))
        readings += [(other, term, _MISSPELT) for other in meant]
    return readings
