"""KnowledgeBase: the one door to entries, for the command line, hooks, MCP and other programs."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Any, Self, Unpack

from kb import operations
from kb.environment import Environment
from kb.text import printable
from kb.workspace import Located, Workspace

if TYPE_CHECKING:
    from collections import Counter
    from collections.abc import Collection, Iterable, Mapping, Sequence
    from contextlib import AbstractContextManager

    from kb.insight.figures import Stats
    from kb.insight.people import Expertise, Person
    from kb.insight.services import Service
    from kb.model.activity import Activity
    from kb.model.brief import Opening
    from kb.model.differences import Difference
    from kb.model.entry import Entry
    from kb.model.guards import Call
    from kb.model.proposal import Proposal
    from kb.model.settings import Settings
    from kb.operations.fields import EditFields, EntryFields, Filters
    from kb.operations.results import (
        Captured,
        Changed,
        GuardMatch,
        Health,
        Imported,
        Initialised,
        Learnt,
        LogRow,
        Preflight,
        Shortlist,
        StoreRow,
        Sweep,
        Updated,
    )
    from kb.progress import Notify, Progress
    from kb.search.corpus import Hit
    from kb.search.recall.result import Recall, RecallHit
    from kb.store.catalog.cues import Cued
    from kb.store.config import Stores
    from kb.store.places import Store
    from kb.store.problem import Problem
    from kb.store.sync.sync import Synced

Path = str | os.PathLike[str]


def _to_stderr(message: str) -> None:
    print(f"kb: {printable(message)}", file=sys.stderr)


class KnowledgeBase:
    """The stores in reach, and all that kb can do with them. Use it from one thread at a time.

    with KnowledgeBase.open() as base:
        for hit in base.preflight("deploy to fly").hits:
            print(hit.rule)
    """

    def __init__(
        self,
        env: Environment,
        path: Path | None = None,
        *,
        wait: bool = True,
        notify: Notify | None = None,
        progress: Progress | None = None,
    ) -> None:
        notify = notify or (_to_stderr if wait else env.gaps.append)
        selected = os.fspath(path) if path else None
        self._workspace = Workspace(env, selected, wait=wait, notify=notify, progress=progress)

    @classmethod
    def open(
        cls,
        path: Path | None = None,
        *,
        cwd: Path | None = None,
        wait: bool = True,
        notify: Notify | None = None,
        progress: Progress | None = None,
    ) -> Self:
        """Open one store, by path or name, or else the stores that the command line would use.

        Warnings go to `notify`, or to standard error. With `wait` off, a read never waits for a
        large index build: it answers from what there is and starts the build in the background.
        """
        return cls(Environment(cwd), path, wait=wait, notify=notify, progress=progress)

    def close(self) -> None:
        self._workspace.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_failure: object) -> None:
        self.close()

    @property
    def cwd(self) -> str:
        return self._workspace.env.cwd

    @property
    def project(self) -> str:
        return self._workspace.project

    @property
    def stores(self) -> Stores:
        return self._workspace.stores

    def one_look(self) -> AbstractContextManager[None]:
        """Check the files once for several reads. In a large store that check is most of a read."""
        return self._workspace.one_look()

    # Asking

    def preflight(
        self,
        task: str = "",
        *,
        command: str = "",
        files: Sequence[str] = (),
        limit: int = 5,
        skip: Collection[str] = (),
        always: Collection[str] = (),
    ) -> Preflight:
        """The rules that bear on a task. `command` and `files` also check the guards.

        `limit` never cuts a rule whose severity is in `always`.
        """
        question = operations.preflight.Question(task, command, files, limit, always)
        return operations.preflight.preflight(self._workspace, question, skip)

    def preflight_diff(
        self,
        base: str,
        task: str = "",
        *,
        command: str = "",
        files: Sequence[str] = (),
        limit: int = 5,
        always: Collection[str] = (),
    ) -> Preflight:
        """The known mistakes that bear on this branch's code, and all that `preflight` finds."""
        question = operations.preflight.Question(task, command, files, limit, always)
        code = operations.review.added_code(self._workspace, base)
        return operations.preflight.preflight(self._workspace, question, added=code)

    def shortlist(self, prompt: str, *, told: Collection[str] = (), listed: int = 0) -> Shortlist:
        """The rules for a hook to give at a prompt, without those that the agent was `told`.

        `listed` is how many lines its earlier shortlists had: the more, the fewer it gets now.
        """
        return operations.shortlist.shortlist(self._workspace, prompt, told, listed)

    def recall(self, text: str, *, command: str = "", limit: int = 5) -> Recall:
        """What is known about an error, given its raw output, a description or a topic."""
        return operations.recall.recall(self._workspace, text, command, limit)

    def guards(self, call: Call) -> list[GuardMatch]:
        """The guards that fire on a call."""
        return operations.guards.guards(self._workspace, call)

    def cued(self, activity: Activity) -> list[Cued]:
        """The rules whose files, code or commands a step meets, for a hook to choose among."""
        return operations.guards.cued(self._workspace, activity)

    def locate(self, reference: str) -> Located:
        """The entry for an id, a handle, a unique prefix, a topic or STORE:ID, and its store."""
        return self._workspace.locate(reference)

    def show(self, reference: str) -> Entry:
        """One entry, with its whole history."""
        return operations.browse.show(self._workspace, reference)

    def entries(
        self,
        *,
        status: Sequence[str] | str = ("active",),
        severity: Sequence[str] | str = (),
        tags: Sequence[str] | str = (),
        category: str = "",
        project: str = "",
        author: str = "",
        source: Path = "",
        starter: bool = False,
        private: bool = False,
        all_events: bool = True,
    ) -> list[Entry]:
        """The entries that pass every filter, most pressing first. No `status` means any.

        Without `all_events`, one summary stands for an entry's sealed events, which is quicker.
        """
        filters: Filters = {
            "status": status,
            "severity": severity,
            "tags": tags,
            "category": category,
            "project": project,
            "author": author,
            "source": os.fspath(source),
            "starter": starter,
            "private": private,
        }
        return operations.browse.entries(self._workspace, filters, all_events)

    def hot_list(self, budget: int | None = None) -> list[Entry]:
        """The active rules that hold here and are standing or not low, up to the budget."""
        return operations.brief.hot_list(self._workspace, budget)

    def opening(self) -> Opening:
        """The rules that a hook starts a session with: critical, standing or without a scope."""
        return operations.brief.opening(self._workspace)

    def write_brief(self, path: Path) -> bool:
        """Keep the hot list in a marked block of a file. Returns whether the file changed."""
        return operations.brief.write_brief(self._workspace, path)

    def holders(self, ids: Iterable[str]) -> dict[str, Store]:
        """The store that has each of these entries."""
        return operations.browse.holders(self._workspace, ids)

    def problems(self) -> list[tuple[Store, Problem]]:
        """The files that cannot be read."""
        return operations.browse.problems(self._workspace)

    def update_indexes(self) -> bool:
        """Do now what the next read would have to. False if, with `wait` off, some is left."""
        return operations.preflight.update_indexes(self._workspace)

    # Recording

    def capture(
        self,
        title: str,
        *,
        new: bool = False,
        replace: bool = False,
        key_lines: Sequence[str | int] | str | None = None,
        context: str = "",
        minutes: int = 0,
        non_obvious: bool = False,
        gotcha: bool = False,
        sessions: Sequence[str] = (),
        **fields: Unpack[EntryFields],
    ) -> Captured:
        """Record a mistake. `fields` are an entry's keys, such as rule, fix, error and tags.

        With `replace`, the rule and the fix take the place of those of a known entry.
        `key_lines` says which lines of `error` to keep: numbers, ranges such as "12-14", or text.
        `sessions` names the agent sessions that made the mistake; each counts once.
        """
        circumstances = operations.capture.Circumstances(
            context, minutes, non_obvious, gotcha, sessions
        )
        given = operations.capture.pointed_at({"title": title, **fields}, key_lines)
        return operations.capture.capture(
            self._workspace, given, circumstances, new=new, replace=replace
        )

    def edit(
        self,
        reference: str,
        *,
        add: Mapping[str, Sequence[Any]] | None = None,
        remove: Mapping[str, Sequence[Any]] | None = None,
        **fields: Unpack[EditFields],
    ) -> Updated:
        """Set fields, where "" clears one; `add` and `remove` change lists item by item."""
        return operations.edit.edit(self._workspace, reference, fields, add, remove)

    def source(self, reference: str) -> str:
        """An entry's file, to be changed and handed to `edit_source`."""
        return operations.edit.source(self._workspace, reference)

    def edit_source(self, reference: str, original: str, edited: str) -> Updated:
        """Save an edited file. What happened to the entry since `original` is kept."""
        return operations.edit.edit_source(self._workspace, reference, original, edited)

    def feedback(
        self,
        reference: str,
        *,
        worked: bool = False,
        failed: str | None = None,
        better: str | None = None,
        seen: bool = False,
        irrelevant: bool = False,
        wrong: bool = False,
        context: str = "",
    ) -> Updated:
        """Say how an entry served: it worked, `failed` did not, there is a `better` fix, ...

        `wrong` withdraws its advice, with `context` as the reason.
        """
        given = operations.edit.Feedback(worked, failed, better, seen, irrelevant, wrong, context)
        return operations.edit.feedback(self._workspace, reference, given)

    def done(self, task: str, *, mistake: str = "") -> Changed:
        """Record that a task ended, and the mistake if it went wrong, for the track record."""
        return operations.edit.done(self._workspace, task, mistake)

    def observe(self, reference: str, kind: str, *, session: str = "", **details: Any) -> bool:
        """Queue a seen, fired, worked or failed event, once per session. True for a regression."""
        return operations.guards.observe(self._workspace, reference, kind, session, details)

    def note_shown(self, hits: Iterable[Hit | RecallHit]) -> None:
        """Queue the fact that these entries were put before someone. Graduation rests on it."""
        self._workspace.note_shown((hit.store, hit.id) for hit in hits)

    # Learning

    def accept(
        self, proposals: Sequence[Proposal], *, action: str = "learn", dry_run: bool = False
    ) -> Learnt:
        """Commit proposals, once for each store. One that cannot be taken loses no other."""
        return operations.learn.accept(self._workspace, proposals, action, dry_run)

    def unrefined(self) -> list[Entry]:
        """The active entries that hold here and lack a usable rule or a scope."""
        return operations.browse.unrefined(self._workspace)

    def nearest(self, text: str, *, limit: int = 3) -> list[Entry]:
        """The entries with most words in common with a text. None is counted as shown."""
        return operations.learn.nearest(self._workspace, text, limit)

    def note_outcome(self, task: str, *, id: str, mistake: str = "") -> None:
        """Keep how a task ended, given the `task` that `weigh` returned. It makes no commit."""
        operations.outcomes.note_outcome(self._workspace, id, task, mistake)

    def settings(self) -> Settings:
        """Those of the store that captures go to."""
        return operations.outcomes.settings(self._workspace)

    # Upkeep

    def sweep(self, *, fix_safe: bool = False, dry_run: bool = False) -> Sweep:
        """Report what needs tending. With `fix_safe`, first mend what needs no judgement."""
        return operations.sweep.sweep(self._workspace, fix_safe, dry_run)

    def note_briefed(self, ids: Iterable[str]) -> None:
        """Queue that a session was given these rules at its start, so that they do not graduate."""
        operations.brief.note_briefed(self._workspace, ids)

    def upkeep_due(self) -> Counter[str]:
        """How much a sweep would report, by kind, as far as is quick to tell."""
        return operations.brief.upkeep_due(self._workspace)

    def graduate(self, *references: str, days: int | None = None, dry_run: bool = False) -> Changed:
        """Retire the named entries, or else those that nobody has seen or been shown lately."""
        return operations.upkeep.graduate(self._workspace, references, days, dry_run)

    def archive(
        self,
        *references: str,
        source: Path = "",
        reason: str = "",
        wrong: bool = False,
        dry_run: bool = False,
    ) -> Changed:
        """Move entries to the archive. Recall still searches it, but for those that are `wrong`.

        `source` names a file or a folder, and so all the entries that were imported from it.
        """
        return operations.upkeep.archive(
            self._workspace, references, os.fspath(source), reason, wrong, dry_run
        )

    def restore(self, *references: str, dry_run: bool = False) -> Changed:
        """Make entries active again."""
        return operations.upkeep.restore(self._workspace, references, dry_run)

    def stale(self, dependency: str, *, dry_run: bool = False) -> Changed:
        """Mark for review every entry that depends on something that has changed."""
        return operations.upkeep.stale(self._workspace, dependency, dry_run)

    def merge(self, keep: str, other: str, *, dry_run: bool = False) -> Updated:
        """Merge `other` into `keep`. The old id stays, as a pointer."""
        return operations.upkeep.merge(self._workspace, keep, other, dry_run)

    # The team

    @staticmethod
    def init(
        path: Path | None = None, *, github_url: str | None = None, notify: Notify = _to_stderr
    ) -> Initialised:
        """Make a store. With `github_url`, from which they install kb, also write workflows."""
        folder = os.fspath(path) if path else None
        return operations.stores.init(Environment(), folder, github_url, notify)

    def sync(self, *, review: bool = False) -> list[Synced]:
        """Commit, fetch, merge and push each store. One that fails has the status `failed`."""
        return operations.stores.sync(self._workspace, review)

    def list_stores(self) -> list[StoreRow]:
        """The stores in reach."""
        return operations.stores.list_stores(self._workspace)

    def add_store(
        self, name: str, source: str, *, group: str = "", default: bool = False
    ) -> StoreRow:
        """Read another store too. With `group`, captures for that group go to it."""
        return operations.stores.add_store(self._workspace, name, source, group, default)

    def set_default_store(self, name: str) -> StoreRow:
        """Choose where captures go outside any project or standalone store."""
        return operations.stores.set_default_store(self._workspace, name)

    def remove_store(self, name: str) -> str:
        """Stop reading a store. Returns what became of its folder."""
        return operations.stores.remove_store(self._workspace, name)

    def configure(self, key: str = "", value: str | None = None) -> dict[str, Any]:
        """The user's config, or one key of it, after setting that if a value is given."""
        return operations.stores.configure(self._workspace, key, value)

    def repair(self) -> list[Health]:
        """Register the merge driver, finish interrupted work, and say how each store is."""
        return operations.stores.repair(self._workspace)

    def log(
        self,
        reference: str = "",
        *,
        agent: str = "",
        action: str = "",
        since: str = "",
        until: str = "",
        limit: int | None = None,
    ) -> list[LogRow]:
        """The commits of the stores, or of one entry, newest first. The dates are inclusive."""
        wanted = {"agent": agent, "action": action, "since": since, "until": until}
        return operations.review.log(self._workspace, reference, limit, **wanted)

    def undo(self, commit: str = "", *, dry_run: bool = False) -> Changed:
        """Reverse one of kb's commits as a new one: by default, the last made in this clone."""
        return operations.undo.undo(self._workspace, commit, dry_run)

    def check(self, *paths: str, base: str = "") -> list[Problem]:
        """Check the nearest store, or the given stores and files. Files are named from `cwd`.

        Lost History and renames are judged against `base`, or else HEAD and the default branch.
        """
        return operations.review.check(self._workspace, paths, base)

    def diff(self, base: str) -> list[Difference]:
        """What this branch, with its uncommitted edits, changes in the nearest store."""
        return operations.review.diff(self._workspace, base)

    # Insight and data

    def stats(self, *, since: str = "", project: str = "") -> Stats:
        """What repeats, where, and what kb did. `since` is a date, or a span such as 7d or 2w."""
        return operations.insight.stats(self._workspace, since, project)

    def who(self, topic: str, *, limit: int = 10) -> list[Person]:
        """Who knows about a topic, a technology or a file, the most knowledgeable first."""
        return self.expertise(topic, limit=limit).people

    def expertise(self, topic: str, *, limit: int = 10) -> Expertise:
        """Those people, and the entries about the topic that name nobody."""
        return operations.insight.expertise(self._workspace, topic, limit)

    def services(self, name: str = "") -> list[Service]:
        """Each service's failures, fixes, files, dependencies and people."""
        return operations.insight.services(self._workspace, name)

    def report(
        self, *, title: str = "Mistakes", public: bool = False, since: str = "", project: str = ""
    ) -> str:
        """A self-contained HTML page. With `public`, it covers only the public entries."""
        return operations.insight.report(self._workspace, title, public, since, project)

    def import_from(
        self,
        path: Path,
        *,
        format: str | None = None,
        everything: bool = False,
        dry_run: bool = False,
    ) -> Imported:
        """Import a file or folder of lessons. A second run adds nothing."""
        return operations.exchange.import_from(self._workspace, path, format, everything, dry_run)

    def export(
        self, format: str = "jsonl", *, public: bool = False, **filters: Unpack[Filters]
    ) -> str:
        """Entries of every status as text. `filters` are those of `entries`."""
        return operations.exchange.export(self._workspace, format, public, filters)
