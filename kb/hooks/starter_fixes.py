"""When a fix from the starter pack is sure enough to be given unasked.

Recall masks names and paths, and with them what often tells one cause from another: every missing
file then looks like `bash\\r: No such file`. That is worth the risk for a team's own entry, which
has happened here. A starter entry has not, so the output must also hold its telltale.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from kb.model.audience import audience_of

if TYPE_CHECKING:
    from kb.actions.workspace import Workspace
    from kb.learning.failures import Failure
    from kb.search.recall.result import RecallHit

_ARRAY_METHOD = "(?:map|filter|forEach|reduce)"

# By entry: what is printed for its cause, and seldom for another. An entry with no row is only
# for those who ask.
TELLTALES = {
    "docker-copy-outside-context": r"failed to compute cache key: .*not found",
    "docker-wrong-architecture": r"\bexec (?:/|user process).*exec format error",
    "fly-not-listening": r"not listening on the expected address",
    "git-index-lock": r"index\.lock': File exists",
    "git-local-changes-overwritten": r"local changes to the following files would be overwritten",
    "git-push-rejected": r"\(fetch first\)|remote contains work that you do",
    "jest-document-not-defined": r"ReferenceError: document is not defined",
    "jest-done-never-called": r"while waiting for `done\(\)` to be called",
    "jest-tobe-on-objects": r'replace "toBe" with "to(?:Strict)?Equal"',
    "js-access-before-initialization": r"Cannot access '[\w$]+' before initialization",
    "js-call-stack-exceeded": r"Maximum call stack size exceeded",
    "js-json-parse-got-html": r"Unexpected token '?<.* JSON",
    "js-map-is-not-a-function": rf"\.{_ARRAY_METHOD} is not a function",
    "js-read-property-of-undefined": rf"of undefined \(reading '{_ARRAY_METHOD}'\)",
    "nextjs-hook-in-server-component": r"You're importing a .*`use[A-Z]\w+`.*Client Component",
    "nextjs-hydration-mismatch": r"Hydration failed because the server rendered text",
    "nextjs-window-not-defined": r"ReferenceError: (?:window|localStorage) is not defined",
    "node-dirname-in-esm": r"__(?:dir|file)name is not defined",
    "node-esm-import-needs-extension": r"Cannot find module '[^']*[/\\][\w-]+' imported from",
    "node-headers-already-sent": r"Cannot set headers after they are sent",
    "node-heap-out-of-memory": r"JavaScript heap out of memory",
    "node-import-outside-module": r"Cannot use import statement outside a module",
    "node-package-not-installed": r"Error: Cannot find module '(?:@[\w-]+/)?[a-z][\w.-]*'",
    "node-port-in-use": r"\bEADDRINUSE\b",
    "npm-lockfile-out-of-sync": r"`npm ci` can only install packages when",
    "npm-missing-script": r"npm (?:error|ERR!) [Mm]issing script",
    "npm-peer-dependency-conflict": r"npm (?:error|ERR!) (?:code )?ERESOLVE",
    "pip-externally-managed": r"externally-managed-environment",
    "postgres-not-null-column": r'column "\w+" .*contains null values',
    "postgres-sequence-behind": r"Key \(id\)=\(\d+\) already exists",
    "powershell-5-null-coalescing": r"Unexpected token '\?\?=?'",
    "python-circular-import": r"most likely due to a circular import",
    "python-default-encoding": r"'charmap' codec can't decode",
    "python-naive-datetime": r"offset-naive and offset-aware",
    "python-wrong-interpreter": r"No module named '\w+'",
    "react-effect-loop": r"calls setState inside useEffect",
    "react-hook-after-early-return": r"Rendered (?:more|fewer) hooks than",
    "react-list-key": r'should have a unique "key" prop',
    "react-too-many-rerenders": r"Too many re-renders",
    "script-not-executable": r"(?m)sh: (?:line )?(?:\d+: )?\S+\.sh: Permission denied"
    r"|permission denied: \S+\.sh$",
    "shell-bash-syntax-under-sh": r"\d: (?:source|\[\[): not found",
    "shell-crlf-shebang": r"(?:\^M|\\r)\W?: (?:bad interpreter|[Nn]o such file|command not found)",
    "sqlite-database-locked": r"database is locked",
    "ssh-key-too-open": r"UNPROTECTED PRIVATE KEY FILE",
    "ts-catch-variable-unknown": r"'(?:e|err|error)' is of type 'unknown'",
    "ts-property-missing-on-promise": r"does not exist on type 'Promise<",
    "ts-string-cannot-index-object": r"type 'string' can't be used to index type '\{ ",
    "ts-string-not-assignable-to-number": r"2322: Type 'string' is not assignable to type 'number'",
}


def is_worth_telling(workspace: Workspace, hit: RecallHit, failure: Failure) -> bool:
    """Whether a hook may give a recalled fix. Of the user's own entries, it may give any."""
    telltale = TELLTALES.get(hit.id)
    if not telltale:
        return hit.store != workspace.stores.starter.name
    entry, store = workspace.locate(f"{hit.store}:{hit.id}")
    # Feedback copies an entry into the user's store. That copy is no surer while its error stands.
    if re.search(telltale, entry.error) and not re.search(telltale, failure.output):
        return False
    return workspace.stores.may_volunteer(
        store, audience_of(entry), command=failure.command, output=failure.output
    )
