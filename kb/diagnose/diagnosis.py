"""Recognise the error that a text states."""

from __future__ import annotations

import re
import zlib

from kb.diagnose.excerpt import excerpt
from kb.diagnose.result import Diagnosis


def diagnose(text: str, command: str = "") -> Diagnosis:
    """Diagnose raw output. The command never affects the fingerprint."""
    lines = [line.strip() for line in excerpt(text).splitlines() if line.strip()]
    stated = [line for line in lines if re.search(r"(?i)(error|exception|fatal):", line)]
    if not stated and len(lines) != 1:
        return Diagnosis()
    main = (stated or lines)[-1]
    masked = re.sub(r"\d+", "<n>", " ".join("<path>" if "/" in w else w for w in main.split()))
    fingerprint = f"{zlib.crc32(masked.encode()):08x}" if len(masked.split()) > 3 else ""
    return Diagnosis(key_lines=(main,), key_line=masked, fingerprint=fingerprint)
