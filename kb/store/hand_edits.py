"""Commit the edits that people made to a store's files, if they are fit to share."""

from __future__ import annotations

import os

from kb.errors import InvalidData
from kb.model.values import decode
from kb.store.audit import Past
from kb.store.check import lint_sealed, lost_history
from kb.store.event_files import parse_event
from kb.store.files import MAX_ENTRY_FILE_BYTES, read_store_file
from kb.store.lint import blocking, lint_entry, lint_json
from kb.store.message import Message
from kb.store.places import SETTINGS_FILE
from kb.store.problem import Problem
from kb.store.stamps import is_entry_name
from kb.store.usage_files import read_batch
from kb.store.writer import Writer


def commit_hand_edits(writer: Writer) -> str | None:
    """Commit the valid ones, and name the others. Returns the commit, if there is one."""
    here = writer.in_repository(".")
    changed = [
        os.path.relpath(p, here).replace(os.sep, "/")
        for p in writer.require_git().uncommitted(here)
    ]
    paths = [path for path in changed if _is_kbs(path)]
    committed = Past(writer.store).files_at("HEAD", paths)
    valid = []
    for path in paths:
        if problems := _problems(writer, path, committed.get(path)):
            writer.notify(f"Not committed: {problems[0]}")
        else:
            valid.append(path)
    if not valid:
        return None
    ids = [path[9:-3] for path in valid if path.startswith("mistakes/") and path.endswith(".md")]
    message = Message("edit", writer.actor, ids)
    return writer.write({}, message._replace(summary="" if ids else "edit the store"), also=valid)


def _is_kbs(path: str) -> bool:
    folder, _, name = path.partition("/")
    if folder == "mistakes":
        return name == ".gitkeep" or ("/" not in name and is_entry_name(name))
    if folder == "history":
        return name.endswith(".md")
    is_record = folder in ("events", "usage") and name.endswith(".json")
    return is_record or path in (SETTINGS_FILE, ".gitattributes")


def _problems(writer: Writer, path: str, committed: bytes | None) -> list[Problem]:
    file = writer.store.file(path)
    if not os.path.lexists(file):
        return [
            Problem(
                path,
                0,
                "It was deleted. Bring it back with `git restore`; `kb archive` retires an entry.",
            )
        ]
    try:
        data = read_store_file(file, MAX_ENTRY_FILE_BYTES)
        if path.startswith("history/"):
            return lint_sealed(path, decode(data))
        if path.startswith("events/"):
            parse_event(data)
        elif path.startswith("usage/"):
            read_batch(writer.store, path.removeprefix("usage/"))
        if not path.endswith(".md"):  # the writer has already read kb.yaml
            return lint_json(path, data) if path.endswith(".json") else []
    except (InvalidData, OSError) as error:
        return [Problem.of(path, error)]
    entry, problems = lint_entry(path, data, shared=writer.store.kind != "private")
    before = lint_entry(path, committed)[0] if committed else None
    if before and entry:
        problems += lost_history(writer.store, before, entry)
    return blocking(problems)
