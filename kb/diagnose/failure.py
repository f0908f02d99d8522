"""Whether output shows a failure although the command exited 0."""

from __future__ import annotations

import re


def states_failure(output: str) -> bool:
    return bool(re.search(r"(?m)^(?:\w+Error: |fatal: |error: |FAILED )", output))
