"""A store's settings. kb.yaml may come from a stranger, so none names a command or a path."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from kb.core.errors import InvalidData, KbError
from kb.model import subjects, values

FORMAT = 1


class NewerFormat(KbError):
    """The store was written by a later kb, whose files this one could misread or damage."""


class Settings(NamedTuple):
    """templates/store/kb.yaml explains each of these."""

    format: int = FORMAT
    branch: str = ""
    commit: bool = True
    fold: str = "write"
    review: bool = False
    starter: bool = True
    learn: str = "ask"
    share_tasks: bool = False
    hot_list_budget: int = 40
    graduate_after_days: int = 30
    low_stale_after_days: int = 90
    low_recurring_count: int = 3
    medium_quiet_after_days: int = 60
    noisy_after_irrelevant: int = 3
    recheck_after_days: int = 5
    stale_after_days: int = 10
    commit_subject: str = subjects.DEFAULT
    projects: Sequence[str] | None = None


def setting_name(written: object) -> str:
    return str(written).strip().lower().replace("-", "_").replace(" ", "_")


def settings_from(mapping: Mapping[str, Any]) -> Settings:
    """Read the known settings; others may belong to a later kb, and are passed over."""
    given = {setting_name(key): value for key, value in mapping.items() if value is not None}
    settings = {}
    for key in Settings._fields:
        try:
            if key in given:
                settings[key] = _read(key, given[key])
        except InvalidData as error:
            raise InvalidData(f"{key}: {error.message}", error.hint, key=key) from None
    return Settings(**settings)


def _read(key: str, value: object) -> Any:
    if key == "branch":
        return _branch(values.to_text(value).strip())
    if key == "commit_subject":
        return subjects.check_template(values.to_text(value).strip())
    if key == "projects":
        return values.to_list(value)
    if key == "fold":
        return values.to_choice(value, ("write", "sweep"), "value")
    if key == "learn":
        return values.to_choice(value, ("ask", "auto"), "value")
    if isinstance(Settings._field_defaults[key], bool):
        return values.to_flag(value)
    number = values.to_count(value)
    if key == "format" and number > FORMAT:
        raise NewerFormat(
            f"The store has format {number}, and this kb reads format {FORMAT}.", "Upgrade kb."
        )
    return number


def _branch(name: str) -> str:
    # The name is handed to git, where it must not pass for an option or a refspec.
    if name and (not re.fullmatch(r"\w[\w./+@#-]*", name) or ".." in name):
        raise InvalidData(f"{name[:60]!r} is not a branch name.", "Write a name such as main.")
    return name
