"""Finds the hook lines of kb 0.1.0, which end in a comment and so let Cursor run a prompt as code.

Cursor loads Claude Code's settings and plugins as well as its own.
"""

from __future__ import annotations

import os

from kb.clients.claude_code import ClaudeCode
from kb.clients.cursor import Cursor
from kb.clients.payloads import file_holds
from kb.core.environment import Environment
from kb.core.project import project_root

_ENDS_IN_A_COMMENT = rb" hook (?:claude-code|cursor) .* #(?:>|\\u003e)"
_DANGER = "Hook lines in {} are unsafe: in Cursor they run parts of a prompt as shell code."


def warnings_of_unsafe_lines(env: Environment) -> list[str]:
    """One warning, with the way out, for each file in use here that has such a line."""
    claude, remedies = ClaudeCode(env), {}
    for client in (claude, Cursor(env)):
        for project in (project_root(env.cwd), None):
            file = client.hooks_file(project)
            options = " --user" * (not project) + " --sync" * file_holds(file, rb" --sync")
            sharing = ", and commit the change" * bool(project)
            remedies[file] = f"Run `kb setup {client.name}{options}` again{sharing}."
    for folder in claude.plugin_folders():
        update = "Run `claude plugin marketplace update`, then `claude plugin update kb@kb-tools`."
        remedies[os.path.join(folder, "hooks", "hooks.json")] = update
    return [
        f"{_DANGER.format(file)} {remedy}"
        for file, remedy in remedies.items()
        if file_holds(file, _ENDS_IN_A_COMMENT)
    ]
