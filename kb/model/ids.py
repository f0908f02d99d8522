"""Names for entries and events."""

import hashlib
import os
import re
import unicodedata
import zlib

from kb.core.errors import InvalidData
from kb.core.text import normalised

_SLUG_LENGTH = 48
_SUFFIX_LENGTH = 8
_LONGEST_IN_A_LIST = 20
HANDLE_LENGTH = 8


def digest(*parts: str) -> str:
    """Twelve hex digits that depend only on `parts`."""
    return hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:12]


def short_hash(text: str) -> str:
    """Six hex digits by which a line of History refers to one of its entry's values."""
    return f"{zlib.crc32(text.encode(errors='replace')) >> 8:06x}"


def session_event_id(id_: str, session: str, kind: str = "seen") -> str:
    """The id for an event that an agent's session gives an entry.

    Every clone works out the same id, so a session counts once for an entry, whoever records it.
    """
    return digest(id_, session) if kind in ("seen", "fired") else digest(id_, session, kind)


def random_id() -> str:
    return os.urandom(6).hex()


def entry_id(title: str, seed: str) -> str:
    """The id for a new entry: its title in lower case with dashes, then eight hex digits.

    The digits depend only on the title and the `seed`, so two clones that capture one mistake agree
    on its id.
    """
    ascii_title = (
        unicodedata.normalize("NFKD", normalised(title)).encode("ascii", "ignore").decode()
    )
    slug = "-".join(re.findall(r"[a-z0-9]+", ascii_title))
    if len(slug) > _SLUG_LENGTH:
        slug = slug[: _SLUG_LENGTH + 1].rpartition("-")[0] or slug[:_SLUG_LENGTH]
    return f"{slug or 'mistake'}-{digest(normalised(title) or title, seed)[:_SUFFIX_LENGTH]}"


def handle_of(id_: str) -> str:
    """The short name by which a list of rules calls an entry.

    It is the id if that is short and plain, or else eight hex digits. They depend only on the id,
    so they mean the same in every clone and as the store grows.
    """
    is_fit = len(id_) <= _LONGEST_IN_A_LIST and is_plain(id_)
    return id_ if is_fit else digest(id_)[:HANDLE_LENGTH]


def is_plain(id_: str) -> bool:
    """Whether any shell reads an id as one word, and not as an option.

    The ids that kb makes are plain. That of a file which somebody named by hand may not be.
    """
    return bool(re.fullmatch(r"\w[\w.-]*", id_))


def windows_objection(name: str) -> str:
    """Why Windows cannot have a file of this name, or "" if it can."""
    if sign := re.search(r'[<>:"|?*\\\x00-\x1f]', name):
        return f"it has {sign[0]!r} in it"
    if device := re.match(
        r"(?i)(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)", name
    ):
        return f"{device[1]} is a device there"
    return "it ends in a dot or a space" if name.endswith((".", " ")) else ""


def check_id(id_: str) -> str:
    """The id, unchanged. Raises InvalidData if it is no plain file name for `mistakes/`."""
    is_name = id_.isprintable() and not id_.startswith(".") and not {"/", "\\"} & set(id_)
    if not is_name or not 0 < len(id_.encode()) <= 200:
        raise InvalidData(
            f"The id {id_[:80]!r} cannot be a file name.",
            "Use at most 200 letters, digits and dashes.",
            key="id",
        )
    return id_
