"""Open the catalogs of the stores in reach. Hooks, commands and the server all come this way.

The hook before each tool call loads this, so it imports only the standard library.
"""

from __future__ import annotations

from kb.core.environment import can_write
from kb.core.errors import KbError
from kb.store.catalog.reader import Reader
from kb.store.config import Stores
from kb.store.places import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import TypeVar

    Opened = TypeVar("Opened", bound=Reader)

_PROBLEMS_LISTED = 5
_MEANWHILE = "Rules and known fixes may be missing"
_STILL_READING = f"Entries are still being read in the background. {_MEANWHILE} until that ends."
_NO_CACHE = (
    f"There are too many entries to read without a cache. {_MEANWHILE}. "
    "Tell the user to set XDG_CACHE_HOME to a folder that can be written."
)


def catalogs_in_reach(
    stores: Stores, read: Callable[[Store], Opened], warn: Callable[[str], None]
) -> list[Opened]:
    """What `read` gives for each store in reach, in order of priority.

    The starter pack is left out if a store's settings turn it off. So is a store that cannot be
    read, with a warning, unless it is the one that the user means.
    """
    catalogs: list[Opened] = []
    for store in stores.reading:
        own = (each.stated_settings for each in catalogs if not each.store.is_borrowed)
        if store.is_built_in and not all(each.get("starter", True) for each in own):
            continue
        try:
            catalogs.append(read(store))
        except (KbError, OSError) as error:
            if store is (stores.selected or stores.nearest):
                raise
            warn(f"Left out the store {store.name}. {error}")
    return catalogs


def bring_up_to_date(catalog: Reader, warn: Callable[[str], None], *, wait: bool = False) -> None:
    """Refresh a catalog, and warn of the files that it had to skip."""
    store = catalog.store
    if store.is_writable and store.may_need_rescue:
        from kb.store.write.recovery import rescue_for_a_read  # only after a failed commit

        rescue_for_a_read(store)
    catalog.refresh(wait=wait)
    # A dry run makes no store, and a sibling's problems are mended there.
    if store.exists and not store.is_borrowed:
        problems = catalog.query("SELECT text FROM problems ORDER BY file")
        for (problem,) in problems[:_PROBLEMS_LISTED]:
            warn(f"Skipped {store.path}/{problem}")
        if (more := len(problems) - _PROBLEMS_LISTED) > 0:
            warn(f"Skipped {more} more files in {store.name}. `kb check` names them all.")


def leave_to_a_job(stores: Stores, catalogs: Iterable[Reader]) -> str:
    """Have a background job finish these catalogs and their indexes.

    Returns what to tell an agent whose answer lacks entries meanwhile.
    """
    from kb.store.background import catch_up  # a cache miss

    if not all(can_write(catalog.store.cache_dir) for catalog in catalogs):
        return _NO_CACHE
    catch_up(stores.env, stores.selected.path if stores.selected else "")
    return _STILL_READING
