"""How tasks ended, as hooks saw it. Nothing of a prompt is shared unless the store asks for it."""

from __future__ import annotations

import re

from kb.actions.workspace import Workspace
from kb.core.text import one_line
from kb.model.settings import Settings
from kb.model.usage import TASK_CHARACTERS, Outcome
from kb.redact import redact
from kb.redact.personal import without_personal_data
from kb.redact.values import is_worded
from kb.search import similar
from kb.search.terms import terms
from kb.store.format.usage import keep_outcome, kept_outcomes, queue_usage, shared_outcomes

_LOOKED_AT = 2000  # characters; a secret that is cut short might not be known for one
_PLAIN_WORD = r"\W*(?:\w{,3}|[^\W\d]+(?:[-./'’][^\W\d]+)*)\W*"


def task_to_record(workspace: Workspace, prompt: str) -> str:
    """The prompt's first plain words if it will be shared, and else only its terms, in no order."""
    task = without_personal_data(redact(prompt[:_LOOKED_AT]))
    if _shares_tasks(workspace):
        return one_line(" ".join(map(_if_plain, task.split())), TASK_CHARACTERS)
    return " ".join(sorted(set(terms(one_line(task, TASK_CHARACTERS)))))


def note_outcome(workspace: Workspace, task: str, *, id: str, mistake: str = "") -> None:
    """Keep how a task ended, given the text from `task_to_record`. It makes no commit."""
    store = workspace.stores.destination()
    if not _shares_tasks(workspace):
        keep_outcome(store, Outcome(id, workspace.env.today(), task, mistake))
        return
    # An id tells its title, so one from another store is not for this store's readers.
    if mistake and not workspace.catalog(store).has_file(mistake):
        mistake = "elsewhere"
    queue_usage(store, Outcome(id, workspace.env.today(), task, mistake)._asdict())


def track_record(workspace: Workspace, task: str) -> str:
    kept = kept_outcomes(workspace.stores.destination())
    alike = similar.tasks_like(task, kept, as_terms=True)
    for catalog in workspace.catalogs():
        alike += similar.tasks_like(task, shared_outcomes(catalog.store))
    return similar.track_record(alike)


def _shares_tasks(workspace: Workspace) -> bool:
    stores, chosen = workspace.stores, destination_settings(workspace)
    return chosen.share_tasks and stores.takes_unasked(stores.destination(), chosen.projects)


def _if_plain(word: str) -> str:
    """Nobody wrote the prompt for the team to read, so numbers, keys and URLs are left out."""
    return word if re.fullmatch(_PLAIN_WORD, word) and is_worded(word) else "…"


def destination_settings(workspace: Workspace) -> Settings:
    """Those of the store that captures go to."""
    store = workspace.stores.destination()
    in_hand = (each.settings for each in workspace.catalogs() if each.store.path == store.path)
    return next(in_hand, Settings())
