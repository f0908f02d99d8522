"""Evidence for lessons: how much of it goes on one worksheet, and what is shown beside it.

The model cannot look around. So a worksheet also lists the entries that the store has already, and
the project's files.
"""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple, TypeVar

from kb.actions.proof import project_paths
from kb.actions.workspace import Workspace
from kb.clients.reference import indented
from kb.core.text import one_line
from kb.learning.inbox import Inbox
from kb.learning.worksheets.diffs import Texts
from kb.learning.worksheets.sheet import Batch
from kb.model.ids import digest
from kb.redact import redact
from kb.redact.known import without_personal_data
from kb.search.similar import nearest_entries

_Piece = TypeVar("_Piece")

# In characters. Clients cut a tool's result not far above a whole batch.
ROOM_FOR_A_BATCH = 40_000
_ROOM_FOR_ENTRIES = 8000
ROOM_FOR_EVIDENCE = ROOM_FOR_A_BATCH - _ROOM_FOR_ENTRIES
_ROOM_FOR_PATHS = 2500
_LONGEST_PIECE = 6000
_SHORT_ID = 6


class Evidence(NamedTuple):
    """Something that may hold a lesson: a user's turn, a failure, a fix, a comment or a failed run.

    Its secrets have been removed. Saved worksheets have the fields by position, so add any new one
    at the end.
    """

    id: str  # by which an answer cites it
    text: str
    counts_as: tuple[str, ...]  # the sessions that show it, or its own key; each adds one to `xN`
    project: str = ""
    failures: tuple[str, ...] = ()  # the ids of the inbox's failures that it stands for
    error: str = ""  # what a tool printed; it becomes the lesson's `error`
    command: str = ""  # the one that failed
    dead_ends: tuple[str, ...] = ()
    said: str = ""  # the user's own words
    tools: tuple[str, ...] = ()  # the MCP tools that it is about
    calls: tuple[str, ...] = ()  # the arguments of an MCP call that failed, then of one that passed
    source: str = ""  # such as a URL; it becomes the lesson's `source`
    fix: str | Texts = ""  # the commit or the change against which lints are proved
    topic: str = ""  # what it would have in common with other evidence of the same mistake


class Found(NamedTuple):
    """The unanswered commits, comments or runs, the best first, and how many there are.

    Pieces that are alike come as one group, which is never split between worksheets. Only the
    groups that fit are taken, so a generator need not read the rest.
    """

    groups: Iterable[list[Evidence]]
    total: int


def from_strangers(
    source: str, text: str, *, fix: str | Texts, key: str = "", error: str = ""
) -> Evidence:
    """Evidence that has a `source` to cite, such as a commit or a comment's URL, masked and cut.

    `key` is what to remember it by, if its source can change.
    """

    def masked(raw: str) -> str:
        return without_personal_data(redact(raw[: 4 * _LONGEST_PIECE]))

    return Evidence(
        f"e{digest(source)}",
        masked(text),
        counts_as=(key or source,),
        error=masked(error),
        source=one_line(redact(source), 300),
        fix=fix,
    )


def answered_in(workspace: Workspace, inbox: Inbox) -> set[str]:
    """The keys and sources of the commits, comments and runs that no model need see again.

    That is what was answered on this machine, and what any teammate's lesson has as its `source`.
    """
    here = f"{workspace.project}\n"
    keys = {key.removeprefix(here) for key in inbox.answered() if key.startswith(here)}
    entries = (entry for catalog in workspace.own_catalogs() for entry in catalog.entries())
    return keys.union(*(entry.source.split(", ") for entry in entries if entry.source))


def batch_of(found: Found, workspace: Workspace) -> Batch:
    """The batch of the first groups that fit on a worksheet.

    Each text is indented under a line of kb's own, so that it cannot pass for another item.
    """

    def shown(pieces: Iterable[Evidence]) -> str:
        return "\n\n".join(
            f"[{each.id}] {each.source}\n    {indented(each.text, _LONGEST_PIECE)}"
            for each in pieces
        )

    groups = first_that_fit(found.groups, lambda group: len(shown(group)), ROOM_FOR_EVIDENCE)
    taken = with_short_ids(list(chain.from_iterable(groups)))
    return Batch(
        with_context(shown(taken), taken, workspace),
        items={each.id: each for each in taken},
        covers={f"{workspace.project}\n{key}": "" for each in taken for key in each.counts_as},
        left=max(found.total - len(taken), 0),
    )


def first_that_fit(
    pieces: Iterable[_Piece], size_of: Callable[[_Piece], int], room: int
) -> Iterator[_Piece]:
    """The first pieces whose sizes add up to no more than `room`.

    The first that has a size is taken however large it is, or it would hold up the others for ever.
    """
    used = 0
    for piece in pieces:
        size = size_of(piece)
        if used and used + size > room:
            return
        used += size
        yield piece


def with_short_ids(pieces: Sequence[Evidence]) -> list[Evidence]:
    """The pieces with short ids, such as `u3f2a9`. Two that would clash keep their long ones."""
    uses = Counter(each.id[:_SHORT_ID] for each in pieces)
    return [
        each._replace(id=each.id[:_SHORT_ID]) if uses[each.id[:_SHORT_ID]] == 1 else each
        for each in pieces
    ]


def with_context(text: str, pieces: Sequence[Evidence], workspace: Workspace) -> str:
    """The text that shows the pieces, followed by the known entries and the project's files."""
    entries = _known_entries(pieces, workspace) if pieces else ""
    files = list_of_files(project_paths(workspace), text, _ROOM_FOR_PATHS)
    return "\n\n".join(filter(None, [text or "There is none.", entries, files]))


def list_of_files(paths: list[str], about: str, room: int) -> str:
    """The worksheet's section on the project's files: a line for each folder.

    If the names do not all fit in `room` characters, those that the text `about` hints at are kept.
    """
    text = about.casefold()

    def is_hinted_at(path: str) -> bool:
        stem = posixpath.basename(path).casefold().lstrip(".").partition(".")[0]
        return len(stem) > 2 and (stem in text or stem.replace("_", " ").replace("-", " ") in text)

    hinted = list(filter(is_hinted_at, paths))
    # Knowing the folders is worth more to a glob than knowing a few names.
    attempts = [(paths, 99), (hinted, 99), *(([], depth) for depth in (99, 4, 3, 2))]
    listings = (_by_folder(paths, named, depth) for named, depth in attempts)
    found = next((each for each in listings if len(each) <= room), _by_folder(paths, [], 1)[:room])
    note = f"(+N) counts files that are not named.\n\n{found}" if paths else "Leave `files` empty."
    return f"## The project's files\n\n{note}"


def _known_entries(pieces: Sequence[Evidence], workspace: Workspace) -> str:
    """The worksheet's section on the rules that hold here, the nearest to the evidence first."""
    corpus = workspace.corpus()
    near = (entry for each in pieces for entry in nearest_entries(corpus, each.text, limit=2))
    own = (
        entry
        for catalog in workspace.own_catalogs()
        for entry in catalog.entries()
        if entry.status == "active" and corpus.may_offer(catalog, entry)
    )
    lines = {each.id: f"- {each.id}: {one_line(each.advice, 200)}" for each in chain(near, own)}
    fitting = first_that_fit(lines.values(), len, _ROOM_FOR_ENTRIES)
    return "\n".join(["## Known entries\n", *fitting]) if lines else ""


def _by_folder(paths: list[str], named: Iterable[str], depth: int) -> str:
    """A line such as `src/shop/: cart.py (+12)` for each folder, down to this depth."""

    def folder_of(path: str) -> str:
        return "/".join(path.split("/")[:-1][:depth])

    counts = Counter(map(folder_of, paths))
    names: dict[str, list[str]] = {folder: [] for folder in sorted(counts)}
    for path in named:
        names[folder_of(path)].append(path.removeprefix(f"{folder_of(path)}/"))
    lines = []
    for folder, shown in names.items():
        more = counts[folder] - len(shown)
        lines.append(" ".join([f"{folder or '.'}/:", *shown, *([f"(+{more})"] if more else [])]))
    return "\n".join(lines)
