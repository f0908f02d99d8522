"""kb's commit messages: a subject for people, and trailers for `kb log` and `kb undo`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from kb.model.text import one_line, plural


class Message(NamedTuple):
    action: str
    agent: str = ""
    entries: Sequence[str] = ()
    events: Sequence[str] = ()  # those that this change made, as opposed to queued ones
    undoes: str = ""  # a commit
    summary: str = ""  # in place of the action and the entries

    @property
    def subject(self) -> str:
        count = len(self.entries)
        what = " ".join(self.entries) if count <= 2 else plural(count, "entry", "entries")
        return one_line(f"kb: {self.summary or f'{self.action} {what}'}")

    def __str__(self) -> str:
        trailers = [("Action", self.action), ("Agent", self.agent), ("Undoes", self.undoes)]
        trailers += [("Entry", id_) for id_ in self.entries]
        trailers += [("Event", id_) for id_ in self.events]
        lines = (f"Kb-{key}: {one_line(value)}\n" for key, value in trailers if value)
        return f"{self.subject}\n\n{''.join(lines)}"

    def along_with(self, later: Message) -> Message:
        """One message for two changes that have to share a commit."""
        action = self.action if self.action == later.action else "changes"
        entries = list(dict.fromkeys((*self.entries, *later.entries)))
        return Message(action, later.agent, entries, [*self.events, *later.events])


def parse_message(text: str) -> Message | None:
    """The trailers of a commit that kb made, or None for anyone else's."""
    trailers: dict[str, list[str]] = {}
    for line in text.split("\n"):
        key, _, value = line.partition(": ")
        if key.startswith("Kb-"):
            trailers.setdefault(key[3:], []).append(value.strip())
    # A squashed pull request quotes the trailers of all its commits.
    if not text.startswith("kb: ") or len(trailers.get("Action", ())) != 1:
        return None
    action, agent, undoes = (trailers.get(key, [""])[0] for key in ("Action", "Agent", "Undoes"))
    return Message(action, agent, trailers.get("Entry", []), trailers.get("Event", []), undoes)
