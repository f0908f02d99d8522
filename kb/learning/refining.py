"""The worksheet of `kb refine`, and what its answers propose.

The worksheet shows entries whole, with the project's files. An answer may give an entry a rule and
a scope, drop a draft, or say that an entry duplicates or contradicts another.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from kb.actions.browse import unrefined
from kb.actions.learn import nearest
from kb.actions.workspace import Workspace
from kb.clients.reference import indented
from kb.core.errors import InvalidData, KbError
from kb.core.globs import covers
from kb.core.text import one_line, plural
from kb.learning.inbox import Inbox
from kb.learning.worksheet import (
    BATCH_CHARACTERS,
    FLAG,
    SCOPE,
    TEXT,
    Worksheet,
    checked_scope,
    compose,
    files_with,
    listing,
    project_paths,
    typed,
)
from kb.model.changes import CONTRADICTS, DROP, MERGE, REFINE, RULE, Proposal, has_weak_rule
from kb.model.entry import Entry
from kb.model.ids import digest

ANSWERS = "entries"
KEYS = {"id": TEXT, "rule": TEXT, **SCOPE, "duplicate_of": TEXT, "contradicts": TEXT, "drop": FLAG}
_TOLD = ("title", "rule", "what", "cause", "fix", "prevention")
_ROOM_FOR_AN_ERROR = 300
_ROOM_FOR_PATHS = 14_000
_MOST_AT_ONCE = 40  # more would make the answers longer than a model will write


def worksheet(workspace: Workspace, inbox: Inbox, named: Sequence[str]) -> Worksheet:
    """The worksheet for the entries that are named, or for this project's next batch."""
    with workspace.one_look():
        wanted = [_own(workspace, name) for name in named] or _unanswered(
            workspace, inbox.answered()
        )
        paths = project_paths(workspace.env) if wanted else []
        texts: dict[str, str] = {}
        for entry in wanted:
            text = _describe(entry, workspace, paths)
            size = len(text) + sum(map(len, texts.values()))
            is_full = size > BATCH_CHARACTERS - _ROOM_FOR_PATHS or len(texts) == _MOST_AT_ONCE
            if texts and is_full and not named:
                break
            texts[entry.id] = text
    entries = "\n\n".join(texts.values())
    files = listing(paths, entries, _ROOM_FOR_PATHS)
    return compose(
        "refine",
        f"## Entries\n\n{entries or 'There are none.'}\n\n{files}",
        (ANSWERS, KEYS),
        items={entry.id: entry.advice for entry in wanted if entry.id in texts},
        commands=[],
        covers={entry.id: _state_of(entry) for entry in wanted if entry.id in texts},
        left=len({entry.id for entry in wanted}) - len(texts),
    )


def proposal(
    raw: object, sheet: Worksheet, workspace: Workspace, paths: list[str]
) -> list[Proposal]:
    """What one answer proposes. Raises KbError if the answer cannot be taken.

    `raw` is the answer as the model gave it, and `paths` are the project's files. A part of the
    answer that fails its check is left out, with a note.
    """
    answer = typed(raw, KEYS)
    if (id_ := answer.get("id", "")) not in sheet.items:
        raise InvalidData("It names no entry of the worksheet.")
    entry = workspace.locate(id_).entry
    if answer.get("drop"):
        if not entry.draft or answer.get("rule"):
            raise InvalidData("Only a draft can be dropped, and then it is given no rule.")
        return [Proposal(DROP, id_, evidence=(id_,), notes=(entry.rule,))]
    fields, notes = checked_scope(answer, paths, sheet.commands)
    fields = _new_rule(answer.get("rule", ""), entry, sheet.items[id_], notes) | fields
    pairs = _pair_with_another(answer, sheet, notes)
    if entry.draft and any(pair.action == MERGE for pair in pairs):
        fields.pop("rule", None)  # the other entry's stands
    elif entry.draft and "rule" not in fields and not pairs:
        raise InvalidData(" ".join([*notes, "A draft needs a `rule`, or `drop`."]))
    if notes and not fields and not pairs:
        raise InvalidData(" ".join(notes))
    notes += _reach_of(fields, workspace, paths)
    action = RULE if entry.draft and "rule" in fields else REFINE
    refined = Proposal(action, id_, fields, evidence=(id_,), notes=tuple(notes))
    return [refined, *pairs] if fields else pairs


def _new_rule(rule: str, entry: Entry, asked_about: str, notes: list[str]) -> dict[str, Any]:
    """`{"rule": rule}` if the entry may be given it, or else nothing.

    `asked_about` is the entry's advice as the worksheet showed it. A refusal is added to `notes`.
    """
    if not rule or (rule == entry.rule and not entry.draft):
        return {}
    if entry.advice != asked_about:
        notes.append("Left the rule alone: it has changed since the worksheet was made.")
    elif has_weak_rule(Entry(rule=rule, error=entry.error)):
        notes.append("Left the rule alone: the new one is not a sentence on what to do.")
    else:
        return {"rule": rule}
    return {}


def _pair_with_another(
    answer: dict[str, Any], sheet: Worksheet, notes: list[str]
) -> list[Proposal]:
    """At most one proposal: that the entry contradicts another, or else that it duplicates one.

    The other entry must be on the worksheet. If it is not, `notes` gains a line that says so.
    """
    id_, pairs = answer["id"], []
    for key, action in (("contradicts", CONTRADICTS), ("duplicate_of", MERGE)):
        other = answer.get(key, id_)
        if other not in sheet.items and f"\n  near {other}: " not in sheet.text:
            notes.append(f"Left out {key}: the worksheet lists no entry {other}.")
        elif other != id_:
            pairs.append(Proposal(action, id_, other=other, evidence=(id_, other)))
    return pairs[:1]


def _reach_of(scope: dict[str, Any], workspace: Workspace, paths: list[str]) -> Iterator[str]:
    """Notes on how many of the project's files each glob covers, and each piece of code is in."""
    for glob in scope.get("files", ()):
        yield f"`{glob}` covers {_covered(glob, paths)}."
    for code in scope.get("code", ()) if paths else ():
        count = len(files_with(code, workspace.env))
        yield f"`{code}` is in {plural(count, 'file') if count else 'no file'}."


def _own(workspace: Workspace, name: str) -> Entry:
    entry, store = workspace.locate(name)
    if store.is_built_in:
        raise KbError(f"{entry.id} is in the starter pack.", "`kb edit` makes your own copy.")
    return entry


def _unanswered(workspace: Workspace, answered: dict[str, str]) -> list[Entry]:
    """The entries that still need refining, with new drafts first.

    An entry that a model has passed over is left out until it changes, or it would fill every
    batch. A draft that was passed over returns, but comes last.
    """
    entries = unrefined(workspace)
    passed = {entry.id for entry in entries if answered.get(entry.id) == _state_of(entry)}
    wanted = (entry for entry in entries if entry.draft or entry.id not in passed)
    return sorted(wanted, key=lambda entry: (entry.id in passed, not entry.draft))


def _covered(glob: str, paths: list[str]) -> str:
    count = sum(covers(glob, path) for path in paths)
    return plural(count, "file") if count else "no file"


def _describe(entry: Entry, workspace: Workspace, paths: list[str]) -> str:
    """An entry as the worksheet shows it.

    Only its error is cut, since the advice may be anywhere in the rest.
    """
    texts = {key: getattr(entry, key) for key in _TOLD}
    texts = {key: text for text, key in {t: k for k, t in texts.items()}.items()}  # each text once
    texts |= {
        "notes": "\n".join(f"{name}: {text}" for name, text in entry.sections.items()),
        "error": one_line(entry.error, _ROOM_FOR_AN_ERROR),
        "applies": entry.applies,
        "files": ", ".join(f"{glob} (covers {_covered(glob, paths)})" for glob in entry.files),
        "tags": ", ".join(entry.tags),
        "source": entry.source,
    }
    lines = [
        f"[{entry.id}]" + " draft" * entry.draft,
        *(f"  {key}: {indented(text, len(text))}" for key, text in texts.items() if text),
    ]
    near = nearest(workspace, f"{entry.name}\n{entry.advice}", limit=2)
    others = [other for other in near if other.id not in (entry.id, *entry.distinct_from)]
    return "\n".join([*lines, *(f"  near {o.id}: {one_line(o.advice, 140)}" for o in others[:1])])


def _state_of(entry: Entry) -> str:
    return digest(entry.name, entry.what)
