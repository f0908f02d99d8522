"""What can be wrong with one file of a store, with its line."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator
from functools import partial

from kb.core.errors import InvalidData
from kb.core.files import MAX_ENTRY_FILE_BYTES, read_entry_text, read_store_file
from kb.core.guard_format import NEEDS_NEWER_KB
from kb.core.guards import failed_examples
from kb.core.text import INVISIBLE, decode
from kb.model.entry import Entry
from kb.model.events import replay
from kb.model.fields import known_key, without_secrets
from kb.model.guard_edits import why_dead
from kb.model.ids import check_id, digest
from kb.model.scope import scope_faults
from kb.model.values import Problem
from kb.redact import redact, redact_all
from kb.redact.spans import secret_spans
from kb.store.format import yaml_io
from kb.store.format.entry import conflict_line, front_matter_offset, parse_entry
from kb.store.format.events import parse_event, parse_json, sealed_events
from kb.store.format.usage import MAX_BATCH_BYTES, parse_batch
from kb.store.places import Store
from kb.store.project_files import is_machine_path

_SECRET = "This looks like a secret. Remove it, and revoke it if it was ever pushed."
_TEXT_KEYS = (  # each holds a text, or a list of texts
    *("title", "rule", "when", "commands", "alternatives", "what", "cause", "fix", "prevention"),
    *("error", "tags", "applies", "example_tasks", "code"),
)
_PROSE_KEYS = (*_TEXT_KEYS, "guards", "failed_approaches")  # these two hold mappings of texts
_BOOLEAN_WORDS = ("yes", "no", "on", "off")


def check_entry(
    path: str, data: bytes, *, shared: bool = True, root: str = ""
) -> tuple[Entry | None, list[Problem]]:
    """The entry that a file's bytes hold, or None if they cannot be read, and their problems.

    `root` is the top of the project that the entry's paths are about, if that is known.
    """
    try:
        text = decode(data)
    except InvalidData as error:
        return None, [Problem.of(path, error)]
    problems = list(_invisible(path, text))
    if redact(path) != path:
        problems.append(Problem(path, 0, "The file's name holds a secret. Rename it.", "secret"))
    try:
        entry = parse_entry(path.removeprefix("mistakes/").removesuffix(".md"), text)
    except InvalidData as error:
        kind = "conflict" if conflict_line(text) else "schema"
        return None, [Problem.of(path, error)._replace(kind=kind), *problems, *_secrets(path, text)]
    front, offset = yaml_io.split_front_matter(text)[0], front_matter_offset(text)
    lines = {key: line + offset + 1 for key, line in yaml_io.key_lines(front).items()}
    line_of = {known_key(key) or key: line for key, line in lines.items()}
    if without_secrets(entry) != entry or any(redact(c) != c for c in yaml_io.comments(front)):
        problems += _secrets(path, text) or [Problem(path, 1, _SECRET, "secret")]
    problems += _yaml_traps(path, front, offset, lines)
    faults = (*_faults(entry, shared, root), *_risks_to_older_kb(entry, front))
    problems += (Problem(path, line_of.get(key, 1), *rest) for key, *rest in faults)
    return entry, problems


def check_entry_file(store: Store, path: str) -> tuple[Entry | None, list[Problem]]:
    """`check_entry` for the file that a store now has at a path, such as `mistakes/fly-port.md`."""
    try:
        check_id(os.path.basename(path).removesuffix(".md"))
        data = read_store_file(store.file(path), MAX_ENTRY_FILE_BYTES)
    except (InvalidData, OSError) as error:
        return None, [Problem.of(path, error)]
    return check_entry(path, data, shared=store.is_shared, root=store.root or "")


def check_record(store: Store, path: str) -> list[Problem]:
    """The problems of a file under events/, history/ or usage/."""
    try:
        if path.startswith("history/"):
            return _check_sealed(path, read_entry_text(store.file(path)))
        if path.startswith("events/"):
            parse_event(data := read_store_file(store.file(path)))
        else:
            parse_batch(data := read_store_file(store.file(path), MAX_BATCH_BYTES))
        loaded, text = parse_json(data), decode(data)
    except (InvalidData, OSError) as error:
        return [Problem.of(path, error)]
    problems = list(_invisible(path, text))
    if redact_all(loaded) != loaded:
        problems += _secrets(path, text) or [Problem(path, 1, _SECRET, "secret")]
    return problems


def blocking(problems: list[Problem]) -> list[Problem]:
    """Those of the problems that keep a file from being committed. The rest harm no other clone."""
    return [p for p in problems if p.level == "error" and p.kind not in ("yaml", "guard")]


def lost_history(store: Store, before: Entry, after: Entry) -> list[Problem]:
    """A problem if `after` lacks events that `before` had, and that were not sealed."""
    path, sealed = f"mistakes/{after.id}.md", sealed_events(store, after.id)
    kept = {event.id for event in after.history}
    if gone := [e.id for e in before.history if e.id not in kept and not sealed.holds(e)]:
        message = (
            f"History lost {', '.join(gone[:5])}. It only grows: restore it, and use `kb undo`."
        )
        return [Problem(path, 1, message, "history")]
    return []


def _faults(entry: Entry, shared: bool, root: str) -> Iterator[tuple[str, str, str, str]]:
    """The key, message, kind and level of each fault in the fields of a readable entry."""
    if shared and entry.visibility == "private":
        message = "A private entry is in a shared store. Use `kb capture --visibility private`."
        yield "visibility", message, "private", "error"
    for guard in entry.guards:
        if dead := why_dead(guard, partial(is_machine_path, root)):
            yield "guards", " ".join(dead), "guard", "error"
        for failure in failed_examples(guard):
            yield "guards", failure, "guard", "error"
    if entry.xN < (count := replay(entry.history).xN):
        yield "xN", f"History counts {count}, and that is what kb uses.", "count", "warning"
    for key, message in scope_faults(entry):
        yield key, message, "scope", "warning"
    for key in entry.extra:
        if known_key(key) == "prevented_by":
            message = f"`{key}` is kept but not used: it takes PATH or PATH::NAME, from the root."
            yield "prevented_by", message, "schema", "warning"


def _risks_to_older_kb(entry: Entry, front: str) -> Iterator[tuple[str, str, str, str]]:
    """A warning for hand-written guards that an earlier kb would take to block every call."""
    newer = [guard for guard in entry.guards if guard.keys() & {"argument", "unless_ran"}]
    is_risky = any("argument" in guard or guard.get("action") == "block" for guard in newer)
    if is_risky and front.count(NEEDS_NEWER_KB) < len(newer):
        message = (
            "An earlier kb knows no `argument` or `unless_ran`, and may stop every call. "
            f"Give each such guard `regex: {NEEDS_NEWER_KB}`, which turns it off there."
        )
        yield "guards", message, "guard", "warning"


def _secrets(path: str, text: str) -> list[Problem]:
    """One problem for each line on which a secret starts. Its name may be on an earlier line."""
    lines = {text.count("\n", 0, start) + 1 for start, _ in secret_spans(text)}
    return [Problem(path, line, _SECRET, "secret") for line in sorted(lines)]


def _invisible(path: str, text: str) -> Iterator[Problem]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.isprintable() and (found := re.search(INVISIBLE, line)):
            name = f"U+{ord(found[0]):04X} {unicodedata.name(found[0], '')}".strip()
            message = f"An invisible or bidirectional character, {name}, can hide text. Remove it."
            yield Problem(path, number, message, "invisible")


def _yaml_traps(path: str, front: str, offset: int, lines: dict[str, int]) -> Iterator[Problem]:
    """A problem for each place that YAML reads otherwise than was meant, as in `rule: Use #1`."""
    values = yaml_io.load_mapping(front)
    starts = {line: key for key, line in lines.items()}
    key = ""
    for scalar in yaml_io.unquoted_scalars(front):
        line = scalar.line + offset
        key = starts.get(line, key)
        if known_key(key) not in _PROSE_KEYS:
            continue
        # People set a real comment off with two spaces, or follow its `#` with one.
        if cut := re.match(r"(\s+#\S| #)", scalar.rest):
            level = "error" if cut[0][-1] != "#" else "warning"
            message = "YAML drops all after ` #`. If that is text, put the value in quotes."
            yield Problem(path, line, message, "yaml", level)
        elif scalar.text.lower() in _BOOLEAN_WORDS:
            message = f"Other YAML readers take `{scalar.text}` for a boolean. Put it in quotes."
            yield Problem(path, line, message, "yaml", "warning")
    for key, value in values.items():
        items = value if isinstance(value, list) else [value]
        if known_key(key) in _TEXT_KEYS and any(isinstance(item, dict) for item in items):
            message = "YAML reads text with `: ` in it as a mapping. Put it in quotes."
            yield Problem(path, lines[key], message, "yaml", "warning")
    if complaint := yaml_io.strict_complaint(front):
        yield Problem(
            path, offset + 1, f"Other YAML readers refuse this: {complaint}", "yaml", "warning"
        )


def _check_sealed(path: str, text: str) -> list[Problem]:
    if not os.path.basename(path).endswith(f"_{digest(text)}.md"):
        return [Problem(path, 1, "A file of sealed events was changed. Restore it.", "history")]
    if redact(text) != text:
        return [Problem(path, 1, "This holds a secret. Revoke it.", "secret")]
    return []
