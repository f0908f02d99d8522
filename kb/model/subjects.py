"""The subjects of kb's commits: a template such as `chore(kb): {change}`, fitted to a history."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kb.core.errors import InvalidData

DEFAULT = "kb: {change}"
_LONGEST_SUBJECT = 72  # the strictest limit that hooks commonly set
_LONGEST_TEMPLATE = 48  # which leaves room for the changes that sync looks for
_PLACE = r"\{[cC]hange\}"
_CONVENTIONAL = (
    r"(?i:feat|fix|chore|docs|style|refactor|perf|test|build|ci|revert)(\(.+?\))?!?: (.)"
)
_STYLES = {
    r"\[[^\]]+\] ": "[kb] {change}",
    r":\w+: ": ":memo: kb: {change}",
    "[\u2600-\u2bff\U0001f300-\U0001faff]": "\U0001f4dd kb: {change}",
}
_USUAL = (DEFAULT, "chore(kb): {change}", "chore: kb {change}", "docs: kb {change}", "{Change}")


def check_template(template: str) -> str:
    rest, places = re.subn(_PLACE, "", template)
    # git drops a line that starts with #, if it is told to clean messages up.
    is_plain = rest.isprintable() and not {"{", "}"} & set(rest) and not template.startswith("#")
    if places != 1 or not is_plain or len(template) > _LONGEST_TEMPLATE:
        raise InvalidData(
            f"{template[:60]!r} is not a subject.",
            f"Write a line of at most {_LONGEST_TEMPLATE} characters with {{change}} in it once, "
            'such as "chore(kb): {change}".',
        )
    return template


def shortened(change: str, template: str) -> str:
    """The change, in the room that a template leaves. Ids go first: a prefix still names one."""
    room, words = _LONGEST_SUBJECT - len(subject(template, "")), change.split()
    while len(" ".join(words)) > room and "-" in (longest := max(words, key=len))[1:]:
        words[words.index(longest)] = longest.rpartition("-")[0]
    return " ".join(words)[:room].rstrip()


def subject(template: str, change: str) -> str:
    capitalised = change[:1].upper() + change[1:]
    return re.sub(_PLACE, lambda place: change if place[0].islower() else capitalised, template)


def templates_for(history: Sequence[str]) -> list[str]:
    """The templates to try among these subjects, the one that is most like them first."""
    return list(dict.fromkeys([_most_like(history), *_USUAL]))


def _most_like(history: Sequence[str]) -> str:
    def are_most(part: Sequence[object], whole: Sequence[object]) -> bool:
        return 2 * len(part) > len(whole)

    conventional = [found for line in history if (found := re.match(_CONVENTIONAL, line))]
    if are_most(conventional, history):
        has_scopes = any(found[1] for found in conventional)
        if are_most([found for found in conventional if found[2].isupper()], conventional):
            return "chore(kb): {Change}" if has_scopes else "chore: {Change} in kb"
        return "chore(kb): {change}" if has_scopes else "chore: kb {change}"
    for pattern, template in _STYLES.items():
        if are_most([line for line in history if re.match(pattern, line)], history):
            return template
    return DEFAULT
