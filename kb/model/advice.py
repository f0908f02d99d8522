"""An entry's advice: which of it still stands, and when it contradicts another's.

Two rules are compared by their structure, not by a score: "Always squash commits" and "Never squash
commits" have one subject, and differ by one negation.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from kb.model.entry import Entry
from kb.model.events import DEFAULT_CONFIDENCE, in_force
from kb.model.merge import distinct, other_version, same_wording
from kb.model.values import to_text


def _words(text: str) -> set[str]:
    return set(text.split())


_LONGEST_RULE = 1000
_WORD = r"v?\d+(?:\.\d+)*|--?[^\W\d][\w-]*|[^\W\d]+[+#]*|[<>]|[!=]="
_REASON = r"\b(?:because|since|so that|otherwise|or else|as it|as they)\b[^.;]*"
_REJECTING = r"\b(?:instead of|rather than|in place of|in favou?r of)\b"
_CALL = r"(?<=\w)\(((?:[^()]|\([^()]*\))*+)\)"  # the brackets after a name, and what is in them
_CLAUSE_END = r"[;:!(),\u2014]|\.(?:\s|$)|\s-\s|\bbut\b|\band(?= (?:not|never|dont|do not|avoid)\b)"
# Saying one of these twice cancels out: "never deploy without a backup".
_NEGATIONS = _words(
    """not never no dont doesnt cannot cant mustnt shouldnt wont isnt arent avoid stop refrain
    without unless disable disabled disabling deactivate off false skip skipping omit exclude
    forbid forbidden ban banned prohibit prohibited disallow deny unsafe unnecessary"""
)
_FILLERS = _words(
    """a an the always ever do does must should shall can may please be is are it its them they
    you your we our all any every each this that to of in on at for from with by and or if when
    use using used prefer make sure ensure remember need only just enable enabled enabling activate
    turn true include allow allowed permit safe necessary instead again"""
)
_ANTONYMS = [
    [_words(side) for side in pair.split("/")]
    for pair in (
        *("before until/after", "first/last", "add keep/remove delete drop", "start/end"),
        *("increase raise/decrease lower reduce", "more above >/less fewer below <", "==/!="),
        *("least minimum min/most maximum max", "upgrade/downgrade", "accept/reject", "up/down"),
        *("inside/outside", "public/private", "absolute/relative", "required/optional"),
        *("sync synchronous synchronously/async asynchronous asynchronously", "show/hide"),
        *("manually/automatically", "open/close", "commit track/ignore", "uppercase/lowercase"),
    )
]
_ORDERING = {"before", "after", "until", "then", "to", "into", "onto"}
_LIMITING = {"than", "exceed", "above", "below", "over", "under"}
_COMMANDING = r"(?i)(always|never|do|don.?t|avoid|stop|use|prefer|enable|disable|pin|set|run)\b"


# Which advice stands, and how new advice replaces old


def rule_differs(known: Entry, reported: Entry) -> bool:
    """Whether a new report of a known mistake advises something other than the entry does.

    False if the entry has no rule yet, or only a draft's, since the report then only adds one.
    """
    if not reported.rule:
        return contradict(known, reported)
    if not known.rule or (known.draft and not known.is_withdrawn):
        return False
    is_same = same_wording("rule", known.rule, reported.rule)
    return not is_same or are_opposite(known.rule, reported.rule)


def with_wording(entry: Entry, key: str, text: str) -> Entry:
    """The entry with a new text for a key, and the old text kept under "Other versions"."""
    old = getattr(entry, key)
    versions = (*entry.other_versions, *([other_version(key, old)] if old else []))
    kept = distinct(version for version in versions if version != other_version(key, text))
    return entry._replace(**{key: text}, other_versions=kept)  # type: ignore[arg-type]


def with_confidence_for_its_fix(entry: Entry, before: Entry) -> Entry:
    """The entry, with its confidence back at the default if its fix has been rewritten.

    It was the old fix that earned the confidence. One that was set in the same change stands.
    """
    is_rewritten = before.fix and not same_wording("fix", before.fix, entry.fix)
    if is_rewritten and entry.confidence == before.confidence:
        return entry._replace(confidence=DEFAULT_CONFIDENCE)
    return entry


def without_advice(entry: Entry) -> Entry:
    """The entry with its rule, cause, fixes, prevention, guards and lints in "Other versions"."""
    entry = entry._replace(title=entry.name)
    for key in ("rule", "cause", "fix", "prevention"):
        entry = with_wording(entry, key, "")
    versions = [other_version("fix", fix) for fix in entry.alternatives]
    versions += [other_version("guard", to_text(guard)) for guard in entry.guards]
    versions += [other_version("old lint", json.dumps(lint, default=str)) for lint in entry.lint]
    kept = distinct((*entry.other_versions, *versions))
    entry = entry._replace(lint=(), proved_lints=())
    return entry._replace(alternatives=(), guards=(), outcome="", other_versions=kept)


def renews(withdrawn: Entry, reported: Entry) -> bool:
    """Whether a report gives a withdrawn entry new advice, and not the withdrawn advice again."""
    if withdrawn.archive_reason == "undone":  # taken back, but never judged wrong
        return True
    if reported.fix:
        return not same_wording("fix", withdrawn.fix, reported.fix)
    return rule_differs(withdrawn._replace(rule=withdrawn.advice), reported)


def standing_fixes(entry: Entry) -> list[str]:
    """The entry's fix and then its alternatives, without those that were reported to have failed.

    A withdrawn entry has none.
    """
    fixes = [fix for fix in (entry.fix, *entry.alternatives) if fix.strip()]
    failed = {entry.fix} if entry.outcome == "failure" else set()
    for event in in_force(entry.history):
        if event.kind == "failed":
            tried = event.details.get("tried", "")
            failed |= {fix for fix in fixes if same_wording("fix", fix, tried)}
        elif event.kind == "bettered":
            failed.discard(event.details.get("fix", ""))
        elif event.kind == "worked" and failed.issuperset(fixes):  # no other can be meant
            failed.discard(entry.fix)
    return [] if entry.is_withdrawn else [fix for fix in fixes if fix not in failed]


def with_a_rule(entry: Entry) -> Entry:
    """The entry for a list of rules. If it has only a title and a fix, its rule is "title → fix".

    A title such as "pytest found no test database" would tell an agent nothing by itself.
    """
    fixes = [] if entry.rule or re.match(_COMMANDING, entry.title) else standing_fixes(entry)
    return entry._replace(rule=f"{entry.title} → {fixes[0]}") if fixes else entry


# Whether two rules are opposites


class _Clause(NamedTuple):
    is_negative: bool
    said: list[str]  # every word, in order
    subject: set[str]  # the stems of those that say what it is about
    numbers: list[str]
    arguments: set[frozenset[str]]  # the subject of what each call in it is given


def contradict(one: Entry, other: Entry, *, loosely: bool = False) -> bool:
    """Whether two entries give opposite advice; with `loosely`, whether they might.

    An entry without a rule advises only if its title is a command, such as "Never force-push".
    """
    advises = all(entry.rule or re.match(_COMMANDING, entry.title) for entry in (one, other))
    return advises and are_opposite(one.advice, other.advice, loosely=loosely)


def are_opposite(one: str, other: str, *, loosely: bool = False) -> bool:
    """Whether following one rule breaks the other; with `loosely`, whether it might."""
    ours, theirs = _clauses(one), _clauses(other)
    if not ours or not theirs:
        return False
    return _choose_crosswise(ours, theirs) or any(
        _clash(*pair, loosely) for pair in _counterparts(ours, theirs)
    )


def subject_of(rule: str) -> set[str]:
    """The stems of the words that say what a rule is about, whichever side it takes."""
    return {word for clause in _clauses(rule) for word in clause.subject}


@lru_cache(maxsize=50_000)
def _clauses(rule: str) -> list[_Clause]:
    """A rule's clauses, without its reasons: "Prefer A to B" gives "prefer a" and "not b"."""
    text = re.sub("['\u2019`]", "", rule[:_LONGEST_RULE].casefold())
    text = re.sub(r"\b(?:(?:dont|do not|never) forget|no matter)\b", "", re.sub(_REASON, "", text))
    text = re.sub(r"(\b(?:prefer|favou?r|choose)\b[^.;]*?) (?:over|to) ", r"\1, not ", text)
    text = re.sub(r"(\buse\b[^.;,]*?\w) (?:not|over) ", r"\1, not ", text)
    text = re.sub(r"(?<![\w-])--no-", "no --", re.sub(_REJECTING, ", not ", text))
    # A call's brackets and commas end no clause. Braces mark its arguments from here on.
    text = re.sub(_CALL, lambda call: "{" + re.sub(_CLAUSE_END, " ", call[1]) + "}", text)
    clauses = []
    for part in re.split(_CLAUSE_END, text):
        said = re.findall(_WORD, part)
        numbers = [word.lstrip("v") for word in said if re.match(r"v?\d", word)]
        is_negative = sum(word in _NEGATIONS for word in said) % 2 == 1
        if (subject := _subject(said)) or numbers:
            given = re.findall(r"\w\{(.*?)\}", part)
            arguments = {frozenset(_subject(re.findall(_WORD, each))) for each in given}
            clauses.append(_Clause(is_negative, said, subject, numbers, arguments))
    return clauses


def _subject(words: list[str]) -> set[str]:
    telling = (word for word in words if word not in _FILLERS and word not in _NEGATIONS)
    return {_stem(word) for word in telling if not re.match(r"v?\d", word)}


def _stem(word: str) -> str:
    """The word without an ending such as -ing or -s.

    It keeps -ed, since "squashed migrations" reports a mistake, and "squash migrations" is a rule.
    """
    word = re.sub(r"(?<=\w{3})(?:ing|ies|es|(?<!s)s|e|y)$", "", word)
    return re.sub(r"(\w)\1$", r"\1", word).removesuffix("y")


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / max(len(one | other), 1)


def _choose_crosswise(ours: list[_Clause], theirs: list[_Clause]) -> bool:
    """Whether each rule wants what the other rejects: "use A, not B" and "use B, not A"."""
    (wanted, rejected), (their_wanted, their_rejected) = _sides(ours), _sides(theirs)
    is_one_matter = _overlap(wanted | rejected, their_wanted | their_rejected) >= 0.5
    return is_one_matter and bool(wanted & their_rejected and rejected & their_wanted)


def _sides(clauses: list[_Clause]) -> tuple[set[str], set[str]]:
    """The words that a rule only asks for, and those that it only rejects."""
    wanted, rejected = set[str](), set[str]()
    for clause in clauses:
        (rejected if clause.is_negative else wanted).update(clause.subject, clause.numbers)
    return wanted - rejected, rejected - wanted


def _counterparts(ours: list[_Clause], theirs: list[_Clause]) -> Iterator[tuple[_Clause, _Clause]]:
    """The pairs of clauses in which each is the nearest to the other."""

    def nearest(clause: _Clause, others: list[_Clause]) -> _Clause:
        def closeness(other: _Clause) -> tuple[float, bool]:
            words = ({*each.subject, *each.numbers} for each in (clause, other))
            return _overlap(*words), other.is_negative == clause.is_negative

        return max(others, key=closeness)

    if _overlap(*({w for clause in rule for w in clause.subject} for rule in (ours, theirs))) > 0.2:
        for clause in ours:
            if nearest(other := nearest(clause, theirs), ours) is clause:
                yield clause, other


def _clash(one: _Clause, other: _Clause, loosely: bool) -> bool:
    """Whether two clauses have one subject, and ask for different numbers or opposite things.

    A negation, an antonym and a change of order each reverse the sense, so two of them cancel out.
    """
    if one.arguments and other.arguments and one.arguments.isdisjoint(other.arguments):
        return False  # "never now()" says nothing of now(UTC)
    flips = (one.is_negative != other.is_negative) + _are_swapped(one.said, other.said)
    ours, theirs = one.subject, other.subject
    only_ours, only_theirs = {*one.said} - {*other.said}, {*other.said} - {*one.said}
    antonyms = [(only_ours & a, only_theirs & b) for p in _ANTONYMS for a, b in (p, p[::-1])]
    antonyms += [({word}, only_theirs & {f"un{word}"}) for word in only_ours]  # pin and unpin
    antonyms += [(only_ours & {f"un{word}"}, {word}) for word in only_theirs]
    for our_words, their_words in filter(all, antonyms):
        flips += 1
        both = _subject([*our_words, *their_words])
        ours, theirs = ours | both, theirs | both
    # With a word of its own on each side, "never by hand" agrees with "always through CI".
    is_narrower = ours <= theirs or theirs <= ours
    if _overlap(ours, theirs) < (0.5 if is_narrower or loosely else 0.7):
        return False
    if one.numbers and other.numbers and sorted(one.numbers) != sorted(other.numbers):
        # Two versions cannot both be used, but both can be avoided.
        is_demand = not one.is_negative or not _LIMITING.isdisjoint(one.said)
        return loosely or (is_narrower and is_demand and one.is_negative == other.is_negative)
    return flips % 2 == 1


def _are_swapped(one: list[str], other: list[str]) -> bool:
    """Whether "A before B" has become "B before A"."""
    halves = [
        (_subject(said[:at]), _subject(said[at + 1 :]))
        for said in (one, other)
        for at in [at for at, word in enumerate(said) if word in _ORDERING][-1:]
    ]
    if len(halves) < 2:
        return False
    (first, second), (their_first, their_second) = halves
    return bool((first - second) & their_second and (second - first) & their_first)
