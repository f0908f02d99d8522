"""Which modules are the project's own, by its files and manifests.

An error's text cannot tell `No module named 'billing'` from a package that is not installed.
"""

from __future__ import annotations

import os
import re
from contextlib import suppress
from functools import cached_property

from kb.diagnose.result import OWN, Diagnosis, Statement
from kb.diagnose.tables.names import WELL_KNOWN

_ABOUT_MODULES = ("module_not_found", "missing_export", "missing_attribute/module")
_SOURCE_FOLDERS = (".", "src", "lib", "apps", "packages")
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "go.mod")
_DECLARED_NAME = r"""(?m)(?:"name": *"|^name *= *["']|^module +)([^\s"']+)"""


class OwnNames:
    """The files are read only once an error is about a module."""

    def __init__(self, root: str) -> None:
        self._root = root

    def masked_in(self, diagnosis: Diagnosis) -> Diagnosis:
        return diagnosis._replace(statements=tuple(map(self._masked, diagnosis.statements)))

    def _masked(self, error: Statement) -> Statement:
        if error.condition not in _ABOUT_MODULES:
            return error
        return error._replace(subjects=tuple(OWN if self._has(s) else s for s in error.subjects))

    def _has(self, module: str) -> bool:
        starts = (module[: end.start()] for end in re.finditer(r"[./]|$", module))
        return not self._names.isdisjoint(starts)

    @cached_property
    def _names(self) -> set[str]:
        names: set[str] = set()
        for folder in _SOURCE_FOLDERS:
            with suppress(OSError):
                files = os.listdir(os.path.join(self._root, folder))
                names.update(os.path.splitext(name)[0] for name in files)
        for manifest in _MANIFESTS:
            path = os.path.join(self._root, manifest)
            with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
                names.update(re.findall(_DECLARED_NAME, file.read())[:1])
        # A folder called `redis` is more likely to hold that service's settings than a module.
        return {name.lower() for name in names} - WELL_KNOWN
