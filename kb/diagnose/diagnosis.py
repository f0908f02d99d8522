"""Recognise the error that a text states, and give it a category and a severity."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable
from functools import lru_cache

from kb.diagnose.candidates import KeyLine
from kb.diagnose.conditions import condition_named
from kb.diagnose.excerpt import excerpt
from kb.diagnose.key_lines import find_evidence
from kb.diagnose.lines import find_locations, read_lines, shortened
from kb.diagnose.result import OWN, Diagnosis, Statement
from kb.diagnose.shapes import Claim
from kb.diagnose.statement import NOT_FOUND, has_telling_type, is_known, names_one_error
from kb.diagnose.tables.technologies import CATEGORY_OF_KIND
from kb.diagnose.technology import detect_technology, technology_named
from kb.diagnose.tokens import substance, without_ids

NEARBY = 6  # lines on either side of the key line
MAX_SHOWN = 400  # characters of a key line

SEVERITY_OF_CATEGORY = {
    **dict.fromkeys(("runtime", "build", "dependency", "test", "syntax", "network"), "high"),
    **dict.fromkeys(("docker", "database", "memory", "timeout"), "high"),
    **dict.fromkeys(("type", "lint", "edit", "git"), "medium"),
    **dict.fromkeys(("permission", "config"), "low"),
}
_LOCAL_PACKAGE = r"""(?<!\S)(@?[\w./-]+)@"(?:file|link|workspace):"""
_CRITICAL = ("segfault", "out_of_memory", "memory_corruption", "data_loss")


@lru_cache(maxsize=4)  # a hook diagnoses for the inbox, and then again for recall
def diagnose(text: str, command: str = "") -> Diagnosis:
    """Diagnose raw output. The command is a clue to the technology, never to the fingerprint."""
    text = excerpt(text)  # what capture stores, so the stored part diagnoses as the whole did
    lines = read_lines(text)
    keys, others = find_evidence(lines)
    if not keys:
        return Diagnosis(technology=detect_technology("", "", "", command))
    main = keys[0]
    nearby = lines[max(main.at - NEARBY, 0) : main.at + NEARBY + 1]
    technology = detect_technology(
        lines[main.at].text, "\n".join(line.text for line in nearby), text, command
    )
    error = main.statement
    stated = bool(main.shape.claim or main.guessed or error.condition or error.code)
    category = category_of(main, technology) if stated else ""
    locations = find_locations(lines, main.at)
    shown = dict.fromkeys(at for key in keys for at in (key.at, *key.details))
    return Diagnosis(
        key_lines=tuple(shortened(lines[at].text, MAX_SHOWN) for at in shown),
        key_line=main.masked[:MAX_SHOWN],
        fingerprint=_fingerprint(keys),
        error_type=error.error_type,
        code=error.code,
        category=category,
        sub_category=condition_named(error.condition).sub_category,
        technology=technology,
        severity=severity_of(main, category) if stated else "",
        locations=tuple(f"{path}:{line}" for path, line in locations),
        files=tuple(dict.fromkeys(path for path, _ in locations)),
        statements=tuple(_with_own(key.statement, text) for key in (*keys, *others)),
    )


def _with_own(error: Statement, text: str) -> Statement:
    """A package that the output shows to come from the project's own folders is no subject."""
    own = {name.lower() for name in re.findall(_LOCAL_PACKAGE, text)} if '@"' in text else ()
    return error._replace(
        subjects=tuple(OWN if name in own else name for name in error.subjects),
        cause_about=tuple(name for name in error.cause_about if name not in own),
    )


def _fingerprint(keys: list[KeyLine]) -> str:
    """A checksum of every error stated. Captures that share it are merged, so it errs to differ."""
    main = keys[0]
    if not _identifies(main):
        return ""  # "timed out" may be like another error, but it identifies no mistake
    stated = [key for key in keys if not (main.shape.located and key.shape.located)]
    return _checksum(key.statement for key in (main, *stated))


def pattern_of(diagnosis: Diagnosis) -> str:
    """A fingerprint of the main error and its cause alone, for telling that it is back."""
    return diagnosis.fingerprint and _checksum(diagnosis.statements[:1])


def _checksum(errors: Iterable[Statement]) -> str:
    data = "\n".join(sorted(set(map(_identity, errors)))).encode(errors="replace")
    # Two checksums give 64 bits without hashlib, whose import would slow every recall.
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


def _identifies(key: KeyLine) -> bool:
    error = key.statement
    if key.generic or key.guessed or key.passed:
        return False
    if key.shape.test or has_telling_type(error) or names_one_error(error.code):
        return True
    names_something = bool(key.shape.claim and (error.kept or error.subjects))
    says = substance(error.words + error.detail + error.cause)
    if error.condition == NOT_FOUND:
        return names_something or says >= 3  # "missing files" does not say which
    return says + is_known(error) + names_something >= 1.5


def _identity(error: Statement) -> str:
    # `KeyError: 'x'` says too little without its name, even though that is the project's own.
    says_little = substance(error.words) < 2 and not (error.subjects or is_known(error))
    needs_names = says_little or OWN in error.subjects
    names = (*error.kept, *map(without_ids, error.names if needs_names else ()))
    parts = (error.error_type, error.code, *error.words, *error.detail, *error.subjects, *names)
    return " ".join((error.speaker, *parts, *error.figures, *error.cause, *error.cause_about))


def category_of(key: KeyLine, technology: str) -> str:
    kind = technology_named(technology).kind
    known = condition_named(key.statement.condition).category
    finding = kind in ("linter", "checker") and not key.statement.error_type
    if finding and known in ("", "runtime", "build", "type", "lint"):
        return CATEGORY_OF_KIND[kind]
    compiling = key.shape.located and not key.statement.error_type
    if known == "build" and (key.statement.error_type or "ncaught" in key.shape.message):
        return "runtime"  # an undefined name, in a language that finds out only when it runs
    if known:
        stops_build = known == "lint" and compiling and key.shape.claim > Claim.WARNED
        return "build" if stops_build else known
    if key.statement.error_type and kind not in ("database", "packages", "bundler", "cloud"):
        return "runtime"
    if kind in CATEGORY_OF_KIND:
        return CATEGORY_OF_KIND[kind]
    return "build" if compiling or key.shape.message.startswith("error[") else "runtime"


def severity_of(key: KeyLine, category: str) -> str:
    sub_category = condition_named(key.statement.condition).sub_category
    if sub_category in _CRITICAL:
        return "critical"
    if sub_category == "deprecation":
        return "medium"
    if key.shape.claim == Claim.WARNED and not key.shape.prose:
        return "low"
    # A TypeError that stops a program is a runtime error, not a type checker's remark.
    stopped = category == "type" and key.statement.error_type
    return "high" if stopped else SEVERITY_OF_CATEGORY[category]
