"""The table of commands, and the one place where an exception becomes a message and an exit code.

Only the module of the command that was asked for is loaded.
"""

import errno
import io
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated

import typer

from kb.cli.help import LEADING, HelpAll, ShortHelpCommand, ShortHelpGroup
from kb.cli.options import warn
from kb.core import __version__
from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.core.files import write_atomic
from kb.redact import redact

# Help panel -> command -> the module under kb.cli that has NAME_command, or the Typer NAME.
COMMANDS = {
    "Everyday": {
        "init": "init",
        "capture": "capture",
        "preflight": "preflight",
        "recall": "recall",
        "lint": "lint",
        "feedback": "edit",
        "done": "edit",
        "show": "browse",
        "list": "browse",
        "search": "browse",
        "edit": "edit",
    },
    "Upkeep": dict.fromkeys(("sweep", "graduate", "archive", "restore", "merge", "stale"), "edit"),
    "Team": {
        "sync": "transfer",
        "store": "setup",
        "config": "setup",
        **dict.fromkeys(("log", "undo", "check", "merge-driver"), "team"),
        "diff": "diff",
    },
    "Agents": {
        "setup": "setup",
        "brief": "agents",
        "publish": "exchange",
        "inbox": "agents",
        **dict.fromkeys(("learn", "refine"), "learn"),
        **dict.fromkeys(("run", "scan", "mcp", "hook"), "agents"),
        **dict.fromkeys(("doctor", "off", "on"), "setup"),
    },
    "Insight and data": {
        **dict.fromkeys(("stats", "report", "who", "services"), "insight"),
        **dict.fromkeys(("import", "export"), "exchange"),
    },
}
_HIDDEN = ("merge-driver",)
INTERRUPTED = 130
_CLOSED_PIPE = 141


def build(only: str = "") -> typer.Typer:
    """The application. With `only`, it has that one command, and starts that much sooner."""
    app = typer.Typer(
        cls=ShortHelpGroup,
        no_args_is_help=True,
        add_completion=not only,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback()(_root)
    for panel, commands in COMMANDS.items():
        for name, module in commands.items():
            if only in ("", name):
                _add(app, name, module, panel)
    return app


def run(arguments: Sequence[str]) -> int:
    """Run a command line and return its exit code."""
    # Windows gives a pipe or a file its legacy code page, which lacks most characters.
    is_legacy = sys.platform == "win32" and not Environment().get("PYTHONIOENCODING")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8" if is_legacy else None, errors="replace")
    try:
        code = _dispatch(_with_store_last(list(arguments)))
        sys.stdout.flush()
    except KbError as error:
        warn(str(error), "error")
        return error.exit_code
    except BrokenPipeError:  # as after `kb list | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _CLOSED_PIPE
    except OSError as error:
        warn(_describe(error), "error")
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except Exception as error:
        warn(_report_bug(error), "error")
        return 1
    return code


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # slow, and no other command needs it

        print(f"kb {version('mistake-kb')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool,
        typer.Option("--version", is_eager=True, callback=_version, help="Print kb's version."),
    ] = False,
    _help_all: HelpAll = False,
) -> None:
    """A knowledge base of mistakes, in git, for teams that work with coding agents.

    Example: kb init
    """


def _add(app: typer.Typer, name: str, module_name: str, panel: str) -> None:
    module = import_module(f"kb.cli.{module_name}")
    attribute = name.replace("-", "_")
    command: Callable[..., None] = getattr(module, f"{attribute}_command", None) or getattr(
        module, attribute
    )
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name, rich_help_panel=panel)
    else:
        app.command(
            name,
            cls=ShortHelpCommand if name in LEADING else None,
            rich_help_panel=panel,
            hidden=name in _HIDDEN,
            context_settings=getattr(command, "context_settings", None),
        )(command)


def _dispatch(arguments: list[str]) -> int:
    """Let typer run the command, and return the exit code."""
    name = arguments[0] if arguments else ""
    is_known = any(name in commands for commands in COMMANDS.values())
    try:
        typer.main.get_command(build(name if is_known else "")).main(arguments, prog_name="kb")
    except SystemExit as end:
        return end.code if isinstance(end.code, int) else int(end.code is not None)
    return 0


def _with_store_last(arguments: list[str]) -> list[str]:
    """Accept `kb --store NAME COMMAND` as well as `kb COMMAND --store NAME`."""
    first = arguments[0] if arguments else ""
    length = 2 if first == "--store" else int(first.startswith("--store="))
    option, rest = arguments[:length], arguments[length:]
    end = rest.index("--") if "--" in rest else len(rest)
    return [*rest[:end], *option, *rest[end:]]


def _describe(error: OSError) -> str:
    hints = {
        errno.ENOSPC: "Free some disk space, and try again.",
        errno.EDQUOT: "Free some disk space, and try again.",
        errno.ENOENT: "Check the path.",
        errno.EROFS: "If this is an agent's sandbox, use kb's MCP tools, which run outside it.",
    }
    where = f"{error.filename}: " if error.filename else ""
    hint = hints.get(error.errno or 0, "Check the path and its permissions, and try again.")
    return f"{where}{error.strerror or error}. {hint}"


def _report_bug(error: Exception) -> str:
    """Save the traceback, without secrets, and return a message that says where it is."""
    path = Environment().user_dir("STATE", "crash.log")
    details = redact(f"kb {__version__}, Python {sys.version}\n{traceback.format_exc()}")
    try:
        write_atomic(path, details.encode(errors="replace"))
    except OSError:
        return f"This is a bug in kb. Please report it:\n{details}"
    return f"This is a bug in kb ({redact(repr(error))[:200]}). Please report it, with {path}."
