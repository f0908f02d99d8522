"""Reduce one error message to a Statement: the parts that tell it from other errors.

Paths, ids and the project's own names are masked, so one mistake gives one statement on every
machine.
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from kb.diagnose import subjects
from kb.diagnose.conditions import LOOSE, Condition, Slots, condition_named, find_condition
from kb.diagnose.lines import is_third_party
from kb.diagnose.result import OWN, Statement
from kb.diagnose.tokens import (
    CODE,
    DATA,
    NAME,
    NUMBER,
    PATH,
    TYPE,
    WORD,
    Token,
    is_common,
    last_part,
    stem,
    substance,
    tokenise,
)
from kb.diagnose.words import ADVICE, BROAD_CODES, BROAD_TYPES, CANNOT, ERRNO_CODES, FILLERS

ASSERTION, TEST, NOT_FOUND = "assertion_failed", "test_failed", "not_found"  # conditions
MASK = "<*>"  # one mask for all: an id may look like a name here and like a number there

_SENTENCE = re.compile(r"[.?!;,] +\(?| \(| - |  +")
_FULL_STOP = re.compile(r"[.!?] ")
_LINK = re.compile(r"[:;.!] | - |\b(?:because|due to|caused by) ")
# Patterns left as text are compiled only when a message needs them, which keeps start-up short.
_RULE = (
    r"(?:\s\s(@?[a-z][\w/-]+)|\s\[((?:-W|SC|[a-z])[\w/=,+.-]+)\]|\s\(([a-z]+(?:[-/][a-z]+)+)\))$"
)
_STATUS = (
    r"(?i)(?:\b(?:status|http\S{0,6}|code|error|returned|response|responded with)\W{1,3}"
    r"([45]\d\d)\b(?![.:]\d)|\b([45]\d\d)\W{1,3}(?:bad |unauth|forbid|not |too |internal|service"
    r"|gateway|client |server |conflict|unproc|method )|\b(?:sqlstate\W{1,2}|error )(\d\w{3,4})\b)"
    r"|\b(Os\(\d+\))"
)
# What runners print around a test's name: times, positions, numbering, verdicts and rules.
_TEST_MARKS = r"""(?x)
      \(?\b[\d.]+\ ?(?:m?s|sec\w*)\b\)? | Time\ elapsed | \[[^][]*(?:\d|failed)[^][]*\] | :\d+
    | \S+\.\w+:: | ^\d+\) | ^not\ ok\ \d* | ^Subtest | ^test\  | Failed\ test | \(fail\)
    | \b(?:FAIL\w*|ERROR|stdout)\b | (?:Failure|Error): | [-_.─]{3,} | \ -\  | [●✖✕✘<!':]"""
_ARTICLES = ("a", "an", "the")
_REWORDED = {*_ARTICLES, *(phrase.split()[-1] for phrase in CANNOT)}


class Reading(NamedTuple):
    """A message's statement, and its text with names, paths and numbers masked."""

    statement: Statement
    masked: str


@lru_cache(maxsize=2048)
def read_error(
    message: str, detail: str = "", located: bool = False, in_library: bool = False
) -> Reading:
    """The statement that an error message makes, with the `detail` from the lines under it.

    The message has already lost its line's prefix and position. `located` says that it had a
    position, and `in_library` that the error arose inside an installed library.
    """
    headline, code = _without_rule(message, located)
    advised = re.findall(r"(?i)\brun `(\w[^`]* [^`]*)`", headline)  # it names the tool at fault
    headline = _without_advice(headline)
    text = f"{headline.rstrip(':')}: {_without_advice(detail)}" if detail else headline
    tokens = _plain_wording(list(tokenise(text)))
    in_headline = sum(token.start < len(headline) for token in tokens)
    condition, slots = _condition(text, tokens, in_headline)
    tokens = subjects.with_names(text, tokens, slots)
    error_type = _error_type(tokens[:in_headline])
    if condition.name == "connection_refused":
        about = subjects.services(text)
    elif slots or condition.reach != LOOSE:
        in_library = in_library or is_third_party(headline)
        about = subjects.subjects_in_slots(tokens, slots, in_library=in_library)
    else:
        in_program = located or _is_telling(error_type)
        about = subjects.missing_things(tokens, in_program=in_program)
        about = about or subjects.packages(text)
        if not (condition.name or in_program) and subjects.says_absent(tokens):
            condition = condition_named(NOT_FOUND)
    words = _words(tokens[:in_headline])
    names = (subjects.name_of(token) for token in tokens if token.kind in (NAME, PATH))
    codes = (token.text for token in tokens[:in_headline] if token.kind == CODE)
    statement = Statement(
        words=_stems(words),
        clauses=_clause_starts(text, words),
        asides=_first_sentence(text, words),
        detail=_stems(_words(tokens[in_headline:], kinds=(WORD, CODE, TYPE))),
        names=tuple(dict.fromkeys(filter(None, names))),
        kept=(*subjects.kept_names(tokens, slots, condition), *advised),
        figures=() if slots and subjects.takes_any_name(condition) else subjects.figures(text),
        subjects=tuple(dict.fromkeys(about)),
        error_type=error_type,
        code=code or next(codes, "") or _status(headline),
        condition=condition.name,
    )
    return Reading(statement, _masked(headline, tokens[:in_headline]))


def read_test(heading: str) -> Reading:
    """The statement for the heading of a failed test. Its subject is the test's name."""
    name = " ".join(re.sub(_TEST_MARKS, " ", heading).split())
    about = (name.lower(),) if any(map(str.isalpha, name)) else ()
    return Reading(Statement(subjects=about, condition=TEST), name)


def named_subjects(statement: Statement) -> set[str]:
    """The packages, commands or services that an error is about, without the project's own."""
    return set(statement.subjects) - {OWN}


def is_known(statement: Statement) -> bool:
    """Whether the error matches a row of conditions.py that stands for one particular error."""
    return condition_named(statement.condition).reach != LOOSE


def any_program_may_say(statement: Statement) -> bool:
    """Whether the message means something else in each program, as "invalid configuration" does."""
    if statement.condition == "unknown_option":
        return True
    is_marked = statement.error_type or statement.code or named_subjects(statement)
    says = substance(statement.words + statement.detail)
    return not (is_marked or is_known(statement) or statement.condition == TEST) and says < 4


def has_telling_type(statement: Statement) -> bool:
    """Whether its type narrows the error down, as `KeyError` does and `Error` does not."""
    return _is_telling(statement.error_type)


def _is_telling(error_type: str) -> bool:
    return bool(error_type) and error_type.lower() not in BROAD_TYPES


def names_one_error(code: str) -> bool:
    """Whether a code stands for one mistake, as `TS2345` does, and `404` and `ENOENT` do not."""
    status = len(code) == 3 and code.isdigit()
    return bool(code) and not (status or code in BROAD_CODES or code in ERRNO_CODES)


@lru_cache(maxsize=1024)  # recall asks again for each pair that it compares
def specificity(statement: Statement) -> float:
    """How much a statement says, as about a count of its informative words.

    Below 1 it could be any failure.
    """
    known = is_known(statement) or statement.condition == TEST
    coded = bool(statement.code) and statement.condition != ASSERTION
    named = bool(named_subjects(statement))
    return substance(statement.words) + known + coded + named + 2 * has_telling_type(statement)


def _condition(text: str, tokens: list[Token], in_headline: int) -> tuple[Condition, Slots]:
    """What the table knows of the headline, or else of the headline with its detail."""

    def is_grammar(at: int) -> bool:
        return subjects.is_grammar(text, tokens[at])

    phrase = [_phrase_word(token) for token in tokens]
    condition, slots = find_condition(phrase[:in_headline], is_grammar)
    if condition.name or in_headline == len(tokens):
        return condition, slots
    return find_condition(phrase, is_grammar)


def _plain_wording(tokens: list[Token]) -> list[Token]:
    """Drop articles, and spell every negation one way."""
    plain: list[Token] = []
    for token in tokens:
        word = "" if token.quoted else token.text.lower().replace("’", "'")
        if word.isalpha() and word not in _REWORDED:
            plain.append(token)
        elif plain and f"{plain[-1].text.lower()} {word}" in CANNOT:
            plain[-1] = plain[-1]._replace(kind=WORD, text="cannot", end=token.end)
        elif word in CANNOT:
            plain.append(token._replace(kind=WORD, text="cannot"))
        elif word[1:].endswith("n't"):
            plain += (token._replace(kind=WORD, text=part) for part in (word[:-3], "not"))
        elif word.endswith("'s") and is_common(word[:-2]):
            plain.append(token._replace(kind=WORD, text=token.text[:-2]))
        elif word not in _ARTICLES:
            plain.append(token)
    return plain


def _without_rule(message: str, located: bool) -> tuple[str, str]:
    """Part a linter's message from the name of the rule at its end."""
    rule = re.search(_RULE, message) if located or "  " in message else None
    if rule and (located or "-" in (rule[1] or "")):
        return message[: rule.start()].rstrip(), rule[rule.lastindex or 0]
    return message, ""


def _without_advice(message: str) -> str:
    """Cut at "Did you mean" and the like, which changes with the version and the project."""
    for boundary in _SENTENCE.finditer(message, 12):
        said, rest = message[: boundary.start()], message[boundary.end() :].lower()
        if rest.startswith(ADVICE):
            # In "A library is missing. Please install zlib", only the advice names it.
            is_needed = "install" in rest and all(token.kind == WORD for token in tokenise(said))
            return message if is_needed else said
    return message


def _first_sentence(message: str, words: list[Token]) -> int:
    """How many words it takes to reach the end of a sentence that says enough on its own."""
    for count, (last, following) in enumerate(pairwise(words), 1):
        has_ended = _FULL_STOP.search(message[last.end : following.start])
        if has_ended and substance(_stems(words[:count])) >= 3:
            return count
    return len(words)


def _clause_starts(message: str, words: list[Token]) -> tuple[int, ...]:
    """The positions of the words that open a new link in a chain such as "deploy: upload: full"."""
    pairs = enumerate(pairwise(words), 1)
    plain = re.sub(r"\([^()]*\)", lambda aside: "_" * len(aside[0]), message)
    return tuple(at for at, (last, word) in pairs if _LINK.search(plain, last.start, word.start))


def _stems(words: list[Token]) -> tuple[str, ...]:
    return tuple(stem(token.text.lower()) for token in words)


def _words(tokens: list[Token], kinds: tuple[str, ...] = (WORD,)) -> list[Token]:
    return [token for token in tokens if token.kind in kinds and token.text.lower() not in FILLERS]


def _phrase_word(token: Token) -> str:
    if token.kind == PATH and ".so" in token.text:
        return subjects.name_of(token)
    return (last_part(token.text).lstrip("_") if token.kind == TYPE else token.text).lower()


def _error_type(tokens: list[Token]) -> str:
    """Wrappers come first in a message, so the last type that says something is the cause."""
    types = [last_part(token.text).lstrip("_") for token in tokens if token.kind == TYPE]
    telling = [name for name in types if _is_telling(name)]
    return (telling or types or [""])[-1]


def _status(message: str) -> str:
    """An HTTP status, or the number that a database or Windows gives an error."""
    if "[WinError " in message:  # its words are in the user's language
        return "WinError " + message.partition("[WinError ")[2].partition("]")[0][:12]
    match = re.search(_STATUS, message) if re.search(r"\d[\d)]", message) else None
    return match[match.lastindex or 0] if match else ""


def _masked(message: str, tokens: list[Token]) -> str:
    pieces, done = [], 0
    for token in tokens:
        if token.kind in (NAME, PATH, NUMBER, DATA):
            pieces += [message[done : token.start], MASK]
            done = token.end
    return " ".join("".join([*pieces, message[done:]]).split())
