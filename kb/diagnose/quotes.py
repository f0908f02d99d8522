"""Whether the lines of a stored error stand in new output, wherever they are.

This needs no rule about what an error looks like, so it finds the few lines that a person pasted
in a log of any tool. Only what changes from run to run is masked: folders, numbers and ids.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache

from kb.diagnose.cleaning import clean
from kb.diagnose.diagnosis import MAX_SHOWN
from kb.diagnose.lines import GAP, read_lines, shortened
from kb.diagnose.result import Diagnosis
from kb.diagnose.shapes import is_tolerated, is_wrapper, names_failed_test
from kb.diagnose.statement import read_error
from kb.diagnose.tokens import is_common, stem, substance, without_ids

# The share of a stored error, by weight, that the output must hold. If kb cannot tell which of its
# lines states the error, any line that is absent may be that one.
PRESENT, PRESENT_IF_UNREAD = 0.9, 0.97
TELLING = 2.5  # telling words; fewer may stand in any log
MAX_WEIGHT = 20  # words of one line: a long command line must not outweigh the message
MAX_OUTPUT = 1_000_000  # characters, from the end: more would hold up a hook
MAX_COMPARED = 20  # occurrences of one key line
LONGEST_PASTE = 600  # characters
PROBE_WORDS, MAX_PROBES = 3, 3

_FOLDERS = re.compile(r"(?<![\w@.-])(?:[a-z]:|\.{1,2}|~)?(?:[/\\][^\s/\\'\":]+)+(?=[/\\])")
_WORD = re.compile(r"(?<!\w)(?!m?s\b|v\d)[^\W\d_]\w*")

Stored = tuple[str, Diagnosis]  # an error's text, and its diagnosis


class Output:
    """New output, ready to be searched for stored lines."""

    def __init__(self, *texts: str) -> None:
        rows = dict.fromkeys(row for text in texts for row in clean(text[-MAX_OUTPUT:]).split("\n"))
        lines = (line.text for line in read_lines("\n".join(rows)))
        self._lines = [(f" {_mask(line)} ", line) for line in lines]
        self.words = "".join(masked for masked, _ in self._lines).split() or texts[-1].split()
        self._joined = f" {' '.join(self.words)} "

    def probes(self) -> set[str]:
        """Every probe by which a stored error that stands here may have been filed."""
        return {*self.words, *_runs(self.words)}

    def holds(self, masked: str) -> bool:
        return f" {masked} " in self._joined

    def states(self, stored_line: str) -> bool:
        """Whether the line is here, and what its mask hides does not make it another error."""
        pieces = list(_pieces(stored_line))
        if not all(map(self.holds, pieces)):
            return False
        lines = [line for masked, line in self._lines if pieces and f" {pieces[0]} " in masked]
        return not lines or _unmasked(stored_line) in map(_unmasked, lines[-MAX_COMPARED:])


def probes_of(error: str, diagnosis: Diagnosis) -> set[str]:
    """A few runs of rare words, from different lines, under which to file a stored error."""

    def rarity(words: str) -> int:
        return sum(len(word) * (1 if is_common(word) else 3) for word in words.split())

    def rarest(line: str) -> str:
        words = line.split()[:MAX_WEIGHT]
        return max([*_runs(words)] or words, key=rarity, default="")

    key_lines = [piece for line in diagnosis.key_lines[:1] for piece in _pieces(line)]
    # A whole log needs only its key line, and reading the rest would slow a cold index.
    is_log = diagnosis.fingerprint and key_lines and len(error) > LONGEST_PASTE
    longest = [] if is_log else sorted(_stored_lines(error), key=len, reverse=True)
    return set(map(rarest, [*key_lines, *longest][:MAX_PROBES]))


def shares_quoted(output: Output, errors: Sequence[Stored]) -> list[float]:
    """For each stored error, the share of it that is in the output; 0 if that is too little.

    A line that several of them have is a tool's boilerplate, and counts for less.
    """
    hopeful = [all(map(output.states, diagnosis.key_lines)) for _, diagnosis in errors]
    if not any(hopeful):
        return [0.0] * len(errors)
    holders = Counter(line for text, _ in errors for line in _stored_lines(text))
    return [
        _share(output, *stored, holders) if has_key_lines else 0.0
        for stored, has_key_lines in zip(errors, hopeful, strict=True)
    ]


def _share(output: Output, text: str, diagnosis: Diagnosis, holders: Counter[str]) -> float:
    lines = _stored_lines(text)
    weights = {line: min(len(line.split()), MAX_WEIGHT) / holders[line] for line in lines}
    present = [line for line in lines if output.holds(line)]
    share = sum(weights[line] for line in present) / (sum(weights.values()) or 1)
    if diagnosis.fingerprint:
        return share if share >= PRESENT else 0.0
    telling = " ".join(line for line in present if not is_wrapper(lines[line])).split()
    says_enough = substance(tuple(map(stem, telling))) >= TELLING
    is_all_there_is = set(" ".join(present).split()).issuperset(output.words)
    return share if share >= PRESENT_IF_UNREAD and (says_enough or is_all_there_is) else 0.0


@lru_cache(maxsize=256)
def _stored_lines(error: str) -> dict[str, str]:
    """The masked lines, each with its text. An error without words, such as `404`, stays whole."""
    lines = {piece: line.text for line in read_lines(clean(error)) for piece in _pieces(line.text)}
    return lines or {" ".join(error.split()): error}


def _pieces(line: str) -> Iterator[str]:
    """A stored line's masked parts, around its secrets and the middle of a long one."""
    parts = shortened(line, MAX_SHOWN).replace("[REDACTED]", GAP).split(GAP)
    return filter(None, map(_mask, parts))


def _mask(line: str) -> str:
    return " ".join(_WORD.findall(without_ids(_FOLDERS.sub(" ", line.lower()))))


def _unmasked(line: str) -> tuple[object, ...]:
    """What may differ under one mask: a status, a port's service, a retry, a test's verdict."""
    line = shortened(line, MAX_SHOWN)
    error = read_error(line).statement
    return error.code, error.subjects, is_tolerated(line), names_failed_test(line)


def _runs(words: list[str]) -> Iterator[str]:
    return map(" ".join, zip(*(words[start:] for start in range(PROBE_WORDS)), strict=False))
