"""An entry's cues: the files, code and commands at which its rule may matter.

Its scope names them. Where it has none, the paths and identifiers in its text are weaker ones.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from kb.errors import InvalidData
from kb.model import decision, globs, guards
from kb.model.activity import words_of_code
from kb.model.audience import audience_of
from kb.model.entry import Entry
from kb.model.scope import SHORTEST_CODE
from kb.model.values import to_text

# Code that a rule quotes, such as `pickle.loads` or `shell=True`.
_QUOTE = r"""(?x)
    `(?P<quoted>[^`\n]{3,80})`
  | (?<![\w.-])(?:
        [A-Z]{2,12}(?:\ [A-Z]{2,12}){1,3}\b       # DROP COLUMN
      | [a-z]{2,20}\ --[a-z][a-z-]{1,30}          # push --force
      | (?![A-Z]?[a-z]++(?![\w.=(]))              # no plain word, but
        [A-Za-z_][\w.]{1,60}(?:=\w{1,30}|\()?     # a name; _is_code decides
    )"""


# Dotted names that end like this are files, hosts and products.
_NOT_CODE = r"\.(?:js|jsx|ts|tsx|py|json|ya?ml|toml|lock|md|txt|io|com|org|net|sh|[a-z])$"


_LONGEST_RULE = 1000

_PATH = (
    r"(?<![\w/.:-])(?:\./)?(\.?[\w@-]{1,80}(?:[./][\w@-]{1,80}){0,12}\.[A-Za-z]\w{0,5})(?![\w/(])"
)
_INLINE_CODE = r"(?<!`)`([^`\n]{3,80})`"
_LONGEST_TEXT = 20_000
_MOST_GUESSES = 30  # of each kind


class Cue(NamedTuple):
    kind: str
    key: str  # one of the `keys` of every Activity that meets it
    pattern: str


def cues_of(entry: Entry) -> list[Cue]:
    cues = [_on_path(decision.FILE, pattern) for pattern in entry.files]
    cues += _on_code(decision.CODE, entry.code)
    if not entry.code:
        cues += _on_code(decision.QUOTE, quoted_code(entry))
    # Beside an error and no other scope, `commands` only records what failed.
    is_chosen = entry.has_scope or not entry.error
    cues += _on_commands(decision.COMMAND if is_chosen else decision.HINT, entry.commands)
    if not entry.has_scope:
        cues += _guessed(entry)
    return cues


def _guessed(entry: Entry) -> Iterator[Cue]:
    story = f"{entry.what}\n{entry.cause}"[:_LONGEST_TEXT]
    rest = (entry.fix, entry.prevention, *entry.sections.values(), to_text(entry.extra))
    text = "\n".join((entry.title, entry.rule, story, *rest))[:_LONGEST_TEXT]
    dotted = " ".join(word for word in text.split() if "." in word)  # the pattern is slow on prose
    paths = sorted(dict.fromkeys(re.findall(_PATH, dotted)), key=lambda path: "/" not in path)
    for path in paths[:_MOST_GUESSES]:
        yield _on_path(decision.PATH if "/" in path else decision.FILE_NAME, path)
    identifiers = filter(_is_code, dict.fromkeys(re.findall(_INLINE_CODE, story)))
    yield from _on_code(decision.HINT, islice(identifiers, _MOST_GUESSES))


def _on_path(kind: str, pattern: str) -> Cue:
    return Cue(kind, f"path:{globs.pattern_key(pattern)}", pattern)


def _on_code(kind: str, snippets: Iterable[str]) -> Iterator[Cue]:
    for snippet in map(str.strip, snippets):
        if len(snippet) >= SHORTEST_CODE and (words := sorted(words_of_code(snippet))):
            yield Cue(kind, f"code:{max(words, key=len)}", snippet)


def _on_commands(kind: str, commands: Iterable[str]) -> Iterator[Cue]:
    for command in commands:
        with suppress(InvalidData):  # a pipeline, or a whole script, is too particular to recur
            key = guards.anchor(guards.clean_guard(command))
            if key.startswith(("run:", "text:")):
                yield Cue(kind, key, command)


def quoted_code(entry: Entry) -> list[str]:
    """The code that an entry's rule and title quote."""
    text = f"{entry.advice[:_LONGEST_RULE]}\n{entry.name[:_LONGEST_RULE]}"
    quoted = (match["quoted"] or match[0] for match in re.finditer(_QUOTE, text))
    snippets = dict.fromkeys(code.rstrip(".").removesuffix(")") for code in quoted)
    return list(filter(_is_code, snippets))


def _is_code(text: str) -> bool:
    if text.isalnum():
        # camelCase, but not macOS or iPhone. A bare word is too common in code even in backticks.
        return not text.islower() and bool(re.match(r"[a-z]{2,}[A-Z](?!S$)", text))
    return bool(words_of_code(text)) and not re.search(_NOT_CODE, text)


def rule_of(entry: Entry) -> dict[str, Any]:
    """What a hook needs in order to show a rule, as plain JSON."""
    figures = {"id": entry.id, "severity": entry.severity, "xN": entry.xN, "files": entry.files}
    return figures | {"title": entry.name, "rule": entry.advice, "audience": audience_of(entry)}
