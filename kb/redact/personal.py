"""Personal data in a tool's output: e-mail addresses, card numbers and home folders."""

from __future__ import annotations

import re

from kb.core.environment import Environment
from kb.redact.values import MARK

_ADDRESS = (
    r"(?P<name>\b(?:[A-Z][a-z]{1,20} ){1,3}<)?(?<![\w.+-])(?P<user>[\w.+-]{1,64}+)(?:@|%40)"
    r"(?P<host>(?:[\w-]{1,63}+\.){1,8}[A-Za-z]{2,24})\b"
)
# A package's version, an image's scale, and a unit of systemd.
_NOT_A_HOST = r"v?\d+\.\d.*|\dx\..*|.*\.(?:service|socket|timer|js|ts|json|tgz)"
_CARD = (
    r"(?<![\w.-])(?:(?:4\d|5[1-5]|2[2-7]|35|6\d)\d\d(?:[ -]?\d{4}){3}"
    r"|3[04678]\d\d[ -]?\d{6}[ -]?\d{4,5})(?![\w-])"
)
# Not after a host or an HTTP method, where `/home/...` is a page.
_HOME = (
    r"(?:(?<![\w.~/-])|(?<=file://))(?<!GET )(?<!POST )(?:/var|/mnt/[a-z]|/[a-z])?/(?:home|Users)/"
    r"[\w@-]+(?:\.[\w@-]+)*"
    r"|\b[A-Za-z]:[\\/]+Users[\\/]+(?:[\w. -]{1,40}(?=[\\/])|[\w.-]+)"
)


def without_personal_data(text: str) -> str:
    """The text with addresses and card numbers as a mark, and each home folder as `~`.

    Masking twice changes nothing.
    """
    home = Environment(variables={}).home  # the user's own may lie anywhere
    if home.count("/") > 1:  # a container's `/` or `/app` says nothing about anyone
        text = re.sub(rf"(?<![\w.~-]){re.escape(home.rstrip('/'))}(?![\w.-])", "~", text)
    if "home/" in text or "Users" in text:
        text = re.sub(_HOME, "~", text)
    if "@" in text or "%40" in text:
        text = re.sub(_ADDRESS, _without_address, text)
    return re.sub(_CARD, lambda card: MARK if _has_check_digit(card[0]) else card[0], text)


def _without_address(match: re.Match[str]) -> str:
    """In `Jane Roe <jroe@example.com>` the name goes too, since the address shows it to be one."""
    earlier = match.string[max(match.start() - 100, 0) : match.start()]
    is_a_login = match["user"] == "git" or re.search(r"\b(?:ssh|scp|rsync) [^\n@'\"]*\Z", earlier)
    if is_a_login or re.fullmatch(_NOT_A_HOST, match["host"]):
        return match[0]
    before = match["name"] or ""
    is_a_name = any(word in match["user"].lower() for word in before.lower().split()[:-1])
    return f"<{MARK}" if is_a_name else before + MARK


def _has_check_digit(number: str) -> bool:
    """Luhn's test, which nine in ten other numbers fail."""
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
