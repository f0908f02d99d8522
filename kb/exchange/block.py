"""The marked block in which kb keeps rules inside a Markdown file. All else in it is the user's.

Above the block, kb also owns the keys of the front matter that say where a rule applies. Texts
here may have either kind of line end, and keep it. `kb publish` writes such blocks, and an import
passes over them.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from kb.core.errors import InvalidData
from kb.core.text import encoding_of
from kb.model.entry import SEVERITIES

START = "<!-- kb:start -->"
END = "<!-- kb:end -->"
NO_RULES = "None yet."

# A fenced example, which may be in a list. Only a fence that is at least as long closes it.
_FENCED = (
    r"^[ \t]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?=[^`\n]*$)|~{3,}(?!~))"
    r".*?^[ \t]*\1[`~]*[ \t]*\r?$"
)
# A marker on a line of its own. One in an example is matched with that, and passed over.
_MARKER = rf"(?ms){_FENCED}|^\ufeff?[ \t]*(?P<marker>{START}|{END})(?=[ \t]*\r?$)"
_WHOLE_BLOCK = rf"(?ms)^[ \t]*{START}(?:(?!{START}).)*?{END}"
_SIGNATURE = r"Kept by `kb (publish|brief --write)`(?:, from (all of )?`(.+?)`)?([.;])"
_ITEM = r"(?m)^[-*] \\?\[.* \((?P<id>.+)\) *\n(?:  .*\n)*"  # a rule, with the lines of its scope
_FRONT_MATTER = r"(?s)\A---\r?\n(.*?\n)---\r?\n(?:\r?\n)?"
_SCOPE_KEY = r"(?m)^(?:paths|applyTo|globs|alwaysApply):.*\n(?:[ -].*\n)*"


class Signature(NamedTuple):
    """What a block says of itself, so that any clone can write it again."""

    command: str  # "publish" or "brief --write"
    store: str = ""  # "" for the repository's own
    is_whole: bool = False  # it has that store's rules for other projects too
    is_flat: bool = False  # an earlier kb wrote it, which gave no scopes and named no store

    def __str__(self) -> str:
        source = self.store and f", from {'all of ' * self.is_whole}`{self.store}`"
        return f"Kept by `kb {self.command}`{source}; `kb show ID` gives the detail."


def text_and_encoding(data: bytes) -> tuple[str, str]:
    """A file's text, and the encoding that gives back every byte of the user's as it was."""
    encoding = encoding_of(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # keep the mark, and the order that it gives
        encoding += "-le" if data.startswith(b"\xff") else "-be"
    try:
        return data.decode(encoding, "surrogateescape"), encoding
    except UnicodeError:
        raise InvalidData("This is not a text file.", "Save it as UTF-8.") from None


def signature_in(text: str) -> Signature | None:
    """The signature of the block in a file's text, or None if kb has written none there."""
    markers = _markers(text)
    found = markers and re.search(_SIGNATURE, text[markers[0].start() :])
    return Signature(found[1], found[3] or "", bool(found[2]), found[4] == ".") if found else None


def ids_in(text: str) -> list[str]:
    """The ids of the entries that the block in a file's text lists."""
    return list(rules_in(text))


def rules_in(text: str) -> dict[str, str]:
    """The lines of each rule that the block in a file's text lists, by its id."""
    return {found["id"]: found[0] for found in re.finditer(_ITEM, _inside(text))}


def with_block(text: str, lines: Sequence[str]) -> str:
    """The text with these lines as its block, which is added at the end if there is none.

    Raises InvalidData if the markers are damaged.
    """
    newline = _newline_of(text)
    block = newline.join([START, *lines, END])
    if span := _span(text):
        return text[: span[0]] + block + text[span[1] :]
    gap = "" if not text else newline if text.endswith("\n") else newline * 2
    return text + gap + block + newline


def without_block(text: str) -> str:
    """The text as it was before a block was added. Raises InvalidData for damaged markers."""
    if not (span := _span(text)):
        return text
    before, after = text[: span[0]], re.sub(r"\A[ \t]*\r?\n", "", text[span[1] :])
    return before + after if after else re.sub(r"(?<=\n)\r?\n\Z", "", before)


def with_blank_blocks(text: str) -> str:
    """The text with all of kb's blocks made blank. The other lines keep their numbers."""
    return re.sub(_WHOLE_BLOCK, lambda block: "\n" * block[0].count("\n"), text)


def with_scope(text: str, lines: Sequence[str]) -> str:
    """The text with these lines in place of the scope in its front matter. Other keys stay."""
    newline, front = _newline_of(text), re.match(_FRONT_MATTER, text)
    keys = "".join(line + newline for line in lines)
    keys += re.sub(_SCOPE_KEY, "", front[1]) if front else ""
    body = text[front.end() :] if front else text
    return f"---{newline}{keys}---{newline}{newline}{body}" if keys else body


def users_part(text: str) -> str:
    """All that a file says which is not kb's, for comparing two versions of it."""
    signature, rest = signature_in(text), without_block(text)
    rest = with_scope(rest, []) if signature and signature.command == "publish" else rest
    return rest.replace("\r\n", "\n").strip("\ufeff \n")


def says_the_same(old: str, new: str) -> bool:
    """Whether two texts differ only as a formatter, a merge or an earlier kb would make them."""
    signature = signature_in(old)
    start = "- [" if signature and signature.is_flat else ""

    def lines(text: str) -> list[str]:
        plain = _unformatted(text).splitlines()
        return sorted(
            " ".join(each.split()) for each in plain if each.strip() and each.startswith(start)
        )

    return old == new or lines(old) == lines(new)


def added_by_hand(old: str, new: str) -> set[str]:
    """The lines in the block of `old` that are no rules, and that kb's `new` text would drop."""
    signature = signature_in(old)
    if not signature or signature.is_flat:
        return set()
    lines = re.sub(_ITEM, "", _inside(old)).splitlines()
    others = {line.strip() for line in lines if not re.search(_SIGNATURE, line)}
    return others - {"", NO_RULES, *new.splitlines()}


def with_one_list(base: str, ours: str, theirs: str) -> list[str]:
    """Three versions of a file, each with the same block: the rules as both sides left them.

    What remains to merge is then the user's text. A rule that either side took out stays out.
    """
    old, mine, other = map(rules_in, (base, ours, theirs))
    items = other | {id_: item for id_, item in mine.items() if item != old.get(id_)}
    kept = [id_ for id_ in items if id_ not in old or (id_ in mine and id_ in other)]
    kept.sort(key=lambda id_: ([not items[id_].startswith(f"- [{s}]") for s in SEVERITIES], id_))
    listed = "".join(items[id_] for id_ in kept) or f"{NO_RULES}\n"
    around = re.split(f"{_ITEM}|^{NO_RULES}\n", _inside(ours))
    lines = (around[0] + listed + around[-1]).splitlines()[1:]
    return [with_block(text, lines) for text in (base, ours, theirs)]


def _unformatted(text: str) -> str:
    """The text with one style of YAML's quotes and of emphasis, and with no Markdown escapes.

    Code in backticks stays as it is, since no formatter changes it.
    """
    text = re.sub(_FRONT_MATTER, lambda front: front[0].replace("'", '"'), text)
    styles = {"\\": "", "_": "*"}
    return re.sub(r"(`+).+?\1|\\(?=[\W_])|_", lambda found: styles.get(found[0], found[0]), text)


def _inside(text: str) -> str:
    markers = _markers(text)
    return text[markers[0].end() : markers[-1].start()].replace("\r\n", "\n") if markers else ""


def _markers(text: str) -> list[re.Match[str]]:
    found = re.finditer(_MARKER, text) if START in text or END in text else ()
    return [each for each in found if each["marker"]]


def _span(text: str) -> tuple[int, int] | None:
    if not (markers := _markers(text)):
        return None
    if [each["marker"] for each in markers] != [START, END]:
        raise InvalidData(
            "The kb block's markers are damaged.", f"Leave one {START} line, then one {END} line."
        )
    return markers[0].start("marker"), markers[1].end()


def _newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
