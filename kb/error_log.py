"""The errors that kb swallows so as not to disturb its caller. `kb doctor` shows them."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.core.text import one_line
from kb.redact import redact

_MAX_BYTES = 100_000
_KEYS = ("time", "where", "error", "at")


@contextmanager
def swallowing(env: Environment, what: str, *kinds: type[Exception]) -> Iterator[None]:
    """Go on after such an error, as `suppress` does, but log it."""
    try:
        yield
    except kinds as error:
        log(env, what, error)


def log(env: Environment, what: str, error: BaseException) -> None:
    """Write to the user's file, and to whatever handlers a program has for the logger `kb`."""
    import logging.handlers  # 16 ms, which is more than all else that a hook does

    logger = logging.getLogger("kb")
    with suppress(OSError, KbError):  # there is nowhere left to report to
        os.makedirs(os.path.dirname(_path(env)), exist_ok=True)
        file = logging.handlers.RotatingFileHandler(_path(env), maxBytes=_MAX_BYTES, backupCount=1)
        logger.addHandler(file)
        try:
            logger.warning(_line(env, what, error))
        finally:
            logger.removeHandler(file)
            file.close()


def read(env: Environment) -> list[dict[str, str]]:
    """Oldest first. A line that a killed process left unfinished is skipped."""
    rows = []
    for path in _files(env):
        with open(path, encoding="utf-8", errors="replace") as file:
            for line in file:
                with suppress(ValueError, LookupError, TypeError):
                    row = json.loads(line)
                    rows.append({key: str(row[key]) for key in _KEYS})
    return rows


def clear(env: Environment) -> None:
    for path in _files(env):
        os.remove(path)


def _path(env: Environment) -> str:
    return env.user_dir("STATE", "hook-errors.jsonl")


def _files(env: Environment) -> list[str]:
    return [path for path in (f"{_path(env)}.1", _path(env)) if os.path.isfile(path)]


def _line(env: Environment, what: str, error: BaseException) -> str:
    message, place = str(error), ""
    if not isinstance(error, KbError):
        message = f"{type(error).__name__}: {error}"
        frame = error.__traceback__
        while frame:
            place = f"{os.path.basename(frame.tb_frame.f_code.co_filename)}:{frame.tb_lineno}"
            frame = frame.tb_next
    what, message = (redact(text[:20_000]) for text in (what, message))
    # The real time, since a bad KB_NOW may be the very error.
    time = f"{Environment(variables={}).now():%Y-%m-%dT%H:%M:%SZ}"
    values = (time, one_line(what, 120), one_line(message, 500), place)
    return json.dumps(dict(zip(_KEYS, values, strict=True)))
