"""What hooks count for `kb stats` and the sweep. It waits in the store's queue of usage."""

from __future__ import annotations

from contextlib import closing

from kb.clients.messages import HookEvent, Reply, text_at
from kb.core.lints import ERROR, Check, key_of, level_of
from kb.error_log import swallowing
from kb.hooks.session import Session
from kb.learning.database import Kind
from kb.store.catalog.reader import Reader
from kb.store.config import Stores
from kb.store.counts import CHARACTERS, LEFT, SESSIONS, append_usage, finding_key

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping


def note_finding(
    check: Check, outcome: str, session: str, stores: Stores, catalogs: Iterable[Reader]
) -> None:
    """Count one finding as MENDED, IGNORED or LEFT. Call it once, when the outcome is final.

    An error that was left is also an occurrence of the mistake, at most once in a session.
    """
    for catalog in catalogs:
        if catalog.store.name == check.store:
            queue_counts(stores, catalog, {finding_key(check.id, check.lint, outcome): 1})
    if outcome == LEFT and level_of(check.lint) == ERROR:
        from kb.actions.observations import observe  # few errors are left
        from kb.actions.workspace import Workspace

        with swallowing(stores.env, "lints", Exception), Workspace(stores.env) as workspace:
            entry = f"{check.store}:{check.id}"
            observe(workspace, entry, "seen", session=session, lint=key_of(check.lint))


def note_said(event: HookEvent, reply: Reply, session: Session) -> None:
    """Count the characters that a reply adds to an agent's context, and its session once.

    They go to the store that a capture here would go to, so that each is counted in one store only.
    """
    characters = len(reply.text)
    if reply.new_input:  # a subagent's task, with rules after it
        before, after = (text_at(each, "prompt") for each in (event.delegation, reply.new_input))
        characters += len(after) - len(before)
    with session.despite_errors("count what was said"):
        stores = Stores(event.env)
        if not (store := stores.destination()).exists:
            return
        with closing(Reader(store)) as catalog:
            # Without its settings the store may not be this project's, and without a memory
            # every reply would be a new session.
            if catalog.stated_settings and session.database.durable:
                is_first = session.notes.add(Kind.SPOKEN_TO)
                queue_counts(stores, catalog, {CHARACTERS: characters, SESSIONS: int(is_first)})


def queue_counts(stores: Stores, catalog: Reader, counts: Mapping[str, int]) -> None:
    """Add to today's counts in a store, unless it takes no unattended writes from this project."""
    store = catalog.store
    if not store.is_built_in and stores.takes_unasked(
        store, catalog.stated_settings.get("projects")
    ):
        with swallowing(stores.env, "queue usage", OSError):
            if append_usage(store, [{"day": stores.env.today(), "shown": counts}]):
                from kb.store.format.usage import condense_queue  # once in about 30 counts

                condense_queue(store)
