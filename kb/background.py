"""Start one of kb/jobs.py in a process that nobody waits for."""

import os
import subprocess
import sys

from kb.environment import Environment
from kb.files import locked
from kb.store.places import folder_key


def start_sync(env: Environment) -> None:
    _start("sync", env, GIT_TERMINAL_PROMPT="0")


def start_indexing(env: Environment, store_path: str) -> None:
    """Raises Busy while a build is under way."""
    with locked(indexing_lock(env), wait=0):
        pass
    _start("index", env, KB_STORE=store_path)


def indexing_lock(env: Environment) -> str:
    folder = env.user_dir("CACHE", "indexing", folder_key(os.path.realpath(env.cwd)))
    os.makedirs(folder, exist_ok=True)
    return folder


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
