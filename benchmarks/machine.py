"""Three real clones take seeded steps, and after each one are compared with a simple model.

In the model, each acknowledged change is a fact, and a clone, a pull request and the main branch
are each a set of facts. Syncing and landing join sets. What a clone shows follows from its set.
A purge takes one entry's facts out of the main branch, and out of each clone at its next sync.
"""

import random
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from benchmarks.scratch import LANDINGS, CommandFailed, Host, Member, git_hook
from kb import KbError
from kb.actions.observations import observe
from kb.actions.stores import repair

CLONES = ("ann", "bob", "cy")
TITLES = ("Lost the lock", "Stale cache", "Wrong port", "Missed migration", "Flaky clock")
# Who goes through pull requests. In `review` the store says so; in `mixed` they ask for it.
REVIEWED = {"direct": (), "review": CLONES, "mixed": CLONES[1:]}
MODES = tuple(REVIEWED)

_CHANGES = {"capture": 4, "bump": 2, "fire": 2, "tag": 2, "reword": 1, "archive": 1, "undo": 2}
_MISHAPS = {"leak": 2, "purge": 3, "fetch": 1, "discard": 2, "meddle": 1}
_DIRECT_WEIGHTS = _CHANGES | _MISHAPS | {"sync": 6, "refused_sync": 2, "pull": 4, "push": 3}
_REVIEWED_WEIGHTS = _CHANGES | _MISHAPS | {"sync": 10, "refused_sync": 3, "land": 9}
_OCCURRENCES = ("create", "bump", "fire")
_START = datetime(2025, 1, 1, tzinfo=UTC)


class Step(NamedTuple):
    clone: str
    action: str  # a method of Machine
    pick: int = 0  # chooses the title, the entry or the variant
    seconds: int = 1  # since the step before


class Fault(AssertionError):
    """kb and the model disagree. The message has the steps that led there."""


@dataclass(frozen=True, eq=False)
class Fact:
    kind: str
    entry: str
    text: str  # the title, the tag or the rule
    knew: frozenset["Fact"] = field(repr=False)  # what its clone held at the time
    status: str  # the entry's, straight afterwards
    undoes: "Fact | None" = None

    @property
    def is_edit(self) -> bool:
        return (self.undoes or self).kind in ("tag", "reword")


class Expected(NamedTuple):
    count: int
    tags: set[str]
    rules: set[str]  # each must be the rule, or be kept as another version of it
    status: str | None  # None after a race, where it is enough that the clones agree


def expected_of(facts: Collection[Fact]) -> Expected:
    """What one entry must show, given the facts about it."""
    undone = {fact.undoes for fact in facts}
    standing = [fact for fact in facts if fact not in undone]
    rewordings = [fact for fact in facts if fact.kind == "reword"]
    replaced = {earlier for fact in rewordings for earlier in fact.knew}
    return Expected(
        count=max(1, sum(fact.kind in _OCCURRENCES for fact in standing)),
        tags={fact.text for fact in standing if fact.kind == "tag"},
        rules={fact.text for fact in standing if fact.kind == "reword" and fact not in replaced},
        status=_expected_status({fact for fact in facts if not fact.is_edit}),
    )


def _expected_status(facts: set[Fact]) -> str | None:
    if all(fact.status == "active" for fact in facts):
        return "active"
    return next((fact.status for fact in facts if facts - {fact} <= fact.knew), None)


def _status_after_undoing(change: Fact, held: set[Fact]) -> str | None:
    """As before the change, unless more has happened to the entry since."""
    if change.kind == "create":
        return "archived"
    others = {fact for fact in held - {change} if fact.entry == change.entry and not fact.is_edit}
    return _expected_status(others) if others <= change.knew else None


class Clone(Member):
    """A real clone, with what the model says of it."""

    def __init__(self, home: Path, url: str) -> None:
        super().__init__(home, url)
        self.committed: set[Fact] = set()
        self.queued: set[Fact] = set()  # guard counts, which go with the next commit
        self.undoable: list[Fact] = []
        self.has_missed_a_purge = False
        self.pull_request: tuple[str, set[Fact]] | None = None

    @property
    def facts(self) -> set[Fact]:
        return self.committed | self.queued

    def commit_queue(self) -> None:
        self.committed, self.queued = self.facts, set()

    def entries(self) -> dict:
        assert not (problems := self.unreadable(self.store)), f"{self.name} cannot read {problems}"
        with self.open(self.store) as base:
            return {entry.id: entry for entry in base.entries(status=())}


class Machine:
    """Each action does something for real, does the same to the model, and says what it did."""

    def __init__(self, folder: Path, mode: str) -> None:
        self.mode = mode
        self.host = Host(folder / "host", review=mode == "review")
        self.clones = {name: Clone(folder / name, str(self.host.remote)) for name in CLONES}
        self.all_facts: list[Fact] = []
        self.main: set[Fact] = set()
        self.rewritten: set[Fact] = set()  # landed by squash, so their commits are not on main
        self.secrets: dict[str, str] = {}  # by the entry that holds one
        self.purged: set[str] = set()  # entries
        self.now = _START
        self.story: list[str] = []
        self.tally = Counter[str]()
        for clone in self.clones.values():
            with clone.workspace(clone.store) as workspace:
                repair(workspace)  # registers the merge driver, which plain git needs

    def take(self, step: Step) -> None:
        self.now += timedelta(seconds=step.seconds)
        for user in (self.host, *self.clones.values()):
            for name in ("KB_NOW", "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"):
                user.env[name] = self.now.isoformat()
        clone = self.clones[step.clone]
        self.story.append(f"{self.now:%X} {clone.name}: {step.action}")
        outcome = getattr(self, step.action)(clone, step.pick)
        if outcome is None:  # there was nothing to do it to
            self.story.pop()
            return
        self.story[-1] += f" {outcome}"
        self.tally[step.action] += 1
        self.check(clone, clone.facts)

    def check(self, clone: Clone, facts: set[Fact]) -> None:
        entries, ids = clone.entries(), {fact.entry for fact in facts}
        assert not ids - entries.keys(), f"{clone.name} lost {ids - entries.keys()}"
        assert not entries.keys() - ids, f"{clone.name} should not have {entries.keys() - ids}"
        for id_, entry in entries.items():
            expected = expected_of([fact for fact in facts if fact.entry == id_])
            wordings = "\n".join((entry.rule, *entry.other_versions))
            shown = Expected(
                count=entry.xN,
                tags=set(entry.tags),
                rules={rule for rule in expected.rules if rule in wordings},
                status=expected.status and entry.status,
            )
            assert shown == expected, f"{clone.name} has {id_} as {shown}, not {expected}"

    def converge(self) -> None:
        """Let everything arrive. Then each clone, and a new one, must show the same, and all."""
        for name, clone in self.clones.items():
            self.take(Step(name, "sync"))
            self.take(Step(name, "land"))
            assert not clone.pull_request, f"{name}'s pull request conflicts straight after a sync"
        for name in self.clones:
            self.take(Step(name, "sync"))
        newcomer = Clone(self.host.home.with_name("newcomer"), str(self.host.remote))
        self.check(newcomer, self._unpurged(self.all_facts))
        for name, clone in self.clones.items():
            assert clone.entries() == newcomer.entries(), f"{name} shows other entries than main"
            tree = clone.in_store("rev-parse", "HEAD^{tree}")
            assert tree == self.host.tree(), f"{name} has other files than main"
            assert not clone.in_store("status", "--short"), f"{name} has uncommitted files"

    # Changes

    def capture(self, clone: Clone, pick: int) -> str:
        title = TITLES[pick % len(TITLES)]
        known = {fact.entry for fact in clone.facts if fact.text == title}
        with clone.open(clone.store) as base:
            result = base.capture(title)
        assert result.id in known if known else result.created, f"{result} is not one of {known}"
        self._record(clone, "bump" if known else "create", result.id, title, status="active")
        return f"{title!r} as {result.id}"

    def bump(self, clone: Clone, pick: int) -> str | None:
        if id_ := self._entry(clone, pick):
            stays_archived = clone.entries()[id_].archive_reason == "undone"  # so, withdrawn
            with clone.open(clone.store) as base:
                base.feedback(id_, seen=True)
            self._record(clone, "bump", id_, status="archived" if stays_archived else "active")
        return id_

    def fire(self, clone: Clone, pick: int) -> str | None:
        """Queue a count, as a guard does. Only an active entry has its guards on."""
        id_ = self._entry(clone, pick)
        if not id_ or clone.entries()[id_].status != "active":
            return None
        with clone.workspace(clone.store, cwd=clone.store) as workspace:  # only its projects count
            observe(workspace, id_, "fired")
        self._record(clone, "fire", id_, status="active")
        return id_

    def tag(self, clone: Clone, pick: int) -> str | None:
        tag = f"tag{len(self.all_facts)}"
        if id_ := self._entry(clone, pick):
            with clone.open(clone.store) as base:
                base.edit(id_, add={"tags": [tag]})
            self._record(clone, "tag", id_, tag)
        return id_ and f"{id_} with {tag}"

    def reword(self, clone: Clone, pick: int) -> str | None:
        rule = f"Follow step {len(self.all_facts)} first"
        if id_ := self._entry(clone, pick):
            with clone.open(clone.store) as base:
                base.edit(id_, rule=rule)
            self._record(clone, "reword", id_, rule)
        return id_ and f"{id_} to {rule!r}"

    def archive(self, clone: Clone, pick: int) -> str | None:
        id_ = self._entry(clone, pick)
        if not id_ or clone.entries()[id_].status != "active":
            return None
        with clone.open(clone.store) as base:
            base.archive(id_)
        self._record(clone, "archive", id_, status="archived")
        return id_

    def undo(self, clone: Clone, _pick: int) -> str | None:
        if not clone.undoable:
            return None
        last = clone.undoable[-1]
        try:
            with clone.open(clone.store) as base:
                result = base.undo()
        except KbError:
            if last not in self.rewritten:
                raise
            return "is refused, since the change was squashed"
        meant = f"the last change was to {last.kind} {last.entry}"
        assert set(result.ids) <= {last.entry}, f"{result.note} But {meant}"
        if not result.commits:
            return f"changes nothing: {result.note}"
        clone.undoable.pop()
        if last.kind == "reword":
            assert clone.entries()[last.entry].rule != last.text, "the undone rule still stands"
        status = _status_after_undoing(last, clone.facts)
        self._record(clone, "undo", last.entry, status=status, undoes=last)
        return f"its {last.kind} of {last.entry}: {result.note}"

    # Mishaps

    def leak(self, clone: Clone, _pick: int) -> str:
        number = len(self.all_facts)
        with clone.open(clone.store) as base:
            id_ = base.capture(f"Login {number} failed", fix=f"Say maple{number}tiger", new=True).id
        self.secrets[id_] = f"maple{number}tiger"
        self._record(clone, "create", id_, status="active")
        return id_

    def purge(self, _clone: Clone, pick: int) -> str | None:
        """Force a leak out of main. Review branches that have it are rewritten too, or deleted."""
        leaked = [id_ for id_ in self.secrets if any(fact.entry == id_ for fact in self.main)]
        if not leaked:
            return None
        id_, is_deleting = leaked[0], pick % 2 == 1
        self.purged.add(id_)
        self.host.purge(id_, "main" if is_deleting else "--branches")
        deleted = self.host.branches_with(self.secrets[id_])
        for branch in deleted:
            self.host.git("branch", "-D", branch, cwd=self.host.remote)
        self.main = self._unpurged(self.main)
        for clone in self.clones.values():
            clone.has_missed_a_purge = True
            if clone.pull_request:
                branch, facts = clone.pull_request
                clone.pull_request = None if branch in deleted else (branch, self._unpurged(facts))
        return f"{id_}, deleting {deleted}"

    def fetch(self, clone: Clone, _pick: int) -> str:
        clone.in_store("fetch", "--prune")
        return "with plain git"

    def discard(self, clone: Clone, pick: int) -> str:
        """Capture on a branch, and throw that away. What kb could not commit there is kept."""
        clone.in_store("switch", "--create", "spike")
        if pick % 3 == 0 and not clone.queued:
            with clone.open(clone.store) as base:
                outcome = base.capture(f"Spike {len(self.story)}").id + ", committed"
        else:
            committed = set(clone.committed)
            with git_hook(clone.store / ".git", "pre-commit", "exit 1"):
                outcome = self.capture(clone, pick)
            clone.committed, clone.queued = committed, clone.facts - committed
        for command in ("reset --hard", "clean -fd", "switch -", "branch -D spike"):
            clone.in_store(*command.split())
        clone.undoable.clear()
        return outcome

    def meddle(self, clone: Clone, pick: int) -> str:
        """Capture beside unfinished work, under a hook that stages everything."""
        hook, notes = ("pre-commit", "post-commit")[pick % 2], clone.store / "notes.txt"
        notes.write_text("unfinished")
        with git_hook(clone.store / ".git", hook, "git add --all"):
            outcome = self.capture(clone, pick)
        status = clone.in_store("status", "--short")
        assert status == "?? notes.txt", f"after the hook, git's status is {status!r}"
        notes.unlink()
        return f"{outcome} under {hook}"

    # Exchanges

    def sync(self, clone: Clone, _pick: int) -> str:
        is_reviewed = clone.name in REVIEWED[self.mode]
        clone.commit_queue()
        # This much happens even if the push is then refused.
        clone.committed = self._unpurged(clone.committed) | self.main
        if clone.has_missed_a_purge:
            clone.has_missed_a_purge, clone.undoable = False, []
            self.tally["sync after a purge"] += 1
        branch = clone.sync(review=is_reviewed and self.mode == "mixed")
        for id_ in self.purged:
            assert not (found := self.host.branches_with(self.secrets[id_])), f"{id_} is on {found}"
        if not is_reviewed:
            self.main |= clone.committed
        elif branch:
            clone.pull_request = (branch, set(clone.committed))
        return f"to {branch}" if branch else "with main"

    def refused_sync(self, clone: Clone, pick: int) -> str:
        with self.host.refusing_pushes():
            try:
                return f"{self.sync(clone, pick)}, with nothing to push"
            except CommandFailed as error:
                if "did not take the push" not in str(error):
                    raise
        return "fails"

    def pull(self, clone: Clone, pick: int) -> str | None:
        if clone.has_missed_a_purge:  # plain git would merge it back in
            return None
        how = ("--no-rebase", "--rebase")[pick % 2]
        clone.in_store("pull", "--no-edit", how)
        clone.committed |= self.main
        return how

    def push(self, clone: Clone, _pick: int) -> str | None:
        if clone.has_missed_a_purge:
            return None
        try:
            clone.in_store("push")
        except CommandFailed as error:
            if "[rejected]" not in str(error):
                raise
            return "is refused, since main has moved"
        self.main |= clone.committed
        return "to main"

    def land(self, clone: Clone, pick: int) -> str | None:
        if not clone.pull_request:
            return None
        branch, facts = clone.pull_request
        how, delete = LANDINGS[pick % len(LANDINGS)], pick % 2 == 1
        if not self.host.land(branch, how, delete=delete):
            self.tally["land in conflict"] += 1
            return f"{branch} by {how} conflicts, and it stays open"
        self.tally[f"land by {how}"] += 1
        if how == "squash":
            self.rewritten |= facts - self.main
        self.main |= facts
        clone.pull_request = None
        return f"{branch} by {how}, {'deleting' if delete else 'keeping'} the branch"

    def _unpurged(self, facts: Collection[Fact]) -> set[Fact]:
        return {fact for fact in facts if fact.entry not in self.purged}

    def _entry(self, clone: Clone, pick: int) -> str | None:
        """One of the clone's entries, by order of capture, since ids can be random."""
        held = clone.facts
        ids = list(dict.fromkeys(fact.entry for fact in self.all_facts if fact in held))
        return ids[pick % len(ids)] if ids else None

    def _record(
        self,
        clone: Clone,
        kind: str,
        id_: str,
        text: str = "",
        *,
        status: str | None = None,
        undoes: Fact | None = None,
    ) -> None:
        """Note an acknowledged change. With no `status`, the one that kb shows must last."""
        status = status or clone.entries()[id_].status
        fact = Fact(kind, id_, text, frozenset(clone.facts), status, undoes)
        self.all_facts.append(fact)
        clone.queued.add(fact)
        if kind != "fire":
            clone.commit_queue()
        if kind not in ("fire", "undo"):
            clone.undoable.append(fact)


def plan(mode: str, seed: int, length: int) -> list[Step]:
    chance, steps = random.Random(f"{mode} {seed}"), []
    for _ in range(length):
        clone = chance.choice(CLONES)
        weights = _REVIEWED_WEIGHTS if clone in REVIEWED[mode] else _DIRECT_WEIGHTS
        [action] = chance.choices(list(weights), list(weights.values()))
        # Agents make several changes in one second, so the clock sometimes stands still.
        steps.append(Step(clone, action, chance.randrange(60), chance.choice((0, 1, 60))))
    return steps


def run_steps(folder: Path, mode: str, steps: Sequence[Step]) -> Counter[str]:
    """Take the steps and converge. Returns how often each action ran, or raises Fault."""
    machine = Machine(folder, mode)
    try:
        for step in steps:
            machine.take(step)
        machine.story.append("-- all that is left arrives --")
        machine.converge()
    except Exception as error:
        heading = f"In {mode} mode, {type(error).__name__}: {error}"
        raise Fault("\n  ".join((heading, *machine.story))) from error
    return machine.tally


def run_seed(folder: Path, mode: str, seed: int, length: int) -> Counter[str]:
    try:
        return run_steps(folder, mode, plan(mode, seed, length))
    except Fault as fault:
        options = f"--mode {mode} --seed {seed} --steps {length} --runs 1"
        raise Fault(
            f"{fault}\nTo repeat: python -m benchmarks.model {options}"
        ) from fault.__cause__
