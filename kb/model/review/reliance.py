"""The paths and identifiers that an entry's texts name, and how to give them new names."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

NAME = r"\w+(?:-\w+)*"  # with hyphens, for make's targets and for options
_PATH = r"[\w.@*-]*(?:/[\w.@*-]*)+|[\w.@*-]*\.[A-Za-z]\w*"
_CODE_LIKE = r"_|[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}"
_SHORTEST_NAME = 3
_CLAUSE_END = r"[;:!?\n\u2014]|\.\s|,\s+(?!or\b|nor\b|`)|\b(?:but|because|and use)\b"
_NEGATION = (
    r"(?i)\b(?:never|not?|\w+n['\u2019]t|dont|cannot|avoid|stop|without|instead of|rather than"
    r"|(?:remov|delet|replac)(?:e|ed|ing)|drop(?:ped)?)\b(?! forget)"
)


def names_in_code(code: str) -> set[str]:
    """The identifiers in a piece of code or a pattern: `$X.load_all(` gives `load_all`."""
    words = re.findall(NAME, re.sub(r"\\[a-zA-Z]", " ", code))  # a regex's \b is no letter
    return {word for word in words if len(word) >= _SHORTEST_NAME and not word[0].isdigit()}


def names_in_prose(text: str) -> set[str]:
    """The identifiers in backticks, and those that only code would spell so, or call with `(`."""
    text = re.sub(r"[\w.@*-]*/[\w./@*-]*", " ", text)
    quoted = " ".join(re.findall(r"`+([^`]+)`+", text) + re.findall(r"(\w+)\(", text))
    plain = {word for word in names_in_code(text) if re.search(_CODE_LIKE, word)}
    return plain | names_in_code(quoted)


def paths_in_prose(text: str) -> set[str]:
    """The words that could be paths, such as `scripts/seed.sh`. Only git can tell which are."""
    found = (path.rstrip(".").removeprefix("./") for path in re.findall(_PATH, text))
    return {path for path in found if re.search(r"\w", path) and not path.startswith("*.")}


def warns_against(text: str, name: str) -> bool:
    """Whether a text names something only to say not to use it.

    "Never call `load`" does. "Never save without `validate`" does not, as it negates twice.
    """
    ends = [found.start() for found in re.finditer(_whole(name), text)]
    clauses = (re.split(_CLAUSE_END, text[:end] + "`")[-1] for end in ends)
    # In "replace A with B", B is what to use.
    leads = (re.sub(r"(?i)replac\w+ .* (?:with|by) ", "", clause) for clause in clauses)
    return bool(ends) and all(len(re.findall(_NEGATION, lead)) % 2 for lead in leads)


def mentions(text: str, name: str) -> bool:
    return bool(re.search(_whole(name), text))


def texts_in(value: object) -> Iterator[str]:
    """Every text in a nested value, such as a lint's `match`."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


def renamed(value: Any, new_names: Mapping[str, str]) -> Any:
    """A text, or a nested value, with each old name or path replaced where it stands whole.

    One whose new name is "" stays.
    """
    if isinstance(value, dict):
        return {key: renamed(item, new_names) for key, item in value.items()}
    if isinstance(value, list):
        return [renamed(item, new_names) for item in value]
    longest_first = sorted(filter(new_names.get, new_names), key=len, reverse=True)
    if not (isinstance(value, str) and longest_first):
        return value
    return re.sub("|".join(map(_whole, longest_first)), lambda old: new_names[old[0]], value)


def _whole(name: str) -> str:
    """A regex for a name that is no part of a longer name or path."""
    start = r"(?:(?<!\w)(?<!\w[-/])|(?<=\\[a-zA-Z]))"
    return rf"{start}{re.escape(name)}(?!\w|[-/]\w)"
