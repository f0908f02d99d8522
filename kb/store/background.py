"""Upkeep that nobody asks for: starting one of kb/jobs.py, and deleting caches of no more use."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress

from kb.core.environment import Environment
from kb.core.files import Busy, locked
from kb.error_log import swallowing
from kb.store.places import OWNER_FILE, folder_key, make_cache_folder

_UNOWNED_SECONDS = 30 * 86_400


def start_sync(env: Environment) -> None:
    _start("sync", env, GIT_TERMINAL_PROMPT="0")


def catch_up(env: Environment, store_path: str = "") -> None:
    """Have the catalogs and indexes built, unless that is under way."""
    selected = {"KB_STORE": store_path} if store_path else {}
    with swallowing(env, "start indexing", OSError), suppress(Busy):
        with locked(indexing_lock(env), wait=0):
            pass
        _start("index", env, **selected)


def indexing_lock(env: Environment) -> str:
    """The folder that a job locks while it builds the caches of the stores in reach of `cwd`."""
    cwd = os.path.realpath(env.cwd)
    folder = env.user_dir("CACHE", "indexing", folder_key(cwd))
    make_cache_folder(folder, cwd)
    return folder


def remove_abandoned_caches(env: Environment) -> None:
    """Delete the caches of the stores and worktrees that have been removed.

    Work that waits for a commit is in local state, which this never touches.
    """
    root = env.user_dir("CACHE")
    folders = [*_subfolders(f"{root}/stores"), *_subfolders(f"{root}/indexing")]
    # What a store reads of other worktrees is cached inside its own folder.
    inner = [each for folder in folders for each in _subfolders(folder)]
    for folder in (*(each for each in inner if os.path.exists(f"{each}/{OWNER_FILE}")), *folders):
        with suppress(OSError):  # it is read-only, or another process is at the same work
            if _is_abandoned(folder, env):
                shutil.rmtree(folder)


def _subfolders(folder: str) -> list[str]:
    with suppress(OSError), os.scandir(folder) as items:
        return [item.path for item in items if item.is_dir(follow_symlinks=False)]
    return []


def _is_abandoned(cache: str, env: Environment) -> bool:
    try:
        with open(os.path.join(cache, OWNER_FILE), "rb") as file:
            return not os.path.isdir(file.read())
    except FileNotFoundError:  # an earlier kb noted no owner
        return env.seconds() - os.path.getmtime(cache) > _UNOWNED_SECONDS


def _start(job: str, env: Environment, **variables: str) -> None:
    subprocess.Popen(
        [sys.executable, "-P", "-m", "kb.jobs", job],  # -P: never import a project's `kb` folder
        cwd=env.cwd if os.path.isdir(env.cwd) else None,
        env={**env.variables, **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
