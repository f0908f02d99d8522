"""Why a commit fails, or would, and the way out. Waiting clears only some of the causes."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence

from kb.core.errors import KbError
from kb.core.project import SETTINGS_FILE
from kb.model.subjects import templates_for
from kb.store.git.committing import objection_to
from kb.store.git.log import Message
from kb.store.git.repository import Git, GitFailed
from kb.store.write.checkout import Checkout

_PASSING = r"is in progress|\.lock': File exists|no answer in|but expected|No space left"
_SUBJECTS_READ = 50
_TRIAL = Message("capture", "kb", ["a-trial-of-the-longest-name-that-kb-gives-entries-0a1b2c3d"])
_TRIAL_PATHS = (
    *(SETTINGS_FILE, "mistakes/trial.md", "events/trial/trial.json"),
    *("history/trial/trial.md", "usage/trial.json"),
)


def fitting_subject(git: Git) -> str | None:
    """The template that is most like the repository's history, of those that its hook takes."""
    options = (f"-{_SUBJECTS_READ}", "--no-merges", "--no-show-signature", "--format=%s")
    others = ("--invert-grep", "--grep=^Kb-Action: ")
    history = git.read("log", *options, *others).splitlines() if git.commit_id("HEAD") else []
    taken = (each for each in templates_for(history) if not objection_to(git, _TRIAL.text(each)))
    return next(taken, None)


def setting_for(template: str) -> str:
    return f"commit_subject: {json.dumps(template, ensure_ascii=False)}"


def explained(
    checkout: Checkout, failure: KbError, paths: Sequence[str], message: Message
) -> KbError:
    """A failed commit's cause, with what to do about it."""
    if re.search(_PASSING, failure.message):
        return KbError(failure.message, "The next write commits it.")
    retry = f"kb tries again at each write, and at `kb sync`. {_opting_out(checkout)}"
    try:
        return lasting_obstacle(checkout, paths, message) or KbError(failure.message, retry)
    except KbError:  # git cannot even be asked
        return KbError(failure.message, retry)


def lasting_obstacle(
    checkout: Checkout, paths: Sequence[str] = _TRIAL_PATHS, message: Message = _TRIAL
) -> KbError | None:
    """What would stop every such commit, as far as can be told without making one."""
    git, paths = checkout.require_git(), [checkout.store.in_repository(path) for path in paths]
    found = _ignored(git, paths) or _unstorable(checkout, paths) or _refused(checkout, message)
    return found and KbError(
        found.message, f"{found.hint}, then run `kb sync`. {_opting_out(checkout)}"
    )


def _ignored(git: Git, paths: list[str]) -> KbError | None:
    for path, rule in git.ignored(paths).items():
        return KbError(f"git ignores {path}, by the rule {rule}.", "Take that rule out")
    return None


def _unstorable(checkout: Checkout, paths: list[str]) -> KbError | None:
    """A filter that fails, line ends that git will not convert, or a read-only repository."""
    try:
        for path in {os.path.splitext(path)[1]: path for path in paths}.values():
            checkout.require_git().change("hash-object", "-w", "--stdin", "--path", path, text="\n")
    except GitFailed as error:
        if "would be replaced by" not in error.output:
            is_closed = "Read-only file system" in error.output
            way = "Leave the sandbox, if this is one" if is_closed else "Mend that"
            return KbError(f"git cannot store kb's files: {error.reason}", way)
        return KbError(
            "core.safecrlf makes git refuse kb's files, whose lines end in LF.",
            f"Add the line `* text=auto eol=lf` to {checkout.store.file('.gitattributes')}",
        )
    return None


def _refused(checkout: Checkout, message: Message) -> KbError | None:
    git, template = checkout.require_git(), checkout.settings.commit_subject
    text = message.text(template)
    if not (objection := objection_to(git, text)):
        return None
    cause = f'The commit-msg hook refuses "{text.splitlines()[0]}": {objection}'
    if (fitting := fitting_subject(git)) and fitting != template:
        return KbError(cause, f"Put `{setting_for(fitting)}` in {SETTINGS_FILE}, which it accepts")
    example = '`commit_subject: "ABC-1 {change}"`'
    return KbError(cause, f"Give {SETTINGS_FILE} a subject that it accepts, as in {example}")


def _opting_out(checkout: Checkout) -> str:
    file = checkout.store.file(SETTINGS_FILE)
    return f"To have kb leave committing to you, put `commit: false` in {file}."
