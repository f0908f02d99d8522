"""`learn: auto`: a sync commits this machine's workarounds, with nobody reading them first.

So each holds only the words that `allowed` knows to be harmless. One that then teaches nothing
stays on this machine, where `kb learn` offers it whole.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable
from copy import copy
from os.path import join
from typing import Any

from kb.actions.learn import Proposal, accept
from kb.actions.observations import destination_settings
from kb.actions.proof import project_paths
from kb.actions.stores import sync
from kb.actions.workspace import Workspace
from kb.clients.messages import mcp_name
from kb.core.environment import Environment, Notify
from kb.core.errors import KbError
from kb.core.files import read_or_empty
from kb.core.guards import failed_examples
from kb.core.project import project_root
from kb.core.text import plural, text_of
from kb.learning import arguments, commands, pairs, proposals
from kb.learning.allowed import Allowed
from kb.learning.inbox import Inbox, opened
from kb.learning.workarounds import CALL, REPAIR, Workaround
from kb.model.merge import distinct
from kb.redact.values import HIDDEN, is_worded
from kb.store.sync.sync import Synced

_ROUNDS = 3  # each push may bring in another clone's sighting
_MANIFESTS = ("package.json", "composer.json", "pyproject.toml", "Makefile", "justfile")
_MANIFEST_KEY = r'(?m)(?:^|[{,])\s*"?([a-z@][\w@/:.-]*?)"?\s*[:=](?:\s|"|$)'


def sync_and_learn(workspace: Workspace, notify: Notify, *, review: bool = False) -> list[Synced]:
    """Do `kb sync`, and return what it did to each store.

    With `learn: auto` it then commits this machine's workarounds and syncs again. It pulls first so
    as to know what others have learnt.
    """
    results = sync(workspace, review=review)
    for _ in range(_ROUNDS):
        try:
            is_automatic = destination_settings(workspace).learn == "auto"
            if not (is_automatic and _learn_unasked(workspace, notify)):
                break
        except KbError as error:  # what the sync did must still be told
            notify(f"Learnt nothing: {error}")
            break
        before = {result.store: result for result in results}
        results = [
            result._replace(arrived=[*before.get(result.store, result).arrived, *result.arrived])
            for result in sync(workspace, review=review)
        ]
    return results


def _learn_unasked(workspace: Workspace, notify: Notify) -> bool:
    """Commit this project's workarounds in harmless words. Returns whether it committed.

    A workaround that only one session has seen leaves just a mark, for another clone to confirm.
    """
    env = workspace.env
    with opened(env) as inbox:
        waiting = proposals.waiting(inbox, workspace.project)
        store = workspace.stores.destination()
        if waiting and not workspace.stores.takes_unasked(
            store, destination_settings(workspace).projects
        ):
            notify(
                f"Kept {plural(len(waiting), 'workaround')} on this machine, since {store.name} "
                "learns only from its own projects. `projects:` in its kb.yaml names them."
            )
            return False
        paths = project_paths(workspace, only_tracked=True) if waiting else []
        names = _names_in_manifests(env, paths)
        unread = (_unread_proposal(each, inbox, paths, names) for each in waiting)
        learnt = accept(workspace, list(filter(None, unread)))
        proposals.close_failures(learnt, inbox)
    for accepted in learnt.accepted:
        notify(f"Learnt {accepted.id} (x{accepted.xN}): {accepted.proposal.fields['rule']}")
    for rejected in learnt.rejected:
        notify(f"Could not learn {rejected['answer']}: {rejected['reason']}")
    return bool(learnt.commits)


def _names_in_manifests(env: Environment, paths: Iterable[str]) -> set[str]:
    """The names of scripts and packages in such files as package.json.

    Only keys are taken, since a value could be a secret.
    """
    root = project_root(env.cwd)
    manifests = (join(root, path) for path in paths if posixpath.basename(path) in _MANIFESTS)
    texts = (text_of(read_or_empty(path)) for path in manifests)
    return {name for text in texts for name in re.findall(_MANIFEST_KEY, text)}


def _unread_proposal(
    workaround: Workaround, inbox: Inbox, paths: list[str], names: set[str]
) -> Proposal | None:
    """The proposal for a workaround that nobody will read, in harmless words alone.

    Returns None if it then teaches nothing. `paths` and `names` are as `Allowed` takes them.
    """
    if workaround.kind == CALL:
        return _unread_call(workaround, inbox, Allowed([""], paths, names))
    example = workaround.example
    tried = distinct(line for one in workaround.sightings for line in one.get("dead_commands", ()))
    lines = [example["failed"], example["worked"], *tried]
    allowed = Allowed(lines, paths, names, example["error"])
    failed, worked = allowed.command(example["failed"]), allowed.command(example["worked"])
    # Nobody could follow "run `rm -rf …` and try again".
    hides_the_remedy = allowed.hidden_in(example["worked"]) - allowed.hidden_in(example["failed"])
    error = allowed.error(example["error"])
    # Nor could anyone tell when "use `… --yes`" applies.
    hides_the_program = all(
        pairs.culprit(line, error).words[:1] == [HIDDEN] for line in (failed, worked)
    )
    if failed == worked or hides_the_program or (workaround.kind == REPAIR and hides_the_remedy):
        return None
    dead_ends = [str(commands.ran(line)) for line in map(allowed.command, tried) if line != worked]
    # Even a checksum of a hidden value would let a guess at it be tested.
    is_harmless = set(workaround.key.split()[1:]) <= set(re.split("[ /]", f"{failed} {worked}"))
    key = workaround.key if is_harmless else f"{workaround.kind} {pairs.shape(failed)} {error}"
    shown = {"failed": failed, "worked": worked, "error": error, "dead_ends": dead_ends}
    return _proposal_with(shown, _allowed_guard(workaround, failed, worked), key, workaround, inbox)


def _unread_call(workaround: Workaround, inbox: Inbox, allowed: Allowed) -> Proposal | None:
    """The proposal for an MCP call: its tool, its arguments' names, and only the types of values.

    So a string that became an integer is learnt, and one that became another string is not.
    """
    example = workaround.example
    changes = [
        [allowed.argument(name), arguments.kind_of(old), arguments.kind_of(new)]
        for name, old, new in example.get("changes", ())
    ]
    if not is_worded(example["failed"]) or any(
        not name or old == new for name, old, new in changes
    ):
        return None
    allowed.hide([*example.get("values", ()), *(new for *_, new in example.get("changes", ()))])
    error = allowed.error(example["error"])
    shown = {"worked": arguments.fix_in_words(changes), "error": error, "changes": changes}
    key = f"{CALL} {mcp_name(example['failed'])} {error}"
    return _proposal_with(shown, {}, key, workaround, inbox)


def _proposal_with(
    shown: Any, guard: dict[str, Any], key: str, workaround: Workaround, inbox: Inbox
) -> Proposal:
    """The workaround's proposal, with the `shown` texts in place of those of every sighting."""
    masked = copy(workaround)
    masked.guard, masked.sightings = guard, [one | shown for one in workaround.sightings]
    found = proposals.proposal_of(masked, key, shown["error"], inbox)
    return found._replace(fields={**found.fields, "needs_review": True})


def _allowed_guard(workaround: Workaround, failed: str, worked: str) -> dict[str, Any]:
    """The guard without its hidden words; none if one of those may be why the command failed."""
    words, shown = workaround.guard.get("command", "").split(), commands.words_of(failed)
    innocent = shown | commands.words_of(workaround.example["worked"])
    if not words or words[0] not in shown or not innocent.issuperset(words):
        return {}
    command = " ".join(word for word in words if word in shown)
    guard = {**workaround.guard, "command": command, "quiet_on": [worked]}
    return {} if failed_examples(guard) else guard
