"""Keeping published files current as their store changes, and saying which are not.

If the store is in the same repository, the files go into the commit of the change, so that a pull
brings both. A file that also holds somebody's uncommitted work is written, and left to them.
"""

from __future__ import annotations

import fnmatch
import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

from kb.actions.publish.plan import Plan
from kb.actions.publish.survey import Survey
from kb.actions.publish.targets import TARGETS, place_of
from kb.actions.workspace import Workspace
from kb.core.errors import KbError
from kb.core.files import read_or_empty, remove_with_folder, write_atomic, write_files
from kb.core.project import SETTINGS_FILE, git_folder, is_repository, project_root
from kb.exchange import block
from kb.exchange.block import text_and_encoding
from kb.model.values import Problem
from kb.store.git.log import Message
from kb.store.git.repository import INSIDE_GIT, Git
from kb.store.places import Store, entry_id_of
from kb.store.write.writer import Writer, writing

SPARSE = "this sparse checkout leaves out the files. Run `kb publish` in a full one."
_STALE = "The published rules are stale. Run `kb publish`."
_OUT_OF_REACH = "These rules are from a store that is not in reach, so they were not checked."
_UNSAVED = (
    "its kb block has uncommitted text that kb did not write. "
    f"Move that below {block.END}, then run `kb publish`."
)
_STASHED = "a change to one of its rules is in git's stash. Pop the stash, then run `kb sync`."
_MOST_NAMED = 3
_SEARCH = ("grep", "-z", "-l", "-I", "--fixed-strings", block.START, "--")
_TEXT_FILES = ("*.md", "*.mdc", "*.txt")


def follow_writes(workspace: Workspace, writer: Writer) -> None:
    """Have each of the writer's changes update the published files. A hook's never does."""
    if not workspace.env.is_automatic:
        writer.dependants = partial(_update, workspace, writer, quick=True)


def update_published(workspace: Workspace, store: Store) -> str | None:
    """Update the published files after a pull or the like. Returns the commit, if one is made."""
    if workspace.env.is_automatic or not Survey(workspace).publications():
        return None
    with writing(store, workspace.notify) as writer:
        paths = _update(workspace, writer, (), quick=False)
        return commit(writer, paths, "update the published rules")


def stale_problems(workspace: Workspace) -> list[Problem]:
    """For `kb check`: each published file that is out of date, by its path from the root."""
    if workspace.env.get(INSIDE_GIT):  # kb's own commit, which has taken along all that it may
        return []
    survey = thorough_survey(workspace)
    publications = survey.publications()
    hidden = left_out_of_checkout(publications, survey)
    plan = Plan(survey, (publications[name] for name in publications if name not in hidden))
    missing = [file.path for file in plan.stale if not file.old]
    ignored = Git(survey.root, workspace.env).ignored(missing) if missing else {}
    stale = (file.path for file in plan.stale if file.path not in ignored)
    problems = [Problem(path, 1, _STALE, "published") for path in stale]
    if not workspace.stores.selected:
        unknown = (file.path for name, file in survey.found.items() if name not in publications)
        problems += [Problem(path, 1, _OUT_OF_REACH, "published", "warning") for path in unknown]
    for name, catalog in survey.listed.items():
        if name.isalnum() and name not in publications:
            message = f"`publish` has {name}, which is none of {', '.join(TARGETS)}."
            problems.append(
                Problem(catalog.store.file(SETTINGS_FILE), 1, message, "schema", "warning")
            )
    return sorted(problems + plan.faults)


def left_out_of_checkout(names: Collection[str], survey: Survey) -> list[str]:
    """The targets whose files a sparse checkout leaves out, so that kb cannot know their text."""
    if not os.path.exists(os.path.join(git_folder(survey.root), "info", "sparse-checkout")):
        return []
    git = Git(survey.root, survey.workspace.env)
    skipped = [row[2:] for row in git.names("ls-files", "-t") if row.startswith("S")]
    return [name for name in names if fnmatch.filter(skipped, place_of(name))]


def thorough_survey(workspace: Workspace) -> Survey:
    """A survey that finds kb's block in any tracked file. It is too slow to run at every write."""
    root = project_root(workspace.env.cwd)
    found = Git(root, workspace.env).ask(*_SEARCH, *_TEXT_FILES) if is_repository(root) else ""
    return Survey(workspace, filter(None, (found or "").split("\0")))


def write(plan: Plan, but: Collection[str] = ()) -> None:
    """Make the stale files what they should be, except for those whose paths are in `but`."""
    stale = {os.path.join(plan.survey.root, f.path): f for f in plan.stale if f.path not in but}
    write_files(
        {at: f.new.encode(f.encoding, "surrogateescape") for at, f in stale.items() if f.new}
    )
    for path in (path for path, file in stale.items() if not file.new):
        remove_with_folder(path)
    plan.remember(written=stale.values())


def paths_to_commit(plan: Plan, writer: Writer, committing: Sequence[str]) -> list[str]:
    """The plan's files that differ from HEAD by kb's work alone, as paths of the writer's store.

    `committing` are the store's files that go into the same commit. The user is told of the rest.
    """
    store, git, fit, written = writer.store, writer.git, [], plan.stale
    if git and store.root == plan.survey.root and writer.settings.commit and not writer.operation:
        edited = set(git.uncommitted(store.in_repository("mistakes")))
        edited -= set(map(store.in_repository, committing))
        edited_ids = {entry_id_of(f"mistakes/{os.path.basename(path)}") for path in edited}
        changed = _uncommitted(plan, git)
        before = git.files_at("HEAD", changed)
        # To remove a file that git never had leaves nothing to commit.
        written = [file for file in written if file.new or file.path in changed]
        for path, status in changed.items():
            old, new = text_and_encoding(before.get(path, b""))[0], plan.survey.read(path)[0]
            is_users = status[0] not in " ?" or not _is_kbs_change(old, new)
            if not is_users and edited_ids.isdisjoint(block.ids_in(old) + block.ids_in(new)):
                fit.append(path)
        _merge_with_kb(git, [f.path for f in written if "*" not in place_of(f.target)])
        if fit:  # they lie outside the store's .gitattributes, and perhaps outside a sparse cone
            git.overrides |= {"core.safecrlf": "false", "core.sparseCheckout": "false"}
    if left := [file.path for file in written if file.path not in fit]:
        writer.notify(f"Updated, but left for you to commit: {_some_of(left)}.")
    return [
        os.path.relpath(f"{plan.survey.root}/{p}", store.path).replace(os.sep, "/") for p in fit
    ]


def commit(writer: Writer, paths: list[str], summary: str) -> str | None:
    """Commit published files by themselves. Returns the commit, if there was any to make."""
    writer.dependants = lambda _committing: paths
    return writer.write({}, Message("export", writer.actor, summary=summary)) if paths else None


def _some_of(names: Sequence[str]) -> str:
    """The first few names, as in "a, b, c and 2 more"."""
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _update(
    workspace: Workspace, writer: Writer, committing: Sequence[str], *, quick: bool
) -> list[str]:
    """Write the files of the writer's store, and return those to commit. It never raises."""
    try:
        survey = Survey(workspace)
        kept = survey.publications()
        names = [name for name in kept if kept[name].catalog.store.path == writer.store.path]
        if not names:
            return []
        if hidden := left_out_of_checkout(names, survey):
            writer.notify(f"The published rules may be stale for {_some_of(hidden)}: {SPARSE}")
        workspace.catalog(writer.store, wait=True)
        plan = Plan(survey, (kept[name] for name in names if name not in hidden), quick=quick)
        for fault in plan.faults:
            writer.notify(f"The published rules may be stale in {fault}")
        if plan.stale and (operation := Git(survey.root, workspace.env).operation_in_progress()):
            raise KbError(f"a {operation} is in progress.")
        held = dict.fromkeys(_with_unsaved_text(plan), _UNSAVED)
        held |= dict.fromkeys(_with_stashed_changes(plan, writer), _STASHED)
        write(plan, but=held)
        for path, reason in held.items():
            del plan.files[path]
            writer.notify(f"{path} is stale: {reason}")
        return paths_to_commit(plan, writer, committing)
    except (KbError, OSError) as error:
        writer.notify(f"The published rules are stale until you run `kb publish`: {error}")
        return []


def _with_unsaved_text(plan: Plan) -> list[str]:
    """The stale files whose block has text of the user's that git could not bring back."""
    added = {f.path: lines for f in plan.stale if (lines := block.added_by_hand(f.old, f.new))}
    git = Git(plan.survey.root, plan.survey.workspace.env)
    can_ask = added and is_repository(git.root) and git.commit_id("HEAD")
    committed = git.files_at("HEAD", added) if can_ask else {}
    texts = {path: text_and_encoding(committed.get(path, b""))[0] for path in added}
    return [path for path in added if any(line not in texts[path] for line in added[path])]


def _with_stashed_changes(plan: Plan, writer: Writer) -> Iterator[str]:
    """The stale files that would gain, lose or reword a rule whose change waits for git's stash.

    Writing one would commit the rule without its entry, and could make `git stash pop` fail.
    """
    waiting = writer.ids_waiting_for_the_stash()
    for file in plan.stale if waiting else ():
        old, new = block.rules_in(file.old), block.rules_in(file.new)
        if any(old.get(id_) != new.get(id_) for id_ in waiting):
            yield file.path


def _uncommitted(plan: Plan, git: Git) -> dict[str, str]:
    """The status in git of each published file that differs from HEAD, deleted ones too."""
    places = {name: plan.survey.resolved(place_of(name)) for name in plan.targets}
    folders = [os.path.dirname(place) if "*" in place else place for place in places.values()]
    found = {}
    for path, status in git.uncommitted(*folders).items() if folders else ():
        if path not in plan.files:
            is_meant = status == " D" and any(fnmatch.fnmatchcase(path, p) for p in places.values())
        else:  # whether a file of `kb brief --write` belongs in git is for the user to say
            is_meant = plan.files[path].target in TARGETS or status != "??"
        if is_meant:
            found[path] = status
    return found


def _is_kbs_change(old: str, new: str) -> bool:
    has_block = block.signature_in(old) or block.signature_in(new)
    return bool(has_block) and block.users_part(old) == block.users_part(new)


# Merging a block that two branches have changed. Git finds a conflict wherever both add a line at
# one place, which in a short list is usual.


def _merge_with_kb(git: Git, paths: Sequence[str]) -> None:
    """Have this clone merge these files with kb's driver, unless the user has chosen another."""
    file = os.path.join(git.folders.common, "info", "attributes")
    for path in paths:
        is_plain = re.fullmatch(r"[\w./-]+", path)
        if is_plain and git.read("check-attr", "merge", "--", path).endswith(": unspecified"):
            write_atomic(file, read_or_empty(file) + f"\n/{path} merge=kb\n".encode())


def agree_on_blocks(*files: str) -> None:
    """Give a file's three versions, the base, ours and theirs, the same merged block."""
    versions = [text_and_encoding(Path(file).read_bytes()) for file in files]
    if all(block.signature_in(text) for text, _ in versions):
        texts = block.with_one_list(*(text for text, _ in versions))
        for file, text, (_, encoding) in zip(files, texts, versions, strict=True):
            write_atomic(file, text.encode(encoding, "surrogateescape"))
