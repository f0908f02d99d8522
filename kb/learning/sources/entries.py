"""The evidence of `kb refine`, which is the store's own entries, and what its answers propose.

The worksheet shows entries whole, with the project's files. An answer may give an entry a rule, a
scope and lints, drop a draft, or say that an entry duplicates or contradicts another.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from kb.actions.browse import unrefined
from kb.actions.learn import CONTRADICTS, DROP, MERGE, REFINE, RULE, Proposal, own_entry
from kb.actions.lint import project_git
from kb.actions.proof import project_paths
from kb.actions.workspace import Workspace
from kb.clients.reference import indented
from kb.core.errors import InvalidData
from kb.core.lints import describe
from kb.core.project import PROJECT_FOLDER
from kb.core.text import one_line, plural
from kb.learning.inbox import Inbox
from kb.learning.worksheets.answers import FLAG, SCOPE, TEXT, checked_scope, count_covered
from kb.learning.worksheets.diffs import commit_diff
from kb.learning.worksheets.evidence import ROOM_FOR_A_BATCH, first_that_fit, list_of_files
from kb.learning.worksheets.linting import LINTS
from kb.learning.worksheets.sheet import Batch, Form, Source, Worksheet
from kb.model.entry import Entry
from kb.model.ids import digest
from kb.model.upkeep import has_weak_rule, needs_refining
from kb.search.similar import nearest_entries
from kb.store.git.changes import read_commits
from kb.store.git.removals import Renames
from kb.store.git.repository import Git

_TOLD = ("title", "rule", "what", "cause", "fix", "prevention")
_ROOM_FOR_AN_ERROR = 300
_ROOM_FOR_A_DIFF = 2000
_ROOM_FOR_PATHS = 14_000
_MOST_AT_ONCE = 40  # more would make the answers longer than a model will write


class _Fixes:
    """Finds the commit that mended an entry's mistake."""

    def __init__(self, git: Git) -> None:
        self._git, self._renames = git, Renames(git)

    def diff_for(self, entry: Entry) -> str:
        """The diff of a commit that the entry names, or else of the one that added it, or ""."""
        text = " ".join([entry.source, entry.fix, entry.what, *entry.sections.values()])
        named = map(self._git.commit_id, re.findall(r"\b[0-9a-f]{7,64}\b", text)[:3])
        for commit in filter(None, [*named, self._added_by.get(entry.id)]):
            if diff := commit_diff(self._git, commit, self._renames, _ROOM_FOR_A_DIFF):
                return f"commit {commit[:12]}\n{diff}"
        return ""

    @cached_property
    def _added_by(self) -> dict[str, str]:
        """The commit that added each entry's file, unless it added several and so fixed none."""
        if not self._git.commit_id("HEAD"):
            return {}
        commits = read_commits(self._git, "--diff-filter=A", "--", f"{PROJECT_FOLDER}/mistakes")
        few = (commit for commit in commits if len(commit.edits) <= 2)
        return {PurePosixPath(edit.path).stem: commit.id for commit in few for edit in commit.edits}


def _gather(workspace: Workspace, inbox: Inbox, named: Sequence[str]) -> Batch:
    """The entries that are named, or else this project's next batch of those that need refining."""
    paths = project_paths(workspace)
    found = [own_entry(workspace, name).entry for name in named]
    wanted = {each.id: each for each in found or _unanswered(workspace, inbox, bool(paths))}
    fixes = _Fixes(project_git(workspace)) if paths else None
    described: Iterator[tuple[str, str]] = (
        (id_, _describe(entry, workspace, paths, fixes.diff_for(entry) if fixes else ""))
        for id_, entry in wanted.items()
    )
    if not named:
        room = ROOM_FOR_A_BATCH - _ROOM_FOR_PATHS
        described = first_that_fit(islice(described, _MOST_AT_ONCE), lambda e: len(e[1]), room)
    texts = dict(described)
    entries = "\n\n".join(texts.values())
    files = list_of_files(paths, entries, _ROOM_FOR_PATHS)
    return Batch(
        f"## Entries\n\n{entries or 'There are none.'}\n\n{files}",
        items={id_: wanted[id_].advice for id_ in texts},
        covers={id_: _state_of(wanted[id_]) for id_ in texts},
        left=len(wanted) - len(texts),
    )


def _proposals(
    answer: dict[str, Any], sheet: Worksheet, workspace: Workspace, paths: list[str]
) -> list[Proposal]:
    """What one answer proposes. Raises KbError if the answer cannot be taken.

    A part of the answer that fails its check is left out, with a note.
    """
    if (id_ := answer.get("id", "")) not in sheet.items:
        raise InvalidData("It names no entry of the worksheet.")
    entry = workspace.locate(id_).entry
    if answer.get("drop"):
        if not entry.draft or answer.get("rule"):
            raise InvalidData("Only a draft can be dropped, and then it is given no rule.")
        return [Proposal(DROP, id_, evidence=(id_,), notes=(entry.rule,))]
    fields, notes = checked_scope(answer, paths, sheet.commands)
    fields = _new_rule(answer.get("rule", ""), entry, sheet.items[id_], notes) | fields
    fields |= {"lint": answer["lint"]} if "lint" in answer else {}
    pairs = _pair_with_another(answer, sheet, notes)
    if entry.draft and any(pair.action == MERGE for pair in pairs):
        fields.pop("rule", None)  # the other entry's stands
    elif entry.draft and "rule" not in fields and not pairs:
        raise InvalidData(" ".join([*notes, "A draft needs a `rule`, or `drop`."]))
    if notes and not fields and not pairs:
        raise InvalidData(" ".join(notes))
    notes += _reach_of(fields, workspace, paths)
    fixes = tuple(re.findall(r"(?m)^  its fix: commit (\w+)", sheet.shown_for(id_)))
    action = RULE if entry.draft and "rule" in fields else REFINE
    refined = Proposal(action, id_, fields, evidence=(id_,), notes=tuple(notes), fixes=fixes)
    return [refined, *pairs] if fields else pairs


def _new_rule(rule: str, entry: Entry, asked_about: str, notes: list[str]) -> dict[str, Any]:
    """`{"rule": rule}` if the entry may be given it, or else nothing.

    `asked_about` is the entry's advice as the worksheet showed it. A refusal is added to `notes`.
    """
    if not rule or (rule == entry.rule and not entry.draft):
        return {}
    if entry.advice != asked_about:
        notes.append("Left the rule alone: it has changed since the worksheet was made.")
    elif has_weak_rule(Entry(rule=rule, error=entry.error)):
        notes.append("Left the rule alone: the new one is not a sentence on what to do.")
    else:
        return {"rule": rule}
    return {}


def _pair_with_another(
    answer: dict[str, Any], sheet: Worksheet, notes: list[str]
) -> list[Proposal]:
    """At most one proposal: that the entry contradicts another, or else that it duplicates one.

    The other entry must be on the worksheet. If it is not, `notes` gains a line that says so.
    """
    id_, pairs = answer["id"], []
    for key, action in (("contradicts", CONTRADICTS), ("duplicate_of", MERGE)):
        other = answer.get(key, id_)
        if other not in sheet.items and f"\n  near {other}: " not in sheet.text:
            notes.append(f"Left out {key}: the worksheet lists no entry {other}.")
        elif other != id_:
            pairs.append(Proposal(action, id_, other=other, evidence=(id_, other)))
    return pairs[:1]


def _reach_of(scope: dict[str, Any], workspace: Workspace, paths: list[str]) -> Iterator[str]:
    """Notes on how many of the project's files each glob covers, and each piece of code is in."""
    for glob in scope.get("files", ()):
        yield f"`{glob}` covers {_files(count_covered(glob, paths))}."
    for code in scope.get("code", ()) if paths else ():
        options = ("--files-with-matches", "--fixed-strings", "--untracked", "-I", "-e", code)
        found = project_git(workspace).ask("grep", *options, "--", f":!{PROJECT_FOLDER}") or ""
        yield f"`{code}` is in {_files(len(found.splitlines()))}."


def _unanswered(workspace: Workspace, inbox: Inbox, has_code: bool) -> list[Entry]:
    """The entries that need refining: new drafts first, and last those that lack only a lint.

    An entry that a model has passed over is left out until it changes, or it would fill every
    batch. A draft that was passed over returns, but comes last.
    """
    entries, answered = unrefined(workspace, or_unlinted=has_code), inbox.answered()
    passed = {entry.id for entry in entries if answered.get(entry.id) == _state_of(entry)}
    wanted = (entry for entry in entries if entry.draft or entry.id not in passed)
    return sorted(
        wanted, key=lambda entry: (entry.id in passed, not entry.draft, not needs_refining(entry))
    )


def _files(count: int) -> str:
    return plural(count, "file") if count else "no file"


def _describe(entry: Entry, workspace: Workspace, paths: list[str], diff: str) -> str:
    """An entry as the worksheet shows it.

    Only its error and its fix's diff are cut, since the advice may be anywhere in the rest.
    """
    texts = {key: getattr(entry, key) for key in _TOLD}
    texts = {key: text for text, key in {t: k for k, t in texts.items()}.items()}  # each text once
    texts |= {
        "notes": "\n".join(f"{name}: {text}" for name, text in entry.sections.items()),
        "error": one_line(entry.error, _ROOM_FOR_AN_ERROR),
        "applies": entry.applies,
        "files": ", ".join(
            f"{glob} (covers {_files(count_covered(glob, paths))})" for glob in entry.files
        ),
        "tags": ", ".join(entry.tags),
        "source": entry.source,
        "lints": "\n".join(map(describe, entry.lint)),
        "its fix": diff,
    }
    lines = [
        f"[{entry.id}]" + " draft" * entry.draft,
        *(f"  {key}: {indented(text, len(text))}" for key, text in texts.items() if text),
    ]
    near = nearest_entries(workspace.corpus(), f"{entry.name}\n{entry.advice}", limit=2)
    others = [other for other in near if other.id not in (entry.id, *entry.distinct_from)]
    return "\n".join([*lines, *(f"  near {o.id}: {one_line(o.advice, 140)}" for o in others[:1])])


def _state_of(entry: Entry) -> str:
    """A checksum of what an entry tells. It is asked about again only if this changes."""
    return digest(entry.name, entry.what, "lint")  # an answer from before lints does not count


_KEYS = {
    "id": TEXT,
    "rule": TEXT,
    **SCOPE,
    "duplicate_of": TEXT,
    "contradicts": TEXT,
    "drop": FLAG,
    "lint": LINTS,
}
SOURCE = Source(
    "refine", "kb refine", ("entry", "entries"), _gather, Form("entries", _KEYS, _proposals)
)
