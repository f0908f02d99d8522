"""Which of an entry's advice still stands, and how new advice takes the place of old."""

from __future__ import annotations

from kb.model.contradiction import are_opposite, contradict
from kb.model.entry import Entry
from kb.model.events import DEFAULT_CONFIDENCE, in_force
from kb.model.merge import distinct, other_version, same_wording
from kb.model.values import to_text


def rule_differs(known: Entry, reported: Entry) -> bool:
    """Whether a report of a known mistake advises something else. A first rule only adds."""
    if not reported.rule:
        return contradict(known, reported)
    if not known.rule or (known.draft and not known.is_withdrawn):
        return False
    is_same = same_wording("rule", known.rule, reported.rule)
    return not is_same or are_opposite(known.rule, reported.rule)


def with_wording(entry: Entry, key: str, text: str) -> Entry:
    """Give a key a new text, and keep the old one under "Other versions"."""
    old = getattr(entry, key)
    versions = (*entry.other_versions, *([other_version(key, old)] if old else []))
    kept = distinct(version for version in versions if version != other_version(key, text))
    return entry._replace(**{key: text}, other_versions=kept)  # type: ignore[arg-type]


def with_confidence_for_its_fix(entry: Entry, before: Entry) -> Entry:
    """The entry with a new one's confidence if its fix was rewritten: the old fix earned the rest.

    A confidence that was set in the same change stands.
    """
    is_rewritten = before.fix and not same_wording("fix", before.fix, entry.fix)
    if is_rewritten and entry.confidence == before.confidence:
        return entry._replace(confidence=DEFAULT_CONFIDENCE)
    return entry


def without_advice(entry: Entry) -> Entry:
    """The mistake alone, with all that it advised moved to "Other versions"."""
    entry = entry._replace(title=entry.name)
    for key in ("rule", "cause", "fix", "prevention"):
        entry = with_wording(entry, key, "")
    versions = [other_version("fix", fix) for fix in entry.alternatives]
    versions += [other_version("guard", to_text(guard)) for guard in entry.guards]
    kept = distinct((*entry.other_versions, *versions))
    return entry._replace(alternatives=(), guards=(), outcome="", other_versions=kept)


def renews(withdrawn: Entry, reported: Entry) -> bool:
    """Whether a report gives a withdrawn entry new advice, rather than the old again."""
    if withdrawn.archive_reason == "undone":  # taken back, but never judged wrong
        return True
    if reported.fix:
        return not same_wording("fix", withdrawn.fix, reported.fix)
    return rule_differs(withdrawn._replace(rule=withdrawn.advice), reported)


def standing_fixes(entry: Entry) -> list[str]:
    """The fix and then its alternatives, but for those that were reported as failed."""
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
