"""Recognise the error that a text states, and give it a category and a severity."""

from __future__ import annotations

import zlib

from kb.diagnose.conditions import condition_named
from kb.diagnose.excerpt import excerpt
from kb.diagnose.key_lines import KeyLine, find_key_lines
from kb.diagnose.lines import find_locations, read_lines
from kb.diagnose.result import OWN, Diagnosis, Statement
from kb.diagnose.shapes import WARNED
from kb.diagnose.statement import has_telling_type, names_one_error
from kb.diagnose.tables.technologies import CATEGORY_OF_KIND
from kb.diagnose.tables.words import OWN_KINDS
from kb.diagnose.technology import detect_technology, technology_named
from kb.diagnose.tokens import stem, substance

NEARBY = 6  # lines on either side of the key line
MAX_SHOWN = 400  # characters of a key line

SEVERITY_OF_CATEGORY = {
    **dict.fromkeys(("runtime", "build", "dependency", "test", "syntax", "network"), "high"),
    **dict.fromkeys(("docker", "database", "memory", "timeout"), "high"),
    **dict.fromkeys(("type", "lint", "edit", "git"), "medium"),
    **dict.fromkeys(("permission", "config"), "low"),
}
_CRITICAL = ("segfault", "out_of_memory", "memory_corruption", "data_loss")


def diagnose(text: str, command: str = "") -> Diagnosis:
    """Diagnose raw output. The command is a clue to the technology, never to the fingerprint."""
    text = excerpt(text)  # what capture stores, so the stored part diagnoses as the whole did
    lines = read_lines(text)
    keys = find_key_lines(lines)
    if not keys:
        return Diagnosis(technology=detect_technology("", "", "", command))
    main = keys[0]
    nearby = lines[max(main.at - NEARBY, 0) : main.at + NEARBY + 1]
    technology = detect_technology(
        lines[main.at].text, "\n".join(line.text for line in nearby), text, command
    )
    stated = bool(main.shape.claim or main.statement.condition or main.statement.code)
    category = category_of(main, technology) if stated else ""
    locations = find_locations(lines, main.at)
    return Diagnosis(
        key_lines=tuple(lines[at].text[:MAX_SHOWN] for at in dict.fromkeys(key.at for key in keys)),
        key_line=main.masked[:MAX_SHOWN],
        fingerprint=_fingerprint(main),
        error_type=main.statement.error_type,
        code=main.statement.code,
        category=category,
        sub_category=condition_named(main.statement.condition).sub_category,
        technology=technology,
        severity=severity_of(main, category) if stated else "",
        locations=tuple(f"{path}:{line}" for path, line in locations),
        files=tuple(dict.fromkeys(path for path, _ in locations)),
        statements=tuple(key.statement for key in keys),
    )


def _needs_names(statement: Statement) -> bool:
    """Whether masking might join two mistakes. Recall still calls them similar, but never one.

    `KeyError: 'x'` says too little without its name, and when an unfamiliar tool misses something
    there is no telling whether the name is the project's own.
    """
    if substance(statement.words) < 2 or statement.condition == "assertion_failed":
        return True
    if condition_named(statement.condition).category == "dependency" and not statement.subjects:
        return True  # one of its names is the package
    if statement.condition or statement.code:
        return OWN in statement.subjects
    absent = set(map(stem, ("found", "unknown", "missing"))) & set(statement.words)
    kinds = set(map(stem, OWN_KINDS)) & set(statement.words)  # each vouches for one name
    return bool(absent) and len(statement.names) > len(kinds)


def _fingerprint(key: KeyLine) -> str:
    statement = key.statement
    names = [name for name in statement.names if sum(map(str.isdigit, name)) < 3]
    names = names if _needs_names(statement) else []
    says = substance(statement.words) + 2 * (
        has_telling_type(statement) or names_one_error(statement.code)
    )
    if key.generic or says + bool(key.shape.claim and (names or statement.subjects)) < 1.5:
        return ""  # "timed out" may be like another error, but it identifies no mistake
    parts = [statement.error_type, statement.code, *statement.words, *statement.subjects, *names]
    data = "\n".join(parts).encode(errors="replace")
    # Two checksums give 64 bits without hashlib, whose import would slow every recall.
    return f"{zlib.crc32(data):08x}{zlib.crc32(data[::-1]):08x}"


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
        return "build" if known == "lint" and compiling and key.shape.claim > WARNED else known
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
    if key.shape.claim == WARNED and not key.shape.prose:
        return "low"
    # A TypeError that stops a program is a runtime error, not a type checker's remark.
    stopped = category == "type" and key.statement.error_type
    return "high" if stopped else SEVERITY_OF_CATEGORY[category]
