"""Find the places in source files that an error points at."""

from __future__ import annotations

import re

from kb.diagnose.lines import Line
from kb.diagnose.tables.names import VENDORED

MAX_LOCATIONS = 10

_LOCATION = re.compile(
    r"""File\ "(?P<quoted>[^"]+)",\ line\ (?P<at>\d+)
    | (?<![^\s(\['"=])(?:file://)?(?P<path>(?:[A-Za-z]:)?[^\s:()\[\]'"=]+\.[A-Za-z]\w{0,6}|Makefile)
      (?::\[?|\(|\ (?:on\ )?line\ |:line\ )(?P<line>\d+)""",
    re.VERBOSE,
)
_HOSTS = (".com", ".org", ".net", ".io", ".dev", ".local", ".test", ".invalid", ".example")


def find_locations(lines: list[Line], key_index: int) -> list[tuple[str, int]]:
    """Paths and line numbers, nearest the key line first. Libraries count only failing others."""
    found = []
    for index in sorted(range(len(lines)), key=lambda index: abs(index - key_index)):
        for match in _LOCATION.finditer(lines[index].text):
            path = match["quoted"] or match["path"]
            if not path.endswith(_HOSTS):
                found.append((path, int((match["at"] or match["line"])[:9])))
    own = [place for place in found if not _is_vendored(place[0])]
    return list(dict.fromkeys(own or found))[:MAX_LOCATIONS]


def _is_vendored(path: str) -> bool:
    path = "/" + path.replace("\\", "/")
    return any(part in path for part in VENDORED)
