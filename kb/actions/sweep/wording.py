"""The names and paths in an entry's rule, fix, `code` and lints, and the mend when they go."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from kb.actions.sweep.losses import MovedTo
from kb.core import lints
from kb.core.text import kb_command
from kb.lint.examples import faults_of
from kb.model.entry import Entry
from kb.model.review.definitions import Loss
from kb.model.review.reliance import (
    mentions,
    names_in_code,
    names_in_prose,
    paths_in_prose,
    renamed,
    texts_in,
    warns_against,
)
from kb.model.upkeep import Finding, with_new_names

_NOT_PATTERNS = ("files", "ignores", "needs", "language")  # of a lint's keys


class Mend(NamedTuple):
    """How to mend one text of an entry.

    `gone` has each name or path that the code has lost, with its new name or "". `options` are
    those of `kb edit` that put the new names in.
    """

    gone: dict[str, str]
    options: Sequence[str]
    needs_a_person: bool


def names_of(entry: Entry) -> set[str]:
    """The identifiers in an entry's rule, fix, `code` and lints."""
    matched = names_in_code("\n".join([*_code_of(entry), *map(_pattern_of, entry.lint)]))
    return matched.union(*map(names_in_prose, _advice_of(entry).values()))


def paths_of(entry: Entry) -> set[str]:
    """All that may be a path in an entry's rule and fix."""
    return paths_in_prose("\n".join(_advice_of(entry).values()))


def stale_wording(
    entry: Entry, paths: MovedTo, names: Mapping[str, Loss], files: Iterable[str]
) -> Iterator[Finding]:
    """One finding, if any of the lost `paths` and `names` matter to the entry.

    Its command puts in the new names. Where there is none, it marks the entry for review.
    `files` are the project's, which tell a lint's language.
    """
    mends = [*_in_advice(entry, paths, names), *_in_code(entry, names)]
    mends += _in_lints(entry, names, files)
    options = [option for mend in mends for option in mend.options]
    if any(mend.needs_a_person for mend in mends) and not entry.needs_review:
        options.append("--needs-review")
    if options:
        gone = {old: [new] if new else [] for mend in mends for old, new in mend.gone.items()}
        message = f"Names code that no longer exists: {with_new_names(gone)}."
        yield Finding("missing_names", [entry.id], message, kb_command("edit", entry.id, *options))


def _advice_of(entry: Entry) -> dict[str, str]:
    """An active entry's rule and fix, by key. A draft's rule is left out, as it is a quotation."""
    keys = ("fix",) if entry.draft else ("rule" if entry.rule else "title", "fix")
    return {key: getattr(entry, key) for key in keys if entry.status == "active"}


def _code_of(entry: Entry) -> tuple[str, ...]:
    return entry.code if entry.status == "active" else ()


def _pattern_of(lint: dict[str, Any]) -> str:
    return "" if lints.fault_of(lint) else "\n".join(texts_in(lints.pattern_of(lint)))


def _in_advice(entry: Entry, paths: MovedTo, names: Mapping[str, Loss]) -> Iterator[Mend]:
    for key, text in _advice_of(entry).items():
        lost = {name: names[name] for name in names_in_prose(text) & names.keys()}
        for path in paths_in_prose(text) & paths.keys():
            lost[path] = Loss(paths[path][0] if len(paths[path]) == 1 else "", was_declared=True)
        gone = _that_matter(entry, text, lost)
        options = (f"--{key}", renamed(text, gone)) if any(gone.values()) else ()
        yield Mend(gone, options, not all(gone.values()))


def _in_code(entry: Entry, names: Mapping[str, Loss]) -> Iterator[Mend]:
    for code in _code_of(entry):
        if gone := _gone_from_pattern(entry, code, names):
            adding = ("--code", renamed(code, gone)) if all(gone.values()) else ()
            yield Mend(gone, ("--remove-code", code, *adding), not adding)


def _in_lints(entry: Entry, names: Mapping[str, Loss], files: Iterable[str]) -> Iterator[Mend]:
    for lint in entry.lint:
        if gone := _gone_from_pattern(entry, _pattern_of(lint), names):
            mended = all(gone.values()) and _lint_with(lint, gone, files)
            options = ("--remove-lint", lints.key_of(lint), "--lint", mended) if mended else ()
            yield Mend(gone, options, not mended)


def _gone_from_pattern(entry: Entry, pattern: str, names: Mapping[str, Loss]) -> dict[str, str]:
    """The lost names in a `code` item or a lint's pattern, each with its new name or "".

    Such a pattern describes bad code, which is meant to go. So only a name that the project itself
    declared counts, such as a function's or a class's.
    """
    lost = {name: names[name] for name in names_in_code(pattern) & names.keys()}
    return _that_matter(entry, pattern, {name: x for name, x in lost.items() if x.was_declared})


def _that_matter(entry: Entry, text: str, lost: Mapping[str, Loss]) -> dict[str, str]:
    """Those of a text's lost names that make it stale, each with its new name or "".

    What a lesson forbids is meant to go. That matters only if it lives on under another name,
    and not under the one that the lesson recommends.
    """
    patterns = "\n".join([*entry.code, *map(_pattern_of, entry.lint)])

    def matters(name: str, loss: Loss) -> bool:
        if loss.new and mentions(text, loss.new):  # it tells of the rename itself
            return False
        if warns_against(entry.advice, name) or warns_against(text, name):
            is_the_remedy = mentions(f"{entry.advice}\n{entry.fix}", loss.new)
            return loss.was_declared and bool(loss.new) and not is_the_remedy
        return loss.was_declared or not mentions(patterns, name)

    return {name: loss.new for name, loss in sorted(lost.items()) if matters(name, loss)}


def _lint_with(lint: dict[str, Any], new_names: Mapping[str, str], files: Iterable[str]) -> str:
    """A lint with new names, as JSON, or "" if `kb edit` would refuse it.

    A new error needs an example. A simple pattern, without its wildcards, is one.
    """
    new = {k: v if k in _NOT_PATTERNS else renamed(v, new_names) for k, v in lint.items()}
    if lints.level_of(new) == lints.ERROR and "fires_on" not in new:
        code = re.sub(r"\$+[A-Z_0-9]*", "x", str(new.get("match", {}).get("pattern", "")))
        text = re.sub(r"\\b|\\s[*?]|\\(?=\W)|^\^", "", new.get("regex", ""))
        new["fires_on"] = [code or text]
    return "" if faults_of(new, files) else json.dumps(new, default=str)
