"""The terms under which an entry is found by its error."""

from __future__ import annotations

import re

from kb.diagnose.result import Diagnosis
from kb.model.entry import Entry


def error_terms(entry: Entry, diagnosis: Diagnosis | None) -> list[str]:
    """The terms of the entry's error, or of its own words when it stores no error."""
    stated = diagnosis.key_lines if diagnosis else ()
    return re.findall(r"\w+", " ".join(stated or (entry.title, entry.rule, entry.cause)).lower())
