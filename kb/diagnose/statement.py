"""Reduce one error message to a statement: what is left when the machine and project are masked."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from kb.diagnose.conditions import LOOSE, condition_named, find_condition
from kb.diagnose.result import OWN, Statement
from kb.diagnose.roles import assign_roles, is_grammar, services
from kb.diagnose.tables.names import BROAD_CODES, ERRNO_CODES
from kb.diagnose.tables.words import ADVICE, BROAD_TYPES, CANNOT, FILLERS
from kb.diagnose.tokens import (
    CODE,
    NAME,
    NUMBER,
    PATH,
    SUBJECT,
    TYPE,
    WORD,
    Token,
    last_part,
    tokenise,
)
from kb.diagnose.words import is_common, stem, substance

MAX_TOKENS = 70
MASK = "<*>"  # one mask for all: an id may look like a name here and like a number there

_SENTENCE = re.compile(r"[.?!;,] +\(?| \(| - |  +")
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
_ARTICLES = ("a", "an", "the")


class Reading(NamedTuple):
    statement: Statement
    masked: str


@lru_cache(maxsize=2048)
def read_message(message: str, located: bool = False, in_library: bool = False) -> Reading:
    """Read a message that has lost its line's prefixes and its position."""
    message, code = _without_rule(message, located)
    message = _without_advice(message)
    tokens = _plain_wording(list(islice(tokenise(message), MAX_TOKENS)))
    grammar = {at for at, token in enumerate(tokens) if is_grammar(message, token)}
    condition, slots = find_condition([_phrase_word(token) for token in tokens], grammar)
    tokens, subjects = assign_roles(message, tokens, slots, in_library)
    if condition.name == "connection_refused":
        subjects = services(message)
    words = [t for t in tokens if t.kind in (WORD, SUBJECT) and t.text.lower() not in FILLERS]
    colon = message.rfind(": ", 0, words[-1].start) if words else 0
    statement = Statement(
        words=tuple(stem(token.text.lower()) for token in words),
        last_clause=sum(token.start < colon for token in words),
        asides=_first_sentence(message, words),
        names=tuple(dict.fromkeys(_name(t) for t in tokens if t.kind in (NAME, PATH) and t.text)),
        subjects=tuple(subjects),
        error_type=_error_type(tokens),
        code=code or next((t.text for t in tokens if t.kind == CODE), "") or _status(message),
        condition=condition.name,
    )
    return Reading(statement, _masked(message, tokens))


def has_telling_type(statement: Statement) -> bool:
    return bool(statement.error_type) and statement.error_type.lower() not in BROAD_TYPES


def names_one_error(code: str) -> bool:
    """Whether a code is a compiler's or a linter's, which stands for one mistake."""
    status = len(code) == 3 and code.isdigit()
    return bool(code) and not (status or code in BROAD_CODES or code in ERRNO_CODES)


def specificity(statement: Statement) -> float:
    """How much a statement says, in telling words. Below 1 it could be any failure."""
    known = condition_named(statement.condition).reach != LOOSE
    coded = bool(statement.code) and statement.condition != "assertion_failed"
    named = 0.4 * any(subject != OWN for subject in statement.subjects)  # a rare word, but telling
    return substance(statement.words) + known + coded + named + 2 * has_telling_type(statement)


def _plain_wording(tokens: list[Token]) -> list[Token]:
    """Drop articles, and spell every negation one way."""
    plain: list[Token] = []
    for token in tokens:
        word = "" if token.quoted else token.text.lower().replace("’", "'")
        if plain and f"{plain[-1].text.lower()} {word}" in CANNOT:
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
        if message[boundary.end() : boundary.end() + 24].lower().startswith(ADVICE):
            return message[: boundary.start()]
    return message


def _first_sentence(message: str, words: list[Token]) -> int:
    """How many words it takes to reach the end of a sentence that says enough on its own."""
    stems = tuple(stem(token.text.lower()) for token in words)
    for count, (last, following) in enumerate(pairwise(words), 1):
        between = message[last.end : following.start]
        if any(end in between for end in (". ", "! ", "? ")) and substance(stems[:count]) >= 3:
            return count
    return len(words)


def _phrase_word(token: Token) -> str:
    if token.kind == PATH and ".so" in token.text:
        return _name(token)
    return (last_part(token.text).lstrip("_") if token.kind == TYPE else token.text).lower()


def _name(token: Token) -> str:
    """A path counts by its file name alone, and without a position, as folders differ."""
    if token.kind != PATH:
        return token.text.lower().removesuffix("()")[:80]
    return token.text.replace("\\", "/").rstrip("/").rpartition("/")[2].split(":")[0].lower()[:80]


def _error_type(tokens: list[Token]) -> str:
    """Wrappers come first in a message, so the last type that says something is the cause."""
    types = [last_part(token.text).lstrip("_") for token in tokens if token.kind == TYPE]
    telling = [name for name in types if name.lower() not in BROAD_TYPES]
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
        if token.kind in (NAME, PATH, NUMBER):
            pieces += [message[done : token.start], MASK]
            done = token.end
    end = tokens[-1].end if tokens else 0
    unread = any(map(str.isalnum, message[end:]))  # past MAX_TOKENS, so not masked
    return " ".join("".join([*pieces, message[done : end if unread else None]]).split())
