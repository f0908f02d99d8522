"""Remove secrets, known by their own shape or by the name or command that they are given to.

Each finder yields the spans of one kind of secret. Hooks run this module, so a pattern is compiled
only when the text holds one of its cues. Every search reads a bounded stretch or consumes what it
reads, which keeps the time linear.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import namedtuple

from kb.model.text import INVISIBLE

TYPE_CHECKING = False  # hooks run this module, and cannot afford `typing`
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any

    Span = tuple[int, int]

MARK = "[REDACTED]"
_MAX_PASSES = 5


def redact(text: str) -> str:
    """The text with each secret replaced by a mark. Redacting twice changes nothing."""
    # A mark can change how its neighbours read, so look again until nothing is found.
    for _ in range(_MAX_PASSES):
        spans = secret_spans(text)
        if not spans:
            break
        text = _marked(text, spans)
    return text


def redact_private_keys(text: str) -> str:
    """Only the private keys, which is quick enough for a text of any size."""
    return _marked(text, _merged(_private_keys(text)))


def redact_all(value: Any) -> Any:
    """Redact every string in a JSON-like value, and values that sit under a secret's name."""
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        label = value.get("name") or value.get("key")  # {"name": "DB_PASSWORD", "value": "..."}
        return {
            redact(str(key)): _redact_under(str(label if key == "value" else key), item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [redact_all(item) for item in value]
    return value


def secret_spans(text: str) -> list[Span]:
    """Where the secrets are, in order."""
    if len(text) < len("pwd=abc"):
        return []
    hidden = _hidden_spans(text)
    if not hidden:
        return _merged(_find_all(text))
    # An escape may sit inside a token, or be all that parts it from the word before.
    return _merged([*_find_all_without(text, hidden), *_tokens(text, text.lower())])


def _redact_under(name: str, value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_redact_under(name, item) for item in value]
    if isinstance(value, str) and "\n" not in value and _has_cue(name.lower(), _NAME_CUES):
        kind = _kind_of_name(name)
        if kind and _is_assigned_secret(name, kind, value, _STATED, is_quoted=True):
            return MARK
    return redact_all(value)


def _find_all(text: str) -> Iterator[Span]:
    lowered = text.replace("İ", "I").lower()  # that one letter would grow, and shift positions
    yield from _private_keys(text)
    yield from _tokens(text, lowered)
    yield from _url_passwords(text)
    yield from _in_fixed_places(text, lowered)
    yield from _arguments(text, lowered)
    yield from _assignments(text, lowered)


def _has_cue(text: str, cues: Iterable[str]) -> bool:
    return any(map(text.__contains__, cues))


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _marked(text: str, spans: list[Span], mark: str = MARK) -> str:
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return mark.join([*kept, text[position:]])


# Colour codes and invisible characters

# Logs also spell the escape character out, and pastes lose it.
_COLOUR = (
    r"(?:\x1b|\\u001[bB]|\\x1[bB]|\\0?33|\\e|\^\[|␛|\ufffd)\[[0-9;?]{0,40}[A-Za-z]|\x1b\([A-Z0-9]"
    r"|\[\d{1,2}(?:;\d{1,3}){0,4}m(?!s?\])"
)


def _hidden_spans(text: str) -> list[Span]:
    is_printable = text.replace("\n", "").replace("\r", "").replace("\t", "").isprintable()
    if is_printable and not ("[" in text and re.search(r"\[[\d;]{0,40}m", text)):
        return []
    pattern = _COLOUR if is_printable else rf"{_COLOUR}|(?!\r){INVISIBLE}"
    return [match.span() for match in re.finditer(pattern, text)]


def _find_all_without(text: str, hidden: list[Span]) -> Iterator[Span]:
    """The secrets in the text as a terminal shows it, as spans of the text itself."""
    gaps, shifts = [], [0]
    for start, end in hidden:
        gaps.append(start - shifts[-1])
        shifts.append(shifts[-1] + end - start)
    for start, end in _find_all(_marked(text, hidden, "")):
        yield start + shifts[bisect_right(gaps, start)], end + shifts[bisect_left(gaps, end)]


# Secrets with a shape of their own

# Each row: cues, one of which the lower-cased text must hold, and the pattern of the token.
_TOKENS: tuple[tuple[tuple[str, ...], str], ...] = (
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"gh[pousr]_[A-Za-z0-9]{20,}"),
    (("github_pat_",), r"github_pat_\w{20,}"),
    (("glpat-", "glrt-", "gldt-", "glptt-", "glcbt-"), r"gl(?:pat|rt|dt|ptt|cbt)-[\w.-]{19,}"),
    (("sk-",), r"sk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{20,}|[A-Za-z0-9]{20,})"),
    (("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    (("akia", "asia"), r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    (("aiza", "ya29.", "gocspx-"), r"(?:AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,})"),
    (("xox", "xapp-"), r"(?:xox[abcdeoprs]|xapp)-[A-Za-z0-9-]{10,}"),
    (("npm_", "hf_", "gsk_", "xai-"), r"(?:npm_|hf_|gsk_|xai-)[A-Za-z0-9]{30,}"),
    (("r8_", "pplx-", "dapi", "ntn_"), r"(?:r8_|pplx-|dapi(?=[a-f0-9]{32})|ntn_)[A-Za-z0-9]{30,}"),
    (("pypi-", "rubygems_"), r"(?:pypi-Ag[\w-]{30,}|rubygems_[a-f0-9]{40,})"),
    (("sg.",), r"SG\.[\w-]{16,64}\.[\w-]{16,}"),
    (("fm1", "fm2_", "fo1_"), r"f(?:m1[ar]|m2|o1)_[\w+/=-]{20,}"),
    (("_v1_", "dckr_pat_"), r"(?:do[opr]_v1_[a-f0-9]{40,}|dckr_pat_[\w-]{20,})"),
    (("shp", "sbp_", "lin_api_"), r"(?:shp(?:at|ca|pa|ss)|sbp|lin_api)_[A-Za-z0-9]{30,}"),
    (("hvs.", "sntry", "glsa_"), r"(?:hvs\.|sntry[su]_|glsa_)[\w+/=-]{24,}"),
    (("atatt3", "pmak-", "tskey-"), r"(?:ATATT3|PMAK-|tskey-)[\w=-]{30,}"),
    (("sb_secret_", "pscale_"), r"(?:sb_secret|pscale_(?:pw|tkn))_[\w-]{24,}"),
    ((":aa",), r"(?:bot)?\d{8,10}:AA[\w-]{33,}"),
    (("age-secret-key-",), r"AGE-SECRET-KEY-1[A-Z0-9]{40,}"),
    (("eyj",), r"eyJ[\w-]{8,600}+\.[\w-]{8,}+(?:\.[\w-]*+){0,3}"),
)
# A token starts a word, or follows an escaped line break, a URL escape or a colour code.
_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9\[][mK]))"

_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_KEY_LINE_BREAK = r"(?:[\s\"',+>#|]|\\{1,2}[nr]){1,40}+"
_PRIVATE_KEY = (
    rf"-----BEGIN {_KEY_LABEL}"
    r"(?:(?:[^-]|-(?!----)){0,20000}+-----END [A-Z0-9 ]{0,50}-----"
    r"|(?:\s{1,40}+(?:Proc-Type|DEK-Info): \S{1,80}+){0,2}"  # a key whose end was cut off
    rf"(?:{_KEY_LINE_BREAK}[A-Za-z0-9+/=]{{16,}}+)++)"
)


def _tokens(text: str, lowered: str) -> Iterator[Span]:
    for cues, token in _TOKENS:
        if _has_cue(lowered, cues):
            for match in re.finditer(_WORD_START + token, text, re.ASCII):
                yield match.start(), match.start() + len(match[0].removesuffix("."))


def _private_keys(text: str) -> Iterator[Span]:
    if "PRIVATE KEY" not in text:
        return
    for key in re.finditer(_PRIVATE_KEY, text):
        if re.search(r"[A-Za-z0-9+/]{16}", key[0]):  # not just a text that names both lines
            yield key.span()
    # A key whose start was cut off is read backwards from its last line.
    reversed_break = r"(?:\s|[nr]\\){1,40}+"
    reversed_line = r"(?:(?![nr]\\)[A-Za-z0-9+/=])"
    reversed_body = (
        rf"{reversed_break}{reversed_line}++(?:{reversed_break}{reversed_line}{{16,}}+)++"
    )
    previous_end = 0
    for last_line in re.finditer(f"-----END {_KEY_LABEL}", text):
        if body := re.match(reversed_body, text[previous_end : last_line.start()][::-1]):
            yield last_line.start() - body.end(), last_line.end()
        previous_end = last_line.end()


# What a value looks like

_WORDS = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_KEYWORDS = """
    true false null none nil undefined yes no on off nan empty unset required optional string str
    text bytes bool boolean int number any object await new async lambda function not typeof
    include omit same-origin inherit redacted hidden masked filtered sensitive placeholder todo
    incorrect invalid missing expired wrong denied failed unknown unchanged changed updated enabled
    disabled prompt default read write example
"""
_MESSAGE = (
    r"(?i)\b(?:is|are|was|must|should|be|not|cannot|can't|the|your|too|to|or|of|for|at least"
    r"|and|with|when|flag|option|argument|instead|via|requires|from|does"
    r"|required|invalid|enter|please|passwords?|token|secret|key)\b"
)
_REFERENCE = (
    r"\$?\{\{[^{}\n]{1,200}\}\}|<%=?[^%\n]{1,200}%>|\$\([a-z][\w./-]* [^\n]{1,200}?\)"
    r"""|[$#%]?\{[\w.:?!/ ()\[\]'"-]{0,100}\}|\$?\([\w ,./-]{2,100}\)"""
    r"|<[\w ,./|:'-]{2,100}>|\[[\w ,.-]{0,100}\]|%\w{2,60}%|%(?:\(\w{1,60}\))?[sdrvq]\b"
    r"|\$(?:env:)?[A-Za-z_]\w{0,100}|\$\d\b|__\w{2,60}__|<<[-~]?[A-Z]{2,9}"
)
_MASK = r"[\w-]{0,12}(?:[*•]{3,}|\.{3}|…)\w{0,4}|[*xX•#?._-]+|[a-z_-]{0,12}[xX]{6,}|\W{1,2}"
_PATTERN_PIECE = (
    r"(?:\\{1,2}[sSwWdD]|\[\^[^\]]{1,20}\]|\[[^\]]{0,9}(?:a-[zf]|A-[ZF]|0-9)[^\]]{0,20}\])"
    r"(?:[*+?]|\{[\d,]{1,9}\})?|\.(?:[*+]|\{[\d,]{1,9}\})"
)
_LOCATION = (
    r"(?:~|\.{1,2})?/[a-z._-]{3,}/|[~.]/\.?[a-z]{3}|[A-Z]:\\+[A-Za-z]{3}|[a-z0-9+]{2,20}://|arn:aws"
    r"|[\w./-]+\.(?:pem|key|json|txt|ya?ml|env|p12|jks|crt|pub|py|[jt]sx?|go|rs|md)(?::\d+)*$"
)
_VERSION_OR_DATE = r"[~^<>=v]{0,2}\d+(?:\.[\dx]+){2,}(?:-[a-z]+[.\d]*)?|\d{4}-\d\d-\d\d[\dTZ :.+-]*"
_IDENTIFIER = r"[A-Za-z_]\w*+"
_EXPRESSION = (
    rf"[(&*!@$]{{0,2}}{_IDENTIFIER}(?:(?:[?!]?\.|->|::){_IDENTIFIER})*+"
    r"""(?:!?[(\[<][\w.,:=*&/%$'"()\[\]<>{}+-]*|!)?"""
)


def _is_name(run: str) -> bool:
    """Whether a run of letters and digits could be a word or a name in code, as `getS3Key` is."""
    words = re.findall(_WORDS, run)
    numbers = sum(map(str.isdigit, words))
    if numbers > 1 or any(len(word) > 24 for word in words):
        return False
    if run.islower() or run.isupper() or len(words) - numbers <= 1:
        return True
    letters = [word for word in words if not word.isdigit()]
    unspeakable = [word for word in letters if not re.search("[aeiouyAEIOUY]", word)]
    mean_length = sum(map(len, letters)) / len(letters)
    return mean_length >= 4.5 or (mean_length >= 3 and len(unspeakable) <= 1)


def _is_worded(value: str) -> bool:
    return all(map(_is_name, re.findall(r"[A-Za-z0-9]+", value)))


def _looks_random(value: str) -> bool:
    """Whether it mixes letters, digits or symbols as words and names do not."""
    symbols = set(re.findall(r"[^\w./:-]", value.strip("\"'`()[]{}<>*,;?!")))
    return " " not in value and (not _is_worded(value) or len(symbols) > 1)


def _looks_chosen(value: str) -> bool:
    """Whether it is random, or a word with the digit or symbol that password rules ask for."""
    has_extra = re.search(r"[\d!@#$%^&*+~]", value) and any(map(str.isalpha, value))
    return _looks_random(value) or (bool(has_extra) and " " not in value)


def _is_placeholder(value: str) -> bool:
    """Whether the whole value stands for a secret, or says where one is, and is not one itself."""
    if value.lower().rstrip(".:!)]},;\"'`") in _KEYWORDS.split() or re.fullmatch(_MASK, value):
        return True
    if not value.replace(MARK, "").strip("\"'`.,;:)]}") or re.match(_LOCATION, value):
        return True
    if re.fullmatch(r"(?i)(?:your|insert|replace)[a-z_ -]+|!(?:vault|ref|sub|secret|env)", value):
        return True
    if re.fullmatch(_VERSION_OR_DATE, value):
        return True
    rest, references = re.subn(_REFERENCE, "", value)
    if references and re.fullmatch(r"(?:[/:@._-]++[a-z_]*+)*+", rest) and _is_worded(value):
        return not re.fullmatch(r"\$\w+", value) or _is_variable(value[1:])
    rest, pieces = re.subn(_PATTERN_PIECE, "", value)  # a guard's regular expression
    return bool(pieces and re.fullmatch(r"""[a-z_-]{0,12}[\\b()\[\]?:!|^$'"]*""", rest))


def _is_variable(name: str) -> bool:
    """Whether `$name` reads as a variable. `$unshine99` and `$FwiCq6Wq` do not."""
    usual_form = r"[A-Z\d_]+|[A-Z]?[a-z_]+(?:[A-Z][a-z]{2,})*\d?"
    return bool(re.fullmatch(usual_form, name)) or _has_cue(name.lower(), _NAME_CUES)


def _is_code(value: str) -> bool:
    """Whether an unquoted value is a call, a type, an index or an attribute."""
    call = re.match(r"([A-Za-z_][\w.]*)[(\[](?!\d{4})", value)
    if call and _is_worded(call[1]) and re.search(r"[a-z]{4}|^pwd?$", call[1]):
        return True  # whatever its arguments are
    if re.fullmatch(r"[\w.]*(?:Key|Token|Credentials?)(?:[A-Z][a-z]+)*", value):
        return True  # a type, such as Ed25519PrivateKey
    if value.isalnum() or not re.fullmatch(_EXPRESSION, value) or not _is_worded(value):
        return False
    has_operator = re.search(r"[(\[<]|\.[A-Za-z_]|->|::", value)
    has_word = re.search(r"[a-z]{3}|[A-Z]{3}", value)
    return bool(has_operator and has_word) and not re.search(r"[)\]]\w|\(\d\d", value)


# Where a value ends

# A quote may be escaped for JSON, XML or an enclosing shell string.
_QUOTE = r"""(?:'"'"'|'\\''|"{3}|'{3}|&quot;|\\{0,7}["'`])"""
_NEW_LINE = r"(?:\r?\n|(?:\\+r)?\\+n)"
_MAX_VALUE = 20_000
_MAX_READ_CLOSELY = 200  # the start of a longer value is enough to judge it by
_SETTING_NAME = r"id|db|to|[A-Z_]{3,40}|[A-Z]?[a-z]{3,20}+(?:[ _.-]?[A-Za-z]{1,20}+){0,3}"
_NEXT_SETTING = rf"&amp;|[&;,](?=(?:{_SETTING_NAME})=|X-[A-Z]|[a-z]=\w+(?:&|\s|$))"


def _line_before(text: str, position: int) -> str:
    return text[max(0, position - 300) : position].rpartition("\n")[2]


def _value_at(text: str, position: int, limit: int = _MAX_READ_CLOSELY) -> tuple[int, int, str]:
    """The start and the end of the value that is written here, and its quote if it has one."""
    opening = re.compile(rf"(?:(?:[bruf@N]|(?:Some|SecretStr)?\(|\[)(?=\\*[\"']))?({_QUOTE})")
    opened = opening.match(text, position)
    if not opened:
        return position, _end_of_bare_value(text, position, limit), ""
    start, quote = opened.end(), opened[1]
    line = text[start : start + limit].partition("\n")[0]
    # A quote that is escaped, doubled or followed by a letter is a part of the value.
    closing = re.escape(quote)
    ends = rf"{closing}(?!\w)"
    escaped = r"\\." if len(quote) == 1 else rf"\\{{2}}{closing}"
    doubled = r"|''(?=[^\s,;)])|'\"'\"'|'\\''" if quote == "'" else ""
    closed = re.match(rf"(?:{escaped}{doubled}|(?!{ends}).)*+(?={closing})", line)
    if closed:
        return start, start + closed.end(), quote
    return start, _end_of_bare_value(text, start, limit), quote  # cut off, or not a quote after all


def _end_of_bare_value(text: str, start: int, limit: int) -> int:
    """White space ends it. So may the next setting, or the end of a string that it is in."""
    # The lookahead keeps `${{ secrets.TOKEN }}` and `<your password>` in one piece.
    spaced_reference = re.compile(rf"(?:{_REFERENCE})(?=[\s\"'`,;)]|\\n|$)").match(text, start)
    if spaced_reference and " " in spaced_reference[0] and _is_worded(spaced_reference[0]):
        return spaced_reference.end()
    before = _line_before(text, start)
    argument = re.compile(r"[a-z_]{3,40}(?=[),])").match(text, start)
    if argument and before.count("(") > before.count(")"):
        return argument.end()
    endings = [r"\s", "$", _NEXT_SETTING, r"</\w+>"]
    if _has_cue(before, ("\\n", '"', "'")):
        endings.append(r"\\+[nr](?![a-z0-9])|\\+n(?=[a-z]{3})")
    if _has_cue(before, "\"'`"):
        endings.append(r"""\\*["'`](?=[.,;:)\]}>/]*+(?:\s|\\n|$)|[,\]}]++\\*["'{])""")
    ending = re.compile("|".join(endings)).search(text, start, start + limit)
    value = text[start : ending.start() if ending else start].rstrip(",;")
    for opener, closer in ("{}", "[]", "()"):
        if value.endswith(closer) and opener in before and opener not in value:
            value = value.rstrip(closer)
    return start + len(value)


# Secrets in URLs, headers and commands

_HOST = r"@(?=[\w\[/$({%])(?!sha256:)"

# Each row: cues, a pattern whose group `value` is the secret, and whether it must look random.
_FIXED_PLACES: tuple[tuple[tuple[str, ...], str, bool], ...] = (
    (("://",), r"://(?P<value>[\w-]{32,200}+)(?::|:x-oauth-basic)?@", True),
    (("@tcp(", "@unix("), r"(?<=\w):(?!//)(?P<value>\S{1,200}?)@(?:tcp|unix)\(", False),
    (("@",), r"(?<![^\s\"'=])[\w.-]{1,60}+:(?!//)(?P<value>[^\s@]{6,99}+)@[\w.-]++(?::\d|/)", True),
    (
        ("sqlplus", "oracle:", "expdp", "impdp"),
        r"(?:(?:sqlplus|expdp|impdp)(?: -\w+)* |oracle:\w+:)\w{1,60}/(?P<value>\S{1,200}(?=@)|\S+)",
        False,
    ),
    ((":5432:",), r"[\w*]:5432:[A-Za-z*][\w-]{0,60}:[A-Za-z*][\w-]{0,60}:(?P<value>\S+)", False),
    (
        ("authorization",),
        r"""(?i:authorization)\\*["']?\]?[ \t]{0,40}(?:=>|[:=,])[ \t]{0,40}\[?\\*["']?"""
        r"(?:(?i:bearer|basic|token|bot|apikey|api-key|key|negotiate|ntlm|ssws) +"
        r"|(?=[^\s\d]{0,40}\d))"
        r"(?![a-z_.]{1,40}(?:[\s(]|$))(?P<value>[\w.~+/=:|-]{8,}+)(?![(\[])",
        False,
    ),
    (("bearer",), r"(?i)\bbearer(?: |%20)(?P<value>[\w.~+/=|-]{16,})", True),
    (
        ("cookie",),
        r"""(?i)(?:\bcookie\\*["']?: ?|--cookie )\\*["']?[\w.-]{1,60}="""
        r"""(?P<value>[^\r\n"'\\]{12,})""",
        False,
    ),
    (("chpasswd",), r"""\w:(?P<value>\S{3,200}?)["'\\]* ?\| ?(?:sudo )?chpasswd""", False),
    (("hooks.slack.com",), r"hooks\.slack\.com/[a-z]{1,12}/(?P<value>[\w/]{20,})", False),
    (("/api/webhooks/",), r"/api/webhooks/\d{5,25}/(?P<value>[\w-]{20,})", False),
)

# Each row: programs, and what stands between one's name and its password. A short option such as
# `-p` means something else to every other program.
_OPTIONS: tuple[tuple[tuple[str, ...], str], ...] = (
    (("mysql", "mariadb", "7z"), r" -p(?=\S)(?!rint|erm |ath |rune)"),
    (("mysqladmin",), r" password +"),
    (("redis-cli", "valkey-cli"), r" (?:-a|AUTH|auth) +"),
    (("sshpass",), r"(?<=sshpass) -p *"),
    # Without a user, a plain word after `-p` is more often a package, a project or a folder.
    (("login", "mongo", "cqlsh"), r" (?:-u|--user\w*)[ =]\S{1,100} -p[ =]+"),
    (("login", "mongo", "cqlsh", "keychain"), r" -p[ =]+(?![a-z/_-]+(?:\s|$)(?!-u))"),
    (("sqlcmd", "bcp", "isql", "mosquitto_", "ipmitool", "zip"), r" -P *"),
    (("ldapsearch", "ldapadd", "ldapmodify", "ldapwhoami", "ldapdelete"), r" -w +"),
    (
        ("htpasswd",),
        r"(?<=htpasswd) -[A-Za-z]{0,4}b[A-Za-z]{0,4}(?: [\w./-]+){1,2} (?=\S{1,200}(?:\n|$))",
    ),
    (("rabbitmqctl",), r" (?:add_user|change_password|authenticate_user) \S{1,100} +"),
    (("vault login",), r"(?<=login) (?!-)(?=\S{0,100}\d)"),
    (("openssl",), r" (?:-k +|-pass(?:in|out|word)? +pass:)"),
    (("secret set",), r" (?:-b|--body)[ =]+"),
    (("convertto-securestring",), r"(?<=ing)(?: -String)? +(?=[\"'])"),
)
_USER_OPTIONS: tuple[tuple[tuple[str, ...], str], ...] = (
    (("curl",), r" (?:-[A-Za-z]{0,4}[uU] *|--(?:proxy-)?user[ =]+)"),
    (("http -a", "http --auth"), r" +"),
    (("lftp",), r" -u +"),
    (("smbclient",), r" (?:-U *|--user[ =]+)"),
)
_REST_OF_COMMAND = r"(?:(?! &&| \|)[^\n]|(?<=\\)\n){0,300}?"

# Each row: cues, and what stands before a password that has no name.
_LEAD_INS: tuple[tuple[tuple[str, ...], str], ...] = (
    (
        ("identified ",),
        r"(?i)\bidentified (?:with \S{1,60} )?by (?:password )?(?=\\*[\"']|\S{0,100}\d)",
    ),
    (("password",), r"(?i)\b(?:user|role|login) [^\n;]{0,200}?\spassword\s{1,40}(?=\\*')"),
    (("password for",), r"(?i)\bset password for \S{1,100} ?= ?(?:password\()?(?=')"),
    (("machine ",), r"\bmachine \S{1,200}\s{1,40}login \S{1,200}\s{1,40}password[ \t]{1,40}"),
    (
        ("requirepass", "masterauth"),
        r"""(?m)(?:^|--|(?i:set) |\\n|["'])(?:requirepass|masterauth) +""",
    ),
    (  # a call that takes a user and a password
        ("auth(", "auth=(", "login(", "getconnection(", "credential(", "credentials("),
        r"(?i)(?:auth=?|\.login|credentials?|getConnection(?=\([^\s,]{1,200},))"
        rf"\((?:[^\s,]{{1,200}}, ?)??{_QUOTE}[^\s,]{{1,100}}, ?(?={_QUOTE}\S{{1,200}}\))",
    ),
    (
        ("-stdin", "sudo -s", "--with-token"),
        r"\b(?:echo|printf) (?:-n )?(?=\S{1,200} ?\|[^\n|]{0,200}(?:-stdin|sudo -S|--with-token))",
    ),
)


def _url_passwords(text: str) -> Iterator[Span]:
    if "://" not in text and ":\\/\\/" not in text:
        return
    # A password may hold any character, so the URL runs to white space, to the end of a string
    # in a list, to a query or to the next URL.
    url = (
        r""":(?://|\\/\\/)(?P<user>(?:\$\{\w+\}|[^\s:/\["]){0,200}+):"""
        r"""(?P<rest>(?:(?!["'][,:]\\*["']|\?[a-z_]{2,30}=|://)\S){1,600}+)"""
    )
    for match in re.finditer(url, text):
        user, rest, start = match["user"], match["rest"], match.start("rest")
        before_host = re.match(rf".+(?={_HOST})", rest)
        password = before_host[0] if before_host else rest
        if re.match(r"\d{1,5}(?!\w)(?!@)", rest) and (_is_worded(password) or not before_host):
            continue  # a port
        if not before_host:  # the URL was cut off, or there is no password
            is_secret = len(rest) >= 6 and "/" not in rest and not _is_worded(rest)
            is_secret = is_secret and not re.search(r"[@.]|sha256", user + rest[:-3])
        elif re.fullmatch(r"[\w.-]*/[\w./-]*", password) and _is_worded(password):
            is_secret = "." not in user and user != "localhost"  # ssh://git@host.com:acme/shop@v1
        else:
            is_secret = not re.fullmatch(r"(?i)user(?:name)?:pass(?:word)?", f"{user}:{password}")
        if is_secret and not _is_placeholder(password):
            yield start, start + len(password)


def _in_fixed_places(text: str, lowered: str) -> Iterator[Span]:
    for cues, pattern, must_look_random in _FIXED_PLACES:
        if _has_cue(lowered, cues):
            for match in re.finditer(pattern, text):
                value = match["value"][:_MAX_READ_CLOSELY]
                if not _is_placeholder(value) and (not must_look_random or _looks_random(value)):
                    yield match.span("value")


def _arguments(text: str, lowered: str) -> Iterator[Span]:
    """Passwords that are known by their place in a command or a statement."""
    spans = list(_values_after_options(text, lowered, _OPTIONS))
    for start, end in _values_after_options(text, lowered, _USER_OPTIONS):
        if user := re.match(r"(?!\d+:\d+$)[^\s:%,]{0,100}[:%,]", text[start:end]):
            spans.append((start + user.end(), end))
    for cues, lead_in in _LEAD_INS:
        if _has_cue(lowered, cues):
            spans += _values_after(lead_in, text)
    for start, end in spans:
        value = text[start:end][:_MAX_READ_CLOSELY]
        is_port_or_option = re.fullmatch(r"\d{1,5}|[\d.]+(?::\d+)+(?:/tcp)?|--?[a-z-]+", value)
        if len(value) >= 3 and not is_port_or_option and not _is_placeholder(value):
            yield start, end


def _values_after_options(
    text: str, lowered: str, table: tuple[tuple[tuple[str, ...], str], ...]
) -> Iterator[Span]:
    for programs, option in table:
        if _has_cue(lowered, programs) and " " in text:
            program = rf"(?i:{'|'.join(programs)})(?![./-]\w)\w{{0,12}}+(?= )"
            yield from _values_after(program + _REST_OF_COMMAND + option, text)


def _values_after(lead_in: str, text: str) -> Iterator[Span]:
    pattern, position = re.compile(lead_in), 0
    while match := pattern.search(text, position):
        start, position, _ = _value_at(text, match.end(), _MAX_VALUE // 10)
        yield start, position


# Secrets that are given to a name

_NAME_CUES = (
    *("pass", "pw", "secret", "token", "cred", "key", "auth", "sig", "salt", "pepper", "_pat"),
    *("sessid", "sessionid", "dockerconfigjson"),
)
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyz0123456789_.-"

# Kinds of name. A password may be any word; a token is long; a key is often no secret at all.
_PASSWORD, _TOKEN, _KEY = "password", "token", "key"
_SHORTEST = {_PASSWORD: 3, _TOKEN: 6, _KEY: 16}
# Each is matched against the end of a name whose words are joined by `_`.
_KINDS = (
    (
        _PASSWORD,
        r"pass_?(?:words?|wd|phrase|code)|secret|(?:_|db|store|key|root|admin|ssh|smtp)pass"
        r"|_(?:db)?pwd?",
    ),
    (
        _TOKEN,
        r"token|credentials?|_creds|_auth|key_base|pepper|dockerconfigjson"
        r"|(?:api|secret|access|private|priv|signing|encryption|master|account|license|auth|service"
        r"|app|client|deploy|admin|role|shared|subscription|hmac|jwt|session|ssh)_?keys?",
    ),
    (_KEY, r"_key|_sig|_signature|_salt|_secrets|_tokens|[a-z]_pat|sess(?:ion)?id"),
)
_NOT_SECRET = (
    r"_no_?passw|_(?:cache|public|pub|publishable|idempotency|primary|foreign|partition|sort|row|object|s3"
    r"|host|gpg|lock|dedup|routing|query|project|issue|restore)_key$"
)
# DB_PASSWORD_PROD holds a secret; DB_PASSWORD_FILE says something about one.
_ABOUT_A_SECRET = (
    r"_(?:ur[li]|file|path|dir|names?|ids?|arn|type|header|endpoint|prefix|env|var|field|ttl|len"
    r"|length|expir\w*|timeout|limit|count|size|algorithm|policy|mode|method|provider|enabled"
    r"|required|ref|version|label|error|message|pattern|re|regex|format|stdin|command|cmd|helper"
    r"|authentication|encoder|hashers?|reset|min|max|at|days|host|port|user|username|sha\w*)s?(?:_|$)"
)

# How firmly the text between a name and a value says that the one holds the other.
_STATED, _SPACED, _HINTED = "stated", "spaced", "hinted"
_END_OF_NAME = rf"{_QUOTE}?\]?"
_BREAK = r"(?:[\s,{]|\\+[nr])"
_LINKS = (
    (  # a name and a value in fields of their own: Kubernetes, ECS, Terraform, XML
        _STATED,
        rf"{_END_OF_NAME}(?:</\w+>)?{_BREAK}{{1,80}}+(?:(?:type|sensitive)\W+\w+\"?{_BREAK}++)?"
        rf"(?:{_QUOTE}?(?:(?:Parameter)?[vV]alue|default){_QUOTE}?[ \t]*+[:=]|--value[ =])[ \t]*+",
    ),
    (_STATED, rf"[ \t]*+:[ \t]*+[|>][+-]?{_NEW_LINE}[ \t]*+"),  # a YAML block
    (_SPACED, rf"{_END_OF_NAME}[ \t]*+===?[ \t]*+(?=\\*[\"'])"),
    (  # a typed assignment
        _SPACED,
        r"(?:\??: ?&?(?:'static )?[A-Za-z][\w.]{1,30}+(?:[\[<][\w, |\[\]]{1,40}[\]>])?\??"
        r"(?: \| \w{1,20})? |:[Ss]tr(?:ing)?| string |\[\d{0,4}\] )[ \t]*+=(?!=)[ \t]*+",
    ),
    (  # on the next line: indented, in brackets or in a here-document
        _HINTED,
        rf"{_END_OF_NAME}[ \t]*+[:=][ \t]*+"
        rf"(?:[(\[]?{_NEW_LINE}[ \t]++|<<[-~]?[A-Z]{{2,9}}{_NEW_LINE}[ \t]*+)",
    ),
    (_STATED, r"(?:=(?![=>] )|%3[dD])(?![ \t])"),
    (
        _SPACED,
        rf"{_END_OF_NAME}(?:\*\*)?[ \t]*+(?:[:?]=|=>|<- |=(?!= )|:(?!:)(?:\*\*(?= ))?)[ \t]*+"
        r"(?:&[a-z_-]{1,40} (?=\S))?",
    ),
    (_HINTED, rf"(?:{_QUOTE}\]?\)?(?:,| or| \|\|| \?\?)|\(| or| \|\|| \?\?)[ \t]*+(?=b?\\*[\"'])"),
    (_HINTED, rf"{_END_OF_NAME}(?:[ \t]|\\t)++(?:(?:(?:is|was|to):?|\||->)[ \t]++)?"),
)
_WORDS_NEARBY = 5
# It crosses a line break only after a sign that more is to come.
_GAP_BETWEEN_WORDS = (
    rf"{_QUOTE}?(?:(?:[:=(\[]|<<[-~]?[A-Z]{{2,9}}){_NEW_LINE}|\\t|<-|[ \t,:=|()\[\]>]){{1,60}}+"
)
_LABEL_OF_AN_ID = (
    r"(?i:\bid|_id|request|trace|hash|sha\d*|digest|fingerprint|integrity|nonce|kid)$|Id$"
)
_ELEMENT_START = (
    r"""(?:\\*["'])?(?: [\w:]{1,30}="[^"<>]{0,60}"){0,4}>"""
    rf"(?:{_BREAK}{{0,80}}<value>)?"
    rf"|</(?:key|name)>{_BREAK}{{0,80}}<(?:string|value)>"
)
_ELEMENT = (
    rf"(?:{_ELEMENT_START})\s{{0,80}}+(?!<[a-zA-Z/][\w:]*+[ />])"
    r"(?:<!\[CDATA\[)?(?P<value>\S[^\n]{0,2000}?)(?:\]\]>)?\s{0,80}+</[\w:]{1,60}>"
)
_DEFAULT = r":(?:[-=]|(?![?+]|\d+[:}]))(?P<value>[^\s{}]{1,200}+)\}"

# A name and a value, with what stands before, between and after them.
_Assignment = namedtuple("_Assignment", ("before", "name", "sign", "quote", "value", "after"))


def _assignments(text: str, lowered: str) -> Iterator[Span]:
    if not _has_cue(lowered, _NAME_CUES):
        return
    cue = re.compile(rf"(?:{'|'.join(_NAME_CUES)})[a-z0-9_.-]*+")
    position = 0
    while match := cue.search(lowered, position):
        position = match.end()
        before = lowered[max(0, match.start() - 80) : match.start()]
        outside = before.rstrip(_NAME_CHARACTERS)
        start = match.start() - len(before) + len(outside)
        if outside.endswith("\\") and start < match.start():
            start += 1  # the `n` of an escaped line break
        kind = _kind_of_name(text[start:position]) if position - start <= 160 else ""
        if not kind:
            continue
        if span := _assigned_secret(text, (start, position), kind):
            position = span[1]
            yield span
            yield from _replacement(text, position)
        elif kind != _KEY or outside.endswith(("api ", "access ", "secret ", "license ")):
            yield from _random_nearby(text, position)
            yield from _value_before_name(text, start)


def _kind_of_name(name: str) -> str:
    """The kind of secret that a name holds, or "" if it holds none."""
    if name.endswith("."):
        return ""  # it ends a sentence
    joined = "_" + "_".join(re.findall(_WORDS, name)).lower()
    if re.search(_NOT_SECRET, joined):
        return ""
    for kind, ending in _KINDS:
        if re.search(rf"(?:{ending})(?:_\d+|_value|_data|_confirmation)?$", joined):
            return kind
    for kind, ending in _KINDS[:2]:
        found = re.search(rf"(?:{ending})(?=_)", joined)
        if found and not re.search(_ABOUT_A_SECRET, joined[found.end() :]):
            is_variable = name.isupper() and found[0] not in ("_auth", "_pass")
            return kind if is_variable else _KEY
    return ""


def _assigned_secret(text: str, name_span: Span, kind: str) -> Span | None:
    """The secret that follows a name, if one does."""
    name, name_end = text[slice(*name_span)], name_span[1]
    before = _line_before(text, name_span[0])
    if before.endswith("${"):  # only the default in ${PASSWORD:-default} can be a secret
        return _enclosed_secret(re.compile(_DEFAULT).match(text, name_end), name, kind)
    if "<" in before and not before.endswith("</"):
        element = re.compile(_ELEMENT).match(text, name_end)
        if span := _enclosed_secret(element, name, kind):
            return span
    link, position = _link_at(text, name_end)
    if not link:
        return None
    start, end, quote = _value_at(text, position)
    value, sign, after = text[start:end], text[name_end:position], text[end : end + 40]
    link = _link_in_context(link, _Assignment(before, name, sign, quote, value, after))
    is_in_query = name.lower() in ("key", "sig") and before.endswith(("?", "&", ";"))
    if is_in_query and len(value) >= _SHORTEST[_KEY]:
        kind = _TOKEN
    if not link or not _is_assigned_secret(name, kind, value, link, is_quoted=bool(quote)):
        return None
    if len(value) > _MAX_READ_CLOSELY // 2:  # only its start may have been read
        start, end, _ = _value_at(text, position, _MAX_VALUE)
    return start, end


def _enclosed_secret(match: re.Match[str] | None, name: str, kind: str) -> Span | None:
    if match and _is_assigned_secret(name, kind, match["value"], _STATED, is_quoted=True):
        return match.span("value")
    return None


def _link_in_context(link: str, parts: _Assignment) -> str:
    """The link, made firmer or looser by the rest of the line. "" if there is none after all."""
    before, name, sign, quote, value, after = parts
    if sign.startswith("` ") and link == _HINTED and not _looks_random(value):
        return ""  # prose about `--token`
    if quote and before.count(quote) % 2 and quote not in sign:
        # The quote may be closing a string, as in input("Password: ").
        return link if _looks_chosen(value) and value[0] not in ",)]" else _HINTED
    if not quote and after.startswith((")", ",")) and re.fullmatch(r"[a-z]+(?:_[a-z]+)+", value):
        return ""  # a variable that is passed as an argument
    if not quote and link != _STATED and _starts_a_sentence(value, after, link):
        return ""
    if link == _HINTED and _takes_a_value(name, before):
        if re.fullmatch(r"--?[a-z-]+(?:=.*)?|[A-Z_]+|(?:id|type)=.*", value):
            return ""  # the next option, a word in a usage line, or Docker's `--secret id=npm`
        return _SPACED if re.fullmatch(_MESSAGE, value) else _STATED
    is_one_word = len(value) >= 6 and "_" not in value
    if link == _SPACED and is_one_word and _is_settings_line(before, name, after):
        return _STATED
    return link


def _replacement(text: str, position: int) -> Iterator[Span]:
    """The new value in a plan or a diff: `password = "old" -> "new"`."""
    if arrow := re.compile(r"""\\*["'] [-=]> (?=\\*["'])""").match(text, position):
        start, end, _ = _value_at(text, arrow.end())
        if start < end and not _is_placeholder(text[start:end]):
            yield start, end


def _value_before_name(text: str, name_start: int) -> Iterator[Span]:
    """`value: ...` and then `name: DB_PASSWORD`, as the first two fields of one item."""
    window_start = max(0, name_start - _MAX_READ_CLOSELY)
    if "value" not in text[window_start:name_start]:
        return
    pair = (
        rf"(?:- |\{{{_BREAK}*+){_QUOTE}?value{_QUOTE}?: ?{_QUOTE}?(?P<value>\S{{6,}}?){_QUOTE}?"
        rf"{_BREAK}++{_QUOTE}?(?:name|key){_QUOTE}?: ?{_QUOTE}?$"
    )
    match = re.compile(pair).search(text, window_start, name_start)
    if match and _looks_chosen(match["value"]) and not _is_placeholder(match["value"]):
        yield match.span("value")


def _random_nearby(text: str, name_end: int) -> Iterator[Span]:
    """A plainly random string within a few words of a secret's name, whatever the syntax."""
    position = name_end
    for _ in range(_WORDS_NEARBY):
        gap = re.compile(_GAP_BETWEEN_WORDS).match(text, position)
        if not gap:
            return
        position = gap.end()
        start, end, _ = _value_at(text, position)
        if _is_plainly_random(text[start:end]):
            yield start, end
            return
        word = re.compile(rf"{_QUOTE}?([\w.@&-]{{1,40}}+)").match(text, position)
        if not word or re.search(_LABEL_OF_AN_ID, word[1]):
            return
        position = word.end()


def _is_plainly_random(value: str) -> bool:
    """Both cases, in pieces too short to be words. A hash or a UUID has only one case."""
    pieces = re.findall(_WORDS, value)
    if len(value) < 12 or len(pieces) < 6 or value.islower() or value.isupper() or " " in value:
        return False
    is_choppy = sum(map(len, pieces)) < 2.6 * len(pieces) and not _is_worded(value)
    is_labelled = re.match(r"\.?[a-z]{3,}[_/:=.-]|sha\d|\\", value)  # req_4Zk9…, src/…, id=…
    return is_choppy and not is_labelled and not _is_placeholder(value) and not _is_code(value)


def _link_at(text: str, position: int) -> tuple[str, int]:
    """How firmly a value is given here, and where it starts."""
    for link, pattern in _LINKS:
        if match := re.compile(pattern).match(text, position):
            return link, match.end()
    return "", position


def _starts_a_sentence(value: str, after: str, link: str) -> bool:
    """`DB_PASSWORD: unbound variable`, or `--token expects a value`."""
    next_word = r" [a-z]+\b" if link == _SPACED else r" (?:an?|the|to|is|not|no)\b"
    return bool(re.fullmatch(r"[A-Za-z][a-z]+", value) and re.match(next_word, after))


def _takes_a_value(name: str, before: str) -> bool:
    """Whether a value follows this name without a sign: `--password X`, `ENV DB_PASSWORD X`."""
    if name.startswith("-"):
        follows_prose = re.search(r"(?i)\b(?:the|a|use|with|without|or|and|pass|option) $", before)
        return not follows_prose and not name.startswith(("--no-", "--ask-", "--with-"))
    command = r"(?:\bENV|setenv|setx|configure set|config set|set -g?x) +$"
    function = rf"(?:(?i:[gs]etenv)|define|environ\.get|environ\.setdefault|ENV\.fetch)\({_QUOTE}$"
    return bool(re.search(f"{command}|{function}", before[-40:]))


def _is_settings_line(before: str, name: str, after: str) -> bool:
    """Whether this is a header, or a password's name and one word fill the line, as in YAML."""
    if name.lower().startswith("x-"):
        return True
    is_password = re.search(r"(?i)password$", name) and not name.startswith(("self.", "this."))
    ends_line = re.match(r"[ \t]*+(?:\r|\n|$|#)", after)
    return bool(is_password and ends_line) and not before.strip(" \t-+")


def _is_assigned_secret(name: str, kind: str, value: str, link: str, *, is_quoted: bool) -> bool:
    value = value[:_MAX_READ_CLOSELY]
    if len(value) < _SHORTEST[kind] or value[0].isspace() or _is_placeholder(value):
        return False
    if not is_quoted and (_is_code(value) or _is_code(value.rstrip(".:)]}"))):
        return False
    if _names_a_secret(value, name, is_quoted=is_quoted):
        return False
    is_setting = name.isupper() or name.startswith(("-", "x-", "X-"))
    bare_name = name.lower().lstrip("-")
    if kind == _KEY:
        is_hash = re.fullmatch(r"[\w-]*?[0-9a-f-]{16,}", value) and not is_setting
        is_said = link != _HINTED and (is_setting or bare_name != "key")
        is_opaque = not _is_worded(value) and not re.search(r" |\\x", value)
        return is_said and is_opaque and (not is_hash or bare_name.endswith("signature"))
    if bare_name == "pwd" and (value.startswith("/") and _is_worded(value)):
        return False
    if link == _HINTED:
        if re.fullmatch(r"[a-z]+(?:[-./][a-z\d]+)+|[a-z]+=.*", value):
            return False  # the name of a resource, or the next setting
        is_variable = kind == _PASSWORD and ("_" in name or is_quoted) and "_" not in value
        is_odd = _looks_chosen(value) if is_variable else _looks_random(value)
        # Alone, these words are followed by hashes and the names of tests more than by secrets.
        is_common_word = bare_name in ("pass", "auth", "pw") and not name.startswith("-")
        return len(value) >= (6 if kind == _PASSWORD else 12) and is_odd and not is_common_word
    if " " in value:
        return kind == _PASSWORD and not re.search(_MESSAGE, value) and bare_name != "pass"
    if bare_name in ("pass", "pw", "auth", "token") and not (is_setting and link == _STATED):
        # These words have other meanings: `--- PASS: TestLogin2`, `Unexpected token: 'else'`.
        is_given = is_quoted or link == _STATED or (name.islower() and "_" not in value)
        return len(value) >= 6 and (_looks_chosen(value) if is_given else _looks_random(value))
    if kind == _TOKEN and value.isdigit() and len(value) < 20 and not is_setting:
        return False  # a count
    if is_quoted or (link == _STATED and (kind == _PASSWORD or is_setting)):
        return True
    if kind == _PASSWORD:
        return name.isupper() or (len(value) >= 6 and (_looks_chosen(value) or value.isdigit()))
    return len(value) >= 8 and _looks_chosen(value)


def _names_a_secret(value: str, name: str, *, is_quoted: bool) -> bool:
    """Whether the value is itself a name, as in `password=db_password` or `TOKEN = "token"`."""
    if not re.fullmatch(r"[:@&*]?[A-Za-z_][A-Za-z_.-]*\d?[:.]?", value) or not _is_worded(value):
        return False
    letters = re.sub(r"[^a-z]", "", value.lower())
    if not _has_cue(letters, _NAME_CUES):
        return False
    if letters == re.sub(r"[^a-z]", "", name.lower()) or (value.isupper() and "_" in value):
        return True
    is_run_together = value.isalpha() and value.islower() and len(value) > len("credentials")
    is_literal = is_quoted or name.isupper() or name.startswith("-") or is_run_together
    return not is_literal and ("_" in value or bool(_kind_of_name(value.rstrip(":."))))
