"""Workarounds: a command failed, and another worked. They are learnt, confirmed and dropped here.

The other command runs either INSTEAD of the first, as `sed -E` does for `sed -r`, or as a REPAIR
before it, as `make db` does for `pytest`. Or an MCP tool's CALL passes with other arguments.

Each session in which that happened is a sighting. Two sightings that agree confirm a workaround. It
is dropped if its remedy turns out not to help, or if the command that it replaces passes after all.
"""

from __future__ import annotations

import json
import re

from kb.clients.messages import Step
from kb.core import guards
from kb.core.text import one_line
from kb.learning import commands, pairs
from kb.learning.database import Database, checksum

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any, NotRequired, TypedDict

    from kb.learning.failures import Failure

    class Sighting(TypedDict):
        """One session in which it worked. Secrets have been removed."""

        session: str
        time: float
        failure: str  # its id in the inbox
        pattern: str
        error: str
        failed: str
        worked: str
        dead_ends: list[str]  # what did not help, in words
        dead_commands: NotRequired[list[str]]  # the commands among those
        # Of a CALL, whose `failed` is the tool, and whose `worked` is the changes in words.
        changes: NotRequired[list[list[str]]]  # each argument's name, old value and new value
        values: NotRequired[list[str]]  # all those of the call that failed


INSTEAD = "instead"  # the other command takes the place of the one that failed
REPAIR = "repair"  # after the other command, the one that failed passes
CALL = "call"  # the same MCP tool passes with other arguments
DISMISSED = "-"  # in place of an entry's id, for a workaround that the user does not want
_MOST_SIGHTINGS = 50
_MOST_KEPT = 500
_PATH = r"(?<!\S)\S*/\S*\.\w+"  # of a file: `@scope/name` is a package, and tells errors apart
_SHOWN = 160  # characters of a command


class Workaround:
    """One way round one failure in one project, with the sightings that support it.

    `key` says what went wrong, as in "instead sed -r". `data` is the JSON that the database keeps.
    """

    def __init__(self, project: str, key: str, kind: str, entry: str = "", data: str = "{}"):
        self.project, self.key, self.kind = project, key, kind
        self.entry = entry  # the id of the entry that it became, or DISMISSED
        kept = json.loads(data)
        self.sightings: list[Sighting] = kept.get("sightings", [])  # those that agree come first
        self.agreeing: int = kept.get("agreeing", 0)
        self.guard: dict[str, Any] = kept.get("guard", {})
        self.dropped: float = kept.get("dropped", 0)  # a time; sightings before it do not count

    @property
    def id(self) -> str:
        return checksum(self.project, self.key)

    @property
    def example(self) -> Sighting:
        """The sighting whose commands and error stand for all the others."""
        return self.sightings[0]

    @property
    def is_confirmed(self) -> bool:
        """Whether at least two sessions agree on it."""
        return self.agreeing > 1

    @property
    def is_formatter(self) -> bool:
        """Whether its remedy is a formatter, which mends errors of many kinds."""
        return self.kind == REPAIR and not self.key.endswith(self.example["pattern"])

    @property
    def command(self) -> str:
        """The command that fails: its guard's words if it has one, or else the example's line."""
        line = self.example["failed"]
        if "\n" in line or len(line) > _SHOWN:  # its messages and files say nothing
            line = " ".join(" ".join(work.words[:2]) for work in commands.work_of(line)[:1]) + " …"
        return one_line(self.guard.get("command") or line, _SHOWN)

    @property
    def remedy(self) -> str:
        """The command that worked, on one line."""
        return one_line(self.example["worked"], _SHOWN)

    @property
    def rule(self) -> str:
        """The advice as a sentence, which is what an agent is told."""
        if self.is_formatter:
            return f"When `{self.command}` fails, run `{self.remedy}` and try again."
        if self.guard:
            return f"`{self.command}` fails here. Use this form instead: `{self.remedy}`."
        error = one_line(self.example["error"].partition("\n")[0], 80)
        if self.kind == CALL:  # the values are another call's, and must not be copied
            way = f"make the same kind of change to its arguments: {self.example['worked']}"
            return f'When `{self.command}` fails with "{error}", {way}.'
        way = "run `{}` and try again" if self.kind == REPAIR else "use this form: `{}`"
        return f'When `{self.command}` fails with "{error}", {way.format(self.remedy)}.'

    @property
    def dead_ends(self) -> list[str]:
        """What any session tried that did not help, in words."""
        ends = (end for sighting in self.sightings for end in sighting["dead_ends"])
        return list(dict.fromkeys(ends))

    def as_dict(self) -> dict[str, Any]:
        about = {"id": self.example["failure"], "project": self.project, "rule": self.rule}
        return about | {"sessions": self.agreeing, "confirmed": self.is_confirmed}

    def review(self) -> None:
        """Work out `agreeing` and `guard` afresh, and put the best example first.

        Sightings agree if they made the same change to the command, ran the same repair, or changed
        the same argument.
        """
        seen = sorted(self.sightings, key=lambda one: -one["time"])[:_MOST_SIGHTINGS]
        changes = [pairs.change(one["failed"], one["worked"]) or {"quotes"} for one in seen]
        if self.kind == REPAIR:
            changes = [{"" if self.is_formatter else one["worked"]} for one in seen]
        elif self.kind == CALL:
            changes = [{name for name, *_ in one.get("changes", ())} for one in seen]
        groups = [
            [one for one, theirs in zip(seen, changes, strict=True) if ours & theirs]
            for ours in changes
        ]
        best = max(groups, key=len, default=[])
        # The example is the remedy that most sessions chose, in its shortest form.
        shapes = [pairs.shape(one["worked"]) for one in best]
        votes = [
            (-shapes.count(shape), len(one["worked"]))
            for one, shape in zip(best, shapes, strict=True)
        ]
        best = [best[at] for at in sorted(range(len(best)), key=votes.__getitem__)]
        self.sightings, self.agreeing = best + [one for one in seen if one not in best], len(best)
        examples = [(one["failed"], one["worked"], one["error"]) for one in best]
        self.guard = pairs.guard_for(examples) if best and self.kind == INSTEAD else {}


class Workarounds:
    """The workarounds in this machine's database. Each belongs to one project."""

    def __init__(self, database: Database) -> None:
        self._db = database.connection

    def of(self, project: str | None = None) -> list[Workaround]:
        """A project's workarounds, or every project's, with the most agreed on first."""
        found = self._select("WHERE program != '' AND project = coalesce(?, project)", project)
        return sorted(found, key=lambda one: (-one.agreeing, one.key))

    def for_pattern(self, project: str, pattern: str) -> Workaround | None:
        """The project's workaround for the error with this pattern, or None."""
        known = self.of(project)
        return next((w for w in known if any(s["pattern"] == pattern for s in w.sightings)), None)

    def for_error(self, failure: Failure) -> Workaround | None:
        """The workaround for this very error, or else for the same message from the same program.

        A formatter mends errors of many kinds, so for it the same command is enough.
        """
        project, command = failure.project, failure.command
        alike = (one for one in self.of(project) if _says_the_same(one, failure))
        formatters = (
            one
            for one in self.of(project)
            if one.is_formatter and one.is_confirmed
            if pairs.shape(command) == pairs.shape(one.example["failed"])
            if not pairs.is_formatter(command)
        )
        return self.for_pattern(project, failure.pattern) or next(alike, next(formatters, None))

    def against(self, step: Step, project_of: Callable[[], str]) -> list[Workaround]:
        """The workarounds which say that the command of this call fails.

        `project_of` names the call's project. That is slow, so it is called only after a match.
        """
        programs = sorted({command.program for command in step.call.commands})[:100]
        where = f"WHERE program IN ({', '.join('?' * len(programs))}) AND kind = '{INSTEAD}'"
        found = [one for one in self._select(where, *programs) if _predicts_failure(one, step)]
        return [one for one in found if one.project == project_of()]

    def learn(self, project: str, key: str, kind: str, sighting: Sighting) -> None:
        """Add a sighting to the workaround with this key, which is made if it is new.

        A session counts once, however often its transcript is read.
        """
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            known = self._select("WHERE project = ? AND key = ?", project, key)
            workaround = known[0] if known else Workaround(project, key, kind)
            sessions = {one["session"] for one in workaround.sightings}
            if sighting["time"] >= workaround.dropped and sighting["session"] not in sessions:
                workaround.sightings.append(sighting)
                self._save(workaround)

    def not_of_version(self, version: int) -> list[Workaround]:
        """The workarounds with a pattern from another version of the diagnosis."""
        start = f"{version}-"
        return [
            w for w in self.of() if any(not s["pattern"].startswith(start) for s in w.sightings)
        ]

    def refile(self, old: Workaround, pattern_of: Callable[[Sighting], str]) -> None:
        """Give each sighting of a workaround a new pattern, and save it.

        If its key held the pattern, that changes too, and it may join another workaround.
        """
        by_key: dict[str, list[Sighting]] = {}
        for sighting in old.sightings:
            key = old.key.replace(sighting["pattern"], pattern := pattern_of(sighting))
            by_key.setdefault(key, []).append({**sighting, "pattern": pattern})
        with self._db:
            where = "WHERE project = ? AND key = ?"
            self._db.execute(f"DELETE FROM workarounds {where}", (old.project, old.key))
            for key, sightings in by_key.items():
                known = self._select(where, old.project, key)
                new = known[0] if known else Workaround(old.project, key, old.kind)
                new.entry, new.dropped = new.entry or old.entry, max(new.dropped, old.dropped)
                by_session = {one["session"]: one for one in (*sightings, *new.sightings)}
                new.sightings = list(by_session.values())
                self._save(new)

    def note_pass(self, step: Step, project_of: Callable[[], str]) -> None:
        """Drop the workarounds for a command that has now passed."""
        found = self.against(step, project_of)
        for workaround in found if found and commands.proves_a_pass(step.call.command) else ():
            if any(one["time"] <= step.time for one in workaround.sightings):
                self._drop(workaround, step.time, lambda _: True)

    def note_return(self, project: str, pattern: str, tried: Iterable[str], time: float) -> None:
        """Drop what was learnt about an error that came back although its remedy was tried."""
        remedies = set(tried)

        def is_refuted(one: Sighting) -> bool:
            return one["pattern"] == pattern and one["time"] <= time and one["worked"] in remedies

        for workaround in self.of(project):
            if any(map(is_refuted, workaround.sightings)):
                self._drop(workaround, time, is_refuted)

    def note_retry(self, project: str, pattern: str, time: float) -> None:
        """Drop what was learnt about an MCP call's error, since the same call has now passed."""
        if workaround := self.for_pattern(project, pattern):
            self._drop(workaround, time, lambda _: True)

    def settle(self, workaround: Workaround, entry: str) -> None:
        """Record the entry that a workaround has become, or DISMISSED."""
        with self._db:
            update = "UPDATE workarounds SET entry = ? WHERE project = ? AND key = ?"
            self._db.execute(update, (entry, workaround.project, workaround.key))

    def settle_by_failure(self, failure_id: str, entry: str) -> None:
        """Settle each workaround that was learnt from a failure, which may have left the inbox."""
        for workaround in self.of():
            if any(one["failure"] == failure_id for one in workaround.sightings):
                self.settle(workaround, entry)

    def _drop(self, workaround: Workaround, time: float, test: Callable[[Sighting], bool]) -> None:
        """Forget the sightings up to `time` that pass the test, and refuse older ones later."""
        workaround.sightings = [s for s in workaround.sightings if s["time"] > time or not test(s)]
        workaround.dropped = max(workaround.dropped, time)
        with self._db:
            self._save(workaround)

    def _save(self, workaround: Workaround) -> None:
        """Write a workaround under the program that fails, and delete the oldest beyond a limit."""
        workaround.review()
        program = ""  # marks one that has been dropped
        if workaround.sightings:
            words = pairs.culprit(workaround.example["failed"], workaround.example["error"]).words
            program = words[0].rpartition("/")[2] if words else "?"
        data = {key: getattr(workaround, key) for key in ("sightings", "agreeing", "guard")}
        data["dropped"] = workaround.dropped
        row = (workaround.project, workaround.key, workaround.kind, workaround.entry, program)
        self._db.execute("REPLACE INTO workarounds VALUES (?,?,?,?,?,?)", (*row, json.dumps(data)))
        newest = "SELECT rowid FROM workarounds ORDER BY rowid DESC LIMIT ?"
        self._db.execute(f"DELETE FROM workarounds WHERE rowid NOT IN ({newest})", (_MOST_KEPT,))

    def _select(self, clauses: str, *values: object) -> list[Workaround]:
        query = f"SELECT project, key, kind, entry, data FROM workarounds {clauses}"
        return [Workaround(*row) for row in self._db.execute(query, values)]


def _says_the_same(workaround: Workaround, failure: Failure) -> bool:
    """Whether both errors are one line from one program, and differ at most in paths.

    With more lines, a shared headline could stand over different causes.
    """
    known = workaround.example["error"]
    error = "\n".join(dict.fromkeys(failure.diagnosis.key_lines))
    if workaround.kind != INSTEAD or not failure.diagnosis.fingerprint or "\n" in known + error:
        return False
    ours = pairs.culprit(failure.command, error).words
    theirs = pairs.culprit(workaround.example["failed"], known).words
    return ours[:2] == theirs[:2] and re.sub(_PATH, "", known) == re.sub(_PATH, "", error)


def _predicts_failure(workaround: Workaround, step: Step) -> bool:
    """Whether the workaround says that the call's command will fail."""
    if workaround.guard:
        return guards.fires(workaround.guard, step.call)
    line = commands.portable(step.call.command, step.cwd)
    return any(one["failed"] == line for one in workaround.sightings)
