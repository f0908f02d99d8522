"""Keep the catalogs current: at once if there is time, and otherwise in a background job.

Hooks, commands and the server all open their catalogs here. The jobs themselves are in kb/jobs.py.
The hook before each tool call loads this module, so it must stay quick to import.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress

from kb.core.environment import Environment, can_write
from kb.core.errors import KbError
from kb.core.files import Busy, locked
from kb.error_log import swallowing
from kb.store.catalog.reader import Reader
from kb.store.config import Stores
from kb.store.places import Store, folder_key, make_cache_folder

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


# Opening the catalogs


def catalogs_in_reach(
    stores: Stores, read: Callable[[Store], Opened], warn: Callable[[str], None]
) -> list[Opened]:
    """The catalog of each store in reach, as `read` opens it, in order of priority.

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
    if not all(can_write(catalog.store.cache_dir) for catalog in catalogs):
        return _NO_CACHE
    start_indexing(stores.env, stores.selected.path if stores.selected else "")
    return _STILL_READING


# Background jobs


def start_sync(env: Environment) -> None:
    """Start `kb sync` in the background, where it cannot ask for a password."""
    _start("sync", env, GIT_TERMINAL_PROMPT="0")


def count_fixes(env: Environment) -> None:
    """Start counting the fixes in the project's history. Even a partial clone fetches nothing."""
    _start("count", env, GIT_ALLOW_PROTOCOL="none")


def start_indexing(env: Environment, store_path: str = "") -> None:
    """Start a background job that builds the catalogs and indexes, unless one is running."""
    selected = {"KB_STORE": store_path} if store_path else {}
    with swallowing(env, "start indexing", OSError), suppress(Busy):
        with locked(indexing_lock(env), wait=0):
            pass
        _start("index", env, **selected)


def indexing_lock(env: Environment) -> str:
    """The folder that a job locks while it builds the caches of the stores in reach of `cwd`."""
    cwd = os.path.realpath(env.cwd)
    folder = env.user_dir("CACHE", "indexing", folder_key(cwd))
    make_cache_folder(folder, cwd)
    return folder


def _start(job: str, env: Environment, **variables: str) -> None:
    import subprocess  # slow to load, and most runs of a hook start no job

    subprocess.Popen(
        [sys.executable, "-P", "-m", "kb.jobs", job],  # -P: never import a project's `kb` folder
        cwd=env.cwd if os.path.isdir(env.cwd) else None,
        env={**env.variables, **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
