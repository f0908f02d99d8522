"""The files that each tool gets, and the rules in them.

A tool that scopes rules by glob gets a file for each rule, so that two branches never meet in one.
A tool that scopes by folder gets one block at the root, with each scope in words: kb's globs match
at any depth, so no one folder would do. Nothing here depends on a count or a date.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from kb.core import globs
from kb.core.errors import InvalidData
from kb.core.lints import globs_under
from kb.core.text import one_line
from kb.exchange.block import NO_RULES, Signature, ids_in, signature_in, with_block, with_scope
from kb.model.entry import Entry
from kb.model.upkeep import hot_order, is_hot
from kb.redact import redact
from kb.redact.known import known_values

_MOST_PATTERNS = 1000  # Claude Code's limit
_MOST_GLOBS_EACH = 6  # that `from_the_root` makes of one simple pattern
_BRIEF_RULE_LENGTH = 300
_REVIEWING = "Flag a change that breaks one of the rules under Known mistakes, where it applies."

# What some tool would read as the end of a pattern, of its front matter, or as other syntax.
_UNSAFE = r"""\[!.+?\]|[,{}"'`<>@]|^[!# ]| $|(?<= )#|:(?= |$)|(?<=-)-(?=-)"""


class Choice(NamedTuple):
    """The rules that go in each of a target's files, and why each of the others goes in none."""

    by_path: dict[str, list[Entry]]
    left_out: dict[str, str]  # by id


class RuleFiles(NamedTuple):
    """A tool that reads a folder of files, each with its globs in the front matter."""

    path: str  # with * for the entry's id
    scope_for: Callable[[Sequence[str]], list[str]]

    def choose(self, rules: list[Entry], signature: Signature, budget: int, _text: str) -> Choice:
        """A file for each rule. At most `budget` of them are loaded for all work."""
        rules, left_out = _worth_publishing(rules)
        for rule in [rule for rule in rules if not files_of(rule)][budget:]:
            left_out[rule.id] = f"has no `files`, and is past the hot_list_budget of {budget}"
        for rule in filter(_has_too_many_patterns, rules):
            left_out[rule.id] = f"has more than {_MOST_PATTERNS} patterns"
        named = {rule.id: [rule] for rule in rules if rule.id not in left_out}
        if signature.store and not named:  # nothing else in this project remembers the target
            named = {"none-yet": []}
        return Choice({self.path.replace("*", name): named[name] for name in named}, left_out)

    def with_rules(self, text: str, rules: list[Entry], signature: Signature) -> str:
        """A file's text with these rules in its block, and their globs in its front matter."""
        if text and not signature_in(text):
            raise InvalidData("kb did not write this file, and needs its name.", "Rename it.")
        text = with_block(text, [f"<!-- {signature} -->", "", *_list_of(rules), ""])
        return with_scope(text, self.scope_for([f for rule in rules for f in files_of(rule)]))


class OneFile(NamedTuple):
    """A tool that reads one file, of which kb has a block."""

    path: str
    most_bytes: int  # of the whole file

    def choose(self, rules: list[Entry], signature: Signature, _budget: int, text: str) -> Choice:
        """The most severe rules that fit beside the rest of the file's `text`."""
        rules, left_out = _worth_publishing(rules)
        room = self.most_bytes - _size(self.with_rules(text, [], signature))
        reason, fitting = f"does not fit in the {self.most_bytes:,} bytes of {self.path}", []
        for rule in rules:
            # Once the file is full, the rule's bare words show that it is too long.
            is_hopeless = len(f"- [{rule.severity}] {one_line(rule.advice)} ({rule.id})") > room
            if is_hopeless or (size := _size("\n".join([*_list_of([rule]), ""]))) > room:
                left_out[rule.id] = reason
            else:
                room -= size
                fitting.append(rule)
        return Choice({self.path: fitting}, left_out)

    def with_rules(self, text: str, rules: list[Entry], signature: Signature) -> str:
        """The file's text with these rules in its block, and a line for review bots."""
        ending = ["", "## Review guidelines", "", _REVIEWING, ""]
        return with_block(text, [*_section(rules, signature), *ending])


class HotList(NamedTuple):
    """The block that `kb brief --write` keeps in a file of the user's choice."""

    path: str
    afresh: bool = False  # else a listed rule keeps its place, however the counts change

    def choose(self, rules: list[Entry], _signature: Signature, budget: int, text: str) -> Choice:
        """The first `budget` rules of the hot list."""
        listed = set() if self.afresh else set(ids_in(text))
        hot = sorted(
            filter(is_hot, rules), key=lambda e: (e.rank, e.id not in listed, hot_order(e))
        )
        reason = f"is past the hot_list_budget of {budget}"
        return Choice({self.path: hot[:budget]}, {rule.id: reason for rule in hot[budget:]})

    def with_rules(self, text: str, rules: list[Entry], signature: Signature) -> str:
        """The file's text with these rules in its block, each cut to the length of the brief's."""
        return with_block(text, _section(rules, signature, _BRIEF_RULE_LENGTH))


def _claude_scope(files: Sequence[str]) -> list[str]:
    paths = from_the_root(files, as_gitignore=True)
    items = [f"  - {json.dumps(path, ensure_ascii=False)}" for path in paths]
    return ["paths:", *items] if items else []


def _copilot_scope(files: Sequence[str]) -> list[str]:
    return [f'applyTo: "{",".join(from_the_root(files)) or "**"}"']


def _cursor_scope(files: Sequence[str]) -> list[str]:
    listed = ",".join(from_the_root(files))  # not YAML: Cursor would take quotes for the glob's own
    return [f"globs: {listed}", "alwaysApply: false"] if listed else ["alwaysApply: true"]


Target = RuleFiles | OneFile | HotList

TARGETS: dict[str, Target] = {
    "claude": RuleFiles(".claude/rules/kb/*.md", _claude_scope),
    "copilot": RuleFiles(".github/instructions/kb-*.instructions.md", _copilot_scope),
    "cursor": RuleFiles(".cursor/rules/kb/*.mdc", _cursor_scope),
    "bugbot": OneFile(".cursor/BUGBOT.md", 30_000),
    "agents": OneFile("AGENTS.md", 32 * 1024),  # all that Codex reads
}


def files_of(rule: Entry) -> tuple[str, ...]:
    """The patterns that a published rule is confined to: its `files`, or else those of its lints.

    A standing rule holds for all work.
    """
    linted = (glob for lint in rule.lint for glob in globs_under(lint, "files"))
    return () if rule.standing else rule.files or tuple(dict.fromkeys(linted))


def place_of(name: str) -> str:
    """A target's path, which may have a `*`. A file of `kb brief --write` is named by its path."""
    return TARGETS[name].path if name in TARGETS else name


def _has_too_many_patterns(rule: Entry) -> bool:
    files = files_of(rule)
    most = _MOST_GLOBS_EACH * sum(len(globs.alternatives(pattern)) for pattern in files)
    return most > _MOST_PATTERNS and len(from_the_root(files)) > _MOST_PATTERNS


def _worth_publishing(rules: list[Entry]) -> tuple[list[Entry], dict[str, str]]:
    """The rules in the order in which they get room, and the reason for each that gets none."""
    minor = {rule.id for rule in rules if not (rule.has_scope or is_hot(rule))}
    wanted = (rule for rule in rules if rule.id not in minor)
    ordered = sorted(wanted, key=lambda e: (e.rank > 0, not e.standing, e.rank, e.has_scope, e.id))
    return ordered, dict.fromkeys(sorted(minor), "is of low severity, and has no scope")


# A rule as lines of Markdown


def _section(rules: list[Entry], signature: Signature, limit: int = 0) -> list[str]:
    ordered = sorted(rules, key=lambda rule: (rule.rank, rule.id))
    return ["## Known mistakes", "", str(signature), "", *_list_of(ordered, limit)]


def _list_of(rules: list[Entry], limit: int = 0) -> list[str]:
    lines = []
    for rule in rules:
        lines.append(f"- [{rule.severity}] {_inert(rule.advice, limit)} ({_inert(rule.id)})")
        # Without another scope, `commands` may only record what failed.
        commands = rule.commands if rule.has_scope else ()
        named = {"Files": files_of(rule), "Code": rule.code, "Commands": commands}
        said = [
            f"{label}: {', '.join(map(_as_code, named[label]))}" for label in named if named[label]
        ]
        said += [f"When: {rule.applies}"] if rule.applies else []
        lines += [f"  - {_inert(text)}" for text in said]
    return lines or [NO_RULES]


def _as_code(text: str) -> str:
    return f"`` {text} ``" if "`" in text else f"`{text}`"


def _inert(text: str, limit: int = 0) -> str:
    """Text on one line that opens no comment, and that no agent reads as an `@file` import."""
    return _made_inert(text, limit, known_values())


@lru_cache(maxsize=8192)  # each target has the same lines
def _made_inert(text: str, limit: int, _secrets: frozenset[str]) -> str:
    """`_secrets` is given so that a text is redacted again once kb knows of another secret."""
    line = one_line(redact(text), limit).replace("<!--", "&lt;!--").replace("-->", "--&gt;")
    # No client imports from a code span, but beside a tag or a link a backtick may open none.
    code = "" if re.search(r"<|\]\(|://|www\.|``", line) else "`[^`]+`|"
    escaped = r"\\.|(?<![^\W_])@"
    return re.sub(code + escaped, lambda found: "\\@" if found[0] == "@" else found[0], line)


def _size(text: str) -> int:
    """Its bytes in a checkout with CRLF line ends, so that every clone gets the same answer."""
    return len(text.replace("\r\n", "\n").replace("\n", "\r\n").encode(errors="replace"))


# kb's globs as other tools' globs


def from_the_root(patterns: Iterable[str], *, as_gitignore: bool = False) -> list[str]:
    """Globs that cover the same files: `docs/, /a.py` gives `**/docs/**`, `a.py` and `a.py/**`.

    kb's globs match at any depth and cover what is inside a folder. Other tools' start at the root,
    name only files, and are split at every comma, so braces are expanded.

    A character that cannot be written becomes `?`, so no file is missed. `as_gitignore` is for
    Claude Code, where a lone name matches at any depth, even with `/**` after it.
    """
    return list(dict.fromkeys(glob for each in patterns for glob in _globs(each, as_gitignore)))


@lru_cache(maxsize=8192)  # each target asks for every rule's
def _globs(pattern: str, as_gitignore: bool) -> list[str]:
    return [glob for each in _readings(one_line(pattern)) for glob in _forms(each, as_gitignore)]


def _readings(pattern: str) -> Iterator[str]:
    """The simple patterns that one stands for. `[id]` and `{{name}}` may also be real names."""
    for each in globs.alternatives(pattern):
        yield each
        if "[" in each:
            yield re.sub(r"[][]", "?", each)
    if "{" in pattern and "," not in pattern:
        yield pattern


def _forms(pattern: str, as_gitignore: bool) -> list[str]:
    parts = [
        part if part == "**" else re.sub(r"\*+", "*", part) for part in globs.segments(pattern)
    ]
    is_folder = pattern.endswith(("/", "\\")) or parts[-1:] == ["**"]
    while parts[-1:] == ["**"]:
        parts.pop()
    if not parts:
        return ["**"]
    if not pattern.startswith("/") and parts[0] != "**":
        parts.insert(0, "**")
    path = re.sub(_UNSAFE, "?", "/".join(parts))
    is_lone = as_gitignore and len(parts) == 1
    itself, inside = (f"/{path}", f"{path}/**/*") if is_lone else (path, f"{path}/**")
    return [inside] if is_folder else [itself, inside]
