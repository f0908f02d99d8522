"""Secrets told by a shape of their own, or by their place in a URL, a header or a command."""

from __future__ import annotations

import re
from collections.abc import Iterator

from kb.redact.values import (
    MAX_READ_CLOSELY,
    MAX_VALUE,
    QUOTE,
    Span,
    is_placeholder,
    is_worded,
    looks_random,
    value_at,
)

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


def known_tokens(text: str, present: set[str]) -> Iterator[Span]:
    """The spans of tokens that show their provider, such as `ghp_...`. `present` is `cues_in`."""
    for cues, token in _TOKENS:
        if not present.isdisjoint(cues):
            for match in re.finditer(_WORD_START + token, text, re.ASCII):
                yield match.start(), match.start() + len(match[0].removesuffix("."))


def private_keys(text: str) -> Iterator[Span]:
    """The spans of private keys in PEM form, even those whose end was cut off."""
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
        rf"\((?:[^\s,]{{1,200}}, ?)??{QUOTE}[^\s,]{{1,100}}, ?(?={QUOTE}\S{{1,200}}\))",
    ),
    (
        ("-stdin", "sudo -s", "--with-token"),
        r"\b(?:echo|printf) (?:-n )?(?=\S{1,200} ?\|[^\n|]{0,200}(?:-stdin|sudo -S|--with-token))",
    ),
)

_TABLES = (_TOKENS, _FIXED_PLACES, _OPTIONS, _USER_OPTIONS, _LEAD_INS)
_CUES = {cue for table in _TABLES for row in table for cue in row[0]}


def cues_in(lowered: str) -> set[str]:
    """The cues of this module's tables that a lower-case text holds.

    A row's pattern is compiled and tried only if one of its cues is there. Most texts have none.
    """
    return {cue for cue in _CUES if cue in lowered}


def url_passwords(text: str) -> Iterator[Span]:
    """The spans of the passwords in URLs, as in `postgres://app:PASSWORD@db/shop`."""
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
        if re.match(r"\d{1,5}(?!\w)(?!@)", rest) and (is_worded(password) or not before_host):
            continue  # a port
        if not before_host:  # the URL was cut off, or there is no password
            is_secret = len(rest) >= 6 and "/" not in rest and not is_worded(rest)
            is_secret = is_secret and not re.search(r"[@.]|sha256", user + rest[:-3])
        elif re.fullmatch(r"[\w.-]*/[\w./-]*", password) and is_worded(password):
            is_secret = "." not in user and user != "localhost"  # ssh://git@host.com:acme/shop@v1
        else:
            is_secret = not re.fullmatch(r"(?i)user(?:name)?:pass(?:word)?", f"{user}:{password}")
        if is_secret and not is_placeholder(password):
            yield start, start + len(password)


def in_fixed_places(text: str, present: set[str]) -> Iterator[Span]:
    """The spans of secrets that are known by their place, such as an Authorization header."""
    for cues, pattern, must_look_random in _FIXED_PLACES:
        if not present.isdisjoint(cues):
            for match in re.finditer(pattern, text):
                value = match["value"][:MAX_READ_CLOSELY]
                if not is_placeholder(value) and (not must_look_random or looks_random(value)):
                    yield match.span("value")


def password_arguments(text: str, present: set[str]) -> Iterator[Span]:
    """The spans of passwords in commands and statements, as in `curl -u ann:PASSWORD`."""
    spans = list(_values_after_options(text, present, _OPTIONS))
    for start, end in _values_after_options(text, present, _USER_OPTIONS):
        if user := re.match(r"(?!\d+:\d+$)[^\s:%,]{0,100}[:%,]", text[start:end]):
            spans.append((start + user.end(), end))
    for cues, lead_in in _LEAD_INS:
        if not present.isdisjoint(cues):
            spans += _values_after(lead_in, text)
    for start, end in spans:
        value = text[start:end][:MAX_READ_CLOSELY]
        is_port_or_option = re.fullmatch(r"\d{1,5}|[\d.]+(?::\d+)+(?:/tcp)?|--?[a-z-]+", value)
        if len(value) >= 3 and not is_port_or_option and not is_placeholder(value):
            yield start, end


def _values_after_options(
    text: str, present: set[str], table: tuple[tuple[tuple[str, ...], str], ...]
) -> Iterator[Span]:
    for programs, option in table:
        if not present.isdisjoint(programs) and " " in text:
            program = rf"(?i:{'|'.join(programs)})(?![./-]\w)\w{{0,12}}+(?= )"
            yield from _values_after(program + _REST_OF_COMMAND + option, text)


def _values_after(lead_in: str, text: str) -> Iterator[Span]:
    pattern, position = re.compile(lead_in), 0
    while match := pattern.search(text, position):
        start, position, _ = value_at(text, match.end(), MAX_VALUE // 10)
        yield start, position
