"""Read output line by line: take off timestamps, log levels, JSON and Markdown, and find places."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any, NamedTuple

from kb.diagnose.words import THIRD_PARTY, VENDORED

ERROR, WARNING, CHATTER = "error", "warning", "chatter"
GAP = "[...]"  # stands for lines that an excerpt leaves out
MAX_LINE = 1200  # no rule sees more of a line than this, which bounds the work of every pattern
MAX_MARGIN = 200

_LEVELS = {
    **dict.fromkeys(("error", "err", "err!", "fatal", "critical", "crit", "severe"), ERROR),
    **dict.fromkeys(("emerg", "alert", "panic", "e", "f", "erro", "fata", "ftl", "fail"), ERROR),
    **dict.fromkeys(("warning", "warn", "wrn", "w"), WARNING),
    **dict.fromkeys(("info", "inf", "debug", "dbg", "trace", "notice", "i", "d"), CHATTER),
    **dict.fromkeys(("verbose", "verb", "silly", "timing"), CHATTER),
}
# What stands before a message: a time, a level, the name of a job, a progress bar, a border.
_PREFIX = r"""(?x)
      \s*(?:
      (?:[^\t]{1,200}\t){1,3}(?=\d{4}-\d\d-\d\d[T\ ]\d\d:) | 0\d[OE](?:\+|(?!\S))
    | (?:[A-Z],\ )?\[?(?:[A-Z][a-z]{2}\ +){0,2}(?:[\d/-]{1,10}[T\ ])?\d\d:\d\d:\d\d[\d.,]*
        (?:Z|\ ?[+-]\d\d:?\d\d|\ [AP]M|\ UTC)?(?:\ \d{4}(?=\])|\ \#\d+)?\]?:?(?:\ -(?=\ ))?
    | .{0,40}?\d\d:\d\d:\d\d\b.{0,40}?\s(?=(?:WARN|WARNING|INFO|DEBUG)\s)
    | (?:npm|gyp|yarn)\ (?P<tool>ERR!|WARN|error|warn|notice|info|verb\w*)(?:\ stack)?(?!\S)
    | (?:\#\#|::)\[?(?P<action>error|warning)(?:\]|(?:\ [^\n]{0,400}?)?::)
    | (?P<upper>[A-Z]{3,8})(?:\[\w+\]|:[\w.]+:|\ +\d+\ ---|!|(?=\s)(?!\ \d{4}\ \())
    | (?P<letter>[EWIF])(?:\d{4}\ [\d:.]+\ +\d+\ \S+\]|/[\w.-]+\ ?(?:\(\ *\d+\))?:)
    | \[\ ?(?P<tag>[^\[\]]{1,60}?)\ *\](?::(?=\s))?
    | (?P<mark>E(?=\ {2})|[✘✗×⨯❌‼]|[╰├]─▶|\*\*(?=\ \())
    | \#\d+\ \d+\.\d+(?!\S) | \d+\.\d{3}(?=\ ) | \d+\#\d+:(?:\ \*\d+)?
    | Step\ \#\d+(?:\ -\ "[^"]*")?:(?!\S) | (?:_bk;t=|section_(?:start|end):)\d{10,13}(?::\S+)?
    | [A-Za-z][\w.-]*\ +\|(?!\S) | (?!g?make)(?:[\w.-]+\ )?[\w./-]+\[(?:[a-z]+\.)?\d+\]:
    | [@\w/-]+:(?:build|test|lint|dev|start):(?!\S) | remote:(?!\S) | Message=(?=[A-Z])
    | \(node:\d+\) | =\ note:(?=\ \S+:\ )
    | [^\[]{0,200}\[[=>\#.\ -]{4,}\](?<!\[\ {4}\])(?=\ *\S) | [\d\ .:kM-]{20,}--:--\ +[\d.]+[kM]?
    | (?:[│┃║╷╵|]|\#+)(?!\S) | >(?=\ \S|$|\ +>\ )
    )\ ?"""
# A trace pasted outside a code block arrives as one line.
_LOST_LINE_END = (
    r'(?<=\S) +(?=File "|at [^\s(]{1,200} ?\([^\s)]{1,300}:\d+\))'
    r"|(?<=[^\s:]) (?=[\w.]{1,80}Error: )"
)
_LOGFMT = r'(?<!\S)(\w+)=("(?:[^"\\]|\\.)*"|\S*)'
_LEVEL_KEYS = ("level", "severity", "levelname", "lvl", "log.level")
_TEXT_KEYS = ("msg", "message", "err", "exc", "stack", "trace", "reason", "log", "detail", "out")
_NUMERIC_LEVELS = {"10": "trace", "20": "debug", "30": "info", "40": "warn", "50": "error"}

MAX_LOCATIONS = 10

_LOCATION = r"""(?x)
      File\ "(?P<quoted>[^"]+)",\ line\ (?P<at>\d+)
    | (?<![^\s(\['"=])(?:file://)?(?P<path>(?:[A-Za-z]:)?[^\s:()\[\]'"=]+\.[A-Za-z]\w{0,6}|Makefile)
      (?::\[?|\(|\ (?:on\ )?line\ |:line\ )(?P<line>\d+)"""
_HOSTS = (".com", ".org", ".net", ".io", ".dev", ".local", ".test", ".invalid", ".example")


class Line(NamedTuple):
    """One line of output, without the timestamp, log level or the like that stood before it."""

    text: str
    indent: int
    level: str  # what a logger called it, if one did
    number: int  # of the line in the text that it came from
    fenced: bool  # inside a Markdown code block
    prefix: str = ""  # what was taken off before the text


def read_lines(text: str) -> list[Line]:
    """The lines of a text that has been through `output.clean`.

    One line of a structured log, such as a JSON record with a stack trace, may give several.
    """
    lines = []
    fenced = False
    for number, raw in enumerate(_without_margin(text.split("\n"))):
        if raw.lstrip().startswith(("```", "~~~")) and raw.count("```") < 2:
            fenced = not fenced
            raw = raw.strip().lstrip("`~") if " " in raw.strip() else ""
        for level, part in _unwrap(raw):
            stripped = _without_markdown(part.strip())
            indent = len(part.expandtabs(4)) - len(part.expandtabs(4).lstrip())
            prefix = raw[: -len(part.lstrip())] if raw.endswith(part.lstrip()) else ""
            lines.append(Line(shortened(stripped, MAX_LINE), indent, level, number, fenced, prefix))
    return lines


def shortened(text: str, limit: int) -> str:
    """The text cut to `limit` characters by leaving out its middle.

    The end is kept because a chain of errors ends with its cause.
    """
    if len(text) <= limit:
        return text
    half = (limit - len(GAP)) // 2 - 1
    start, end = text[:half], text[-half:]
    return f"{start.rpartition(' ')[0] or start} {GAP} {end.partition(' ')[2] or end}"


def _without_margin(rows: list[str]) -> list[str]:
    """The rows without what an unfamiliar runner wrote before each, such as `apps/web build: `.

    A program's own lines may start alike too. So the words that all rows start with are a margin
    only up to a time among them, or if they also stand before an empty or an indented line.
    """
    written = {row for row in rows if row.strip() and row != GAP}
    starts = (re.sub(r"\d+", "0", row[:MAX_MARGIN]).split() for row in written)
    columns = zip(*starts, strict=False) if len(written) > 1 else ()
    shared = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, columns)]
    # A level or a label belongs to the message.
    shared = list(takewhile(lambda word: word.strip("[]#:").lower() not in _LEVELS, shared))
    for count, last in reversed(list(enumerate(shared, 1))):
        margin = re.compile(rf"(?:\s*\S+(?!\S)){{{count}}}\s?")
        is_layout = any(not margin.sub("", row, count=1)[:1].strip() for row in written)
        is_time = count > 1 and re.search(r"(?:^|[\[T])0:0:0", last)
        if is_time or (is_layout and (len(written) > 2 or not last[-1].isalnum())):
            return [row if row == GAP else margin.sub("", row, count=1) for row in rows]
    return rows


def _without_markdown(text: str) -> str:
    """A whole line in bold or as inline code is a pasted line."""
    for mark in ("**", "```", "`"):
        if text.startswith(mark) and text.endswith(mark) and any(map(str.isalpha, text)):
            return text.strip(mark[0]).strip()
    if text.count("`") == 1 and "'" not in text:  # inline code that runs over several lines
        return text.strip("`")
    return text


def _unwrap(raw: str) -> Iterator[tuple[str, str]]:
    level, rest = _strip_prefixes(raw)
    fields = _fields(rest.strip())
    if fields:
        named = next((value.lower() for key, value in fields if key in _LEVEL_KEYS), "")
        level = _LEVELS.get(_NUMERIC_LEVELS.get(named, named), level)
        for key, value in fields:
            if any(part in key for part in _TEXT_KEYS) and key not in ("logger", *_LEVEL_KEYS):
                own_level = level or (ERROR if "err" in key else "")
                yield from _unpacked(value.split("\n"), own_level)
    elif _is_escaped(rest):
        yield from _unpacked(unescape(rest).split("\n"), level)
    elif rest.count(" at ") > 1 or ' File "' in rest.lstrip():
        yield from ((level, part) for part in re.split(_LOST_LINE_END, rest[: 8 * MAX_LINE]))
    else:
        yield level, rest


def _unpacked(parts: list[str], level: str) -> Iterator[tuple[str, str]]:
    """The lines of one log record. Its level is that of its first line, not of all that follow."""
    for number, part in enumerate(parts):
        inner_level, part = _strip_prefixes(part)
        yield inner_level or ("" if number and level == ERROR else level), part


def unescape(text: str) -> str:
    """Undo the escapes of a string that a logger printed as a literal."""
    for escape, plain in (("\\n", "\n"), ("\\t", "\t"), ("\\r", ""), ('\\"', '"'), ("\\'", "'")):
        text = text.replace(escape, plain)
    return text


def _is_escaped(text: str) -> bool:
    """Whether `\\n` stands for line ends here, and is not part of a path such as `C:\\new`."""
    return text.count("\\n") > 1 and any(mark in text for mark in ("\\n ", "\\n\\t", "\\n\\n"))


def _strip_prefixes(text: str) -> tuple[str, str]:
    level = ""
    for _ in range(10):
        match = re.match(_PREFIX, text[:MAX_LINE])
        if not match:
            break
        label = match[match.lastgroup] if match.lastgroup else ""
        named = ERROR if match["mark"] else _LEVELS.get(label.lower().rpartition(":")[2], "")
        if not named and (match["upper"] or (match["tag"] and _is_content(label))):
            break
        if label == "FAIL":  # a test runner's heading, not a log level
            break
        level = named or level
        # A mark is part of its line, so what is indented less than the mark is not under it.
        indent = text[: match.start("mark")] if match["mark"] else ""
        text = indent + text[match.end() :]
    return level, text


def _is_content(tag: str) -> bool:
    """Whether a bracketed prefix is part of the message, as `[Errno 2]` is and `[main]` is not."""
    is_code = tag.isupper() and "_" in tag
    return (
        is_code or tag in ("...", "…") or any(word in tag for word in ("rror", "Errno", "rejected"))
    )


def _fields(text: str) -> list[tuple[str, str]]:
    """The keys and values of a JSON or logfmt record; none if the line is not one."""
    start = text.find('{"')
    if (start == 0 or text[:start].endswith("=> ")) and text.endswith("}"):
        try:
            return list(_flatten("", json.loads(text[start:])))
        except (ValueError, RecursionError):
            return []
    if "level=" in text and "msg=" in text:
        pairs = re.findall(_LOGFMT, text[: 8 * MAX_LINE])
        if all(value.startswith('"') for key, value in pairs if key == "msg"):
            return [(k, v.strip('"').replace('\\"', '"').replace("\\n", "\n")) for k, v in pairs]
    return []


def _flatten(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for inner_key, inner in value.items():
            yield from _flatten(inner_key.lower(), inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _flatten(key, inner)
    else:
        yield key, str(value)


def find_locations(lines: list[Line], key_index: int) -> list[tuple[str, int]]:
    """The paths and line numbers that the output names, those nearest the key line first.

    Files of libraries are given only if it names none of the project's own.
    """
    found = []
    for index in sorted(range(len(lines)), key=lambda index: abs(index - key_index)):
        for match in re.finditer(_LOCATION, lines[index].text):
            path = match["quoted"] or match["path"]
            if not path.endswith(_HOSTS):
                found.append((path, int((match["at"] or match["line"])[:9])))
    own = [place for place in found if not _is_vendored(place[0])]
    return list(dict.fromkeys(own or found))[:MAX_LOCATIONS]


def is_third_party(text: str) -> bool:
    """Whether the text names a folder of installed libraries, such as `node_modules`."""
    return any(folder in text for folder in THIRD_PARTY)


def _is_vendored(path: str) -> bool:
    path = "/" + path.replace("\\", "/")
    return any(part in path for part in VENDORED)
