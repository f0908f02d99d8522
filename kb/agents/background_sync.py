"""Syncs as an agent session starts or ends, in a process that the hook does not wait for."""

import os
import subprocess
import sys

from kb.agents import error_log
from kb.errors import KbError


def start(cwd: str) -> None:
    subprocess.Popen(
        [sys.executable, "-P", "-m", __name__],  # -P: never import a `kb` folder of the project's
        cwd=cwd if os.path.isdir(cwd) else None,
        env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def _sync() -> None:
    from kb.api.base import KnowledgeBase

    try:
        with KnowledgeBase.open() as base:
            for store, status, message, *_ in base.sync():
                if status == "failed":
                    error_log.add(f"sync {store}", KbError(message))
    except Exception as error:
        error_log.add("sync", error)


if __name__ == "__main__":
    _sync()
