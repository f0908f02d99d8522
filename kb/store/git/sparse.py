"""Notice a store that a sparse checkout leaves out, which would otherwise read as no mistakes."""

import os

from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.core.project import PROJECT_FOLDER, is_store
from kb.store.git.repository import Git


def hidden_store(root: str, env: Environment) -> KbError | None:
    is_standalone = is_store(root)
    folder = "mistakes" if is_standalone else f"{PROJECT_FOLDER}/mistakes"
    if os.path.isdir(os.path.join(root, folder)) or not Git(root, env).hides(folder):
        return None
    way_out = "disable" if is_standalone else f"add {PROJECT_FOLDER}"
    return KbError(
        f"A sparse checkout leaves out the store in {root}, so its rules and guards are off.",
        f"Run `git sparse-checkout {way_out}` there.",
    )
