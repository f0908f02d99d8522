"""Adding to the local queue of usage. A hook that shows a rule does so, and so this is light."""

from __future__ import annotations

import json
import os

from kb.store.places import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any

QUEUE_FILE = "queue.jsonl"


def append_usage(
    store: Store, records: Sequence[Mapping[str, Any]], *, flush: bool = False
) -> tuple[int, int]:
    """Append in one write, which concurrent readers cannot interleave. Returns where it went."""
    os.makedirs(store.usage_dir, exist_ok=True)
    # The line break leads, so that a record cut short by a crash spoils no other.
    data = "".join(f"\n{json.dumps(record)}" for record in records).encode()
    with open(os.path.join(store.usage_dir, QUEUE_FILE), "ab", buffering=0) as file:
        file.write(data)
        if flush:
            os.fsync(file.fileno())
        return file.tell() - len(data), file.tell()
