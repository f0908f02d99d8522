"""Decide from its neighbours whether a word is the project's own name or the error's subject."""

from __future__ import annotations

import re

from kb.diagnose.conditions import KNOWN_SLOT, OWN_SLOT, SUBJECT_SLOT, Slots
from kb.diagnose.result import OWN
from kb.diagnose.tables.names import (
    ALIASES,
    DATA_FILES,
    LIBRARY_PACKAGES,
    OWN_MODULES,
    PORTS,
    THIRD_PARTY,
    WELL_KNOWN,
)
from kb.diagnose.tables.words import ABSENCE, OWN_KINDS, SHARED_KINDS
from kb.diagnose.tokens import NAME, NUMBER, PATH, SUBJECT, TYPE, WORD, Token
from kb.diagnose.words import is_common

_PORT = r"(?i)(?:port[ =:]{1,2}\"?|[a-z\d\]]:|`:`|', )(\d{2,5})\b(?![:.]\d)"
_VERSION = r"(?<=.)(?:[=<>~!@^ (,]|:(?!:)(?<!::)|(?<=\.so)\.|_(?=\d+\.\d))"
_RELEASE = r"[\w.-]+(?: v|, Version=)\d|[\w.-]+:[A-Za-z][\w.-]*:v?\d+\."
_GRAMMAR_ENDINGS = ("ed", "ing", "ion", "ble", "ly", "ous", "ive", "ent")
_PRODUCTS = WELL_KNOWN - {"module", "exports", "process", "require", "global", "buffer", "main"}
_INSTALLED_FILES = (".so", ".dll", ".dylib", ".control")  # the same thing in whichever folder
_SHARED_FILES = (".h", ".hpp", *_INSTALLED_FILES)
_OWN_FILES = (".sh", ".py", ".js", ".ts", ".tsx", ".jsx", ".rb", ".php", ".vue", ".css")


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
