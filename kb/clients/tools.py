"""A tool call in any client's names, as a step."""

from __future__ import annotations

import json
import os

from kb.clients.messages import Step
from kb.clients.payloads import mapping_at, mappings_in, text_at
from kb.core.guards import Call

# Guards name tools as Claude Code does, whichever client makes the call. VS Code runs the hooks of
# Claude Code and of Copilot CLI, with tools of its own.
_NAMES = {
    **dict.fromkeys(("bash", "shell", "run_shell_command"), "Bash"),
    "run_in_terminal": "PowerShell" if os.name == "nt" else "Bash",
    **dict.fromkeys(("edit", "multiedit", "notebookedit", "replace", "strreplace"), "Edit"),
    **dict.fromkeys(("replace_string_in_file", "multi_replace_string_in_file"), "Edit"),
    **dict.fromkeys(("insert_edit_into_file", "edit_notebook_file"), "Edit"),
    **dict.fromkeys(("write", "write_file", "create", "create_file"), "Write"),
    **dict.fromkeys(("read", "read_file", "view"), "Read"),
    "powershell": "PowerShell",
}
_PATH = ("file_path", "filePath", "absolute_path", "path", "notebook_path")
_OLD = ("old_string", "oldString", "old_str")
_NEW = (
    *("new_string", "newString", "new_str", "new_source", "newCode"),
    *("content", "contents", "file_text", "code"),
)
_PATCH_HEADERS = ("*** Update File: ", "*** Add File: ", "*** Delete File: ", "*** Move to: ")


def step_of(tool: str, raw_arguments: object) -> Step:
    """Its `cwd` is the folder that the call itself names, if any."""
    arguments = mapping_at(raw_arguments)
    if tool == "apply_patch":
        patch = text_at(arguments, "command", "input", "patch", "patchText")
        return _patch_step(patch or (raw_arguments if isinstance(raw_arguments, str) else ""))
    tool = _NAMES.get(tool.lower(), tool or "unknown")
    if tool in ("Bash", "PowerShell"):
        step = Step(Call(command=text_at(arguments, "command"), tool=tool))
        step.cwd = text_at(arguments, "dir_path", "workdir", "working_directory")
        return step
    if tool not in ("Edit", "Write"):
        step = Step(Call(tool=tool, text=json.dumps(arguments, ensure_ascii=False)))
        if tool == "Read" and (path := text_at(arguments, *_PATH)):
            step.reads.append(path)
        return step
    edits = mappings_in(arguments.get("edits") or arguments.get("replacements")) or [arguments]
    written, replaced = ("\n".join(text_at(edit, *keys) for edit in edits) for keys in (_NEW, _OLD))
    paths = dict.fromkeys(filter(None, (text_at(each, *_PATH) for each in (arguments, *edits))))
    step = Step(Call(paths=paths, tool=tool, text=written), replaced)
    # Other text, such as a description, is reworded from one try to the next.
    step.manner = str(sorted(item for item in arguments.items() if item[1] and _is_setting(*item)))
    return step


def _is_setting(key: str, value: object) -> bool:
    return not isinstance(value, str) or key in ("cell_id", "edit_mode")


def _patch_step(patch: str) -> Step:
    lines = patch.splitlines()
    paths = [line.partition(": ")[2].strip() for line in lines if line.startswith(_PATCH_HEADERS)]
    added, removed = ("\n".join(ln[1:] for ln in lines if ln.startswith(mark)) for mark in "+-")
    step = Step(Call(paths=paths, tool="Edit", text=added), removed)
    step.manner = patch
    return step
