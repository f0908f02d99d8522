"""Work that a hook cannot wait for. kb/background.py starts it, and nobody reads its output."""

import sys
from contextlib import suppress

from kb import error_log
from kb.agents.learning.learner import sync_and_learn
from kb.api import KnowledgeBase
from kb.background import indexing_lock
from kb.environment import Environment
from kb.errors import KbError
from kb.files import Busy, locked


def index(env: Environment) -> None:
    with suppress(Busy), locked(indexing_lock(env), wait=1), KnowledgeBase(env) as base:
        base.update_indexes()


def sync(env: Environment) -> None:
    with KnowledgeBase(env) as base:
        for result in sync_and_learn(base, lambda _: None):
            if result.status == "failed":
                error_log.log(env, f"sync {result.store}", KbError(result.message))


if __name__ == "__main__":
    job, environment = sys.argv[1], Environment(automatic=True)
    with error_log.swallowing(environment, job, Exception):
        {"index": index, "sync": sync}[job](environment)
