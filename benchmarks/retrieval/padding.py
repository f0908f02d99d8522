"""Filler entries in real developers' English, to see how retrieval fares in a large store.

Their sentences come from the docstrings and comments of Python's standard library, so they use the
same everyday words as any task (file, request, timeout, email), yet none is a rule for one.
"""

from __future__ import annotations

import random
import re
import sysconfig
from functools import cache
from pathlib import Path
from typing import Any

_PROSE = re.compile(r'"""(.*?)"""|((?:^ *# [^\n]*\n)+)', re.DOTALL | re.MULTILINE)
_SEVERITIES = ("critical", *["high"] * 6, *["medium"] * 10, *["low"] * 3)
_SKIPPED = {"site-packages", "test", "encodings", "pydoc_data"}


def filler(count: int) -> list[dict[str, Any]]:
    """Records for `kb import`; the same ones each time with one installation of Python."""
    chance = random.Random(1)
    sentences = _sentences()
    records = []
    firsts = list(range(len(sentences) - 1))
    chance.shuffle(firsts)
    for number, first in enumerate(firsts[:count]):
        module, title = sentences[first]
        records.append(
            {
                "id": f"filler-{number:05}",
                "title": title,
                "rule": sentences[first + 1][1],
                "cause": chance.choice(sentences)[1],
                "fix": chance.choice(sentences)[1],
                "tags": [module],
                "severity": chance.choice(_SEVERITIES),
            }
        )
    return records


@cache
def _sentences() -> list[tuple[str, str]]:
    """Each sentence of a usual length, after the name of its module."""
    root = Path(sysconfig.get_path("stdlib"))
    found: dict[str, str] = {}
    for top in sorted(root.iterdir()):
        if top.name in _SKIPPED:
            continue
        for path in sorted(top.rglob("*.py")) if top.is_dir() else [top] * (top.suffix == ".py"):
            for docstring, comment in _PROSE.findall(path.read_text("utf-8", "replace")):
                text = " ".join((docstring or comment.replace("#", " ")).split())
                for sentence in text.split(". "):
                    if 7 <= sentence.count(" ") <= 22 and ">>>" not in sentence:
                        found.setdefault(sentence, top.stem)
    return [(module, sentence) for sentence, module in found.items()]
