"""What a secret's value looks like, and where it ends."""

from __future__ import annotations

import re
from collections.abc import Iterable

Span = tuple[int, int]

MARK = "[REDACTED]"
HIDDEN = "…"  # for what is left out of text that kb commits with nobody reading it
NAME_CUES = (
    *("pass", "pw", "secret", "token", "cred", "key", "auth", "sig", "salt", "pepper", "_pat"),
    *("sessid", "sessionid", "dockerconfigjson"),
)


def has_cue(text: str, cues: Iterable[str]) -> bool:
    """Whether the text holds any of these strings."""
    return any(cue in text for cue in cues)


def marked(text: str, spans: list[Span], mark: str = MARK) -> str:
    """The text with each span replaced by the mark. The spans are in order and do not overlap."""
    kept, position = [], 0
    for start, end in spans:
        kept.append(text[position:start])
        position = end
    return mark.join([*kept, text[position:]])


WORDS = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
_KEYWORDS = """
    true false null none nil undefined yes no on off nan empty unset required optional string str
    text bytes bool boolean int number any object await new async lambda function not typeof
    include omit same-origin inherit redacted hidden masked filtered sensitive placeholder todo
    incorrect invalid missing expired wrong denied failed unknown unchanged changed updated enabled
    disabled prompt default read write example
"""
MESSAGE = (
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
_PATTERN_VARIABLE = r"\$[A-Z_]++\b"  # as in a lint on `secret = module.$NAME.secret`
_EXPRESSION = (
    rf"[(&*!@$]{{0,2}}{_IDENTIFIER}"
    rf"(?:(?:[?!]?\.|->|::)(?:{_IDENTIFIER}|{_PATTERN_VARIABLE}))*+"
    r"""(?:!?[(\[<][\w.,:=*&/%$'"()\[\]<>{}+-]*|!)?"""
)


def _is_name(run: str) -> bool:
    """Whether a run of letters and digits could be a word or a name in code, as `getS3Key` is."""
    words = re.findall(WORDS, run)
    numbers = sum(map(str.isdigit, words))
    if numbers > 1 or any(len(word) > 24 for word in words):
        return False
    if run.islower() or run.isupper() or len(words) - numbers <= 1:
        return True
    letters = [word for word in words if not word.isdigit()]
    unspeakable = [word for word in letters if not re.search("[aeiouyAEIOUY]", word)]
    mean_length = sum(map(len, letters)) / len(letters)
    return mean_length >= 4.5 or (mean_length >= 3 and len(unspeakable) <= 1)


def is_worded(value: str) -> bool:
    """Whether a value is made only of words and names, as `db-primary` is and `x7Kq2Zp9` is not."""
    return all(map(_is_name, re.findall(r"[A-Za-z0-9]+", value)))


def looks_random(value: str) -> bool:
    """Whether it mixes letters, digits or symbols as words and names do not."""
    symbols = set(re.findall(r"[^\w./:-]", value.strip("\"'`()[]{}<>*,;?!")))
    return " " not in value and (not is_worded(value) or len(symbols) > 1)


def looks_chosen(value: str) -> bool:
    """Whether it is random, or a word with the digit or symbol that password rules ask for."""
    has_extra = re.search(r"[\d!@#$%^&*+~]", value) and any(map(str.isalpha, value))
    return looks_random(value) or (bool(has_extra) and " " not in value)


def is_placeholder(value: str) -> bool:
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
    if references and re.fullmatch(r"(?:[/:@._-]++[a-z_]*+)*+", rest) and is_worded(value):
        return not re.fullmatch(r"\$\w+", value) or _is_variable(value[1:])
    rest, pieces = re.subn(_PATTERN_PIECE, "", value)  # a guard's regular expression
    return bool(pieces and re.fullmatch(r"""[a-z_-]{0,12}[\\b()\[\]?:!|^$'"]*""", rest))


def _is_variable(name: str) -> bool:
    """Whether `$name` reads as a variable. `$unshine99` and `$FwiCq6Wq` do not."""
    usual_form = r"[A-Z\d_]+|[A-Z]?[a-z_]+(?:[A-Z][a-z]{2,})*\d?"
    return bool(re.fullmatch(usual_form, name)) or has_cue(name.lower(), NAME_CUES)


def is_code(value: str) -> bool:
    """Whether an unquoted value is a call, a type, an index or an attribute."""
    call = re.match(r"([A-Za-z_][\w.]*)[(\[](?!\d{4})", value)
    if call and is_worded(call[1]) and re.search(r"[a-z]{4}|^pwd?$", call[1]):
        return True  # whatever its arguments are
    if re.fullmatch(r"[\w.]*(?:Key|Token|Credentials?)(?:[A-Z][a-z]+)*", value):
        return True  # a type, such as Ed25519PrivateKey
    if value.isalnum() or not re.fullmatch(_EXPRESSION, value) or not is_worded(value):
        return False
    has_operator = re.search(r"[(\[<]|\.\$?[A-Za-z_]|->|::", value)
    has_word = re.search(r"[a-z]{3}|[A-Z]{3}", value)
    return bool(has_operator and has_word) and not re.search(r"[)\]]\w|\(\d\d", value)


# Where a value ends

# A quote may be escaped for JSON, XML or an enclosing shell string.
QUOTE = r"""(?:'"'"'|'\\''|"{3}|'{3}|&quot;|\\{0,7}["'`])"""
NEW_LINE = r"(?:\r?\n|(?:\\+r)?\\+n)"
MAX_VALUE = 20_000
MAX_READ_CLOSELY = 200  # the start of a longer value is enough to judge it by
_SETTING_NAME = r"id|db|to|[A-Z_]{3,40}|[A-Z]?[a-z]{3,20}+(?:[ _.-]?[A-Za-z]{1,20}+){0,3}"
_NEXT_SETTING = rf"&amp;|[&;,](?=(?:{_SETTING_NAME})=|X-[A-Z]|[a-z]=\w+(?:&|\s|$))"


def line_before(text: str, position: int) -> str:
    """The text between the start of a position's line and the position, up to 300 characters."""
    return text[max(0, position - 300) : position].rpartition("\n")[2]


def value_at(text: str, position: int, limit: int = MAX_READ_CLOSELY) -> tuple[int, int, str]:
    """The start and the end of the value that is written here, and its quote if it has one."""
    opening = re.compile(rf"(?:(?:[bruf@N]|(?:Some|SecretStr)?\(|\[)(?=\\*[\"']))?({QUOTE})")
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
    if spaced_reference and " " in spaced_reference[0] and is_worded(spaced_reference[0]):
        return spaced_reference.end()
    before = line_before(text, start)
    argument = re.compile(r"[a-z_]{3,40}(?=[),])").match(text, start)
    if argument and before.count("(") > before.count(")"):
        return argument.end()
    endings = [r"\s", "$", _NEXT_SETTING, r"</\w+>"]
    if has_cue(before, ("\\n", '"', "'")):
        endings.append(r"\\+[nr](?![a-z0-9])|\\+n(?=[a-z]{3})")
    if has_cue(before, "\"'`"):
        endings.append(r"""\\*["'`](?=[.,;:)\]}>/]*+(?:\s|\\n|$)|[,\]}]++\\*["'{])""")
    ending = re.compile("|".join(endings)).search(text, start, start + limit)
    value = text[start : ending.start() if ending else start].rstrip(",;")
    for opener, closer in ("{}", "[]", "()"):
        if value.endswith(closer) and opener in before and opener not in value:
            value = value.rstrip(closer)
    return start + len(value)
