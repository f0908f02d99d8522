"""The git merge driver for entries."""

from __future__ import annotations

import os
import shlex
import sys

from kb.model.lifecycle import settle, with_lost_history
from kb.model.merge import merge_entries, merge_list
from kb.model.sealing import aligned
from kb.store import yaml_io
from kb.store.entry_file import parse_entry, render_entry
from kb.store.files import read_entry_text, write_atomic
from kb.store.git import Git

_SETTING = "merge.kb.driver"


def driver_command() -> str:
    # -P keeps a `kb` folder in the merged repository from being run in place of kb. Without the
    # fallback, a driver that cannot start would leave our side alone in a clean-looking file.
    python = shlex.quote(sys.executable).replace("%", "%%")
    fallback = "git merge-file -L ours -L base -L theirs %A %O %B"
    return f"{python} -P -m kb merge-driver %O %A %B %P || {fallback}"


def register_driver(git: Git) -> None:
    if git.config.get(_SETTING) != driver_command():
        git.change("config", "--local", _SETTING, driver_command())
        git.config[_SETTING] = driver_command()


def merge_files(base: str, ours: str, theirs: str, path: str) -> None:
    """Merge into `ours`, as git asks. If a side is unreadable, raises and changes nothing."""
    id_ = os.path.basename(path).removesuffix(".md")
    texts = map(read_entry_text, (base, ours, theirs))
    write_atomic(ours, merge_texts(id_, *texts))


def merge_texts(id_: str, base: str, ours: str, theirs: str) -> str:
    """Merge three versions of a file. `base` is empty when both sides added it."""
    versions = (base, ours, theirs) if base.strip() else (ours, theirs)
    stated = {text: parse_entry(id_, text) for text in versions}
    entries = {
        text: settle(entry if entry.history else with_lost_history(entry, stated.get(base, entry)))
        for text, entry in stated.items()
    }
    sides = aligned(entries.get(base), entries[ours], entries[theirs])
    merged = merge_entries(entries.get(base), *sides)
    notes = {text: _comments(text) for text in entries}
    comments = merge_list(notes.get(base, ()), notes[ours], notes[theirs])

    def closeness(text: str) -> tuple[bool, bool, str]:
        return set(notes[text]) == set(comments), entries[text] == merged, text

    return render_entry(merged, max(ours, theirs, key=closeness), comments)


def _comments(text: str) -> tuple[str, ...]:
    return tuple(yaml_io.comments(yaml_io.split_front_matter(text)[0]))
