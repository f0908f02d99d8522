"""What `kb learn --reviews` and `--ci` share: reading GitHub, or a file from another forge.

GitHub is read one part at a time: a pull request, or a run. What each part gave is kept in the
cache, so a run that is interrupted or meets a rate limit loses nothing. A part that GitHub cannot
serve is passed over, and is tried again by the next run.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path
from typing import NamedTuple

from kb.actions.lint import project_git
from kb.actions.workspace import Workspace
from kb.core.environment import Notify
from kb.core.errors import KbError, UsageError
from kb.core.files import write_atomic
from kb.core.text import plural
from kb.learning.inbox import Inbox
from kb.learning.sources.gh import GitHub, Gone, Unavailable
from kb.learning.sources.mends import Mend, mends_in_file, repeats_first
from kb.learning.worksheets.evidence import Evidence, Found, answered_in, batch_of
from kb.learning.worksheets.sheet import Batch
from kb.model.ids import digest
from kb.model.values import as_json

_ENOUGH = 100  # mends to look for repeats among: a few worksheets' worth
_MOST_FETCHED = 200  # parts in one run, of the 1,000 or 5,000 requests that GitHub allows an hour
_REPORT_EVERY = 10  # parts
_MOST_FAULTS_IN_A_ROW = 5  # then the host is down, and not only one part
_CACHE_SECONDS = 30 * 24 * 3600  # since a part was last used
_DAY = r"\d{4}-\d\d-\d\d"


class Part(NamedTuple):
    """A pull request or a run, which is read only if the cache lacks it."""

    name: str
    read: Callable[[], Iterable[Mend]]


class Forge(NamedTuple):
    """How one kind of evidence is read from GitHub or from a file."""

    parts: Callable[[GitHub, str], Iterator[Part]]  # those from a day on, or with "" all
    part: str  # what messages call a part
    piece: str  # what they call a piece of evidence
    text_key: str  # the key that has its text in a file's records

    def gather(self, workspace: Workspace, inbox: Inbox, named: Sequence[str]) -> Batch:
        """The next batch from the files that are named, or else from GitHub, perhaps from a day."""
        answered, since = answered_in(workspace, inbox), _day_in(named)
        if named and not since:
            mends, has_more = self._from_files(named, workspace), False
        else:
            mends, has_more = self._from_github(since, answered, workspace)
        for reason, count in Counter(each for each in mends if isinstance(each, str)).items():
            workspace.notify(f"Left out {plural(count, self.piece)} {reason}.")
        waiting = _unanswered(mends, answered)
        return batch_of(Found(repeats_first(waiting), len(waiting) + has_more), workspace)

    def _from_files(self, paths: Sequence[str], workspace: Workspace) -> list[Mend]:
        mends = [each for path in paths for each in mends_in_file(path, self.text_key, workspace)]
        sources = Counter(each.counts_as[0] for each in mends if isinstance(each, Evidence))
        if twice := [source for source, count in sources.items() if count > 1]:
            raise KbError(f"Two records have the source {twice[0]!r}.", "Give each its own.")
        return mends

    def _from_github(
        self, since: str, answered: Collection[str], workspace: Workspace
    ) -> tuple[list[Mend], bool]:
        """The mends of the latest parts, and whether older parts were left unread."""
        github = GitHub(project_git(workspace), workspace.notify)
        cache = Path(workspace.env.user_dir("CACHE", "github"))
        _remove_unused(cache, workspace.env.seconds())
        folder = cache / digest(github.host, github.name)
        folder.mkdir(0o700, parents=True, exist_ok=True)  # it holds code and logs
        parts, called = self.parts(github, since), f"{self.part}s of {github.name}"
        try:
            return _read_parts(parts, folder, answered, called, workspace.notify)
        except (KeyError, TypeError, AttributeError) as error:
            raise KbError(
                f"{github.host} gave an answer that GitHub's API does not give ({error!r}).",
                "For another forge, name a file that holds the evidence.",
            ) from None


def _unanswered(mends: Iterable[Mend], answered: Collection[str]) -> list[Evidence]:
    """The evidence among the mends that no model has seen, each piece once."""
    pieces = {each.id: each for each in mends if isinstance(each, Evidence)}
    return [
        e for e in pieces.values() if e.source not in answered and e.counts_as[0] not in answered
    ]


def _day_in(named: Sequence[str]) -> str:
    """The day that the arguments name, or "" if they name none."""
    if not any(re.fullmatch(_DAY, word) for word in named):
        return ""
    with suppress(ValueError):
        return str(date.fromisoformat(" ".join(named)))
    raise UsageError(f"{' '.join(named)!r} is not a day.", "Give one such as 2026-11-02, or files.")


def _read_parts(
    parts: Iterable[Part], folder: Path, answered: Collection[str], called: str, notify: Notify
) -> tuple[list[Mend], bool]:
    """The mends of the first parts, and whether more parts are left.

    Each is read from the cache in `folder`, or else from GitHub. If a part fails and no other has
    anything new, its error is raised: "nothing to learn" might be untrue.
    """
    found: list[Mend] = []
    fault: KbError | None = None
    fetched = waiting = faults_in_a_row = 0
    has_more = False
    for name, read in parts:
        if has_more := waiting >= _ENOUGH or fetched >= _MOST_FETCHED:
            notify(f"Older {called} wait for a later run.")
            break
        path = folder / f"{digest(name)}.json"
        if (given := _cached(path)) is None:
            if fetched % _REPORT_EVERY == 0:
                notify(f"Reading {called}: {fetched} done.")
            fetched += 1
            try:
                given, faults_in_a_row = list(read()), 0
            except (Gone, Unavailable) as error:
                fault, faults_in_a_row = error, faults_in_a_row + 1
                if faults_in_a_row == _MOST_FAULTS_IN_A_ROW:
                    break
                notify(f"Passed over {name} for now. {error.message.strip()}")
                continue
            write_atomic(path, json.dumps(as_json(given)))
        found += given
        waiting += len(_unanswered(given, answered))
    if fault and not waiting:
        raise fault
    return found, has_more or faults_in_a_row == _MOST_FAULTS_IN_A_ROW


def _cached(path: Path) -> list[Mend] | None:
    """What a part gave in an earlier run, or None if it has to be read. This counts as a use."""
    with suppress(ValueError, TypeError, OSError):
        rows = json.loads(path.read_bytes())
        path.touch()
        return [row if isinstance(row, str) else Evidence(**row) for row in rows]
    return None


def _remove_unused(cache: Path, now: float) -> None:
    """Delete the parts that no run has used lately, whichever repository they are from."""
    for path in cache.glob("*/*.json"):
        with suppress(OSError):  # another run is at the same work
            if now - path.stat().st_mtime > _CACHE_SECONDS:
                path.unlink()
