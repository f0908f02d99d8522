"""The errors that hooks swallow so as not to disturb the agent. `kb doctor` shows them."""

from __future__ import annotations

import json
import os
import time

from kb.errors import KbError
from kb.store.places import user_dir

MAX_BYTES = 200_000


def path() -> str:
    return os.path.join(user_dir("STATE"), "hook-errors.jsonl")


def add(where: str, error: BaseException) -> None:
    import contextlib

    from kb.model.redact import redact
    from kb.model.text import one_line

    message = str(error) if isinstance(error, KbError) else f"{type(error).__name__}: {error}"
    row = {
        "time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
        "where": one_line(where, 80),
        "error": one_line(redact(message[:20_000]), 500),
        "at": "" if isinstance(error, KbError) else _raised_at(error),
    }
    with contextlib.suppress(OSError):  # there is nowhere left to report to
        os.makedirs(os.path.dirname(path()), exist_ok=True)
        is_full = os.path.exists(path()) and os.path.getsize(path()) > MAX_BYTES
        with open(path(), "w" if is_full else "a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")


def read() -> list[dict[str, str]]:
    """Oldest first. A line that a killed hook left unfinished is skipped."""
    try:
        with open(path(), encoding="utf-8", errors="replace") as file:
            lines = file.readlines()
    except OSError:
        return []
    rows = []
    for line in lines:
        try:
            row = json.loads(line)
            rows.append({key: str(row[key]) for key in ("time", "where", "error", "at")})
        except (ValueError, LookupError, TypeError):
            continue
    return rows


def clear() -> None:
    if os.path.exists(path()):
        os.remove(path())


def _raised_at(error: BaseException) -> str:
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if not trace:
        return ""
    return f"{os.path.basename(trace.tb_frame.f_code.co_filename)}:{trace.tb_lineno}"
