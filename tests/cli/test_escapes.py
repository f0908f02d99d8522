"""Nothing that a teammate stored can steer the reader's terminal."""

import json
import re

import pytest

from kb.core.text import INVISIBLE
from tests.support import git, kb, write_entry

HOSTILE = "zebra \x1b[2J \x1b]0;title\x07 \x9b2J \u202e \r end"
TEXTS = ("title", "rule", "category", "topic", "project", "author", "tech", "domain", "service")
LISTS = ("tags", "when", "files", "commands", "depends_on")
COMMANDS = (
    *("list", "list --json", "show hostile", "preflight zebra", "recall zebra", "brief", "stats"),
    *("preflight zebra --format markdown", "who zebra", "services", "services zebra", "sweep"),
    *("export", "export --format csv", "export --format markdown", "report --output -", "log"),
    *("check", "check --format github", "diff main", "diff main --format markdown"),
)


@pytest.mark.slow
def test_no_command_prints_a_stored_control_character(store):
    front = dict.fromkeys((*TEXTS, HOSTILE), HOSTILE) | {key: [HOSTILE] for key in LISTS}
    front["guards"] = [{"path": HOSTILE}]
    lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in front.items()]
    body = [f"## {heading}\n\n{HOSTILE}\n" for heading in ("Fix", "Error", HOSTILE)]
    git(store, "switch", "-c", "feature")
    write_entry(store, "hostile", "\n".join(["---", *lines, "---", *body]))
    git(store, "add", ".")
    git(store, "commit", "-m", HOSTILE)
    assert "zebra" in kb("list").out
    printed = {command: kb(*command.split(), code=None) for command in COMMANDS}
    assert {result.code for result in printed.values()} <= {0, 1}
    unsafe = [
        command
        for command, result in printed.items()
        if re.search(INVISIBLE, result.out.removeprefix("\ufeff") + result.err)
    ]
    assert unsafe == []
