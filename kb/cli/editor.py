"""Editing an entry in the user's editor. The store sees only a version that is valid."""

import os
import shlex
import subprocess
import sys
import tempfile

import typer

from kb.api import KnowledgeBase
from kb.cli.options import is_interactive
from kb.cli.output import warn
from kb.errors import KbError, UsageError
from kb.files import read_store_file
from kb.operations.results import Updated
from kb.store.problem import Problem
from kb.text import decode


def edit_in_editor(base: KnowledgeBase, reference: str) -> Updated:
    env = base.stores.env
    editor = env.get("VISUAL") or env.get("EDITOR")
    if not editor and not is_interactive():
        raise UsageError("There is nothing to change.", "Give an option, or set EDITOR.")
    original = base.source(reference)
    descriptor, path = tempfile.mkstemp(prefix="kb-", suffix=".md")
    with open(descriptor, "w", encoding="utf-8") as file:
        file.write(original)
    while True:
        if subprocess.call(_command(editor, path), shell=True):
            raise KbError("The editor failed, so nothing was changed.", f"Its file is {path}.")
        try:
            result = base.edit_source(reference, original, decode(read_store_file(path)))
        except KbError as error:
            problem = str(Problem.of(path, error))
            if is_interactive():
                warn(problem)
                if typer.confirm("Edit it again?", default=True):
                    continue
            raise KbError(
                problem, "The entry is unchanged, and your text is in that file."
            ) from None
        os.unlink(path)
        return result


def _command(editor: str, path: str) -> str:
    """EDITOR is a shell command, as it is for git: it may have arguments."""
    if sys.platform == "win32":  # cmd.exe knows no single quotes, and no path has a double one
        return f'{editor or "notepad"} "{path}"'
    return f"{editor or 'vi'} {shlex.quote(path)}"
