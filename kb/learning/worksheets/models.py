"""Has the user's own client answer a worksheet, in an empty folder and without tools or hooks."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import tempfile
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kb.clients import client_named
from kb.clients.messages import mapping_at, text_at
from kb.core.environment import Environment
from kb.core.errors import KbError, UsageError
from kb.core.text import one_line
from kb.learning.worksheets.answers import OBJECT, TEXT
from kb.learning.worksheets.sheet import Worksheet
from kb.redact import redact

MAX_CHARACTERS = 400_000
DEFAULT_SECONDS = 600
_SAFE = "Nothing was changed."
_CODEX_FEATURES = (
    *("hooks", "shell_tool", "unified_exec", "multi_agent", "apps", "plugins", "goals"),
    *("view_image", "image_generation", "browser_use", "computer_use"),
)


class _Call(NamedTuple):
    """How to run one client's program, and how to find the reply in what it prints."""

    arguments: list[str]
    reply_in: Callable[[str], str]  # given standard output
    variables: Mapping[str, str] = {}


def program_of(client: str, env: Environment) -> str:
    """The path of a client's program. Raises KbError if kb cannot ask it or find it."""
    if client not in CLIENTS:
        raise UsageError(f"kb cannot ask {client!r}.", f"Use one of {', '.join(CLIENTS)}.")
    name = CLIENTS[client][0]
    if program := shutil.which(name, path=env.get("PATH")):
        return os.path.abspath(program)
    raise KbError(
        f"`{name}` is not on the PATH.", "Install it, or give any model the text of --worksheet."
    )


def ask(client: str, sheet: Worksheet, env: Environment) -> str:
    """Send a worksheet to a client, and return its model's reply, which is not checked in any way.

    Raises KbError if the client fails, or takes longer than KB_MODEL_TIMEOUT seconds.
    """
    program, seconds = program_of(client, env), _seconds(env)
    if len(sheet.text) > MAX_CHARACTERS:
        raise KbError(
            f"The worksheet is over the limit of {MAX_CHARACTERS:,} characters.",
            "Name less, or nothing: kb then takes a batch at a time.",
        )
    with tempfile.TemporaryDirectory(prefix="kb-", ignore_cleanup_errors=True) as folder:
        call = CLIENTS[client][1](Path(folder), json.dumps(sheet.schema), env)
        with subprocess.Popen(
            [program, *call.arguments],
            cwd=folder,
            env={**env.variables, **call.variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                output, complaints = process.communicate(sheet.text, seconds)
            except subprocess.TimeoutExpired:
                raise KbError(
                    f"{client} gave no answer in {seconds:g} seconds. {_SAFE}",
                    "Try again, or set KB_MODEL_TIMEOUT to more seconds.",
                ) from None
            finally:
                _stop(process)
    reply = call.reply_in(output)
    if process.returncode or not reply:
        said = one_line(redact(reply or complaints or output))[-400:] or "nothing"
        raise KbError(
            f"{client} failed, and said: {said}\n",
            f"{_SAFE} Start `{CLIENTS[client][0]}` yourself, to see that it is logged in.",
        )
    return reply


def _claude_code(folder: Path, schema: str, env: Environment) -> _Call:
    def reply_in(output: str) -> str:
        result = mapping_at(output.strip())
        structured = result.get("structured_output")
        return json.dumps(structured) if structured else text_at(result, "result")

    # Not --bare, which would ignore a subscription's login.
    options = ["--safe-mode", "--tools", "", "--strict-mcp-config", "--no-session-persistence"]
    return _Call(["-p", *options, "--output-format", "json", "--json-schema", schema], reply_in)


def _codex(folder: Path, schema: str, env: Environment) -> _Call:
    # Codex refuses the schema of an object that may have any keys, so that is asked for as text.
    as_text = {**TEXT, "description": 'An object as JSON text, or ""'}
    schema = schema.replace(json.dumps(OBJECT), json.dumps(as_text))
    (folder / "schema.json").write_text(schema, "utf-8")
    options = ["--ephemeral", "--skip-git-repo-check", "--sandbox", "read-only"]
    # Codex has no one switch for its tools. Unlike --disable, -c passes over a name that has gone.
    settings = ['web_search="disabled"', *(f"features.{name}=false" for name in _CODEX_FEATURES)]
    settings += [f"mcp_servers.{name}.enabled=false" for name in _codex_servers(env)]
    options += [word for setting in settings for word in ("-c", setting)]
    return _Call(["exec", *options, "--output-schema", "schema.json", "-"], str.strip)


def _codex_servers(env: Environment) -> list[str]:
    with suppress(FileNotFoundError, tomllib.TOMLDecodeError):  # Codex itself explains a bad file
        config = Path(client_named("codex", env).mcp_file(None)).read_text("utf-8")
        return list(tomllib.loads(config).get("mcp_servers", {}))
    return []


def _gemini_cli(folder: Path, schema: str, env: Environment) -> _Call:
    (folder / ".gemini").mkdir()
    settings = {"hooksConfig": {"enabled": False}, "tools": {"core": []}}
    (folder / ".gemini/settings.json").write_text(json.dumps(settings), "utf-8")
    options = ["--extensions", "none", "--allowed-mcp-server-names", "none"]
    return _Call(
        [*options, "--output-format", "json", "--prompt", "Answer the worksheet."],
        lambda output: text_at(mapping_at(output.strip()), "response"),
        {"GEMINI_CLI_TRUST_WORKSPACE": "true"},  # or it would not read those settings
    )


def _stop(process: subprocess.Popen[str]) -> None:
    """Kill the process with its children, since each of these programs only launches another."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL) if hasattr(os, "killpg") else process.kill()


def _seconds(env: Environment) -> float:
    given = env.get("KB_MODEL_TIMEOUT") or str(DEFAULT_SECONDS)
    if not given.isdecimal() or not int(given):
        raise UsageError(f"KB_MODEL_TIMEOUT is {given!r}.", "Give a whole number of seconds.")
    return int(given)


# By client: its program, and how to call it.
CLIENTS = {
    "claude-code": ("claude", _claude_code),
    "codex": ("codex", _codex),
    "gemini-cli": ("gemini", _gemini_cli),
}
