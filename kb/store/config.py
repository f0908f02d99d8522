"""The user's own settings. They are JSON because hooks read them and cannot afford YAML."""

from __future__ import annotations

import json
import os

from kb.errors import KbError
from kb.store.places import user_dir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Config = dict[str, Any]

DEFAULTS: Config = {
    "stores": {},  # name -> {"path": ..., "group": ...}
    "default": "",
    "groups": [],
    "starter": True,
    "semantic": False,
    "semantic_model": "",
}


def config_path() -> str:
    return os.path.join(user_dir("CONFIG"), "config.json")


def load_config() -> Config:
    try:
        with open(config_path(), "rb") as file:
            given = json.loads(file.read().strip() or "{}")
    except (FileNotFoundError, NotADirectoryError):
        given = {}
    except ValueError as error:
        raise _unreadable(str(error)) from None
    if not isinstance(given, dict):
        raise _unreadable("it is not a JSON object")
    config = DEFAULTS | given
    for key, default in DEFAULTS.items():
        if type(config[key]) is not type(default):
            raise _unreadable(f"`{key}` should look like {json.dumps(default)}")
    for name, store in config["stores"].items():
        if not isinstance(store, dict) or not isinstance(store.get("path"), str):
            raise _unreadable(f"the store `{name}` has no path")
    return config


def save_config(config: Config) -> None:
    from kb.store.files import write_atomic

    changed = {key: value for key, value in config.items() if DEFAULTS.get(key) != value}
    write_atomic(os.path.realpath(config_path()), json.dumps(changed, indent=2) + "\n")


def is_on(config: Config, key: str) -> bool:
    """A switch, where the variable KB_<KEY> outranks the setting."""
    variable = os.environ.get(f"KB_{key.upper()}", "").strip().lower()
    return variable not in ("0", "false", "no", "off") if variable else bool(config[key])


def groups_of(config: Config) -> tuple[str, ...]:
    """The groups that the user lists, and those that they added a store for."""
    routed = [store.get("group") for store in config["stores"].values()]
    named = [*config["groups"], *routed, *os.environ.get("KB_GROUPS", "").split(",")]
    return tuple({str(group).strip().casefold(): None for group in named if group})


def _unreadable(cause: str) -> KbError:
    return KbError(f"Cannot read {config_path()}: {cause}.", "Mend that file, or delete it.")
