"""Start one of kb/jobs.py in a process of its own."""

import os
import subprocess
import sys
from contextlib import suppress

from kb.environment import Environment
from kb.error_log import swallowing
from kb.files import Busy, locked
from kb.store.places import folder_key

_LONGEST_BUILD_SECONDS = 600


def start_sync(env: Environment) -> None:
    _start("sync", env, GIT_TERMINAL_PROMPT="0")


def catch_up(env: Environment, store_path: str = "", *, wait: bool = False) -> None:
    """Have the catalogs and indexes built, unless that is under way."""
    selected = {"KB_STORE": store_path} if store_path else {}
    with swallowing(env, "start indexing", OSError), suppress(Busy):
        with locked(indexing_lock(env), wait=_LONGEST_BUILD_SECONDS if wait else 0):
            pass
        job = _start("index", env, **selected)
        if wait:
            job.wait()


def indexing_lock(env: Environment) -> str:
    folder = env.user_dir("CACHE", "indexing", folder_key(os.path.realpath(env.cwd)))
    os.makedirs(folder, exist_ok=True)
    return folder


def _start(job: str, env: Environment, **variables: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "kb.jobs", job],  # -P: never import a project's `kb` folder
        cwd=env.cwd if os.path.isdir(env.cwd) else None,
        env={**env.variables, **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
