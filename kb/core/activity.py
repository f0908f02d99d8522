"""What an agent is doing, and whether that meets a cue. Hooks load this, so it is light."""

from __future__ import annotations

import re

from kb.core import globs, guards
from kb.core.guards import Call

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_PROSE_FILES = (".md", ".rst", ".txt", ".adoc", ".lock", "-lock.json", "-lock.yaml", ".svg", ".csv")
_COMMENT_STARTS = ("# ", "//", "/*", "* ", "-- ", "<!--")
_LONGEST_LINE = 500  # longer ones are generated
_MOST_LINES = 5000  # of one file
# For `bytes.translate`, which splits a text in less time than a pattern takes to compile.
_WORD_BYTES = bytes(byte if chr(byte).isalnum() or byte == ord("_") else 32 for byte in range(256))


class Activity:
    """Opening or changing `paths`, writing `code` in place of `replaced`, or making a `call`."""

    def __init__(
        self,
        paths: Iterable[str] = (),
        code: str = "",
        replaced: str = "",
        call: Call | None = None,
    ) -> None:
        self.paths = list(paths)
        self.code = code
        self.replaced = replaced
        self.call = call or Call()

    def keys(self) -> set[str]:
        """The keys of all the cues that it might meet."""
        keys = {f"path:{key}" for path in self.paths for key in globs.path_keys(path)}
        keys |= {f"code:{word}" for word in ("", *words_of_code(self.code))}
        return keys | guards.probes(self.call)

    def meets(self, key: str, pattern: str) -> list[str]:
        """Each way in which it meets a cue, in words, such as "covers billing/refunds.py"."""
        if key.startswith("path:"):
            return [f"covers {path}" for path in self.paths if globs.covers(pattern, path)]
        if key.startswith("code:"):
            is_new = _occurrences(pattern, self.code) > _occurrences(pattern, self.replaced)
            return [" in ".join([pattern, *self.paths[:1]])] if is_new else []
        guard, said = {"command": pattern}, self.call.all_text
        is_possible = any(text in said for text in guards.needed_texts(guard))  # a quick first test
        return [f"before {pattern}"] if is_possible and guards.fires(guard, self.call) else []


def code_in(path: str, lines: list[str]) -> str:
    """The lines that are code. Prose and comments may name a mistake without making it."""
    if path.lower().endswith(_PROSE_FILES):
        return ""
    stripped = (line.strip() for line in lines[:_MOST_LINES] if len(line) <= _LONGEST_LINE)
    return "\n".join(line for line in stripped if not line.startswith(_COMMENT_STARTS))


def words_of_code(code: str) -> set[str]:
    return set(code.lower().encode("ascii", "replace").translate(_WORD_BYTES).decode().split())


def _occurrences(snippet: str, code: str) -> int:
    if snippet not in code:
        return 0
    start = r"(?<!\w)" if snippet[0].isalnum() else ""
    end = r"(?![\w-])" if snippet[-1].isalnum() else ""
    return len(re.findall(start + re.escape(snippet) + end, code))
