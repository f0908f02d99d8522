"""All of kb's YAML: a fast, limited reader, and a writer that touches only what changed."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Mapping
from datetime import date
from functools import cache, lru_cache
from threading import get_ident
from typing import Any, NamedTuple

import yaml
from frontmatter.default_handlers import YAMLHandler

from kb.core.errors import InvalidData

MAX_DEPTH = 20
REMOVE = object()

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_FRONT_MATTER = YAMLHandler(re.compile(r"^---[ \t]*$", re.MULTILINE))
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
# YAML 1.1 readers take these for booleans, numbers or dates.
_AMBIGUOUS = (
    r"(?i)y|n|yes|no|on|off|true|false|null|~|=|<<|[-+.]?\d[\w.:+ -]{0,30}|[-+]?\.(inf|nan)"
)
_QUOTE_HINT = "Put the value in quotes if it holds `: ` or ` #`, or starts with a symbol."


class Scalar(NamedTuple):
    """A value that was written without quotes, and what follows it on its line."""

    line: int
    text: str
    rest: str


def split_front_matter(text: str) -> tuple[str, str]:
    """A file's YAML, without the `---` lines around it, and its body. Raises InvalidData."""
    text = text.lstrip("\n")
    if not _FRONT_MATTER.detect(text):
        raise InvalidData(
            "There is no front matter.", "Start the file with `---`, `title: ...`, `---`.", line=1
        )
    try:
        front, body = _FRONT_MATTER.split(text)
    except ValueError:
        raise InvalidData("The front matter never ends.", "Close it with `---`.", line=1) from None
    return front[1:], body[1:]


def load_yaml(text: str) -> Any:
    """Read YAML without its traps: `no`, `3.10` and dates stay text. Aliases are refused."""
    try:
        events: Iterator[Any] = yaml.parse(text, Loader=_Parser)
        documents = [
            _build(next(events), events, 0)
            for event in events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        if "nesting depth" in str(error.problem):  # the scanner reads ahead, and saw it first
            raise _too_deep(line) from None
        has_odd_space = re.search(r"(?m)^ *[\t\xa0]|[:-]\xa0", text)
        hint = "Use plain spaces, not tabs or no-break spaces." if has_odd_space else _QUOTE_HINT
        raise InvalidData(f"Invalid YAML: {error.problem}.", hint, line=line) from None
    except (yaml.YAMLError, UnicodeError):
        raise InvalidData("The YAML holds a control character.", "Remove it.") from None
    if len(documents) > 1:
        raise InvalidData("There are several YAML documents.", "Remove the `---` between them.")
    return documents[0] if documents else None


def load_mapping(text: str) -> dict[str, Any]:
    """`load_yaml` for a text that must be `key: value` lines, or empty."""
    loaded = load_yaml(text)
    if loaded is not None and not isinstance(loaded, dict):
        raise InvalidData("Expected `key: value` lines.", "Put a space after each colon.", line=1)
    return loaded or {}


def _build(event: Any, events: Iterator[Any], depth: int) -> Any:
    if isinstance(event, yaml.ScalarEvent):
        return event.value if event.style else _plain_value(event.value)
    line = event.start_mark.line + 1
    if isinstance(event, yaml.AliasEvent):
        raise InvalidData("YAML aliases are refused.", "Write the value out, in quotes.", line=line)
    if depth >= MAX_DEPTH:
        raise _too_deep(line)
    if isinstance(event, yaml.SequenceStartEvent):
        return [_build(item, events, depth + 1) for item in _until_end(events)]
    mapping: dict[str, Any] = {}
    for key in _until_end(events):
        line = key.start_mark.line + 1
        if not isinstance(key, yaml.ScalarEvent):
            raise InvalidData("A key must be text.", _QUOTE_HINT, line=line)
        if key.value in mapping:
            raise InvalidData(f"The key {key.value[:60]!r} is repeated.", "Keep one.", line=line)
        mapping[key.value] = _build(next(events), events, depth + 1)
    return mapping


def _too_deep(line: int) -> InvalidData:
    return InvalidData(f"Nesting is over the limit of {MAX_DEPTH}.", "Flatten it.", line=line)


def _until_end(events: Iterator[Any]) -> Iterator[Any]:
    while not isinstance(event := next(events), yaml.CollectionEndEvent):
        yield event


def _plain_value(text: str) -> object:
    """The value of unquoted text. It is a number only if that reads the same: `3.10` stays text."""
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if text[-1].isdigit() and re.fullmatch(r"-?\d{1,18}(\.\d{1,17})?", text):
        number = float(text) if "." in text else int(text)
        return number if repr(number) == text else text
    return text


def strict_complaint(text: str) -> str:
    """Why a YAML 1.2 reader would refuse text that `load_yaml` accepts; empty if it would not."""
    try:
        _ruamel().YAML(typ="safe").load(text)
    except (_ruamel().YAMLError, ValueError) as error:
        return " ".join(str(getattr(error, "problem", None) or error).split())
    return ""


def key_lines(text: str) -> dict[str, int]:
    """The line, from 0, of each top-level key of a valid mapping."""
    lines, depth, is_key = {}, 0, True
    for event in yaml.parse(text, Loader=_Parser):
        if depth == 1 and isinstance(event, yaml.NodeEvent):
            if is_key:
                lines[event.value] = event.start_mark.line  # type: ignore[attr-defined,union-attr]
            is_key = not is_key
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
    return lines


def item_lines(text: str, key: str) -> list[int]:
    """The line, from 0, of each item of the list under a top-level key of a valid mapping."""
    pairs = getattr(yaml.compose(text, Loader=_Parser), "value", ())
    lists = (node for name, node in pairs if name.value == key and node.id == "sequence")
    return [item.start_mark.line for node in lists for item in node.value]


def _scalar_tokens(text: str) -> list[Any]:
    tokens = yaml.scan(text, Loader=_Parser)
    return [token for token in tokens if isinstance(token, yaml.ScalarToken)]


def unquoted_scalars(text: str) -> list[Scalar]:
    lines = [*text.split("\n"), ""]
    return [
        Scalar(
            token.end_mark.line + 1,
            token.value,
            lines[token.end_mark.line][token.end_mark.column :],
        )
        for token in _scalar_tokens(text)
        if token.plain and token.end_mark.line < len(lines)
    ]


def comments(text: str) -> list[str]:
    """The comments in some YAML, each from its `#` to the end of its line."""
    if "#" not in text:
        return []
    lines = text.split("\n")
    for token in _scalar_tokens(text):  # blank the values, whose own `#` starts no comment
        start, end = token.start_mark, token.end_mark
        for number in range(start.line, min(end.line + 1, len(lines))):
            cut = end.column if number == end.line else len(lines[number])
            lines[number] = " " * cut + lines[number][cut:]
    return [line[line.index("#") :].rstrip() for line in lines if "#" in line]


def with_comments(text: str, wanted: list[str]) -> str:
    """The YAML, followed by those of the comments that it lacks."""
    present = set(comments(text)) if wanted else set()
    return text + "".join(f"{line}\n" for line in dict.fromkeys(wanted) if line not in present)


def dump_yaml(mapping: Mapping[str, Any]) -> str:
    """The mapping as `key: value` lines, quoted wherever another YAML reader could misread them."""
    return "".join(
        (_dump_again if isinstance(value, str | int | float | date) else _dump_key)(key, value)
        for key, value in mapping.items()
    )


def update_yaml(text: str, changes: Mapping[str, Any]) -> str:
    """Set keys, or drop them with REMOVE. The lines of every other key stay byte for byte."""
    lines = re.findall(r".*\n|.+", text)
    starts = key_lines(text)
    ends = dict(zip(starts, [*list(starts.values())[1:], len(lines)], strict=False))
    for key in reversed(starts):
        if key in changes:
            start, end = starts[key], ends[key]
            while end > start + 1 and (lines[end - 1].isspace() or lines[end - 1].startswith("#")):
                end -= 1
            lines[start:end] = [_rewrite("".join(lines[start:end]), key, changes[key])]
    added = {key: value for key, value in changes.items() if key not in starts}
    added = {key: value for key, value in added.items() if value is not REMOVE}
    return with_comments("".join(lines) + dump_yaml(added), comments(text))


def _rewrite(old: str, key: str, value: Any) -> str:
    """One key's lines with a new value, keeping the comments and the items that stay."""
    if value is REMOVE:
        return ""
    if "#" not in old:
        return dump_yaml({key: value})
    try:
        document, items = _round_trip(get_ident()).load(old), load_mapping(old)[key]
        if isinstance(items, list) and isinstance(value, list) and value[: len(items)] == items:
            document[key].extend(map(_node, value[len(items) :]))
        else:
            document[key] = _node(value)
        return _dump(document)
    except (_ruamel().YAMLError, InvalidData, KeyError, TypeError, ValueError):
        return dump_yaml({key: value})


def _node(value: Any) -> Any:
    """A value as ruamel.yaml should write it: risky text in quotes, a list of words on a line."""
    if isinstance(value, str):
        is_safe = (
            value.isprintable()
            and not value.startswith("?")
            and not re.fullmatch(_AMBIGUOUS, value)
        )
        return value if is_safe else _ruamel().scalarstring.DoubleQuotedScalarString(value)
    if isinstance(value, Mapping):
        return {_node(key): _node(item) for key, item in value.items()}
    if isinstance(value, list):
        items = _ruamel().CommentedSeq(map(_node, value))
        if all(isinstance(item, str) and re.fullmatch(r"\w[\w.+/-]{0,30}", item) for item in value):
            items.fa.set_flow_style()
        return items
    return value


def _dump_key(key: str, value: Any) -> str:
    return _dump({_node(key): _node(value)})


# ruamel.yaml is slow, and the entries of an import share most lines, such as `status: active`.
_dump_again = lru_cache(maxsize=1024, typed=True)(_dump_key)


def _dump(document: Any) -> str:
    stream = io.StringIO()
    _round_trip(get_ident()).dump(document, stream)
    return stream.getvalue()


@cache
def _round_trip(_thread: int) -> Any:
    """A reader and writer that keeps comments. It is costly to make, and one thread's alone."""
    writer = _ruamel().YAML()
    writer.preserve_quotes = True
    writer.width = 1 << 30
    writer.indent(mapping=2, sequence=4, offset=2)
    return writer


def _ruamel() -> Any:
    import ruamel.yaml  # slow to load, and a hook that reads a changed entry does not need it

    return ruamel.yaml
