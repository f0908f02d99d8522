"""Remove secrets, judged by the shape of the value so that prose, hashes and UUIDs stay."""

from __future__ import annotations

import re

TYPE_CHECKING = False  # hooks run this module, and cannot afford `typing`
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MARK = "[REDACTED]"

# Each row: literals, one of which the lower-cased text must hold, and the pattern of the token.
_TOKENS: tuple[tuple[tuple[str, ...], str], ...] = (
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{20,}"),
    (("github_pat_",), r"github_pat_\w{20,}"),
    (("glpat-", "glrt-", "gldt-"), r"gl(?:pat|rt|dt)-[\w.-]{18,}\w"),
    (("sk-",), r"sk-(?:(?:ant|proj|svcacct|or)-[\w-]{20,}|[A-Za-z0-9]{20,})"),
    (("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    (("akia", "asia"), r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    (("aiza", "ya29.", "gocspx-"), r"(?:AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,})"),
    (("xox", "xapp-"), r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}"),
    (("npm_", "hf_", "gsk_", "xai-"), r"(?:npm_|hf_|gsk_|xai-)[A-Za-z0-9]{30,}"),
    (("pypi-",), r"pypi-Ag[\w-]{30,}"),
    (("sg.",), r"SG\.[\w-]{16,64}\.[\w-]{16,}"),
    (("fm1", "fm2_", "fo1_"), r"f(?:m1[ar]|m2|o1)_[\w+/=-]{20,}"),
    (("_v1_", "dckr_pat_"), r"(?:do[opr]_v1_[a-f0-9]{40,}|dckr_pat_[\w-]{20,})"),
    (("shp", "sbp_", "lin_api_"), r"(?:shp(?:at|ca|pa|ss)|sbp|lin_api)_[A-Za-z0-9]{30,}"),
    (("hvs.", "sntry", "glsa_"), r"(?:hvs\.|sntry[su]_|glsa_)[\w+/=-]{24,}"),
    (("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{40,}"),
    (("eyj",), r"eyJ[\w-]{8,600}+\.[\w-]{8,}+\.[\w-]*"),
)
# A token starts a word, or follows a JSON-escaped line break or a URL-escaped character.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"

_PRIVATE_KEY = (
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?:(?:[^-]|-(?!----)){0,20000}+-----END [A-Z0-9 ]{0,50}-----"
    r"|(?:(?:\s|\\[nr]){1,40}+[A-Za-z0-9+/=]{16,}+)++)"  # a key whose end was cut off
)
_NAME = (
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|key(?:_base)?|auth|sig(?:nature)?)"
)
_VALUE = (
    r"""(?P<value>(?<=")[^"\n\\]{1,500}+(?=\\?")|(?<=')[^'\n]{1,500}+(?=')"""
    r"""|[^\s"'`&;,\\]{1,4000}+(?:[&;,](?![\w.-]{1,60}=)[^\s"'`&;,\\]{1,200}+){0,8})"""
)
_ASSIGNMENT = (
    rf"(?<![\w.-])(?P<name>[\w.-]{{0,60}}?{_NAME})(?P<suffix>(?-i:_[A-Z0-9_]{{1,30}}))?"
    rf"(?:\\?[\"'])?\]?"
    rf"(?P<sign>[ \t]{{0,8}}(?::=|=>|=(?!=)|:(?!:))[ \t]{{0,8}}|[ \t])"
    rf"(?P<quote>\\?[\"'])?{_VALUE}"
)
_PASSWORD_NAME = r"pass(?:word|wd|phrase)$|[a-z][_.-](?:pass|pwd)$|secret$"
_TOKEN_NAME = (
    r"(?:token|credentials?|_auth|key_base|(?:api|secret|access|private|signing|encryption|master"
    r"|account|license|auth|service|app|client|deploy|admin|role)[_.-]?key)$"
)
# DB_PASSWORD_PROD holds a secret; DB_PASSWORD_FILE says something about one.
_ABOUT_A_SECRET = (
    r"_(?:URL|URI|FILE|PATH|DIR|NAME|ID|ARN|TYPE|HEADER|ENDPOINT|PREFIX|ENV|VAR|FIELD|TTL|LENGTH"
    r"|EXPIR\w*|TIMEOUT|LIMIT|COUNT|SIZE|ALGORITHM|POLICY|MODE|METHOD|PROVIDER|ENABLED|REQUIRED)"
)
_PLACEHOLDER = (
    r"[$<{%(\[*]|\.\.\.|…|(?:x+|true|false|null|none|nil|undefined|yes|no|required|string|str"
    r"|include|omit|same-origin|inherit)\W*$|your[_-]|(?:process|os|env|self|config|settings)\."
    r"|[a-z_.]+[(\[]|~?\.{0,2}/[a-z._]+/"
)

# Each row: literals, and a pattern whose group `value` is the secret.
_IN_CONTEXT: tuple[tuple[tuple[str, ...], str], ...] = (
    (("://",), r"://[^\s:/@]{0,200}+:(?!\d{1,5}/)(?P<value>[^\s?]{1,200})@(?=[\w\[])"),
    (("://",), r"://[\w.-]{1,60}+:(?!\d{1,5}[/?])(?P<value>[^\s/@]{1,200}+)@(?=[\w\[])"),
    (
        ("</",),
        r"(?i)<\w{0,30}(?:password|passphrase|secret|token|apikey)>(?P<value>[^<\s]{3,200}+)</",
    ),
    (("://",), r"://(?P<value>[\w-]{32,200}+)@"),
    (
        ("authorization",),
        r"""(?i)authorization\\?["']?\]? ?[:=] {0,8}\\?["']?"""
        r"(?:(?:bearer|basic|token|bot|apikey) +|(?=[^\s\d]{0,40}\d))(?P<value>[\w.~+/=:-]{8,})",
    ),
    (("bearer ",), r"(?i)\bbearer (?=[a-z_.-]{0,60}\d)(?P<value>[\w.~+/=-]{16,})"),
    (("cookie:",), r"""(?i)\bcookie: ?[\w.-]{1,60}=(?P<value>[^\n"'\\]{12,})"""),
    (("curl",), r"""(?<!\S)(?:-u|--user) ["']?[^\s:]{1,100}:(?!\d+\b)(?P<value>[^\s"']{3,})"""),
    (("mysql", "mariadb"), r"(?:mysql|mariadb)[^\n]{0,100}? -p(?P<value>[^\s\d]\S{3,})"),
    (("login", "sshpass"), r"(?: login[^\n]{0,100}?|sshpass) -p (?P<value>\S{4,})"),
    (("hooks.slack.com",), r"hooks\.slack\.com/services/(?P<value>[\w/]{20,})"),
    (("/api/webhooks/",), r"/api/webhooks/\d{5,25}/(?P<value>[\w-]{20,})"),
)
_NAME_LITERALS = ("pass", "pwd", "secret", "token", "credential", "key", "auth", "sig")
_LITERALS = (*(word for row, _ in (*_TOKENS, *_IN_CONTEXT) for word in row), *_NAME_LITERALS)


def redact(text: str) -> str:
    """The text with each secret replaced by a mark. Redacting twice changes nothing."""
    lowered = text.lower()
    found = {literal for literal in _LITERALS if literal in lowered} if len(text) > 7 else set()
    if not found:
        return text
    text = redact_private_keys(text)
    for literals, token in _TOKENS:
        if found.intersection(literals):
            text = re.sub(_WORD_START + token, MARK, text, flags=re.ASCII)
    for literals, pattern in _IN_CONTEXT:
        if found.intersection(literals):
            text = _hide_values(pattern, text, lambda match: _is_literal(match["value"]))
    if found.intersection(_NAME_LITERALS) and any(sign in text for sign in ("=", ":", "--", "_")):
        text = _hide_values("(?i)" + _ASSIGNMENT, text, _assigns_a_secret)
    return text


def redact_private_keys(text: str) -> str:
    """The one secret that spans lines, and so must go before a text is cut down."""
    return re.sub(_PRIVATE_KEY, MARK, text) if "PRIVATE KEY" in text else text


def redact_all(value: Any) -> Any:
    """Redact every string in a JSON-like value, and values that sit under a secret's name."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {redact(str(key)): _redact_under(key, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact_all(item) for item in value]
    return value


def _redact_under(key: object, value: Any) -> Any:
    if isinstance(value, str) and any(map(str(key).lower().__contains__, _NAME_LITERALS)):
        pair = f'{key}: "{value}"'
        if redact(pair) == f'{key}: "{MARK}"':
            return MARK
    return redact_all(value)


def _hide_values(pattern: str, text: str, is_secret: Callable[[re.Match[str]], bool]) -> str:
    compiled, parts, kept_from, position = re.compile(pattern), [], 0, 0
    while match := compiled.search(text, position):
        if is_secret(match):
            parts += [text[kept_from : match.start("value")], MARK]
            kept_from = position = match.end("value")
        else:  # a harmless value may hold a secret of its own: `key: PASSWORD=...`
            position = max(match.start("value"), match.end("value") - 600)
    return "".join(parts) + text[kept_from:]


def _is_literal(value: str) -> bool:
    return not re.match(_PLACEHOLDER, value[:200], re.IGNORECASE)


def _looks_random(value: str, length: int) -> bool:
    has_digit = any(map(str.isdigit, value)) and not value.isdigit()
    return len(value) >= length and has_digit and " " not in value and "://" not in value


def _assigns_a_secret(match: re.Match[str]) -> bool:
    written, sign, value = match["name"], match["sign"], match["value"]
    name = written.lower()
    if not _is_literal(value) or (match["suffix"] and re.search(_ABOUT_A_SECRET, match["suffix"])):
        return False
    if sign.isspace() and not (name.startswith("--") or ("_" in name and _looks_random(value, 8))):
        return False  # prose, unless it is `--password X` or `ENV DB_PASSWORD X`
    if value.lower().strip(").") == name.lstrip("-"):  # passing a variable: connect(token=token)
        return False
    is_setting = sign == "=" and (written.isupper() or name.startswith("--"))
    if (
        re.search(_PASSWORD_NAME, name)
        or (name == "pwd" and "/" not in value)
        or (is_setting and name == "pass")
    ):
        is_exact = sign == "=" or bool(match["quote"]) or written.isupper()
        return len(value) >= 3 and (is_exact or _looks_random(value, 6))
    if re.search(_TOKEN_NAME, name):
        is_exact = is_setting or (bool(match["quote"]) and name != "token" and " " not in value)
        return len(value) >= 6 and (is_exact or _looks_random(value, 8))
    if name.endswith(("cache_key", "public_key", "idempotency_key")):
        return False
    is_signature = sign == "=" and name.endswith(("sig", "signature"))
    return (is_signature or (is_setting and name.rpartition("_")[2] == "key")) and _looks_random(
        value, 16
    )
