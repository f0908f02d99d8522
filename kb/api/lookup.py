"""Find the entry that a user names, or list the candidates."""

from __future__ import annotations

from collections.abc import Callable

from kb.errors import KbError, UsageError
from kb.model.text import one_line
from kb.model.values import to_text
from kb.store.catalog import Catalog

_CANDIDATES_LISTED = 10


def find_entry(reference: str, catalogs: list[Catalog]) -> tuple[Catalog, str]:
    """The catalog and id for an id, a unique prefix, a topic or STORE:ID."""
    wanted = to_text(reference).strip()
    if not wanted:
        raise UsageError("The id is empty.", "`kb list` shows the ids.")
    store_name, _, rest = wanted.partition(":")
    in_store = [c for c in catalogs if c.store.name == store_name and rest]
    found = _matches(rest, in_store) or _matches(wanted, catalogs)
    if len(found) == 1:
        return found[0]
    if found:
        shown = found[:_CANDIDATES_LISTED]
        listed = "".join(f"\n  {catalog.store.name}:{id_}" for catalog, id_ in shown)
        more = "\n  ..." if len(found) > len(shown) else ""
        raise KbError(f"{wanted!r} fits {len(found)} entries:{listed}{more}\n", "Name one of them.")
    raise KbError(
        f"No entry is called {one_line(wanted, 80)!r}.{_closest(wanted, catalogs)}",
        "`kb list --all` shows the ids.",
    )


def _matches(wanted: str, catalogs: list[Catalog]) -> list[tuple[Catalog, str]]:
    """By id, else by topic, else by prefix. The user's own entries hide the starter pack's."""
    lookups: tuple[Callable[[Catalog], list[str]], ...] = (
        lambda catalog: [wanted] if catalog.has_file(wanted) else [],
        lambda catalog: [entry.id for entry in catalog.with_key("topic", wanted)],
        lambda catalog: catalog.ids(wanted),
    )
    for lookup in lookups:
        found = [
            (catalog, survivors.get(id_, id_))
            for catalog in catalogs
            for survivors in [catalog.survivors()]
            for id_ in lookup(catalog)
        ]
        own = [match for match in found if match[0].store.kind != "starter"]
        if found:
            return list(dict.fromkeys(own or found))
    return []


def _closest(wanted: str, catalogs: list[Catalog]) -> str:
    from rapidfuzz import fuzz, process

    ids = [id_ for c in catalogs if c.store.kind != "private" for id_ in c.ids()]
    close = process.extract(wanted[:200], ids, scorer=fuzz.partial_ratio, limit=3, score_cutoff=70)
    return " The closest are:" + "".join(f"\n  {id_}" for id_, *_ in close) + "\n" if close else ""
