"""Pure rules about an MCP call's arguments: what may be kept of them, and which change was the fix.

    failed   update_price(id="44", price="12.50")
    error    422: price must be an integer number of cents
    worked   update_price(id="44", price=1250)

Here the fix is that `price` changed. Arguments are often a customer's data, so they are masked
before they are kept. Of a personal value only the form stays: a phone number is "999-9999".
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from kb.clients.messages import Step, mapping_at
from kb.core.text import encodable, one_line
from kb.diagnose.tokens import is_common
from kb.learning.commands import CHANGED, FixStep
from kb.redact import redact, redact_all
from kb.redact.known import without_personal_data
from kb.redact.values import MARK, WORDS

Arguments = Mapping[str, str]  # each masked value as JSON, under a name such as `items[0].price`

_MOST_ARGUMENTS = 40
_MOST_ITEMS = 3  # of a list
_DEEPEST = 4
_LONGEST_VALUE = 120
_LONGEST_CALL = 300
_MOST_CHANGES = 4  # more make it another call, and not the same one mended
_SHORTEST_ECHO = 4

_PERSONAL = (
    r"\b(?:\w*name|phone|mobile|tel|fax|e?mail|address|street|city|zip|postcode|postal|birth\w*|dob"
    r"|ssn|iban|passport|card|cvc|cvv|pin|otp|salary|ip|lat\w*|lng|longitude|to|cc|bcc|customer"
    r"|recipient|patient|contact|subject|body|message|text|content|note|comment|description)s?\b"
)
_PHONE_OR_ACCOUNT = r"(?<![\w-])(?!\d{4}-\d\d-\d\d)(?:[A-Z]{2}|\+|\()?\d(?:[ ().-]{0,2}\d){8,}"
_QUOTED_IN_A_QUERY = r"(?<!\w)'[^']*'"
_PROPER_NAME = r"\b[A-Z][^\W\d_A-Z]+(?: [A-Z][^\W\d_A-Z]+)+"
_AN_ID = r"\b(?:id|uuid|guid|gid|sku|key|number|ref|sha|slug|handle|path|url|uri|cursor)s?$"
_LIKE_AN_ID = r'"(?!v\d|\d{4}-\d\d-\d\d)#?[\w-]*\d[\w-]*"'  # but no version or date
_NEW_EACH_TIME = r"\b(?:idempotency|nonce|(?:request|trace|correlation) id)\b"
# As with `--force`: fair once, perhaps, but not to be passed on to every agent.
_OVERRIDING = r"\b(?:force|skip|bypass|override|overwrite|ignore|insecure|admin|confirm\w*|dry)\b"
_ABOUT_ONE_THING = r"(?i)\b40[34]\b|not.found|no such|(?:not|n't) exist|already|forbidden"
_PASSING_FAULT = r"(?i)\b(?:429|50[0234])\b|rate.?limit|timed? ?out|unavailable|connect|try again"


def kept_of(step: Step) -> dict[str, str]:
    """A call's arguments as the inbox keeps them: flat, masked, and of a bounded size."""
    return {name: shown for name, _, shown in _arguments_of(step)}


def without_echoes(output: str, step: Step) -> str:
    """A call's error without the masked values that it repeats, as in "Bad phone: 555-0100"."""
    for _, value, shown in _arguments_of(step):
        for item in value if isinstance(value, list) else [value]:
            is_echoed = len(text := str(item)) >= _SHORTEST_ECHO and text in output
            if is_echoed and json.dumps(item, ensure_ascii=False) not in shown:
                output = re.sub(rf"(?<!\w){re.escape(text)}(?!\w)", MARK, output)
    return output


def nearest(failed: Sequence[Arguments], worked: Arguments) -> Arguments:
    """The failed call that differs least from the one that worked; the latest, of equals."""
    return min(reversed(failed), key=lambda call: len(call.items() ^ worked.items()))


def fix_between(failed: Arguments, worked: Arguments, error: str) -> list[FixStep]:
    """The changes that mended a call, or none if the later call is a retry or does other work.

    A change counts if the error names its argument or its old value. If the error names none, the
    call must be about the same thing, and differ in one value or only in types and presence.
    """
    changes = [
        FixStep(CHANGED, "", name, failed.get(name, ""), worked.get(name, ""))
        for name in {**failed, **worked}
        if failed.get(name) != worked.get(name) and not re.search(_NEW_EACH_TIME, _words(name))
    ]
    if any(re.search(_OVERRIDING, _words(change.file)) for change in changes):
        return []
    real = [change for change in changes if not _is_another_id(change, error)]
    named = [change for change in real if _is_named(change, error)]
    if real != changes:  # the call is about another thing, so its values would differ anyway
        return [each for each in named if _form(each.removed) != _form(each.added)][:_MOST_CHANGES]
    reshaped = [change for change in real if kind_of(change.removed) != kind_of(change.added)]
    if named:
        return [change for change in real if change in (*named, *reshaped)][:_MOST_CHANGES]
    is_clear = reshaped == real or (len(real) == 1 and _is_a_setting(real[0]))
    is_the_cause = len(real) <= _MOST_CHANGES and not re.search(_PASSING_FAULT, error)
    return real if is_clear and is_the_cause else []


def kind_of(value: str) -> str:
    """What a kept value is, in words that tell nothing of it: "a string" for `"12.50"`."""
    if value in ("", "true", "false", "null"):
        return value
    number = "an integer" if value.removeprefix("-").isdecimal() else "a decimal"
    return {'"': "a string", "[": "a list", "{": "an object"}.get(value[0], number)


def call_in_words(tool: str, call: Arguments, changed: Sequence[str] = ()) -> str:
    """A call as `tool(name=value, ...)`, with the `changed` arguments first."""
    names = sorted(call, key=lambda name: name not in changed)
    return one_line(f"{tool}({', '.join(f'{n}={call[n]}' for n in names)})", _LONGEST_CALL)


def as_sent(call: Arguments) -> str:
    """Kept arguments as a JSON object that a guard can be tried on.

    A guard's `items.price` is about every item, so the values of a list's items are put together.
    """
    sent: dict[str, list[Any]] = {}
    for name, value in call.items():
        with suppress(ValueError):  # it was cut short, or has a mark in it
            value = json.loads(value)
        sent.setdefault(re.sub(r"\[\d\]", "", name), []).append(value)
    return json.dumps(sent)


def fix_in_words(changes: Sequence[Sequence[str]]) -> str:
    """Each argument's name, old value and new value in words, such as "`n` from 0 to 1"."""
    return "; ".join(
        f"`{name}` from {old or 'absent'} to {new or 'absent'}" for name, old, new in changes
    )


def _arguments_of(step: Step) -> Iterator[tuple[str, Any, str]]:
    """Each argument's name, its value, and what may be kept of that."""
    return islice(_flattened(mapping_at(encodable(step.call.text)), "", 1), _MOST_ARGUMENTS)


def _flattened(given: Mapping[str, Any], above: str, depth: int) -> Iterator[tuple[str, Any, str]]:
    """The same for an object inside the arguments, whose names start with `above`."""
    label = str(given.get("name") or given.get("key"))[:_LONGEST_VALUE]
    for key, value in given.items():
        name = above + _masked_text(one_line(redact(key[:1000]), 60))
        items = value[:_MOST_ITEMS] if isinstance(value, list) else []
        if value and isinstance(value, dict) and depth < _DEEPEST:
            yield from _flattened(value, f"{name}.", depth + 1)
        elif items and all(isinstance(item, dict) for item in items) and depth < _DEEPEST:
            for at, item in enumerate(items):
                yield from _flattened(item, f"{name}[{at}].", depth + 1)
        else:  # in {"name": "DB_PASSWORD", "value": "..."}, the label says what the value is
            shown = _masked(value, f"{name}.{label}" if key == "value" else name)
            yield name, items or value, one_line(shown, _LONGEST_VALUE + len('""'))


def _masked(value: Any, name: str) -> str:
    """A value as JSON, without secrets or personal data."""
    if isinstance(value, list):
        items = ("[…]" if isinstance(item, list) else _masked(item, name) for item in value)
        return f"[{', '.join([*islice(items, _MOST_ITEMS), *['…'] * (len(value) > _MOST_ITEMS)])}]"
    if isinstance(value, dict):
        return "{…}" if value else "{}"
    if value is None or isinstance(value, bool):
        return json.dumps(value)
    text = str(value)
    if len(text) > _LONGEST_VALUE:
        return f'"({len(text)} characters)"'
    (text,) = redact_all({name.rpartition(".")[2]: text}).values()
    text = _masked_text(text)
    if re.search(_PERSONAL, _words(name)):
        text = MARK.join(map(_outline, text.split(MARK)))
    return json.dumps(text, ensure_ascii=False) if isinstance(value, str) else text


def _masked_text(text: str) -> str:
    """The text without addresses and cards. Long numbers, names and quotes keep only their form."""
    data = f"{_PHONE_OR_ACCOUNT}|{_QUOTED_IN_A_QUERY}"
    text = re.sub(data, lambda found: _outline(found[0]), without_personal_data(text))
    return re.sub(_PROPER_NAME, _unless_ordinary, text)


def _unless_ordinary(name: re.Match[str]) -> str:
    """Only the form of a name such as "Jane Roe", but all of a status such as "In Progress"."""
    is_ordinary = all(len(word) <= 2 or is_common(word) for word in name[0].lower().split())
    return name[0] if is_ordinary else _outline(name[0])


def _outline(text: str) -> str:
    """The text with a 9 for each digit, and an x or X for each letter."""
    return re.sub(r"[^\W\d_]", lambda c: "X" if c[0].isupper() else "x", re.sub(r"\d", "9", text))


def _form(value: str) -> str:
    """What two ids of one kind have in common: `"ENG-12"` and `"OPS-7"` are both `"x-x"`."""
    return re.sub(r"\w+", "x", value)


def _words(name: str) -> str:
    """A name's words, in lower case: "unit price" for `unitPrice`."""
    return " ".join(re.findall(WORDS, name)).lower()


def _is_another_id(change: FixStep, error: str) -> bool:
    """Whether a change only picks another thing of the same kind, as from order 44 to order 45."""
    if kind_of(change.removed) != kind_of(change.added):
        return False
    is_an_id = re.search(_AN_ID, _words(change.file))
    if is_an_id and not _is_named(change, error):
        return True
    may_be_one = re.fullmatch(_LIKE_AN_ID, change.removed) or re.search(_ABOUT_ONE_THING, error)
    is_alike = _form(change.removed) == _form(change.added) and " " not in change.removed
    return bool(is_an_id or may_be_one) and is_alike


def _is_a_setting(change: FixStep) -> bool:
    """Whether a change is from one word or figure to another. Prose is reworded in any retry."""
    return " " not in change.removed + change.added and not re.search(
        _PERSONAL, _words(change.file)
    )


def _is_named(change: FixStep, error: str) -> bool:
    """Whether the error names the argument, or a word of its value that is now gone."""
    gone = set(re.findall(r"\w{3,}", change.removed)) - set(re.findall(r"\w+", change.added))
    name = _words(change.file.rpartition(".")[2])
    return f" {name} " in f" {_words(error)} " or bool(gone & set(re.findall(r"\w+", error)))
