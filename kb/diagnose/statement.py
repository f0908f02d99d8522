"""Reduce one error message to a statement: what is left when the machine and project are masked."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from kb.diagnose.conditions import (
    KNOWN_SLOT,
    LOOSE,
    OWN_SLOT,
    SUBJECT_SLOT,
    Slots,
    condition_named,
    find_condition,
)
from kb.diagnose.result import OWN, Statement
from kb.diagnose.tables.names import (
    ALIASES,
    BROAD_CODES,
    DATA_FILES,
    ERRNO_CODES,
    LIBRARY_PACKAGES,
    OWN_MODULES,
    PORTS,
    THIRD_PARTY,
    WELL_KNOWN,
)
from kb.diagnose.tables.words import (
    ABSENCE,
    ADVICE,
    BROAD_TYPES,
    CANNOT,
    FILLERS,
    OWN_KINDS,
    SHARED_KINDS,
)
from kb.diagnose.tokens import (
    CODE,
    NAME,
    NUMBER,
    PATH,
    SUBJECT,
    TYPE,
    WORD,
    Token,
    is_common,
    last_part,
    stem,
    substance,
    tokenise,
)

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

_PORT = r"(?i)(?:port[ =:]{1,2}\"?|[a-z\d\]]:|`:`|', )(\d{2,5})\b(?![:.]\d)"
_VERSION = r"(?<=.)(?:[=<>~!@^ (,]|:(?!:)(?<!::)|(?<=\.so)\.|_(?=\d+\.\d))"
_RELEASE = r"[\w.-]+(?: v|, Version=)\d|[\w.-]+:[A-Za-z][\w.-]*:v?\d+\."
_GRAMMAR_ENDINGS = ("ed", "ing", "ion", "ble", "ly", "ous", "ive", "ent")
_PRODUCTS = WELL_KNOWN - {"module", "exports", "process", "require", "global", "buffer", "main"}
_INSTALLED_FILES = (".so", ".dll", ".dylib", ".control")  # the same thing in whichever folder
_SHARED_FILES = (".h", ".hpp", *_INSTALLED_FILES)
_OWN_FILES = (".sh", ".py", ".js", ".ts", ".tsx", ".jsx", ".rb", ".php", ".vue", ".css")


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


def assign_roles(
    message: str, tokens: list[Token], slots: Slots, in_library: bool
) -> tuple[list[Token], list[str]]:
    """Return the tokens with their final kinds, and the subjects among them."""
    absent = any(token.text.lower() in ABSENCE for token in tokens)
    # What `numpy` lacks is numpy's name, not the project's.
    owners = (_known(tokens[at]) for at, slot in slots.items() if slot == KNOWN_SLOT)
    in_library = in_library or is_third_party(message) or not _PRODUCTS.isdisjoint(owners)
    result, subjects = [], []
    for at, token in enumerate(tokens):
        slot = slots.get(at, "")
        if absent and not slots and (_names_shared_thing(tokens, at) or _is_release(token)):
            slot = SUBJECT_SLOT
        if slot:
            subject = _subject_in(slot, token, in_library)
            subjects += [subject] * bool(subject)
            token = _as_name(token) if subject in ("", OWN) else _as_subject(token, subject)
        elif token.kind == NAME and _is_product(tokens, at):
            token = token._replace(kind=WORD)
        elif token.kind == WORD and _is_own_name(message, tokens, at):
            token = _as_name(token)
        result.append(token)
    return result, list(dict.fromkeys(subjects))


def is_third_party(text: str) -> bool:
    return any(folder in text for folder in THIRD_PARTY)


def is_grammar(message: str, token: Token) -> bool:
    """Whether a token is an everyday word inside a sentence, with nothing to set it apart."""
    if token.kind != WORD or token.quoted or token.text[0] == "-" or _is_unusual(token):
        return False
    before, after = message[: token.start].rstrip(), message[token.end : token.end + 1]
    return bool(before) and not before.endswith((":", "--", "named")) and after != ":"


def services(message: str) -> list[str]:
    """The service that a message about a connection means, by its port or its name."""
    ports = re.findall(_PORT, message)
    known = [PORTS[port] for port in ports if port in PORTS]
    known += [name for name in PORTS.values() if len(name) > 4 and name in message.lower()]
    return known[:1] or [OWN] * bool(ports)


def _subject_in(slot: str, token: Token, in_library: bool) -> str:
    if slot == SUBJECT_SLOT or (slot == KNOWN_SLOT and token.text.endswith(_SHARED_FILES)):
        return _subject(token.text)
    if slot == KNOWN_SLOT and (known := _known(token)) != OWN:
        return known
    is_file = token.kind == PATH or token.text.endswith(DATA_FILES)
    if slot != OWN_SLOT and in_library and token.text and token.kind != NUMBER and not is_file:
        return token.text.lower()
    return OWN if slot == KNOWN_SLOT else ""


def _as_name(token: Token) -> Token:
    return token if token.kind in (PATH, NUMBER) else token._replace(kind=NAME)


def _as_subject(token: Token, subject: str) -> Token:
    versioned = subject in token.text.lower() and re.search(r"\d\.\d", token.text)
    return token._replace(kind=SUBJECT, text=subject if versioned else token.text)


def _known(token: Token) -> str:
    """The well-known name that a token holds, such as a package or the file at a path's end."""
    text = token.text.lower()
    for name in (_subject(text), text.replace("\\", "/").rpartition("/")[2], text.split(".")[0]):
        if name in WELL_KNOWN or name in ALIASES:
            return ALIASES.get(name, name)
    return _library_package(token.text) or OWN


def _library_package(text: str) -> str:
    """`org.slf4j` from `org/slf4j/Logger`: the classes of one library go missing together."""
    *package, name = text.replace("/", ".").split(".")
    is_class = name[:1].isupper() and ".".join([*package, ""]).startswith(LIBRARY_PACKAGES)
    return ".".join(package[:3]).lower() if is_class else ""


def _subject(text: str) -> str:
    """A package, command or option without its version or value; OWN for the project's own."""
    name = text.lower().replace("\\", "/")
    if name.startswith("--"):
        return "--" + re.split("[-=]", name[2:])[0]  # --cov-report comes with --cov
    if name.startswith("-"):
        return name.partition("=")[0].rstrip("0123456789")
    if name.endswith(_INSTALLED_FILES):
        return name.rpartition("/")[2].removesuffix(".control")
    if "node_modules/" in name:
        name = name.rpartition("node_modules/")[2].removeprefix(".bin/")
    if name.count(":") == 2 and re.match(_RELEASE, name):  # group:artifact:version
        return name.rpartition(":")[0]
    if not name or name.startswith((".", "/", "~", "@/", "#", "file:")) or name[1:3] == ":/":
        return OWN
    name = re.split(_VERSION, name, maxsplit=1)[0]
    first = name.partition("/")[0]
    if name in WELL_KNOWN and name not in OWN_MODULES:
        return name
    if first.partition(".")[0] in OWN_MODULES or name.endswith(_OWN_FILES):
        return OWN
    return name if "." in first or first.startswith("@") or name.endswith(".pm") else first


def _is_release(token: Token) -> bool:
    """Whether a name comes with its version, as a published package's does."""
    spaced = " " in token.text or token.text.count(":") == 2
    return token.kind == NAME and spaced and bool(re.match(_RELEASE, token.text))


def _names_shared_thing(tokens: list[Token], at: int) -> bool:
    """Whether this is a library's file, or the X of "plugin X" or "X plugin"."""
    token = tokens[at]
    if token.text.endswith(_INSTALLED_FILES):
        return True
    if token.kind in (NUMBER, TYPE) or not token.text:
        return False
    if token.kind == WORD and not token.quoted and (token.text.isupper() or not _is_unusual(token)):
        return False
    if at and tokens[at - 1].text.lower() in SHARED_KINDS:
        return True
    after = [following.text.lower() for following in tokens[at + 1 : at + 2]]
    return bool(token.quoted and SHARED_KINDS.intersection(after))


def _is_unusual(token: Token) -> bool:
    word = token.text.lower()
    return word in _PRODUCTS or not (is_common(word) or word.endswith(_GRAMMAR_ENDINGS))


def _is_product(tokens: list[Token], at: int) -> bool:
    """Whether a name is a product's, and not a role or a container that was named after it."""
    return tokens[at].text.lower() in _PRODUCTS and tokens[at - 1].text.lower() not in OWN_KINDS


def _is_own_name(message: str, tokens: list[Token], at: int) -> bool:
    token = tokens[at]
    if not at or token.quoted or not token.text[0].isalpha() or not token.text.isascii():
        return False
    if token.text.lower() in WELL_KNOWN or not _is_unusual(token):
        return False
    after_colon = message[: token.start].endswith(": ")
    alone = after_colon and message[token.end : token.end + 1] in ("", ":")
    capitalised = token.text.istitle() and not after_colon and message[token.start - 2] != "."
    return alone or capitalised or tokens[at - 1].text.lower() in OWN_KINDS
