"""The GitHub workflows and pull request template for a store."""

from __future__ import annotations

import json
import os
import re

from kb.errors import UsageError
from kb.model.redact import redact
from kb.resources import read_template
from kb.store.message import Message
from kb.store.writer import Writer

_FILES = ("workflows/kb-review.yml", "workflows/kb-upkeep.yml", "pull_request_template.md")


def pip_source(url: str) -> str:
    """A git URL in the form that pip installs from."""
    if scp := re.fullmatch(r"([\w.-]+@[\w.-]+):(?!//)(.+)", url):
        url = f"ssh://{scp[1]}/{scp[2]}"
    if not re.fullmatch(r"(git\+)?(https?|ssh|git|file)://[\w.~:/@%+#=&-]+", url):
        hint = "Give --kb-url the git URL that the workflows should install kb from."
        raise UsageError(
            f"{redact(url)!r} is not a git URL." if url else "kb is not on PyPI.", hint
        )
    if redact(url) != url:
        raise UsageError("The URL holds a secret, which would be committed.", "Leave it out.")
    return url if url.startswith("git+") else f"git+{url}"


def write_workflows(writer: Writer, source: str) -> list[str]:
    """Write and commit the files that are missing. Returns their paths in the repository."""
    root, files = writer.require_git().root, {}
    for name in _FILES:
        path = os.path.join(root, ".github", name)
        text = read_template("github", name).replace("@SOURCE@", json.dumps(source))
        taken = os.listdir(os.path.dirname(path)) if os.path.isdir(os.path.dirname(path)) else []
        if os.path.basename(name) in map(str.lower, taken):
            writer.notify(f"Left .github/{name} as it is. Delete it to have it written afresh.")
        else:
            files[os.path.relpath(path, writer.store.path).replace(os.sep, "/")] = text
    if files:
        writer.write(files, Message("init", writer.actor, summary="add the GitHub workflows"))
    return [writer.in_repository(path) for path in files]
