"""The git merge driver for entries."""

from __future__ import annotations

import os
import shlex
import sys

from kb.core.files import read_entry_text, write_atomic
from kb.store.format.entry import reconcile_texts
from kb.store.git.repository import Git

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


def reconcile_files(base: str, ours: str, theirs: str, path: str) -> None:
    """Merge into `ours`, as git asks. If a side is unreadable, raises and changes nothing."""
    id_ = os.path.basename(path).removesuffix(".md")
    texts = map(read_entry_text, (base, ours, theirs))
    write_atomic(ours, reconcile_texts(id_, *texts))
