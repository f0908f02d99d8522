"""Small operations on people's text."""

import json
import re
import shlex
import unicodedata
from collections.abc import Iterable

from kb.core.errors import InvalidData

_BYTES_SNIFFED = 8000  # to tell a binary file; git reads as many
_ESCAPE_SEQUENCE = r"\x1b(?:\[[0-?]{0,40}[ -/]?[@-~]|\][^\x07\x1b\n]{0,2000}(?:\x07|\x1b\\))"
# Control characters, and those that hide or reorder text. Joiners stay: scripts and emoji use them.
INVISIBLE = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2064\u2066-\u2069\ufeff"
    "\ud800-\udfff\U000e0000-\U000e007f]"
)
# Markdown that was surely meant, unlike `2**8 or 2**9`, `**/a **/b` and `handlers[name](event)`.
BOLD = r"(?<!\S)\*\*(?=[\w`])(?P<bold>[^*\n]++)(?<![\s/])\*\*(?![\w*/])"
WEB_LINK = (
    r"(?<![\w!\]])\[(?P<label>[^\[\]\n]++)\]"
    r"\((?P<url>(?i:https?://|mailto:)(?:[^\s()]|\([^\s()]*+\))++)\)"
)


def printable(text: str) -> str:
    """Text that cannot steer a terminal or hide from its reader. Line breaks and tabs stay."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    return re.sub(INVISIBLE, "", re.sub(_ESCAPE_SEQUENCE, "", text))


def one_line(text: str, limit: int = 0) -> str:
    """Printable text on one line, cut to `limit` characters if one is given."""
    line = " ".join(printable(text).split())
    return line[: limit - 1].rstrip() + "…" if 0 < limit < len(line) else line


def normalised(text: str) -> str:
    """Text without case or punctuation. C++, C# and C stay apart, and so do `==` and `!=`."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("'", "").replace("\u2019", "")
    if not text.isascii():
        # `\w` would drop the vowel signs that tell words apart in Hindi or Thai.
        text = "".join(
            c if c.isascii() or unicodedata.category(c)[0] in "LMN" else " " for c in text
        )
    return " ".join(re.findall(r"[^\x00-/:-`{-\x7f]+(?:\+\+|#)?|[!=<>]=+|&&|\|\||\?\?", text))


def plural(count: int, noun: str, many: str = "") -> str:
    """A count with its noun: "1 rule", "2 rules". `many` is for an irregular plural."""
    return f"{count} {noun if count == 1 else many or noun + 's'}"


def kb_command(verb: str, names: str | Iterable[str] = (), *options: str) -> str:
    """A command line to suggest, in which a shell takes stored text for nothing but text.

    `names` are the ids, stores or paths that the command is about. For example,
    `kb_command("feedback", "a b", "--worked")` gives `kb feedback 'a b' --worked`.
    """
    names = [names] if isinstance(names, str) else list(names)
    looks_like_options = any(name.startswith("-") for name in names)
    words = [*options, "--", *names] if looks_like_options else [*names, *options]
    return f"kb {verb} {shlex.join(words)}".rstrip()


def encoding_of(data: bytes) -> str:
    """The encoding of some bytes: UTF-8, UTF-16 or UTF-32.

    A guesser that knows more encodings would misread some valid UTF-8.
    """
    return json.detect_encoding(data)


def decode(data: bytes, *, errors: str = "strict") -> str:
    """A file's text, with LF line ends."""
    try:
        text = data.decode(encoding_of(data), errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InvalidData("The text is not UTF-8.", "Save it as UTF-8.", line=line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_binary(data: bytes, *, nuls_allowed: int = 0) -> bool:
    """Whether some bytes are not text.

    As for git, a NUL near the start shows that. But it is sought among the characters, since text
    in UTF-16 or UTF-32 is full of NUL bytes.
    """
    start = data[:_BYTES_SNIFFED].decode(encoding_of(data), "replace")
    return start.count("\0") > nuls_allowed


def text_of(data: bytes) -> str:
    """The text of a project's file, or "" for a binary one. A faulty character becomes U+FFFD."""
    return "" if is_binary(data) else decode(data, errors="replace").replace("\0", "\ufffd")


def encodable(text: str) -> str:
    """The text with `?` for each half of a surrogate pair, which no file or database will take.

    JSON and file names can both carry such halves.
    """
    return text if text.isascii() else text.encode(errors="replace").decode()
