"""The terms under which an entry is indexed, so that an error can find it.

They are apart from `document` because reading errors needs tables that a preflight never loads.
"""

from __future__ import annotations

import re

from kb.diagnose.result import OWN, Diagnosis, Statement
from kb.diagnose.statement import read_error
from kb.diagnose.tokens import GENERIC_WEIGHT, stem, weight
from kb.diagnose.words import FILLERS, TROUBLE
from kb.model.entry import Entry

_MOST_PASSAGES = 8
_LONGEST_PART = 600  # characters read from each part of an entry


def error_terms(entry: Entry, diagnosis: Diagnosis | None) -> list[str]:
    """The terms to index for an entry, given the diagnosis of its stored error.

    If it has none, or one too vague to identify a mistake, its sentences are read as errors too.
    """
    terms = diagnosis_terms(diagnosis) if diagnosis else []
    if diagnosis and diagnosis.fingerprint:
        return terms
    return terms + [term for passage in passages(entry) for term in _terms_of_passage(passage)]


def diagnosis_terms(diagnosis: Diagnosis) -> list[str]:
    """The terms of a diagnosed error: its telling words, its type and its code.

    A sign marks the other kinds, so that they match only their like: "=yaml" for what it is about,
    "!module_not_found" for what went wrong, and "~" before its technology and category.
    """
    terms = [term for statement in diagnosis.statements for term in _terms(statement)]
    return [*terms, f"~{diagnosis.technology}/{diagnosis.category}"] if terms else []


def passages(entry: Entry) -> list[str]:
    """The first few quotations and sentences of an entry, any of which may state its error."""
    parts = (entry.title, entry.what, entry.cause, entry.rule)
    text = "\n\n".join(part[:_LONGEST_PART] for part in parts)
    quotations = [a or b for a, b in re.findall(r'`([^`]{12,})`|"([^"]{12,})"', text)]
    sentences = re.split(r"\n\n|(?<=[a-z]{2}[.!?])\s+(?=[A-Z])", text)
    texts = dict.fromkeys(" ".join(part.split()) for part in (*quotations[:3], *sentences))
    return list(filter(None, texts))[:_MOST_PASSAGES]


def _terms_of_passage(text: str) -> list[str]:
    """The terms of a sentence.

    Reading it as an error is slow, so one with no sign of trouble gives only its words.
    """
    words = re.findall(r"[\w-]+", text.lower())
    if not TROUBLE.isdisjoint(words) or re.search(r"n't|: |\d{3}|[A-Z]{4}|Error|Exception", text):
        return _terms(read_error(text).statement)
    stems = (stem(word) for word in words if word not in FILLERS)
    return [word for word in stems if weight(word) > GENERIC_WEIGHT]


def _terms(statement: Statement) -> list[str]:
    terms = [word for word in statement.words if weight(word) > GENERIC_WEIGHT]
    terms += [statement.error_type.lower(), statement.code.lower(), *statement.names[:4]]
    terms += [f"={subject}" for subject in statement.subjects if subject != OWN]
    if statement.condition:
        terms.append(f"!{statement.condition}")
    return [term for term in terms if term]
