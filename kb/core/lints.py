"""Lints: conditions on a project's code that find an entry's mistake wherever it is made.

A lint is a plain dict, as in the front matter:

    {"files": ["*.py"], "match": {"pattern": "yaml.load($X)"}}

It looks for a structural `match` or a `regex`, or `needs` another file to change too. With `ask` it
finds only a place where the mistake could be, and puts a question.

This module says what a lint means and which files it covers. Hooks load it after every edit, so it
imports almost nothing. The matching is in the package `kb.lint`.
"""

from __future__ import annotations

import json
import re
import zlib
from functools import cache, cached_property

from kb.core import globs, guards, regexes
from kb.core.errors import InvalidData

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    Lint = dict[str, Any]

ERROR, QUESTION = "error", "question"
MAX_CHARACTERS = 20_000  # of one lint, as JSON
# The keys that look into a file's text. A lint with neither asks only which files changed.
SEEKING = {"match", "regex"}

GLOB_KEYS = ("files", "ignores", "needs")
_TEXT_KEYS = ("regex", "ask", "language")
_AST_GREP_KEYS = ("match", "constraints", "utils")
# All that decides what a lint finds. Entries store a checksum of these in `proved_lints`, so a new
# key must go into `key_of` only for a lint that has it, or every stored proof would be lost.
_MEANING = (*GLOB_KEYS, "regex", "language", *_AST_GREP_KEYS)
KEYS = (*GLOB_KEYS, *_TEXT_KEYS, *_AST_GREP_KEYS, *guards.EXAMPLES)
# What ast-grep's regexes mean otherwise than Python's: `\<`, `\b{end}` and a set within a set.
_RUST_ONLY = r"\\[<>]|\\b\{|(?<!\\)\[[^]]*\["
_EXAMPLE = '{"files": ["*.py"], "match": {"pattern": "yaml.load($X)"}}'
_MASK = "[REDACTED]"  # what kb.redact leaves of a secret
MASKED = (
    "Its pattern holds what looks like a secret, which kb masks. Match the shape and not the "
    'value, as `password = "$X"` or the regex `AKIA[0-9A-Z]{16}` does.'
)


class Check:
    """One lint, with its entry's id, rule and store, which a finding has to name.

    `fault` says why it cannot run, if that shows without trying it. A file can match only if it
    holds one of the `literals`, in lower case. The catalog keeps both, so a hook computes neither.
    """

    def __init__(self, lint: Lint, id: str = "", rule: str = "", **known: Any) -> None:
        self.lint = lint
        self.id = id
        self.rule = rule
        self.store: str = known.get("store", "")
        self.handle: str = known.get("handle", id)
        self.fault: str = known["fault"] if "fault" in known else fault_of(lint)
        self.literals: list[str] = known.get("literals") or [""]
        if "literals" not in known and not self.fault:
            self.literals = literals_of(lint)

    @cached_property
    def name(self) -> str:
        """What tells it from every other lint: the id of its entry, and its key."""
        return f"{self.id} {key_of(self.lint)}"

    def could_match(self, lower_case_text: str) -> bool:
        """A quick first test of a file's text. False means that it surely has no match."""
        return any(literal in lower_case_text for literal in self.literals)


# Reading a lint


def spelt_out(raw: object) -> Lint:
    """A lint with its keys and values in their usual forms. `fault_of` says whether it is sound.

    For example, `{"Files": "*.js, *.ts", "match": "eval($X)"}` gives
    `{"files": ["*.js", "*.ts"], "match": {"pattern": "eval($X)"}}`.
    """
    if not hasattr(raw, "items"):
        raise InvalidData("A lint must be a mapping.", f"For example: {_EXAMPLE}", key="lint")
    lint: Lint = {}
    for written, value in raw.items():
        key = str(written).strip().lower().replace("-", "_")
        if key not in KEYS:
            lint[written] = value
        elif value not in (None, "", []):
            lint[key] = _in_usual_form(key, value)
    return lint


def fault_of(lint: Lint) -> str:
    """Why a lint cannot run, with the way out, or "". Only ast-grep can fault a `match` itself."""
    return next(_faults(lint), "")


def level_of(lint: Lint) -> str:
    """ERROR for a lint that finds the mistake itself, and QUESTION for one that asks."""
    return QUESTION if "ask" in lint else ERROR


def key_of(lint: Lint) -> str:
    """Eight characters that stand for what a lint finds. Its question and examples do not count."""
    meaning = json.dumps([lint.get(key) for key in _MEANING], sort_keys=True, default=str)
    return f"{zlib.crc32(meaning.encode()):08x}"


def one_of_each(lints: Iterable[Lint]) -> list[Lint]:
    """One lint for any that find the same, as after a merge. An error beats a question."""
    chosen: dict[str, Lint] = {}
    for lint in lints:
        if level_of(chosen.setdefault(key_of(lint), lint)) == QUESTION:
            chosen[key_of(lint)] = lint
    return list(chosen.values())


def describe(lint: Lint) -> str:
    """A lint in a few words, such as "`yaml.load($X)` in *.py"."""
    match, files = lint.get("match"), ", ".join(map(str, globs_under(lint, "files"))) or "no files"
    pattern = match["pattern"] if isinstance(match, dict) and [*match] == ["pattern"] else match
    sought = pattern or lint.get("regex")
    text = sought if isinstance(sought, str) else json.dumps(sought, default=str)
    words = f"`{text}` in {files}" if sought else f"a change to {files}"
    needed = " and ".join(globs_under(lint, "needs"))
    return f"{words} without a change to {needed}" if needed else words


def in_full(lint: Lint) -> str:
    """A lint's level and `describe`, and then all else that it says but for its examples."""
    more = {
        key: lint[key]
        for key in ("ask", "ignores", "language", "constraints", "utils")
        if key in lint
    }
    rest = f", with {json.dumps(more, ensure_ascii=False, default=str)}" if more else ""
    return f"{level_of(lint)} on {describe(lint)}{rest}"


def pattern_of(lint: Lint) -> list[object]:
    """What a lint looks for, apart from where it looks."""
    return [lint.get(key) for key in ("regex", *_AST_GREP_KEYS)]


# The files that it covers


def globs_under(lint: Lint, key: str) -> list[str]:
    """The globs under a key. A faulty lint is asked too, so that its fault can be told."""
    value = lint.get(key)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


def covers(lint: Lint, path: str) -> bool:
    """Whether a lint is for the file at this path from the project's root."""
    files, ignores = globs_under(lint, "files"), globs_under(lint, "ignores")
    return _covered(files, path) and not _covered(ignores, path)


def coverage(checks: Iterable[Check]) -> Callable[[str], list[Check]]:
    """A function that gives the lints which cover a path from the project's root.

    Many lints share a glob, and most globs name a folder, so a path is tried on few.
    """
    rows = [
        (each, globs_under(each.lint, "files"), globs_under(each.lint, "ignores"))
        for each in checks
    ]
    by_key: dict[str, list[str]] = {}
    for pattern in {each for _, files, ignores in rows for each in (*files, *ignores)}:
        by_key.setdefault(globs.pattern_key(pattern), []).append(pattern)

    @cache
    def checks_for(path: str) -> list[Check]:
        patterns = (each for key in globs.path_keys(path) for each in by_key.get(key, ()))
        return checks_with(frozenset(each for each in patterns if globs.covers(each, path)))

    @cache
    def checks_with(met: frozenset[str]) -> list[Check]:
        return [
            check
            for check, files, ignores in rows
            if not met.isdisjoint(files) and met.isdisjoint(ignores)
        ]

    return checks_for


def names_of_files(lint: Lint) -> list[str]:
    """The last part of each of its globs that says what kind of file it is for.

    `src/**/*.{js,ts}` gives `*.js` and `*.ts`, and `Rakefile` itself. `src/` and `src/*` give none.
    """
    simple = (
        each for pattern in globs_under(lint, "files") for each in globs.alternatives(pattern)
    )
    names = ("".join(globs.segments(each)[-1:]) for each in simple if not each.endswith("/"))
    return [name for name in names if name.strip("*.")]


def unmet_needs(lint: Lint, changed: Iterable[str]) -> list[str]:
    """Those of its `needs` that cover none of the changed paths."""
    paths = list(changed)
    return [
        need for need in globs_under(lint, "needs") if not any(_covered([need], p) for p in paths)
    ]


# Matching text


def literals_of(lint: Lint) -> list[str]:
    """Lower-case texts of which a file must hold one in order to match; [""] if none is certain.

    For the pattern `yaml.safe_load($X)` that is `["safe_load"]`.
    """
    if "regex" in lint:
        return regexes.regex_literals(lint["regex"])
    return _literals_of_rule(lint.get("match", {}))


def spans_of(lint: Lint, text: str, seconds: float = guards.REGEX_SECONDS) -> list[tuple[int, int]]:
    """Where a lint's `regex` occurs in a text. Raises TimeoutError if that takes over `seconds`.

    A scope's `code` comes here too, as `{"text": CODE}`. That matches only at the edges of words.
    """
    if snippet := lint.get("text"):
        start = r"(?<!\w)" if snippet[0].isalnum() else ""
        end = r"(?![\w-])" if snippet[-1].isalnum() else ""
        found = re.finditer(start + re.escape(snippet) + end, text) if snippet in text else ()
        return [match.span() for match in found]
    import regex  # slow to import, but `re` cannot be interrupted

    matches = regex.finditer(lint["regex"], text, regex.MULTILINE, timeout=seconds)
    return [match.span() for match in matches]


def _in_usual_form(key: str, value: Any) -> Any:
    if key in GLOB_KEYS and isinstance(value, str):
        return globs.split_list(value)
    if key in guards.EXAMPLES and isinstance(value, str):
        return [value]
    if key == "match" and isinstance(value, str):
        return {"pattern": value}
    return list(value) if isinstance(value, tuple) else value


def _faults(lint: Lint) -> Iterator[str]:
    """What is wrong with a lint. Each test relies on the ones before it, so take only the first."""
    for key in lint:
        if key not in KEYS:
            yield f"`{key}` is no key of a lint. They are: {', '.join(KEYS)}."
    yield from _faults_of_types(lint)
    if len(json.dumps(lint, default=str)) > MAX_CHARACTERS:
        yield f"It is longer than {MAX_CHARACTERS:,} characters. Shorten it."
    if not any(map(globs.segments, globs_under(lint, "files"))):
        yield 'It covers no file. Give it `files`, such as ["*.py"].'
    if "match" in lint and "regex" in lint:
        yield "It has both `match` and `regex`. Make it two lints, or put `regex` inside `match`."
    if not lint.keys() & {"match", "regex", "needs"}:
        yield f"It has nothing to look for. Give it `match`, `regex` or `needs`, as in {_EXAMPLE}"
    if _MASK in json.dumps(pattern_of(lint), default=str):
        yield MASKED
    if "regex" in lint:
        yield from _faults_of_regex(lint["regex"])


def _faults_of_types(lint: Lint) -> Iterator[str]:
    for key, value in lint.items():
        is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
        if key in _TEXT_KEYS and not isinstance(value, str):
            yield f"Its `{key}` must be text. Put it in quotes."
        elif key in _AST_GREP_KEYS and not isinstance(value, dict):
            yield f"Its `{key}` must be a mapping, as in an ast-grep rule."
        elif key in (*GLOB_KEYS, *guards.EXAMPLES) and not is_texts:
            yield f"Its `{key}` must be a list of texts. Put each in quotes."


def _faults_of_regex(pattern: str) -> Iterator[str]:
    if "\b" in pattern:
        yield "Double quotes turned the `\\b` in its regex into a backspace. Write `\\\\b`."
    try:
        re.compile(pattern)
        if regexes.regex_size(pattern) > regexes.MAX_REGEX_SIZE:
            yield f"Its regex `{pattern}` repeats too much. Use `+` for `{{n}}`."
    except (re.error, OverflowError, RecursionError) as error:
        yield f"Its regex `{pattern}` is not valid: {error}. Use Python's syntax."


def _covered(patterns: list[str], path: str) -> bool:
    return any(globs.covers(pattern, path) for pattern in patterns)


def _literals_of_rule(rule: object) -> list[str]:
    """Of the parts of an ast-grep rule that must all hold, the one with the longest words wins."""
    if not isinstance(rule, dict):
        return [""]
    choices = [_literals_of_rule(rule.get(key)) for key in ("has", "inside") if key in rule]
    if isinstance(pattern := rule.get("pattern"), str):
        words = re.findall(r"[a-z0-9_]+", re.sub(r"\$+\w*", " ", pattern).lower())
        choices.append([max(words, key=len, default="")])
    regex = rule.get("regex")
    if isinstance(regex, str) and not any(_faults_of_regex(regex)):
        choices.append([""] if re.search(_RUST_ONLY, regex) else regexes.regex_literals(regex))
    if isinstance(rule.get("all"), list):
        choices += map(_literals_of_rule, rule["all"])
    if isinstance(rule.get("any"), list) and rule["any"]:
        choices.append([word for each in rule["any"] for word in _literals_of_rule(each)])
    return max(choices, key=lambda literals: min(map(len, literals)), default=[""])
