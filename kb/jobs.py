"""Work that a hook cannot wait for. kb/background.py starts it, and nobody reads its output."""

import sys
from contextlib import suppress

from kb import error_log
from kb.agents.learning.learner import sync_and_learn
from kb.background import indexing_lock
from kb.environment import Environment
from kb.errors import KbError
from kb.files import Busy, locked
from kb.operations.preflight import update_indexes
from kb.workspace import Workspace


def index(env: Environment) -> None:
    with suppress(Busy), locked(indexing_lock(env), wait=1), Workspace(env) as workspace:
        update_indexes(workspace)


def sync(env: Environment) -> None:
    with Workspace(env) as workspace:
        for result in sync_and_learn(workspace, lambda _: None):
            if result.status == "failed":
                error_log.log(env, f"sync {result.store}", KbError(result.message))


if __name__ == "__main__":
    job, environment = sys.argv[1], Environment(automatic=True)
    with error_log.swallowing(environment, job, Exception):
        {"index": index, "sync": sync}[job](environment)
