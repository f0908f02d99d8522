"""Evidence of a mend: a reviewer's comment or a failed run, with the change that answered it.

It comes from GitHub, or from a file in the format that docs/reference/learning.md gives.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kb.actions.lint import project_git
from kb.actions.workspace import Workspace
from kb.clients.messages import without_private
from kb.core.errors import MAX_OUTPUT_BYTES, InvalidData
from kb.diagnose.diagnosis import diagnose, pattern_of
from kb.diagnose.excerpt import safe_excerpt
from kb.diagnose.lines import GAP
from kb.exchange.document import json_rows, load
from kb.learning.commands import error_text
from kb.learning.worksheets.diffs import ANYWHERE, diff_of, encoded, not_shown, safe_texts
from kb.learning.worksheets.evidence import Evidence, from_strangers
from kb.redact import redact
from kb.search.similar import Bag, bag_of, likeness
from kb.store.git.versions import Change, change_between

# The evidence or, where there is none, the reason: the end of "Left out 2 comments ...".
Mend = Evidence | str
UNCHANGED = "with no change after"
REPLY = "\nReply: "  # between the comments of one thread

_LONGEST_COMMENT = 1500
_LONGEST_LOG = 1500
_LONGEST_FIRST_LINE = 200
_ROOM_FOR_A_DIFF = 3500
_ALIKE = 0.4  # the share of two comments' telling words that are in both
_MOST_TOGETHER = 8  # of one kind on a worksheet; more would only crowd out the other kinds
_FORMAT = (
    "Each JSON object has `source`; `comment` for --reviews or `log` for --ci; "
    "and either `commit`, or `file` with `before` and `after`."
)


def from_review(source: str, comment: str, change: Change, lines: range = ANYWHERE) -> Mend:
    """The mend for a comment on some `lines` of a file, unless nothing near them changed."""
    said = redact(without_private(comment)).strip()[:_LONGEST_COMMENT]
    # Replies, such as "Done", and suggested code are alike for other reasons.
    topic = re.split(f"{REPLY}|```", said)[0]
    return _with_change(source, f"Review: {said}", change, lines, topic=topic)


def from_run(source: str, output: str, change: Change) -> Mend:
    """The mend for a failed run's log, unless nothing changed before it passed."""
    log = safe_excerpt(output[-MAX_OUTPUT_BYTES:], _LONGEST_LOG)
    if log.startswith(GAP):  # a log's first line usually says what was run
        log = "\n".join([safe_excerpt(output.partition("\n")[0], _LONGEST_FIRST_LINE), log])
    diagnosis = diagnose(log)
    error, topic = error_text(diagnosis.key_lines, log), pattern_of(diagnosis) or source
    return _with_change(source, f"The run failed:\n{log}", change, topic=topic, error=error)


def repeats_first(pieces: Iterable[Evidence]) -> Iterator[list[Evidence]]:
    """The logs of one error, or the comments in much the same words, as groups; largest first."""
    groups: list[tuple[Bag, list[Evidence]]] = []
    for piece in pieces:
        bag = {piece.topic: 1.0} if piece.error else bag_of(piece.topic)
        alike = next((group for first, group in groups if likeness(bag, first) >= _ALIKE), None)
        if alike is None:
            groups.append((bag, alike := []))
        alike.append(piece)
    for group in sorted((group for _, group in groups), key=len, reverse=True):
        repeats = f"(one of {len(group)} that are alike)\n" * (len(group) > 1)
        for at in range(0, len(group), _MOST_TOGETHER):
            yield [e._replace(text=repeats + e.text) for e in group[at : at + _MOST_TOGETHER]]


def mends_in_file(path: str, text_key: str, workspace: Workspace) -> list[Mend]:
    """The mend for each record of a file. `text_key` is `comment` or `log`.

    Raises InvalidData, with the line, for the first record that cannot be read.
    """
    document = load(Path(workspace.env.path(path)))._replace(path=Path(path))
    if not document.text.strip():
        raise InvalidData(f"{path} is empty.", "If there is no evidence, write `[]` in it.")
    rows, damaged = json_rows([document])
    if damaged:
        raise InvalidData(f"{damaged[0].source}: {damaged[0].reason.rstrip('.')}.", _FORMAT)
    if document.caveat:
        workspace.notify(f"{path}: {document.caveat}")
    mend_of, mends = from_run if text_key == "log" else from_review, []
    for row in rows:
        try:
            source, text = _text(row.values, "source").strip(), _text(row.values, text_key)
            mends.append(mend_of(source, text, _change_in(row.values, workspace)))
        except InvalidData as error:
            raise InvalidData(f"{row.source}: {error.message}", error.hint or _FORMAT) from None
    return mends


def _with_change(
    source: str, text: str, change: Change, lines: range = ANYWHERE, *, topic: str, error: str = ""
) -> Mend:
    """The evidence of a text and the change that followed it, or UNCHANGED if there was none."""
    texts = safe_texts(change)
    others = [path for path, (old, new) in change.items() if old != new and path not in texts]
    if not (diff := diff_of(texts, _ROOM_FOR_A_DIFF, lines) + not_shown(others)):
        return UNCHANGED
    text = f"{text}\nThe change that followed:\n{diff.strip()}"
    return from_strangers(source, text, error=error, fix=texts)._replace(topic=topic)


def _change_in(record: dict[str, Any], workspace: Workspace) -> Change:
    """The change that a record spells out, or that its `commit` made to one file or to all."""
    if not record.get("commit"):
        old, new = (_text(record, key, may_be_empty=True) or None for key in ("before", "after"))
        return {_text(record, "file").strip(): (encoded(old), encoded(new))}
    git, revision, file = (
        project_git(workspace),
        _text(record, "commit").strip(),
        record.get("file"),
    )
    if not (commit := git.commit_id(revision)):
        hint = "Fetch it, or give `file` with `before` and `after`."
        raise InvalidData(f"This clone has no commit {revision!r}.", hint)
    parent = git.commit_id(f"{commit}^")
    change = change_between(git, lambda path: not file or path == file, parent, commit)
    if file and not (isinstance(file, str) and file in change):
        raise InvalidData(f"The commit {revision!r} does not change {file!r}.", "Leave `file` out.")
    return change


def _text(record: dict[str, Any], key: str, *, may_be_empty: bool = False) -> str:
    value = record.get(key)
    if not isinstance(value, str | None):
        raise InvalidData(f"`{key}` is not a string.")
    if key not in record or not (may_be_empty or (value or "").strip()):
        raise InvalidData(f"It has no `{key}`.")
    return (value or "").replace("\r\n", "\n")
