"""The worksheet of `kb refine`, and what its answers propose."""

from __future__ import annotations

from collections.abc import Sequence

from kb.agents.inbox.inbox import Inbox
from kb.agents.learning import answers
from kb.agents.learning.paths import listing, project_paths
from kb.agents.learning.worksheet import BATCH_CHARACTERS, TEXT, Worksheet, compose
from kb.api import KnowledgeBase
from kb.errors import InvalidData, KbError
from kb.model.entry import Entry
from kb.model.ids import digest
from kb.model.proposal import CONTRADICTS, MERGE, REFINE, Proposal, has_weak_rule
from kb.text import one_line

ANSWERS = "entries"
KEYS = {"id": TEXT, "rule": TEXT, **answers.SCOPE, "duplicate_of": TEXT, "contradicts": TEXT}
_SHOWN = {"title": 200, "rule": 450, "what": 350, "cause": 250, "fix": 250, "error": 150}
_ROOM_FOR_PATHS = 14_000
_MOST_AT_ONCE = 40  # more would make the answers longer than a model will write


def worksheet(base: KnowledgeBase, inbox: Inbox, named: Sequence[str]) -> Worksheet:
    """For the entries that are named, or else a batch of this project's that need it."""
    with base.one_look():
        wanted = [_own(base, name) for name in named] or _unanswered(base, inbox.answered())
        texts: dict[str, str] = {}
        for entry in wanted:
            is_full = sum(map(len, texts.values())) > BATCH_CHARACTERS * 0.6  # paths need room
            if not named and (is_full or len(texts) == _MOST_AT_ONCE):
                break
            texts[entry.id] = _describe(entry, base)
    entries = "\n\n".join(texts.values())
    files = listing(project_paths(base.stores.env) if texts else [], entries, _ROOM_FOR_PATHS)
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
    raw: object, sheet: Worksheet, base: KnowledgeBase, paths: list[str]
) -> list[Proposal]:
    """Raises KbError if the answer cannot be taken."""
    answer = answers.typed(raw, KEYS)
    if (id_ := answer.get("id", "")) not in sheet.items:
        raise InvalidData("It names no entry of the worksheet.")
    entry = base.locate(id_).entry
    fields, notes = answers.checked_scope(answer, paths, sheet.commands)
    if (rule := answer.get("rule")) and rule != entry.rule:
        if entry.advice != sheet.items[id_]:
            notes.append("Left the rule alone: it has changed since the worksheet was made.")
        elif has_weak_rule(Entry(rule=rule, error=entry.error)):
            notes.append("Left the rule alone: the new one is not a sentence on what to do.")
        else:
            fields = {"rule": rule, **fields}
    pairs: list[Proposal] = []
    for key, action in (("contradicts", CONTRADICTS), ("duplicate_of", MERGE)):
        other = answer.get(key, id_)
        if other not in sheet.items and f"\n  near {other}: " not in sheet.text:
            notes.append(f"Left out {key}: the worksheet lists no entry {other}.")
        elif other != id_ and not pairs:
            pairs.append(Proposal(action, id_, other=other, evidence=(id_, other)))
    if notes and not fields and not pairs:
        raise InvalidData(" ".join(notes))
    refined = Proposal(REFINE, id_, fields, evidence=(id_,), notes=tuple(notes))
    return [refined, *pairs] if fields else pairs


def _own(base: KnowledgeBase, name: str) -> Entry:
    entry, store = base.locate(name)
    if store.kind == "starter":
        raise KbError(f"{entry.id} is in the starter pack.", "`kb edit` makes your own copy.")
    return entry


def _unanswered(base: KnowledgeBase, answered: dict[str, str]) -> list[Entry]:
    """One that a model has passed over would otherwise fill every batch."""
    return [entry for entry in base.unrefined() if answered.get(entry.id) != _state_of(entry)]


def _describe(entry: Entry, base: KnowledgeBase) -> str:
    texts = {key: one_line(getattr(entry, key), limit) for key, limit in _SHOWN.items()}
    texts = {key: text for text, key in {t: k for k, t in texts.items()}.items()}  # each text once
    texts |= {"notes": one_line(" ".join(entry.sections.values()), 200), "applies": entry.applies}
    texts |= {key: one_line(", ".join(getattr(entry, key)), 200) for key in ("files", "tags")}
    lines = [
        f"[{entry.id}]",
        *(f"  {key}: {one_line(text)}" for key, text in texts.items() if text),
    ]
    near = base.nearest(f"{entry.name}\n{entry.advice}", limit=2)
    others = [
        other for other in near if other.id != entry.id and other.id not in entry.distinct_from
    ]
    return "\n".join([*lines, *(f"  near {o.id}: {one_line(o.advice, 140)}" for o in others[:1])])


def _state_of(entry: Entry) -> str:
    return digest(entry.name, entry.what)
