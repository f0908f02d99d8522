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
from kb.core.text import plural
from kb.error_log import swallowing
from kb.hooks.rules import rules_at_cues
from kb.learning.database import Database, Kind, Notes
from kb.learning.workarounds import Workaround, Workarounds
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


def before_tool(step: Step, env: Environment) -> Reply:
    """What to tell the agent about a call, and whether to hold the call back.

    The text has the guards that fire, the rules whose files, code or commands the call touches, and
    any workaround that is known for its command.
    """
    if _turns_kb_off(step.call):
        return Reply(_FOR_THE_USER, deny=True, notice="kb held a call: the agent tried `kb off`")
    reply, said, stores = Reply(), [], Stores(env)
    with _catalogs_of(stores, [step.call]) as catalogs:
        if rows := _firing(step, stores, catalogs):
            from kb.hooks.guard_reply import reply_to_guards  # most calls meet no guard
            from kb.hooks.unless_ran import still_firing

            rows = still_firing(rows, step, env)
            reply = reply_to_guards(rows, step, env)
        with swallowing(env, "scopes", Exception):
            if not reply.deny and (cued := cued_by(_activity(step, env), catalogs)):
                said.append(rules_at_cues(cued, step, stores, [row["id"] for row in rows]))
    with swallowing(env, "workarounds", Exception):
        if step.call.command and not rows:
            known = workarounds_for(step, stores)
            said.append(known.text)
            reply.notice = known.notice
    if text := "\n".join(filter(None, said)):
        reply.text = "\n".join(filter(None, [reply.text, reference.wrap(text)]))
    return reply


def guards_on(steps: list[Step], env: Environment, *, is_live: bool = False) -> list[GuardRow]:
    """The guards that fire on any of these calls. Nothing is counted or said.

    Those with `unless_ran` come only for a call that `is_live`. For a past call, the files no
    longer show whether a pass still held.
    """
    stores = Stores(env)
    with _catalogs_of(stores, [step.call for step in steps]) as catalogs:
        rows = [row for step in steps for row in _firing(step, stores, catalogs)]
    return [row for row in rows if is_live or "unless_ran" not in row["guard"]]


def workarounds_for(step: Step, stores: Stores) -> Reply:
    """A line for each of up to two workarounds that replace the command, if there are any.

    Only those that several sessions have confirmed are given, each once to an agent. A warning on
    one session's word was needless a third of the time.
    """
    with Database.open_or_forget(stores.env) as database:
        found = Workarounds(database).against(step, lambda: stores.project.name)
        notes = Notes(database, step.session)
        new = [
            one
            for one in found
            if is_worth_volunteering(one, stores)
            and notes.add(Kind.FIX_SHOWN, one.id, agent=step.subagent)
        ]
    if not new:
        return Reply()
    from kb.hooks import news  # most commands have no workaround

    lessons = {one.example["failure"]: one.rule for one in new[:2]}
    notice = news.line(news.FIX, lessons, news.IN_THE_INBOX)
    return Reply("\n".join(map(workaround_line, new[:2])), notice=notice)


def is_worth_volunteering(workaround: Workaround, stores: Stores) -> bool:
    """Whether to tell a workaround to an agent that has not met its error.

    It must be confirmed. If it has become an entry, that entry speaks for it, unless the entry is
    on a branch that is not checked out here.
    """
    if not workaround.is_confirmed or not workaround.entry:
        return workaround.is_confirmed
    from kb.store.siblings import went_with_a_branch  # most calls match no workaround

    return went_with_a_branch(workaround.entry, stores.reading)


def workaround_line(workaround: Workaround) -> str:
    """A workaround as one item of a list, with how many sessions it worked in and its source."""
    sessions = plural(workaround.agreeing, "session")
    return f"- (worked in {sessions}) {workaround.rule} [inbox:{workaround.example['failure']}]"


def _turns_kb_off(call: Call) -> bool:
    """Whether a call runs `kb off`, also through a wrapper such as `uvx`, `bash -c` or `kb run`."""
    for command in call.all_commands:
        words = [word for word in command.words[1:] if word != "--"]
        is_off = words[:1] == ["off"] or (words[:1] == ["run"] and words[-2:] == ["kb", "off"])
        if command.program == "kb" and is_off and not {"-h", "--help"} & set(words):
            return True
    return False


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
