"""What hooks count in a store's usage besides the showings of entries, and how they queue it.

Each count has a key of its own in a record's `shown`, where every version of kb adds it up and
passes it on. A key that is about an entry ends in `:ID`, so that it follows a merge or a purge.
Hooks load this module, so it imports almost nothing. format/usage.py has the rest.
"""

from __future__ import annotations

import json
import os

from kb.core.lints import key_of, level_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

    from kb.core.lints import Lint
    from kb.store.places import Store

MENDED, IGNORED, LEFT = OUTCOMES = ("mended", "ignored", "left")
CHARACTERS, SESSIONS = "characters:", "sessions:"  # what hooks said, and in how many sessions
QUEUE_FILE = "queue.jsonl"
_CONDENSE_EVERY_BYTES = 2048


def finding_key(id_: str, lint: Lint, outcome: str) -> str:
    """The key for a lint's findings with one outcome, such as `lint:error:1c2d3e4f:mended:ID`.

    A lint that is rewritten, or turned into a question, starts a new record.
    """
    return f"lint:{level_of(lint)}:{key_of(lint)}:{outcome}:{id_}"


def is_finding_key(key: str, level: str, outcome: str) -> bool:
    """Whether a key counts findings of this level and outcome, whichever lint made them."""
    return key.startswith(f"lint:{level}:") and f":{outcome}:" in key


def entry_of(key: str) -> str:
    """The id of the entry that a key is about: `use-uv` for both `use-uv` and `brief:use-uv`."""
    return key.rpartition(":")[2]


def append_usage(
    store: Store, records: Sequence[Mapping[str, Any]], *, flush: bool = False
) -> bool:
    """Add records to the local queue of usage. Returns whether it is time to condense the queue.

    It takes one write, so processes that append at once cannot mix their records.
    """
    os.makedirs(store.usage_dir, exist_ok=True)
    # The line break leads, so that a record cut short by a crash spoils no other.
    data = "".join(f"\n{json.dumps(record)}" for record in records).encode()
    with open(os.path.join(store.usage_dir, QUEUE_FILE), "ab", buffering=0) as file:
        file.write(data)
        if flush:
            os.fsync(file.fileno())
        return file.tell() % _CONDENSE_EVERY_BYTES < len(data)
