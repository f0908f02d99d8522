"""The `kb` program. An agent waits for its hooks and its server, so those do not load typer."""

import gc
import os
import sys

_ASKED_OFTEN = (["hook"], ["preflight"], ["recall"], ["capture"])


def main() -> None:
    if sys.getfilesystemencoding() == "ascii":  # a C locale, in which names would be garbled
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    # A short process gains nothing from collecting garbage while it imports.
    gc.set_threshold(1_000_000)
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and "--help" not in arguments:
        from kb.hooks.dispatch import main as run_hook

        code = run_hook(arguments[1:])
    elif arguments == ["mcp"] and not sys.stdin.isatty():
        from kb.mcp.server import serve

        serve()
        code = 0
    else:
        from kb.cli.app import run

        code = run(arguments)
    if arguments[:1] in _ASKED_OFTEN:
        # They have closed their files and flushed their output. Taking every module apart as well
        # would add a twentieth to their time.
        os._exit(code)
    gc.freeze()  # or Python would look for garbage in all that was loaded, which takes 30 ms
    sys.exit(code)


if __name__ == "__main__":
    main()
