"""The time. KB_NOW fixes it, for tests and for replaying old records."""

import os
from datetime import UTC, datetime

from kb.errors import UsageError


def now() -> datetime:
    fixed = os.environ.get("KB_NOW")
    if not fixed:
        return datetime.now(UTC)
    try:
        moment = datetime.fromisoformat(fixed)
    except ValueError:
        raise UsageError(
            f"KB_NOW is {fixed!r}, which is not a time.", "Unset it, or use 2026-11-02T09:00:00Z."
        ) from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def today() -> str:
    return now().date().isoformat()
