"""What is private on this machine: the secrets in its environment, and people's personal data.

The secrets are the values of variables and `.env*` files. They belong to the process and not to one
request, so that no write can forget to ask for them. Each request adds those of its own variables
and project, the first time that text is redacted.

Personal data is e-mail addresses, card numbers and home folders in a tool's output.
"""

from __future__ import annotations

import _thread
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote, quote_plus, unquote

from kb.core.environment import NEW_REQUESTS, Environment
from kb.core.files import read_or_empty
from kb.core.project import ancestors, main_worktree, repository_root
from kb.core.text import decode
from kb.redact.names import SHORTEST, is_plainly_random, kind_of_name
from kb.redact.shapes import url_passwords
from kb.redact.values import MARK, NAME_CUES, Span, has_cue, is_placeholder, is_worded

_SHORTEST_VALUE = 6
_LONGEST_WORD = 13  # "administrator"; a longer run of letters is a passphrase
_SHORTEST_OPAQUE = 20
_MOST_FOLDERS = 100
_MOST_BYTES = 1_000_000
_EXAMPLES = (".example", ".sample", ".template", ".dist")
_FILE_OF_SECRETS = (
    r"(?i)(^|/)(\.env(?!\.(example|sample|template)$)(\..*|rc)?|\.(npm|net|pypi)rc|\.htpasswd"
    r"|\.pgpass|id_(rsa|dsa|ecdsa|ed25519)|\.?(credentials|secrets?)(\.(json|ya?ml|toml|ini))?)$"
    r"|\.(env|pem|key|p12|pfx|jks|keystore|tfstate|tfvars)$"
)
_ASSIGNMENT = (
    r"(?m)^[ \t]*+(?:#[ \t]*+)?(?:export[ \t]++)?([\w.-]++)[ \t]*+[=:][ \t]*+"
    r"""(?:"((?:\\.|[^"\\])*+)"|'([^']*+)'|([^\r\n]*+))"""
)

_values: frozenset[str] = frozenset()
_reading = _thread.allocate_lock()  # a server answers on several threads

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


# Secrets in the environment


def known_values() -> frozenset[str]:
    """The secret values in the variables and `.env*` files of every request that was served."""
    global _values
    with _reading:
        while NEW_REQUESTS:
            with suppress(OSError):  # its folder has been deleted
                _values |= _secrets_of(NEW_REQUESTS.popitem()[1])
    return _values


def is_meant_for_secrets(path: str) -> bool:
    """Whether a file's name, such as `.env` or `tls.key`, says that no line of it may be quoted."""
    return bool(re.search(_FILE_OF_SECRETS, path))


def places_of(values: frozenset[str], text: str) -> Iterator[Span]:
    """The spans at which these values stand in a text.

    A short value does not count inside a longer word.
    """
    for value in values:
        start = text.find(value)
        while start >= 0:
            end = start + len(value)
            is_after_an_option = text[max(start - 2, 0) : start].startswith("-")  # `-phunter2`
            begins = is_after_an_option or not text[start - 1 : start].isalnum()
            if len(value) > _LONGEST_WORD or (begins and not text[end : end + 1].isalnum()):
                yield start, end
            start = text.find(value, end)


def _secrets_of(env: Environment) -> set[str]:
    in_files = [pair for path in _env_files(env.cwd) for pair in _assignments(path)]
    settings = [*env.variables.items(), *in_files]
    secrets = {value for name, value in settings if _is_secret(name, value)}
    # A project keeps few long random strings in such a file that are not credentials.
    secrets |= {value for _, value in in_files if _is_opaque(value)}
    secrets |= {value[slice(*span)] for _, value in settings for span in url_passwords(value)}
    # In development a password is often just the name of the project, its database or its user.
    names = {value for name, value in settings if name.endswith(("USER", "NAME", "DB"))}
    names = {name for name in names if is_worded(name)} | {*env.cwd.split(os.sep)}
    return {form for value in secrets - names if _stands_out(value) for form in _spellings(value)}


def _is_secret(name: str, value: str) -> bool:
    kind = kind_of_name(name) if has_cue(name.lower(), NAME_CUES) else ""
    if not kind:
        return _is_opaque(value) and is_plainly_random(value)
    # TOKEN_ISSUER=acme.example is about a secret, though its name does not say so.
    may_be_words = re.search(r"(?i)(?:key|token|secret)$|pass|pw", name)
    return len(value) >= SHORTEST[kind] and bool(may_be_words or not is_worded(value))


def _is_opaque(value: str) -> bool:
    is_one_run = len(value) >= _SHORTEST_OPAQUE and re.fullmatch(r"[\w+=-]+", value)
    return bool(is_one_run) and not is_worded(value)


def _stands_out(value: str) -> bool:
    """Whether the value is unlike ordinary text. Masking `postgres` everywhere would do harm."""
    is_a_word = len(value) <= _LONGEST_WORD and re.fullmatch(r"[A-Z]?[a-z]+|[A-Z]+", value)
    is_a_path = os.path.isabs(value) and os.path.exists(value)
    return not (len(value) < _SHORTEST_VALUE or is_a_word or is_a_path or is_placeholder(value))


def _spellings(value: str) -> set[str]:
    """The value as it is, and as a URL, a JSON string or a shell would have it."""
    escaped = (re.sub(special, r"\\\g<0>", value) for special in (r'["\\]', r"[^\w./:@%+=,-]"))
    in_urls = (encode(value, safe="", errors="replace") for encode in (quote, quote_plus))
    return {value, *escaped, *in_urls, *filter(_stands_out, [unquote(value)])}


def _env_files(cwd: str) -> Iterator[str]:
    """Those of the working folder and above it, then the repository's, nearest its top first."""
    root = repository_root(cwd)
    above = ancestors(cwd)
    folders = [*above[: above.index(root) + 1], main_worktree(root)] if root else [cwd]
    folders = list(dict.fromkeys(folders))
    for folder in folders:  # which grows, as in a breadth-first search
        with suppress(OSError), os.scandir(folder) as children:
            for child in children:
                if child.name.startswith(".env") or child.name.endswith(".env"):
                    # A password manager may put a pipe here, and reading that would wait.
                    if child.is_file() and not child.name.endswith(_EXAMPLES):
                        yield child.path
                elif root and len(folders) < _MOST_FOLDERS and child.is_dir():
                    is_skipped = child.name.startswith((".", "node_modules"))
                    if not is_skipped and child.path not in folders:
                        folders.append(child.path)


def _assignments(path: str) -> Iterator[tuple[str, str]]:
    """Each name and value in a file, even on a line that is commented out."""
    text = decode(read_or_empty(path, _MOST_BYTES), errors="replace")
    for name, double, single, bare in re.findall(_ASSIGNMENT, text):
        unescaped = re.sub(r"""\\(["\\$])""", r"\1", double)
        yield name, unescaped or single or bare.partition(" #")[0].strip()


# Personal data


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
