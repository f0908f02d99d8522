"""The published rules that a client loads by itself, which a hook need not give it again.

A repeat costs a line, and a rule that never arrives costs a mistake. So any doubt that the client
has the rule, or that its text is current, means that the hook speaks.
"""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

from kb.actions.publish.plan import Plan, Planned
from kb.actions.publish.survey import Survey
from kb.actions.publish.targets import TARGETS, RuleFiles
from kb.actions.workspace import Workspace
from kb.clients.base import Client
from kb.clients.claude_servers import command_line
from kb.clients.messages import START, HookEvent, file_holds
from kb.core.files import read_or_empty
from kb.core.project import project_root
from kb.core.text import one_line
from kb.exchange.block import ids_in
from kb.hooks.rules import Told

_MOST_BYTES = 32 * 1024  # past this, a client may cut a file short
_LOADS_LESS = rb"^--(setting-sources|settings|bare)\b"  # with these, Claude Code may skip rules
_IMPORTS_AGENTS = rb"\A[^`~<]*?(?m:^@AGENTS\.md\s*$)"  # before any code or comment could hide it


class _Habits(NamedTuple):
    """Which published files a client reads."""

    targets: tuple[str, ...]  # of those with a file for each rule
    guides: tuple[str, ...]  # the files that it reads whole as it starts
    tools: tuple[str, ...] = ()  # after which it loads the rules that cover the tool's file
    unless: bytes = b""  # a setting that may change all this
    rereads: bool = False  # it sees a scoped rule that was published during the session
    # The kinds of subagent that start with their parent's files. If any do, all load scoped rules.
    subagents: tuple[str, ...] = ()


_HABITS = {
    "claude-code": _Habits(
        ("claude",),
        ("CLAUDE.md", ".claude/CLAUDE.md"),
        ("Read", "Write"),
        unless=b"claudeMdExcludes",
        rereads=True,
        subagents=("general-purpose",),
    ),
    "copilot-cli": _Habits(
        ("claude", "copilot"),
        ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"),
        ("Read",),
    ),
    "cursor": _Habits(("cursor",), ("AGENTS.md",)),
    "codex": _Habits((), ("AGENTS.md",), unless=b"project_doc_max_bytes|untrusted"),
    "opencode": _Habits((), ("AGENTS.md",)),
    "gemini-cli": _Habits((), ("GEMINI.md",), unless=b"[fF]ileName"),
}
_NONE = _Habits((), ())


class Loaded(NamedTuple):
    """The ids of the rules that the client has `now`, and of those that it loads with a file."""

    now: set[str]
    later: set[str]
    warning: str = ""  # if the published files are stale


def note_loaded(workspace: Workspace, event: HookEvent, client: Client, told: Told) -> Loaded:
    """As a session or a subagent starts, find the rules that its client loads.

    Those that the agent has already are marked in `told`. For the others, `told` gets what the hook
    before a tool needs in order to tell when the client loads them.
    """
    loaded, usual = Loaded(set(), set()), _HABITS.get(client.name, _NONE)
    if event.moment != START and not usual.subagents:
        return loaded
    survey = Survey(workspace)
    if not survey.found or workspace.is_behind:
        return loaded
    # Other tools' folders of rules take long to read, and this agent does not see them.
    every = survey.publications().values()
    read = (p for p in every if p.name in usual.targets or not isinstance(p.target, RuleFiles))
    plan, habits = Plan(survey, read, quick=True), _habits_of(client, survey)
    plan.remember()
    guides = _guides(survey, habits, client)
    files = [f for f in plan.files.values() if f.path in guides or f.target in habits.targets]
    if event.moment == START:
        told.note_client_loads(_for_later_hooks(habits, survey.root, files))
    else:
        files = _for_a_subagent(files, event.subagent_type in habits.subagents, told)
    for file in files:
        if file.path in guides:
            loaded.now.update(file.current_ids)
        elif not file.is_stale and (habits.tools or not file.is_scoped):
            (loaded.later if file.is_scoped else loaded.now).update(file.ids)
    for id_ in loaded.now:
        told.add(id_)
    return loaded._replace(warning=_on_stale(plan))


def _for_later_hooks(habits: _Habits, root: str, files: list[Planned]) -> dict[str, Any]:
    """Where a rule's own file is, and at which tools the client loads it. `rules.py` reads this."""
    read_once = (file for file in files if not (file.is_scoped and habits.rereads))
    return {
        "root": root,
        "places": [TARGETS[name].path for name in habits.targets],
        "tools": habits.tools,
        "subagents_tools": habits.tools if habits.subagents else (),
        "rereads": habits.rereads,
        "stamps": {file.path: file.stamp for file in read_once},
    }


def _for_a_subagent(files: list[Planned], inherits: bool, told: Told) -> list[Planned]:
    """The scoped files, and any that it `inherits` as they were when its session started."""
    stamps = told.client_loads().get("stamps", {}) if inherits else {}
    return [file for file in files if file.is_scoped or stamps.get(file.path) == file.stamp]


def _habits_of(client: Client, survey: Survey) -> _Habits:
    """What the client surely reads in this session."""
    habits, env, root = _HABITS.get(client.name, _NONE), survey.workspace.env, survey.root
    folders = (client.settings_folder(root), client.settings_folder(env.cwd), client.user_folder())
    names = ("settings.json", "settings.local.json", "config.toml")
    settings = (os.path.join(folder, name) for folder in folders for name in names)
    doubts = (
        env.get("KB_REPEAT_PUBLISHED"),
        client.name == "cursor" and os.path.realpath(env.cwd) != root,  # it looks no higher
        project_root(env.get("CLAUDE_PROJECT_DIR") or root) != root,  # it started somewhere else
        habits.unless and any(file_holds(path, habits.unless) for path in settings),
        env.get("CLAUDE_CODE_DISABLE_CLAUDE_MDS"),
        env.get("OPENCODE_DISABLE_PROJECT_CONFIG"),
        any(re.search(_LOADS_LESS, word) for word in command_line(env)),
        env.get("CLAUDE_CODE_ENTRYPOINT") in ("sdk-py", "sdk-ts"),  # a program says what is loaded
        client.name == "copilot-cli" and not env.get("COPILOT_CLI"),  # VS Code runs its hooks too
        client.name == "codex" and os.path.exists(os.path.join(root, "AGENTS.override.md")),
    )
    return _NONE if any(doubts) else habits


def _guides(survey: Survey, habits: _Habits, client: Client) -> set[str]:
    """The paths of the files that the client has read whole."""
    root = survey.root
    paths = [os.path.join(root, name) for name in habits.guides]
    paths = [path for path in paths if os.path.isfile(path)]
    # From a subfolder, Claude Code would ask the user before it imports a file above it.
    is_at_root = os.path.realpath(survey.workspace.env.cwd) == root
    may_import = client.name == "claude-code" and is_at_root
    if may_import and file_holds(os.path.join(root, "CLAUDE.md"), _IMPORTS_AGENTS):
        paths.append(os.path.join(root, "AGENTS.md"))
    whole = (path for path in paths if len(read_or_empty(path, _MOST_BYTES + 1)) <= _MOST_BYTES)
    return {os.path.relpath(os.path.realpath(path), root).replace(os.sep, "/") for path in whole}


def _on_stale(plan: Plan) -> str:
    """A line for the agent, whose client may have loaded advice that has since been withdrawn."""
    if not (stale := plan.stale):
        return ""
    current = {id_ for file in plan.files.values() for id_ in file.ids}
    current |= {rule.id for rule in plan.left_out}
    gone = sorted({id_ for file in stale for id_ in ids_in(file.old)} - current)
    ignore = f" These no longer hold: {one_line(', '.join(gone), 400)}." if gone else ""
    where = one_line(stale[0].path, 100)
    return f"Published rules are stale, as in {where}; `kb publish` updates them.{ignore}"
