"""Write a store's files and commit them, under its lock. A failed commit loses nothing."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from kb.core.environment import Notify
from kb.core.errors import InvalidData, KbError
from kb.core.files import (
    Busy,
    locked,
    read_entry_text,
    refuse_links,
    remove_if_present,
    write_files,
)
from kb.error_log import swallowing
from kb.store.format import loading
from kb.store.format.check import blocking, check_entry_file
from kb.store.git.committing import commit_only, register_driver
from kb.store.git.log import Message
from kb.store.git.repository import INSIDE_GIT, Git, GitFailed, GitMissing
from kb.store.places import Store, entry_id_of
from kb.store.siblings import noting_own_writes
from kb.store.write.checkout import Checkout, with_way_out
from kb.store.write.recovery import Spares, recover

_WRITER_WAIT_SECONDS = 180
_INDEX_LOCK_WAIT_SECONDS = 2
_WORTH_A_PACK = 200  # files; git would unpack a pack of 100 or fewer


@contextmanager
def writing(store: Store, notify: Notify) -> Iterator[Writer]:
    """Lock a store and give its Writer, which first cleans up after any writer that was killed."""
    if store.is_built_in:
        raise KbError("The starter pack is read-only.", "Choose another store.")
    if store.root and store.env.get(INSIDE_GIT) == store.root:
        raise Busy(store.path)  # a git hook of kb's own commit: waiting would never end
    with locked(store.path, _WRITER_WAIT_SECONDS):
        yield Writer(store, notify)


class Writer(Checkout):
    """A Checkout that can write. Only `writing` makes one, and holds the store's lock meanwhile."""

    def __init__(self, store: Store, notify: Notify) -> None:
        self.notify = notify
        # Given the paths of a change that is on disk: writes the files that follow from it, such as
        # published rules, and returns those that belong in the same commit.
        self.dependants: Callable[[Sequence[str]], Sequence[str]] = lambda _paths: ()
        super().__init__(store)

    def write(
        self,
        files: Mapping[str, str],
        message: Message,
        *,
        also: Sequence[str] = (),
        remove: Sequence[str] = (),
        written: Callable[[], None] = lambda: None,
    ) -> str | None:
        """Write `files`, delete `remove`, and commit both with the paths in `also`.

        Returns the commit, if any. `written` is called once the files are safe, before the commit.
        """
        for path in (*files, *remove):
            refuse_links(self.store.path, path)
        failure = self.commit_leftovers(before_changing=[*files, *also, *remove])
        paths, message = self._note_uncommitted([*files, *also, *remove], message)
        if self.is_automatic_in_project:
            self._keep_copies(files)
            written()
            return None
        if not self.writes_are_final:
            files = self._keep_copies(files)
        self._change_files(files, remove)
        written()
        paths = [*paths, *self.dependants(paths)]
        if not self.settings.commit:
            return None
        try:
            if failure:
                raise failure
            if len(files) >= _WORTH_A_PACK:
                self._pack(files.values())
            return self._commit(paths, message)
        except KbError as error:
            self._keep_spares(files)
            if isinstance(error, GitMissing):
                raise KbError(
                    f"Saved in {self.store.path}, but not committed: {error.message}",
                    "Install git; the next write commits it.",
                ) from None
            self.notify(f"Saved, but not committed: {with_way_out(self, error, paths, message)}")
            return None

    def commit_leftovers(self, before_changing: Sequence[str] = ()) -> KbError | None:
        """Commit what an earlier write could not. Returns the reason if it still fails.

        A write that does this in passing gives the paths that it is about to change. Any other
        file that is in git's stash then goes on waiting.
        """
        if self.is_automatic_in_project:
            return None
        if self.writes_are_final:
            self._restore_kept_copies(before_changing)
        earlier = self.journal.read("uncommitted")
        if not earlier or not self.settings.commit:
            Spares(self.store).clear()  # the files are the user's to commit or discard
            return None
        if self.operation:
            return KbError(f"a {self.operation} is in progress.")
        try:
            dirty = self.require_git().uncommitted(self.store.in_repository("."))
            paths = [
                path
                for path in earlier["paths"]
                if self.store.in_repository(path) in dirty and self._is_still_fit(path)
            ]
            if paths:
                self._commit(paths, Message(*earlier["message"]))
        except KbError as error:
            return error
        self.journal.clear("uncommitted")
        Spares(self.store).clear()
        return None

    def require_all_committed(self) -> None:
        """Commit what is waiting, or raise the cause and the way out."""
        if failure := self.commit_leftovers():
            earlier = self.journal.read("uncommitted")
            why = with_way_out(self, failure, earlier["paths"], Message(*earlier["message"]))
            raise KbError(f"Changes cannot be committed: {why.message}", why.hint)

    def _note_uncommitted(self, paths: list[str], message: Message) -> tuple[list[str], Message]:
        """Journal a change, along with any that is still waiting. Returns the two as one."""
        if earlier := self.journal.read("uncommitted"):
            paths = list(dict.fromkeys([*earlier["paths"], *paths]))
            message = Message(*earlier["message"]).along_with(message)
        if self.settings.commit:
            self.journal.write("uncommitted", {"paths": paths, "message": message})
        return paths, message

    def _change_files(self, files: Mapping[str, str], remove: Sequence[str] = ()) -> None:
        with noting_own_writes(self.store, [*files, *remove]):
            write_files({self.store.file(path): text for path, text in files.items()})
            for path in remove:
                remove_if_present(self.store.file(path))

    def _keep_copies(self, files: Mapping[str, str]) -> Mapping[str, str]:
        """Keep the files in local state. Returns those that the work tree should get too.

        This is for a write that cannot go on a branch now, as during a merge. Readers see these
        copies. A spare is different: it backs up a file that is in the work tree, uncommitted.
        """
        inside = {path: text for path, text in files.items() if not path.startswith("../")}
        originals = {path: loading.text_or_none(self.store.file(path)) or "" for path in inside}
        if self.operation or self.is_automatic_in_project:
            loading.keep_copies(self.store, inside, originals)
            # A changed file could stop the merge or the like from going on.
            return {path: text for path, text in files.items() if path not in inside}
        for id_ in loading.kept_ids(self.store):  # its file only repeats the earlier copy
            originals.pop(f"mistakes/{id_}.md", None)
        loading.keep_copies(self.store, inside, originals)
        self.notify("HEAD is detached, so kb also keeps a copy for the next write on a branch.")
        return files

    def _keep_spares(self, files: Mapping[str, str]) -> None:
        """Back up files that are not committed yet, since `git clean` could remove them."""
        if self.writes_are_final and self.settings.commit:
            with swallowing(self.store.env, "keep spare copies", KbError, OSError):
                Spares(self.store).add(files, self.git.commit_id("HEAD") if self.git else None)

    def _restore_kept_copies(self, before_changing: Sequence[str]) -> None:
        """Move the kept copies into the work tree, and note that they await a commit."""
        others = loading.other_files(self.store.queue_dir)
        files = {path: read_entry_text(copy) for path, copy in others.items()}
        for id_ in loading.kept_ids(self.store):
            # A copy that cannot be merged waits until it is mended.
            with swallowing(self.store.env, f"restore {id_}", InvalidData):
                files[f"mistakes/{id_}.md"] = loading.text_with_kept_changes(self.store, id_)
        if files and before_changing:
            files = self._without_stashed(files, before_changing)
        if not files:
            return
        for path in files:
            refuse_links(self.store.path, path)
        if not set(files) <= set((self.journal.read("uncommitted") or {}).get("paths", ())):
            summary = "keep changes that were waiting"
            self._note_uncommitted([*files], Message("sync", self.actor, summary=summary))
        self._change_files(files)
        self._keep_spares(files)
        for path in files:
            loading.discard_copy(self.store, path)

    def _without_stashed(self, files: dict[str, str], changing: Sequence[str]) -> dict[str, str]:
        """The files that can return to the work tree without making `git stash pop` fail.

        Those of the entries that are `changing` return in any case.
        """
        needed = set(map(entry_id_of, changing)) - {""}
        waiting = [p for p in files if self.is_stashed(p) and entry_id_of(p) not in needed]
        if waiting:
            self.notify(
                f"Not committed, since git's stash has it: {', '.join(waiting)}. "
                "Pop or drop the stash, or run `kb sync`."
            )
        return {path: text for path, text in files.items() if path not in waiting}

    def _is_still_fit(self, path: str) -> bool:
        """Whether to commit a file that has waited, and may have been deleted or edited since."""
        if not os.path.isfile(self.store.file(path)):
            return path.startswith("events/")  # kb deletes these, once their events are sealed
        is_entry = path.startswith("mistakes/") and path.endswith(".md")
        if faults := blocking(check_entry_file(self.store, path)[1]) if is_entry else []:
            self.notify(f"Not committed: {faults[0]}")
        return not faults

    def _open_repository(self) -> Git:
        store = self.store
        if store.is_made_on_demand and not os.path.isdir(store.file(".git/objects")):
            branch = self.settings.branch or "main"
            Git.of(store).read("init", "--quiet", f"--initial-branch={branch}")
        git = super()._open_repository()
        recover(store, git, self.journal, self.notify)
        with swallowing(self.store.env, "register the merge driver", GitFailed):
            register_driver(git)
        return git

    def _pack(self, texts: Iterable[str]) -> None:
        """Store the texts in one file, where `git add` would make and flush one for each."""
        blobs = "".join(f"blob\ndata {len(text.encode())}\n{text}\n" for text in texts)
        self.require_git().change("fast-import", "--quiet", "--depth=0", text=blobs)

    def _commit(self, paths: Sequence[str], message: Message) -> str | None:
        git = self.require_git()
        if self.operation:
            raise KbError(f"a {self.operation} is in progress.")
        self._wait_for_index(git)
        text = message.text(self.settings.commit_subject)
        try:
            with noting_own_writes(self.store, paths):  # a hook may format them
                is_made = commit_only(git, [self.store.in_repository(path) for path in paths], text)
        except OSError as error:
            raise KbError(f"{error}.") from None
        self.journal.clear("uncommitted")
        if not is_made:
            return None
        commit = git.read("rev-parse", "--short=12", "HEAD")
        if self.store.lives_with_code:
            subject = text.partition("\n")[0]
            self.notify(f"Committed {commit[:7]} on {self.branch or 'HEAD'}: {subject}")
        return commit

    @staticmethod
    def _wait_for_index(git: Git) -> None:
        """Wait a little for the index's lock, which an editor's `git status` holds for a moment."""
        deadline = time.monotonic() + _INDEX_LOCK_WAIT_SECONDS
        lock = os.path.join(git.folders.own, "index.lock")
        while os.path.exists(lock) and time.monotonic() < deadline:
            time.sleep(0.02)
