"""Work that a hook cannot wait for. `store/background.py` starts it; nobody reads its output."""

import sys
from contextlib import suppress

from kb import error_log
from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.core.files import Busy, locked
from kb.learning.inbox import opened
from kb.learning.sources.commits import find_fixes
from kb.learning.unattended import sync_and_learn
from kb.store.background import indexing_lock


def index(env: Environment) -> None:
    with suppress(Busy), locked(indexing_lock(env), wait=1), Workspace(env) as workspace:
        workspace.corpus().update()


def sync(env: Environment) -> None:
    with Workspace(env) as workspace:
        for result in sync_and_learn(workspace, lambda _: None):
            if result.status == "failed":
                error_log.log(env, f"sync {result.store}", KbError(result.message))


def count(env: Environment) -> None:
    with Workspace(env) as workspace, opened(env) as inbox:
        inbox.waiting(workspace.project).set_fixes(find_fixes(workspace, inbox).total)


if __name__ == "__main__":
    job, environment = sys.argv[1], Environment(automatic=True)
    with error_log.swallowing(environment, job, Exception):
        {"index": index, "sync": sync, "count": count}[job](environment)
