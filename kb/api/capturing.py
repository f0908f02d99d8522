"""Recording a mistake: as a new entry, or as a recurrence of a known one."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from kb.api.core import Core
from kb.api.editing import with_status
from kb.api.results import Captured, Standing
from kb.diagnose.result import Diagnosis
from kb.errors import KbError, UsageError
from kb.model.entry import Entry
from kb.model.events import DEFAULT_IMPORTANCE, MAX_IMPORTANCE
from kb.model.ids import entry_id, random_id
from kb.model.record import plain
from kb.model.recurrence import id_seed, keys_of, may_be_one
from kb.store.catalog import Catalog
from kb.store.places import Store

if TYPE_CHECKING:
    from kb.store.transaction import Transaction

_FROM_HISTORY = ("status", "xN", "confidence", "first_seen", "last_seen")
_LONG_MINUTES = 30


class Capturing(Core):
    def capture(
        self,
        title: str,
        *,
        new: bool = False,
        replace: bool = False,
        context: str = "",
        minutes: int = 0,
        non_obvious: bool = False,
        gotcha: bool = False,
        **fields: Any,
    ) -> Captured:
        """Record a mistake. `fields` are an entry's keys, such as rule, fix, error and tags.

        With `replace`, the rule and the fix take the place of those of a known entry.
        """
        from kb.api.given import given_fields
        from kb.model.advice import rule_differs
        from kb.model.contradiction import contradict
        from kb.search.similar import opposite_entries

        given = given_fields({"title": title, **fields})
        if not given.get("title"):
            raise UsageError("The title is empty.", 'Say what went wrong: kb capture "TITLE".')
        if derived := sorted(given.keys() & _FROM_HISTORY):
            raise UsageError(f"A capture cannot set {derived[0]}.", "Use `kb import` or `kb edit`.")
        if replace and (new or not given.keys() & {"rule", "fix"}):
            raise UsageError("There is nothing to replace.", "Give --rule or --fix, without --new.")
        effort = (minutes > _LONG_MINUTES, len(given.get("files", ())) > 1, non_obvious, gotcha)
        earned = min(DEFAULT_IMPORTANCE + sum(effort), MAX_IMPORTANCE) if any(effort) else None
        details = {"context": context, "importance": given.pop("importance", earned)}
        draft = Entry(**given)
        diagnosis = _diagnosis_of(draft)
        store = self.stores.destination(draft.visibility, draft.group)
        if store.kind == "private":
            draft = draft._replace(visibility="private")
        keys = keys_of(draft, diagnosis.fingerprint)
        near = [id_ for id_, where in self._alike(draft, keys) if where is store] if new else []

        with self._changing(store, then_refresh=False) as change:
            usual_id = entry_id(draft.title, id_seed(draft, diagnosis.key_line))
            matches = _matches(change.catalog, draft, keys, usual_id)
            if matches and not new:
                entry, regression = self._recur(change, matches[0], draft, given, details, replace)
            else:
                is_shared = change.writer.on_default_branch and not new and not change.has(usual_id)
                id_ = usual_id if is_shared else entry_id(draft.title, random_id())
                draft = draft._replace(id=id_, distinct_from=tuple(dict.fromkeys(matches + near)))
                entry, regression = self._create(change, draft, diagnosis, details), False
            commit = change.commit("capture")
        alike = [(id_, store) for id_ in near]
        opposites = [entry] if contradict(entry, draft) and not entry.is_withdrawn else []
        with suppress(KbError, OSError):  # the capture is safe, and must not be reported as failed
            alike += self._alike(draft, keys)
            opposites += opposite_entries(
                self._corpus(), draft._replace(id=entry.id, distinct_from=entry.distinct_from)
            )
        contradicted = [other.id for other in opposites]
        differing = draft.advice if rule_differs(entry, draft) and not entry.is_withdrawn else ""
        if entry.group not in ("", *self.stores.groups):
            self._notify(f"You will see it after `kb config groups {entry.group}`.")
        captured = Captured(
            id=entry.id,
            created=new or not matches,
            xN=entry.xN,
            similar=list(
                dict.fromkeys(id_ for id_, _ in alike if id_ not in (entry.id, *contradicted))
            ),
            regression=regression,
            needs_review=entry.needs_review,
            store=store.name,
            commit=commit,
            title=entry.name,
        )
        captured.standing = Standing(
            rule="" if entry.is_withdrawn else entry.advice,
            differing_rule=differing,
            contradicts=tuple(contradicted),
            withdrawn=entry.is_withdrawn,
            next=self._way_to_stand(entry, store, differing),
        )
        return captured

    def _way_to_stand(self, entry: Entry, store: Store, differing_rule: str) -> str:
        from kb.model.upkeep import command

        where = ["--store", store.path] if self.stores.selected else []
        name = entry.id if where else f"{store.name}:{entry.id}"
        if entry.is_withdrawn:
            return command("restore", name, *where)
        return differing_rule and command(
            "edit", name, *where, "--rule", differing_rule, "--reviewed"
        )

    def _alike(self, draft: Entry, keys: dict[str, str]) -> list[tuple[str, Store]]:
        """Matches and near matches in any store. They are named, and left alone."""
        from kb.search.similar import similar_entries

        corpus = self._corpus()
        stores = {catalog.store.name: catalog.store for catalog in corpus.catalogs}
        exact = [
            (other.id, catalog.store)
            for catalog in corpus.catalogs
            for kind, value in keys.items()
            for other in catalog.with_key(kind, value)
            if other.is_shown_to(self.stores.groups) or may_be_one(draft, other)
        ]
        return exact + [(hit.id, stores[hit.store]) for hit in similar_entries(corpus, draft)]

    def _create(
        self, change: Transaction, draft: Entry, diagnosis: Diagnosis, details: dict[str, Any]
    ) -> Entry:
        from kb.model.lifecycle import apply

        entry = draft._replace(
            author=draft.author or change.writer.actor,
            project=draft.project or self.project,
            category=draft.category or diagnosis.category,
            tech=draft.tech or diagnosis.technology,
        )
        event = change.event(entry, "captured", **details)._replace(project=entry.project)
        change.save(apply(entry, [event]))
        return change.get(entry.id)

    def _recur(
        self,
        change: Transaction,
        id_: str,
        draft: Entry,
        given: dict[str, Any],
        details: dict[str, Any],
        replace: bool,
    ) -> tuple[Entry, bool]:
        from kb.model.advice import renews, rule_differs
        from kb.model.combine import contradicts, versions_of
        from kb.model.lifecycle import is_regression

        known = change.get(id_)
        regression = is_regression(known)
        details = details | {"regression": regression}
        if replace or (known.is_withdrawn and renews(known, draft)):
            severity = given.get("severity", known.severity)
            return self._replace_advice(
                change, known, draft._replace(severity=severity), details
            ), regression
        if contradicts(known, draft):
            self._notify(
                f"The outcome {draft.outcome} contradicts what {id_} says. Both are kept, and it "
                f"is marked for review: kb show {id_}"
            )
        adds = {key: plain(value) for key, value in given.items() if value != getattr(known, key)}
        if any(_same_error(draft.error, error) for error in versions_of(known, "error")):
            adds.pop("error", None)  # two traces of one error differ only in paths and times
        adds |= {"outcome": draft.outcome} if draft.outcome else {}
        if known.is_withdrawn or rule_differs(known, draft):
            details["differs"] = "rule"  # it counts, but is no evidence for the stored rule
            adds |= {"rule": draft.advice, "needs_review": True}
        return change.record(id_, "seen", adds=adds, **details), regression

    def _replace_advice(
        self, change: Transaction, known: Entry, draft: Entry, details: dict[str, Any]
    ) -> Entry:
        """This edits the entry's file on any branch, so that every reader finds the new advice."""
        from kb.model.advice import with_wording, without_advice
        from kb.model.combine import absorb, versions_of
        from kb.model.lifecycle import apply

        entry = known
        if known.is_withdrawn:
            self._notify(f"{known.id} was withdrawn. It is active again, with only this advice.")
            entry = with_wording(without_advice(known), "title", draft.title)
            entry = with_status(change, entry, "active")
        for key in ("rule", "fix"):
            if text := getattr(draft, key):
                entry = with_wording(entry, key, text)
        entry = absorb(entry._replace(needs_review=False), draft)
        # A capture that was told that its rule differs has been counted already.
        is_counted = known.needs_review and draft.rule in versions_of(known, "rule")[1:]
        if known.is_withdrawn or not is_counted:
            entry = apply(entry, [change.event(entry, "seen", differs="rule", **details)])
        change.save(entry)
        return change.get(entry.id)


def _diagnosis_of(entry: Entry) -> Diagnosis:
    if not entry.error:
        return Diagnosis()
    from kb.diagnose.diagnosis import diagnose

    return diagnose(entry.error, entry.commands[0] if entry.commands else "")


def _same_error(one: str, other: str) -> bool:
    first, second = (_diagnosis_of(Entry(error=text)) for text in (one, other))
    identities = [found.fingerprint or found.key_line for found in (first, second)]
    return identities[0] == identities[1] != ""


def _matches(catalog: Catalog, draft: Entry, keys: dict[str, str], usual_id: str) -> list[str]:
    """The entries that a capture repeats, the one with the most in common first."""
    found = [entry for kind, value in keys.items() for entry in catalog.with_key(kind, value)]
    # An entry keeps its id when it is reworded or merged, and is still the same mistake.
    found += filter(None, [catalog.get(catalog.survivors().get(usual_id, usual_id))])
    found.sort(key=lambda entry: (entry.status != "active", bool(entry.distinct_from)))
    found = [entry for entry in found if may_be_one(draft, entry)]
    standing = [entry for entry in found if not entry.is_withdrawn]
    counts = Counter(entry.id for entry in standing or found)
    return [id_ for id_, _ in counts.most_common()]
