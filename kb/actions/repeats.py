"""Which known entries a capture repeats, and which it only comes near.

A repeat shares a key with the capture, such as its title or its error's fingerprint, and is counted
in place of a new entry. An entry that is only alike is named to the user and left alone.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping

from kb.actions.workspace import Located, Workspace
from kb.diagnose.diagnosis import diagnose
from kb.model.entry import Entry
from kb.model.guard_edits import as_stored
from kb.model.merge import (
    are_kept_apart,
    are_namesakes,
    audience_of,
    may_be_one,
    merged_with,
    versions_of,
)
from kb.redact.known import without_personal_data
from kb.search.corpus import Corpus
from kb.search.matches import is_from_another_program
from kb.search.similar import similar_entries
from kb.store.catalog.catalog import Catalog
from kb.store.places import Store

Keys = Mapping[str, str]  # as `keys_of` gives them


def repeated_ids(
    workspace: Workspace, catalog: Catalog, draft: Entry, keys: Keys, *usual_ids: str
) -> list[str]:
    """The ids of one store's entries that a capture repeats, the most alike first.

    `usual_ids` are those that the capture would get as a new entry.
    """
    found = [
        entry
        for kind, value in keys.items()
        for entry in catalog.with_key(kind, value)
        if kind != "error" or not _is_another_programs(draft, entry)
    ]
    # An entry keeps its id when it is reworded or merged, and is still the same mistake.
    found += filter(None, (catalog.get(catalog.survivors().get(id_, id_)) for id_ in usual_ids))
    found = [entry for entry in found if may_be_one(draft, entry)]
    found.sort(key=lambda entry: (entry.status != "active", bool(entry.distinct_from)))
    standing = [entry for entry in found if not entry.is_withdrawn] or found
    counts = Counter(e.id for e in standing if not _is_apart(workspace, catalog.store, draft, e))
    return [id_ for id_, _ in counts.most_common()]


def plain_repeat_in_a_sibling(
    workspace: Workspace, store: Store, said: Entry, keys: Keys
) -> Located | None:
    """The entry in another worktree that this capture repeats and adds nothing to, or None.

    An entry in this worktree comes first. A capture that says anything new stays on this branch,
    since the other may never be merged.
    """
    siblings = [each for each in workspace.stores.reading if each.is_borrowed]
    if not store.lives_with_code or not siblings:
        return None
    if repeated_ids(workspace, workspace.catalog(store, wait=True), said, keys):
        return None
    for catalog in (each for each in workspace.catalogs() if each.store in siblings):
        for known in filter(None, map(catalog.get, repeated_ids(workspace, catalog, said, keys))):
            is_same_error = bool(said.error) and has_error(known, said.error)
            again = said._replace(guards=as_stored(said.guards, known.guards))
            whole = merged_with(known, again._replace(error="") if is_same_error else again)
            if whole == known and known.status == "active":
                return Located(known, catalog.store)
    return None


def alike(corpus: Corpus, draft: Entry, keys: Keys) -> list[tuple[str, Store]]:
    """The id and the store of each entry, in any store, that repeats the draft or nearly does."""
    exact = [
        (other.id, catalog.store)
        for catalog in corpus.catalogs
        for kind, value in keys.items()
        for other in catalog.with_key(kind, value)
        if corpus.viewer.may_list(catalog.store, other) or may_be_one(draft, other)
    ]
    stores = {catalog.store.name: catalog.store for catalog in corpus.catalogs}
    return exact + [(hit.id, stores[hit.store]) for hit in similar_entries(corpus, draft)]


def has_error(entry: Entry, error: str) -> bool:
    """Whether the entry stores this error, in a version that differs at most in paths and times."""
    diagnoses = map(diagnose, map(without_personal_data, (error, *versions_of(entry, "error"))))
    new, *stored = (diagnosis.fingerprint or diagnosis.key_line for diagnosis in diagnoses)
    return bool(new) and new in stored


def _is_another_programs(draft: Entry, entry: Entry) -> bool:
    command = draft.commands[0] if draft.commands else ""
    return is_from_another_program(diagnose(draft.error, command), command, entry.commands)


def _is_apart(workspace: Workspace, store: Store, draft: Entry, entry: Entry) -> bool:
    """Whether the entry is another project's, and is another lesson or is kept to that project."""
    if not draft.project and not workspace.stores.origin(store, audience_of(entry)):
        return False
    draft = draft._replace(project=draft.project or workspace.project)
    if are_kept_apart(draft, entry):
        return True
    return are_namesakes(draft, entry) and not (draft.error and has_error(entry, draft.error))
