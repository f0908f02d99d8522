"""Values on their way in and out of kb.

Each `to_...` function turns what a person wrote into one of kb's types, or raises InvalidData:
`to_count("x3")` is 3. `as_json` turns a result into plain JSON, and `Problem` reports a file that
has a bad value.
"""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from kb.core.errors import InvalidData, KbError
from kb.core.globs import split_list
from kb.core.text import encodable, one_line
from kb.model.entry import SEVERITIES

_SEVERITY_ALIASES = {"major": "high", "med": "medium", "minor": "low"}
_TRUE = ("true", "yes", "y", "on", "1")
_FALSE = ("false", "no", "n", "off", "0", "")
# English, and the names in other languages that start as the English ones do.
_MONTHS = (
    "january januari januar január janvier janeiro janar",
    "february februari februarie február februára febrero febbraio",
    "march mars marzo março marts martie marca marec maret",
    "april aprile aprilie aprill",
    "may mayo mayıs",
    "june juni junio junho juny junij",
    "july juli julio julho juliol julij",
    "august augusti augustus augusta augusztus",
    "september septembre septiembre septembrie septembra",
    "october octobre octubre octombrie",
    "november novembre noviembre novembro novembra",
    "december decembrie decembra decembar",
)
_WEEKDAYS = """
    monday tuesday wednesday weds thursday friday saturday sunday
    montag dienstag mittwoch donnerstag freitag samstag sonntag
    lundi mardi mercredi jeudi vendredi samedi dimanche
    lunes martes miércoles jueves viernes sábado domingo
    lunedì martedì mercoledì giovedì venerdì sabato domenica
    segunda terça quarta quinta sexta feira
    maandag dinsdag woensdag donderdag vrijdag zaterdag zondag
    måndag mandag tisdag tirsdag onsdag torsdag fredag lördag lørdag söndag søndag
"""
_DATE_FILLERS = """
    st nd rd th er º the of day on at noon midnight utc gmt
    de del den der el le il a à às las alle am um om kl r
"""
_TIME_OF_DAY = r"""
    (?<!\d) (?:
        t? \d\d? [:h] \d\d (?: :\d\d (?:[.,]\d+)? )? (?: \s* [ap]\.?m\b )?  # 21:14:03.5, 9:14 pm
      | \d\d? (?:\.\d\d)? \s* (?: [ap]\.?m | uhr | o'clock ) \b              # 9pm
    )
    (?: \s* (?: z | h | uhr | hrs | utc | msk | wib | (?!oct|sept) [a-z]{1,4}t ) \b )?  # CET
    (?: \s* [+-] \d\d? (?: :?\d\d )? \b )?                                  # +01:00
    (?: \s* \(? (?: [a-z ]{1,40} \s time | [a-z]+/[a-z_]+ ) \b | \s* \( [a-z]{2,5} \) )?
"""
_ZONE_OFFSET = r"(?<=\s)[+-]\d{4}$"  # git puts it after the year
_DATE_HINT = "Write it as YYYY-MM-DD."


# Reading values


def to_text(value: object) -> str:
    """Any value as text. None is "", and a list gives a line for each item."""
    if value is None:
        return ""
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, bool | int | float):
        return json.dumps(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):  # YAML reads an unquoted `Error: cause` as a mapping
        return ", ".join(f"{key}: {to_text(text)}".strip() for key, text in value.items())
    if isinstance(value, list | tuple):
        return "\n".join(to_text(item) for item in value)
    raise InvalidData(f"Expected text, not {type(value).__name__}.", "Give a string.")


def to_items(value: object) -> Sequence[object]:
    """A value as a list: a single value is a list of one, and None or "" an empty one."""
    if isinstance(value, list | tuple):
        return value
    return () if value is None or value == "" else (value,)


def to_list(value: object, *, commas: bool = True) -> tuple[str, ...]:
    """A value as a list of texts without repeats. With `commas`, `"a, b"` gives two."""
    if commas and isinstance(value, str):
        value = split_list(value, ",;\n")
    texts = (to_text(item) for item in to_items(value))
    return tuple(dict.fromkeys(text for text in texts if text.strip()))


def to_choice(value: object, choices: Sequence[str], noun: str) -> str:
    choice = to_text(value).strip().lower()
    if choice not in choices:
        raise InvalidData(f"Unknown {noun} {_quoted(value)}.", f"Use one of: {', '.join(choices)}.")
    return choice


def to_severity(value: object) -> str:
    alias = _SEVERITY_ALIASES.get(to_text(value).strip().lower())
    return to_choice(alias or value, SEVERITIES, "severity")


def to_flag(value: object) -> bool:
    text = to_text(value).strip().lower()
    if text not in _TRUE + _FALSE:
        raise InvalidData(f"{_quoted(value)} is neither true nor false.", "Write true or false.")
    return text in _TRUE


def to_count(value: object) -> int:
    """A whole number, also when written as `x3`, `3x` or `3.0`."""
    match = re.fullmatch(r"[x×]? ?\+?(\d{1,9})(?:\.0{1,2})? ?[x×]?", to_text(value).strip().lower())
    if not match:
        raise InvalidData(f"{_quoted(value)} is not a whole number.", "Write one such as 3.")
    return int(match[1])


def to_fraction(value: object) -> float:
    """A number from 0 to 1, also when written as `0,75` or `75%`."""
    text = to_text(value).strip().replace(",", ".")
    try:
        number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        number = -1
    if not 0 <= number <= 1:
        raise InvalidData(f"{_quoted(value)} is not from 0 to 1.", "Write a number such as 0.7.")
    return number


def to_date(value: object) -> str:
    """A date as YYYY-MM-DD, from any spelling that has only one reading."""
    text = to_text(value).strip()
    if not text:
        return ""
    try:
        return date(*_year_month_day(text[:200])).isoformat()
    except (ValueError, OverflowError, OSError):
        raise InvalidData(f"{_quoted(text)} is not a date.", _DATE_HINT) from None


def as_json(value: Any) -> Any:
    """Any result, or collection of results, as plain JSON values."""
    if hasattr(value, "as_dict"):
        return value.as_dict()
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: as_json(item) for key, item in value.items()}
    return [as_json(item) for item in value] if isinstance(value, list | tuple) else value


def _year_month_day(text: str) -> tuple[int, int, int]:
    if match := re.match(r"(\d{4})[-/.年] ?(\d\d?)[-/.月] ?(\d\d?)(?!\d)", text):
        return int(match[1]), int(match[2]), int(match[3])
    if match := re.match(r"(\d{4})(\d\d)(\d\d)(?!\d)", text):
        return int(match[1]), int(match[2]), int(match[3])
    if re.fullmatch(r"\d{10}(\d{3})?", text):  # seconds or milliseconds since 1970
        return datetime.fromtimestamp(int(text[:10]), UTC).timetuple()[:3]
    if match := re.match(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4})(?!\d)", text):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if match[2] == "." or first > 12 or first == second:  # dots always put the day first
            return year, second, first
        if second > 12:
            return year, first, second
        raise InvalidData(f"{_quoted(text)} could put the day or the month first.", _DATE_HINT)
    return _written_date(text)


def _written_date(text: str) -> tuple[int, int, int]:
    """A date with its month in words. Every other word must belong to a date too."""
    without_time = re.sub(f"{_TIME_OF_DAY}|{_ZONE_OFFSET}", " ", text.lower(), flags=re.VERBOSE)
    years, months, days = [], [], []
    for word in re.findall(r"[^\W\d_]+|\d+", without_time):
        if word.isdecimal() and len(word) == 4:
            years.append(int(word))
        elif word.isdecimal() and len(word) <= 2:
            days.append(int(word))
        elif month := _month_named(word):
            months.append(month)
        elif not _is_filler(word):
            raise ValueError(text)
    if not len(years) == len(months) == len(days) == 1:
        raise ValueError(text)
    return years[0], months[0], days[0]


def _month_named(word: str) -> int | None:
    for number, names in enumerate(_MONTHS, 1):
        if len(word) >= 3 and any(name.startswith(word) for name in names.split()):
            return number
    return None


def _is_filler(word: str) -> bool:
    is_weekday = len(word) >= 2 and any(day.startswith(word) for day in _WEEKDAYS.split())
    return is_weekday or word in _DATE_FILLERS.split()


def _quoted(value: object) -> str:
    return repr(one_line(to_text(value), 60))


# Reporting results and faults


class Problem(NamedTuple):
    """A fault in one of a store's files, as `kb check` and warnings report it."""

    file: str  # relative to the store
    line: int  # 0 when it is about the whole file
    message: str
    kind: str = "unreadable"
    level: str = "error"

    @classmethod
    def of(cls, file: str, error: KbError | OSError) -> Problem:
        """The problem that an error stands for, which arose while this file was read."""
        if isinstance(error, OSError):
            return cls(file, 0, f"{error.strerror}. Check the file and its permissions.")
        return cls(file, getattr(error, "line", 0), str(error))

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.message}"
