"""The terms under which an entry is found by an error.

They are apart from `document` because reading errors needs tables that a preflight never loads.
"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from kb.core import shell
from kb.core.launchers import launched_by
from kb.diagnose.result import OWN, Diagnosis, Statement
from kb.diagnose.statement import any_program_may_say, read_error
from kb.diagnose.tokens import GENERIC_WEIGHT, stem, weight
from kb.diagnose.words import FILLERS, TROUBLE, WELL_KNOWN

if TYPE_CHECKING:
    from kb.model.entry import Entry


_MOST_PASSAGES = 8
_LONGEST_PART = 600  # characters read from each part of an entry


def error_terms(entry: Entry, diagnosis: Diagnosis | None) -> list[str]:
    """The terms of the entry's error, and of its own words if that identifies nothing."""
    terms = diagnosis_terms(diagnosis) if diagnosis else []
    if diagnosis and diagnosis.fingerprint:
        return terms
    return terms + [term for passage in passages(entry) for term in _terms_of_passage(passage)]


def diagnosis_terms(diagnosis: Diagnosis) -> list[str]:
    terms = [term for statement in diagnosis.statements for term in _terms(statement)]
    return [*terms, f"~{diagnosis.technology}/{diagnosis.category}"] if terms else []


def passages(entry: Entry) -> list[str]:
    """An entry's quotations and sentences."""
    parts = (entry.title, entry.what, entry.cause, entry.rule)
    text = "\n\n".join(part[:_LONGEST_PART] for part in parts)
    quotations = [a or b for a, b in re.findall(r'`([^`]{12,})`|"([^"]{12,})"', text)]
    sentences = re.split(r"\n\n|(?<=[a-z]{2}[.!?])\s+(?=[A-Z])", text)
    texts = dict.fromkeys(" ".join(part.split()) for part in (*quotations[:3], *sentences))
    return list(filter(None, texts))[:_MOST_PASSAGES]


def _terms_of_passage(text: str) -> list[str]:
    """Reading a sentence as an error is slow, so one with no sign of trouble gives only words."""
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


# Which modules are the project's own, by its files and manifests.
#
# An error's text cannot tell `No module named 'billing'` from a package that is not installed.

_ABOUT_MODULES = ("module_not_found", "missing_export", "missing_attribute/module")
_SOURCE_FOLDERS = (".", "src", "lib", "apps", "packages")
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "go.mod")
_DECLARED_NAME = r"""(?m)(?:"name": *"|^name *= *["']|^module +)([^\s"']+)"""


class OwnNames:
    """The files are read only once an error is about a module."""

    def __init__(self, root: str) -> None:
        self._root = root

    def masked_in(self, diagnosis: Diagnosis) -> Diagnosis:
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


# Tell two programs' errors apart by their commands, where the message does not.
#
# `error: unknown option '--watch'` is the same text from every program, with another fix for each.

_PREPARING = ("cd", "echo", "export", "set", "source", ".")
# These run programs that the command line does not name.
_RUNNERS = ("npm", "pnpm", "yarn", "bun", "make", "just", "task", "tox", "nox", "docker")


def is_from_another_program(diagnosis: Diagnosis, command: str, stored: Sequence[str]) -> bool:
    """Whether the message is any program's, and no stored command runs this command's program."""
    if not (command and stored and diagnosis.statements):
        return False
    error = diagnosis.statements[0]
    if error.speaker or not any_program_may_say(error):
        return False
    ours, *theirs = map(_programs, (command, *stored))
    return bool(ours) and all(programs and programs.isdisjoint(ours) for programs in theirs)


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
