"""Finding the entries that may explain an error, and how closely each one matches.

An `exact` match has the same error, or was asked for by its id or topic. A `similar` one has that
error in other words, or describes it. A `pattern` is only background: a related error, or the same
message from another program.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

from kb.core import shell
from kb.core.launchers import launched_by
from kb.diagnose.compare import Likeness, compare, compare_statements, holds_only_a_wrapper
from kb.diagnose.conditions import ANYWHERE, condition_named
from kb.diagnose.diagnosis import Output, shares_quoted
from kb.diagnose.result import OWN, Diagnosis, Statement
from kb.diagnose.statement import (
    any_program_may_say,
    has_telling_type,
    names_one_error,
    read_error,
    specificity,
)
from kb.diagnose.subjects import numbered_codes
from kb.diagnose.technology import are_rivals
from kb.diagnose.tokens import stem, substance, weight
from kb.diagnose.words import WELL_KNOWN
from kb.model.entry import Entry
from kb.model.merge import audience_of
from kb.search.corpus import LONGEST_NAME, WORDS, Corpus
from kb.search.document import BODY
from kb.search.error_terms import diagnosis_terms, passages
from kb.search.terms import prior, words
from kb.store.catalog.catalog import Catalog

EXACT, SIMILAR, PATTERN = MATCH_LEVELS = ("exact", "similar", "pattern")
CANDIDATES = 15  # compared in full, whatever the size of the store
QUOTE_CANDIDATES, WORD_CANDIDATES = 8, 6
RELATED = 0.3  # the similarity at which another error is worth showing as background
RELATED_WORDS, SAME_WORDS = 0.4, 0.8  # shares of a text's words that an entry holds
QUOTED = 0.85  # the share of an error's words that a sentence must hold to be quoting it
_VAGUE_CATEGORIES = ("", "runtime", "build")

# For `OwnNames`
_ABOUT_MODULES = ("module_not_found", "missing_export", "missing_attribute/module")
_SOURCE_FOLDERS = (".", "src", "lib", "apps", "packages")
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "go.mod")
_DECLARED_NAME = r"""(?m)(?:"name": *"|^name *= *["']|^module +)([^\s"']+)"""

# For `is_from_another_program`
_PREPARING = ("cd", "echo", "export", "set", "source", ".")
# These run programs that the command line does not name.
_RUNNERS = ("npm", "pnpm", "yarn", "bun", "make", "just", "task", "tox", "nox", "docker")


class Found(NamedTuple):
    """An entry that matches, how closely (`level`), and why."""

    entry: Entry
    catalog: Catalog
    stored: Diagnosis  # of the entry's error; empty if it has none
    level: str
    similarity: float
    why: str
    by_name: bool = False  # asked for by its id or topic


class Situation(NamedTuple):
    """The error at hand, with the command that gave it and the project that it ran in."""

    diagnosis: Diagnosis
    command: str = ""
    project: str = ""


class OwnNames:
    """The names of the project's own modules, by its files and manifests.

    An error's text cannot tell `No module named 'billing'` from a package that is not installed.
    The files are read only once an error is about a module.
    """

    def __init__(self, root: str) -> None:
        self._root = root

    def masked_in(self, diagnosis: Diagnosis) -> Diagnosis:
        """The diagnosis with one placeholder for any of the project's own modules."""
        return diagnosis._replace(statements=tuple(map(self._masked, diagnosis.statements)))

    def _masked(self, error: Statement) -> Statement:
        if error.condition not in _ABOUT_MODULES:
            return error
        return error._replace(subjects=tuple(OWN if self._has(s) else s for s in error.subjects))

    def _has(self, module: str) -> bool:
        starts = (module[: end.start()] for end in re.finditer(r"[./]|$", module))
        return not self._names.isdisjoint(starts)

    @cached_property
    def _names(self) -> set[str]:
        names: set[str] = set()
        for folder in _SOURCE_FOLDERS:
            with suppress(OSError):
                files = os.listdir(os.path.join(self._root, folder))
                names.update(os.path.splitext(name)[0] for name in files)
        for manifest in _MANIFESTS:
            path = os.path.join(self._root, manifest)
            with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
                names.update(re.findall(_DECLARED_NAME, file.read())[:1])
        # A folder called `redis` is more likely to hold that service's settings than a module.
        return {name.lower() for name in names} - WELL_KNOWN


def find_matches(
    corpus: Corpus, text: str, situation: Situation, output: Output, own: OwnNames
) -> list[Found]:
    """The entries that may explain an error, each once, at the best level that it reaches.

    They are in no order. Entries whose advice was withdrawn are left out.
    """
    corpus.update()
    diagnosis = situation.diagnosis
    unasked = (
        *(_unless_another_code(text, found) for found in _by_quote(corpus, diagnosis, output)),
        *_by_error(corpus, diagnosis, own),
        *(_unless_another_code(text, found) for found in _by_words(corpus, text, diagnosis)),
    )
    best: dict[tuple[str, str], Found] = {}
    for found in (
        *_by_name(corpus, text.strip()),
        *_by_fingerprint(corpus, diagnosis),
        *(found for found in unasked if corpus.may_offer(found.catalog, found.entry)),
    ):
        if not found.by_name and (doubt := _doubt(situation, found)):
            found = found._replace(level=PATTERN, why=doubt)
        key = found.catalog.store.path, found.entry.id
        if key not in best or MATCH_LEVELS.index(found.level) < MATCH_LEVELS.index(best[key].level):
            best[key] = found
    return [found for found in best.values() if not found.entry.is_withdrawn]


def is_from_another_program(diagnosis: Diagnosis, command: str, stored: Sequence[str]) -> bool:
    """Whether an error only looks like an entry's, because another program printed it.

    `error: unknown option '--watch'` is the same text from every program, with another fix for
    each. So this is true if any program might print the message, and none of the entry's `stored`
    commands runs the program that `command` does.
    """
    if not (command and stored and diagnosis.statements):
        return False
    error = diagnosis.statements[0]
    if error.speaker or not any_program_may_say(error):
        return False
    ours, *theirs = map(_programs, (command, *stored))
    return bool(ours) and all(programs and programs.isdisjoint(ours) for programs in theirs)


def _doubt(situation: Situation, found: Found) -> str:
    """Why an entry whose words match is still only background, if it is."""
    if is_from_another_program(situation.diagnosis, situation.command, found.entry.commands):
        return "another program's error"
    if found.level == SIMILAR and holds_only_a_wrapper(situation.diagnosis, found.stored):
        return "the same headline, with no cause stored"
    return ""


def _unless_another_code(text: str, found: Found) -> Found:
    """The match, as mere background if the text gives numbered codes and none is the entry's.

    Matching by lines or by words passes over numbers, yet `exit code 127` is not `exit code 137`.
    """
    errors = found.stored.statements[:1] if found.level == SIMILAR else ()
    stored = {figure[1:] for error in errors for figure in error.figures if figure[0] == "#"}
    if stored and (given := numbered_codes(text)) and stored.isdisjoint(given):
        return found._replace(level=PATTERN, why="the same words, with another code")
    return found


def _by_name(corpus: Corpus, name: str) -> Iterator[Found]:
    for entry, catalog in corpus.by_name(name):
        why = "its id" if entry.id == name else "its topic"
        yield Found(entry, catalog, _stored(entry, catalog), EXACT, 1.0, why, by_name=True)


def _by_fingerprint(corpus: Corpus, diagnosis: Diagnosis) -> Iterator[Found]:
    """The entries that store this very error; in each store, those that were seen last."""
    for catalog in corpus.catalogs if diagnosis.fingerprint else ():
        same = catalog.with_key("error", diagnosis.fingerprint)
        for entry in sorted(same, key=lambda entry: entry.last_seen, reverse=True)[:CANDIDATES]:
            if corpus.viewer.is_for_here(catalog.store, audience_of(entry)):
                stored = _stored(entry, catalog)
                similarity = compare(diagnosis, stored).similarity
                yield Found(entry, catalog, stored, EXACT, similarity, "the same error")


def _by_quote(corpus: Corpus, diagnosis: Diagnosis, output: Output) -> Iterator[Found]:
    """Entries whose error stands in the output, line for line."""
    probes = output.probes()
    filed = [
        (entry, catalog, _stored(entry, catalog))
        for catalog in corpus.catalogs
        for entry in catalog.with_probes(probes, QUOTE_CANDIDATES)
    ]
    if diagnosis.fingerprint:  # those that share it are exact already
        filed = [each for each in filed if each[-1].fingerprint != diagnosis.fingerprint]
    shares = shares_quoted(output, [(entry.error, stored) for entry, _, stored in filed])
    for (entry, catalog, stored), share in zip(filed, shares, strict=True):
        if share:
            yield Found(entry, catalog, stored, SIMILAR, share, "its lines are in the output")


def _by_error(corpus: Corpus, diagnosis: Diagnosis, own: OwnNames) -> Iterator[Found]:
    """The entries that share the error's rarest terms, each compared with it in full."""
    masked = own.masked_in(diagnosis)
    for entry, catalog in corpus.by_error(diagnosis_terms(diagnosis), CANDIDATES):
        stored = _stored(entry, catalog)
        likeness = compare(masked, own.masked_in(stored))
        if not stored.fingerprint:
            likeness = max(likeness, _compare_with_words(diagnosis, entry))
        same, similarity = likeness
        if same and diagnosis.fingerprint and diagnosis.fingerprint == stored.fingerprint:
            yield Found(entry, catalog, stored, EXACT, similarity, "the same error")
        elif same:
            why = "the same error in other words" if stored.fingerprint else "describes this error"
            yield Found(entry, catalog, stored, SIMILAR, similarity, why)
        elif why := _background(diagnosis, stored, similarity):
            yield Found(entry, catalog, stored, PATTERN, similarity, why)


def _background(ours: Diagnosis, theirs: Diagnosis, similarity: float) -> str:
    """Why an entry about another error is still worth a look, if it is."""
    if ours.sub_category and ours.sub_category == theirs.sub_category:
        return f"another {ours.sub_category.replace('_', ' ')} error"
    if similarity >= RELATED:
        return "a related message"
    is_kin = ours.technology == theirs.technology != "" and ours.category == theirs.category
    if is_kin and (ours.category not in _VAGUE_CATEGORIES or similarity >= RELATED / 2):
        return f"another {ours.category} error in {ours.technology}"
    return ""


def _by_words(corpus: Corpus, text: str, diagnosis: Diagnosis) -> Iterator[Found]:
    """Entries that hold the words of a description, or of an error's key line."""
    short = len(text) <= LONGEST_NAME and "\n" not in text.strip()
    printed = diagnosis.error_type or diagnosis.code or diagnosis.locations
    described = short and not printed
    asked = text[:2000] if short or not diagnosis.key_lines else diagnosis.key_line
    written = {word.term: word.text for word in words(asked)}
    weights = {term: prior(term) * corpus.rarity(term, WORDS) for term in written}
    for profile, catalog, _ in islice(corpus.search(weights, WORDS), WORD_CANDIDATES):
        held = [term for term in weights if term in profile.places]
        share = sum(weights[term] for term in held) / sum(weights.values())
        if share < RELATED_WORDS or len(held) < min(2, len(weights)):
            continue
        if entry := catalog.get(profile.id):
            prominent = sum(profile.places[term] != BODY for term in held)
            level = SIMILAR if described and share >= SAME_WORDS and prominent >= 3 else PATTERN
            why = ", ".join(written[term] for term in sorted(held, key=lambda t: -weights[t])[:5])
            similarity = share if described else share / 2
            yield Found(entry, catalog, _stored(entry, catalog), level, similarity, why)


def _stored(entry: Entry, catalog: Catalog) -> Diagnosis:
    return (catalog.diagnosis(entry.id) if entry.error else None) or Diagnosis()


def _compare_with_words(found: Diagnosis, entry: Entry) -> Likeness:
    """How like the error are the sentences of an entry that stores none, but may quote one."""
    if not found.statements:
        return Likeness()
    error = found.statements[0]
    words_by_passage = {text: _words_of(text) for text in passages(entry)}
    is_universal = condition_named(error.condition).reach == ANYWHERE
    one_stack = is_universal or not are_rivals(found.technology, entry.tech)
    said = set[str]().union(*words_by_passage.values())
    about_it = all(subject == OWN or subject in said for subject in error.subjects)
    best = Likeness()
    for passage, held in words_by_passage.items():
        share = _share(error, held)
        same = about_it and one_stack and _states(error, passage, share)
        best = max(best, Likeness(same, (0.9 if same else 0.6) * share))
    return best


def _states(error: Statement, passage: str, share: float) -> bool:
    """Whether a sentence or a quotation, read as if it were an error message, is this one."""
    if specificity(error) < 1:
        return False
    if names_one_error(error.code) and error.code.lower() in _words_of(passage):
        return True
    if not error.condition and share < QUOTED:
        return False
    theirs = _as_error(passage)
    if theirs.condition and theirs.condition == error.condition:
        if theirs.subjects and not set(theirs.subjects) <= {*error.subjects, OWN}:
            return False
        same_thing = theirs._replace(subjects=error.subjects)  # the entry names it somewhere
        if compare_statements(error, same_thing, one_stack=True).same:
            return True
    telling = substance(error.words) + 2 * has_telling_type(error)
    # "Permission denied" is quoted by many entries: a short error must be most of the sentence.
    return share >= QUOTED and telling >= max(2, min(3, 0.6 * substance(theirs.words)))


@lru_cache(maxsize=2000)
def _as_error(passage: str) -> Statement:
    return read_error(passage).statement


def _share(error: Statement, held: frozenset[str]) -> float:
    """The share of the error's words, by weight, that a passage holds."""
    weights = {word: weight(word) for word in error.words}
    if has_telling_type(error):
        weights[error.error_type.lower()] = 0.5 if substance(error.words) >= 3 else 2.0
    shared = sum(value for word, value in weights.items() if word in held)
    return shared and shared / sum(weights.values())


@lru_cache(maxsize=2000)
def _words_of(passage: str) -> frozenset[str]:
    """All the words of a passage, names included, both as written and as stems."""
    plain = re.sub(r"n['’]t\b|\bunable\b", " not", passage.lower())
    written = re.findall(r"[\w@-]+(?:[./][\w-]+)*", plain)
    written += [part for word in written if "." in word for part in word.split(".")]
    return frozenset((*written, *map(stem, written)))


def _programs(line: str) -> set[str]:
    """The programs that a line runs, such as `vite` for `npx vite | tail`; none if it hides any."""
    commands = shell.split(line)
    programs = set()
    for before, command in zip([None, *commands], commands, strict=False):
        if command.program in ("", *_PREPARING) or (before and before.then.startswith("|")):
            continue
        inner = shell.layers(command)[-1]
        last = (launched_by([inner]) or [inner])[-1]
        is_script = inner.program in _RUNNERS and len(last.words) < 2  # as in `pnpm build`
        if is_script or last.program in _RUNNERS or last.program.endswith(".sh"):
            return set()
        programs.add(last.program)
    return programs
