"""A task as a set of weighted words, each with the terms that an entry may use for it."""

from __future__ import annotations

import re
from itertools import islice, pairwise
from math import log
from typing import TYPE_CHECKING, NamedTuple

from kb.search.document import ACTIVE, EVERY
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

if TYPE_CHECKING:
    from kb.search.corpus import Corpus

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
    text: str
    clues: dict[str, Clue]  # by term
    links: dict[str, list[Link]]  # by the term that an entry would hold
    followers: dict[str, set[str]]  # the terms that come right after each term
    weight: float  # of all the clues
    only_looks: bool  # a question, or a command that changes nothing
    comparisons: int  # of a passage with an entry; each is a chance of a false match

    def search_weights(self) -> dict[str, float]:
        return {term: max(link.weight for link in links) for term, links in self.links.items()}


def read_passages(text: str, corpus: Corpus) -> list[Task]:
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
    """Cut at the last line break in reach, or else the last full stop or space."""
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
