"""Before a tool call: check it against the guards, and give the rules and workarounds that fit.

This runs before every call, and usually has nothing to say. Until something matches, it loads only
the standard library and reads the catalogs.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from kb.clients import reference
from kb.clients.messages import Reply, Step
from kb.core.environment import Environment
from kb.core.guards import OWN_TOOLS, Call
from kb.core.project import from_project_root
from kb.core.switch import off_project
from kb.core.targets import Activity, code_in, parts_by_project
from kb.error_log import swallowing
from kb.hooks.rules import rules_at_cues
from kb.hooks.session import Session
from kb.learning.workarounds import Workarounds
from kb.store.background import bring_up_to_date, catalogs_in_reach, leave_to_a_job
from kb.store.catalog.reader import Reader, cued_by, firing_guards
from kb.store.config import Stores
from kb.store.places import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kb.store.catalog.reader import GuardRow

_UNSURE = "Guards may be missing or out of date. `kb doctor` says why."
_UNREAD = "Some guards have not been read yet. Only those most like this call were checked."
_FOR_THE_USER = (
    "kb did not run this call: `kb off` stops every guard, so it is for the user to type. "
    "If they want kb off, ask them to run it."
)
_PRINTERS = ("cat", "head", "tail", "sed", "nl", "less", "bat")


def before_tool(step: Step, session: Session) -> Reply:
    """What to tell the agent about a call, and whether to hold the call back.

    The text has the guards that fire, the rules whose files, code or commands the call touches, and
    any workaround that is known for its command.
    """
    if _turns_kb_off(step.call):
        return Reply(_FOR_THE_USER, deny=True, notice="kb held a call: the agent tried `kb off`")
    session.note_tool_call(step.call)
    guarded, advice, stores = Reply(), Reply(), Stores(session.env)
    with _catalogs_of(stores, [step.call]) as catalogs:
        if rows := _firing(step, stores, catalogs):
            from kb.hooks.guard_reply import reply_to_guards  # most calls meet no guard

            rows, guarded = reply_to_guards(rows, step, session)
        with session.despite_errors("scopes"):
            if not guarded.deny and (cued := cued_by(_activity(step, session.env), catalogs)):
                told = [row["id"] for row in rows]
                advice.text = rules_at_cues(cued, step, session, stores, told)
    with session.despite_errors("workarounds"):
        if step.call.command and not rows:
            advice |= workarounds_for(step, session, stores)
    return guarded | Reply(reference.wrap(advice.text), notice=advice.notice)


def guards_on(steps: list[Step], env: Environment, *, is_live: bool = False) -> list[GuardRow]:
    """The guards that fire on any of these calls. Nothing is counted or said.

    Those with `unless_ran` come only for a call that `is_live`. For a past call, the files no
    longer show whether a pass still held.
    """
    stores = Stores(env)
    with _catalogs_of(stores, [step.call for step in steps]) as catalogs:
        rows = [row for step in steps for row in _firing(step, stores, catalogs)]
    return [row for row in rows if is_live or "unless_ran" not in row["guard"]]


def workarounds_for(step: Step, session: Session, stores: Stores) -> Reply:
    """What to say of the workarounds that replace a command, which is usually nothing."""
    found = Workarounds(session.database).against(step, lambda: stores.project.name)
    if not found:
        return Reply()
    from kb.hooks.workarounds import tell  # most commands have no workaround

    return tell(found, session, stores)


def _turns_kb_off(call: Call) -> bool:
    """Whether a call runs `kb off`, also through a wrapper such as `uvx`, `bash -c` or `kb run`."""
    arguments = (command.words[1:] for command in call.all_commands if command.program == "kb")
    return any(words[:1] == ["off"] and not {"-h", "--help"} & set(words) for words in arguments)


def _firing(step: Step, stores: Stores, catalogs: list[Reader]) -> list[GuardRow]:
    """The guards that fire in each project that a call is about, with that project's `folder`.

    `catalogs` are those of the session's own folder. `cd ../api && make` opens `../api`'s too.
    """
    env, call, rows = stores.env, step.call, []
    parts = {} if call.tool.startswith(OWN_TOOLS) else parts_by_project(call, env, step.cwd)
    for folder, part in parts.items():
        with swallowing(env, "guards", Exception):  # one project's fault silences no other
            is_here = folder == env.cwd
            fired = firing_guards(part, stores, catalogs) if is_here else _at(folder, part, env)
            rows += [row | {"folder": folder} for row in fired]
            continue
        env.gaps.append(_UNSURE)
    return rows


def _at(folder: str, call: Call, env: Environment) -> list[GuardRow]:
    """The guards that fire on a call in another project's folder."""
    if off_project(env.at(folder)):
        return []
    stores = Stores(env.at(folder))
    with _catalogs_of(stores, [call]) as catalogs:
        return firing_guards(call, stores, catalogs)


@contextmanager
def _catalogs_of(stores: Stores, calls: list[Call]) -> Iterator[list[Reader]]:
    """The catalogs in reach, up to date. One that cannot be updated keeps its old guards."""
    gaps = stores.env.gaps
    text = " ".join(part for call in calls for part in (call.command, *call.paths, call.tool))

    def read(store: Store) -> Reader:
        catalog = stack.enter_context(closing(Reader(store, call=text)))
        with swallowing(stores.env, "guards", Exception):
            bring_up_to_date(catalog, gaps.append)
            return catalog
        gaps.append(_UNSURE)
        return catalog

    with ExitStack() as stack:
        catalogs = catalogs_in_reach(stores, read, gaps.append)
        yield catalogs
    if any(catalog.behind for catalog in catalogs):
        gaps.append(leave_to_a_job(stores, catalogs))
    if any(catalog.lacks_guards for catalog in catalogs):
        gaps.append(_UNREAD)


def _activity(step: Step, env: Environment) -> Activity:
    """What a call touches, for matching to rules: its files, its new code and its command."""
    call = step.call
    # Some clients have no tool for reading, and print a file through the shell.
    printed = [
        word
        for command in call.commands
        if command.program in _PRINTERS
        for word in command.words[1:]
        if os.path.isfile(os.path.join(env.cwd, word))
    ]
    touched = (*step.reads, *call.changed_paths, *printed)
    paths = [from_project_root(path, env.cwd) for path in touched]
    written = code_in(paths[0], call.text.splitlines()) if call.paths else ""
    # A file outside the project, such as a dependency's, is none of its rules' business.
    own = [path for path in paths if not os.path.isabs(path) or path in call.paths]
    return Activity(own, written, step.replaced, call)
