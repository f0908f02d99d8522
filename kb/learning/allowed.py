"""The words that kb may commit when nobody has read them. Any other becomes `…`.

That is the opposite of redaction, which removes what looks like a secret. So `vercel deploy -t
abc123 --yes` is committed as `vercel deploy -t … --yes`, whatever `abc123` may be.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from kb.core import shell
from kb.diagnose.technology import detect_technology
from kb.diagnose.tokens import is_common, is_type
from kb.diagnose.words import ALIASES, ERRNO_CODES, PORTS, WELL_KNOWN
from kb.redact.values import HIDDEN, WORDS, is_worded

# Words that tools use for subcommands. They may stand anywhere on a line; a word from the far
# larger vocabulary of errors may only follow the program.
_SUBCOMMANDS = """
    add apply approve audit auth autoremove bench bisect blame branch build bump cache check
    checkout cherry ci clean clippy clone commit compile compose config configure coverage cp create
    db delete deploy deps describe destroy dev diff disable dlx doctor down download dump edit
    enable env exec export fetch fix fmt format freeze gen generate get grep image images import
    info init inspect install lint list lock login logout logs ls makemigrations merge migrate mod
    mv new origin outdated pack pick plan pods pop pr preview prune ps publish pull purge push
    rebase refresh reinstall release reload remove repo reset restart restore revert rm rollout run
    runserver scale secrets seed serve set setup show start stash status stop submodule switch sync
    synth tag test tidy typecheck uninstall unlink unlock up update upgrade upload validate venv
    verify version vet view watch whoami worktree
"""
_LITERALS = ("true", "false", "0", "1", "/dev/null", '"$(git rev-parse --show-toplevel)"')
_OPERATORS = ("&&", "||", "|", "|&", ";", "\n")
_MOST_SUBCOMMANDS = 3
# An operator needs a space after it, or it may be a part of a password that lacks its quotes.
_TOKEN = (
    r"(?s)#[^\n]*|(?:&&|\|[|&]?|;)(?=\s)|\n"
    r"""|(?:'[^']*'?|"(?:\\.|[^"\\])*"?|\\.|(?!;\s)[^\s'"])+"""
)
# One whose end is not found takes all that follows with it.
_HERE_DOCUMENT = (
    r"""(?s)(?<!<)<<(?!<)(?:-? *['"]?(?P<end>\w+)['"]?(?P<rest>[^\n]*)"""
    r"\n.*?(?<=\n)\s*(?P=end)\b|.*)"
)
_REDIRECTION = r"[\d&]?(?:<<<|>>|[<>])(?:&\d|/dev/null)?"
# Where installed programs live. One from any other folder may be somebody's own script.
_INSTALLED = r"(?:/usr(?:/local)?|/opt/homebrew)?/s?bin|(?:.*/)?(?:\.?venv/bin|node_modules/\.bin)"
_SCRIPT = r"\.(?:\w*sh|py|rb|pl|php|[cm]?[jt]s|ps1|bat|cmd)$"
_QUOTING = r"""'([^']*)'|"([^"]*)"|\\(.)"""
_PIECE_OF_AN_ERROR = (
    r"""(?<!\w)(?P<open>['"`‘“])(?P<quoted>[^'"`’”]*)(?P<close>['"`’”])(?!\w)"""
    r"""|\d[\d ]*\d(?!\S)|[^\s'"`‘’“”()\[\]{}<>,;]+(?:['’](?:t|s|re|ve|ll)\b)?"""
)


class Allowed:
    """Cuts the commands and the error of one workaround down to their harmless words.

    `lines` are all its commands, since a value that is hidden in one must be hidden in the error
    too. The one that failed and the one that worked come first. `paths` are the project's tracked
    files, `names` those of its scripts and packages, and `error` is what the failure printed.
    """

    def __init__(
        self, lines: Sequence[str], paths: Iterable[str], names: Collection[str], error: str = ""
    ) -> None:
        self._paths = "\n".join(f"/{path}/" for path in paths)
        self._names = {*_SUBCOMMANDS.split(), *WELL_KNOWN, *shell.SHELLS, *names}
        # `KEY=open sesame run` makes `sesame` the program, until the next try adds the quotes.
        phrases = _quoted_phrases(lines)
        self._unquoted = [p for p in phrases if any(re.search(_bare(p), line) for line in lines)]
        commands = [words for line in lines for words, _ in self._commands(line)]
        programs = {words[at] for words in commands for at in _programs(words)}
        public = {shell.program_name(word) for word in programs if self._is_public_program(word)}
        self._names |= public - _words_in(phrases) - _stray_words(lines, error)
        self._dashed_values = self._values_like_options(lines)
        self._secrets = {value for words in commands for value in self._hidden_in(words)}
        self._secrets |= _words_in(self._unquoted)
        self._secrets |= set(map(shell.program_name, programs)) - self._names - {""}

    def command(self, line: str) -> str:
        """The line with only its programs, subcommands, options' names and tracked paths."""
        parts = (" ".join([*self._shown(words), then]) for words, then in self._commands(line))
        return _collapsed(" ".join(parts).replace(" \n ", "; ").replace(" ; ", "; ").strip())

    def hidden_in(self, line: str) -> set[str]:
        """The values that `command` leaves out."""
        return {value for words, _ in self._commands(line) for value in self._hidden_in(words)}

    def error(self, text: str) -> str:
        """The lines with only ordinary words, and nothing that was left out of a command."""
        for value in sorted(self._secrets, key=len, reverse=True):
            text = re.sub(rf"(?<![\w-]){re.escape(value)}(?![\w-])", HIDDEN, text)
        lines = (re.sub(_PIECE_OF_AN_ERROR, self._in_error, line) for line in text.splitlines())
        return "\n".join(_collapsed(line) for line in lines if re.search("[A-Za-z]", line))

    def argument(self, name: str) -> str:
        """The name of an MCP call's argument, if it is sure to be no data; else "".

        The tool's schema names the outermost. A key inside that may be anything, such as a login.
        """
        outer, *inner = re.sub(r"\[\d\]", "", name).split(".")
        is_plain = _is_program(outer) and not re.search(r"\d{3}", outer)
        return name if is_plain and all(map(self._is_wording, inner)) else ""

    def hide(self, values: Iterable[str]) -> None:
        """Leave each word of these values out of the error."""
        self._secrets |= _words_in(values)

    def _commands(self, line: str) -> list[tuple[list[str], str]]:
        """The line's commands, without any phrase that another try put in quotes."""
        for phrase in self._unquoted:
            line = re.sub(_bare(phrase), HIDDEN, line)
        return _commands_in(line)

    def _is_public_program(self, word: str) -> bool:
        """Whether it is tracked or installed. The name of anyone's own script may be private."""
        folder, _, name = word.rpartition("/")
        is_installed = re.fullmatch(_INSTALLED, folder) or "/" not in word
        is_public = self._is_tracked(word) or (is_installed and not re.search(_SCRIPT, name))
        return bool(is_public) and _is_program(shell.program_name(word))

    def _values_like_options(self, lines: Sequence[str]) -> set[str]:
        """The long options that may be the value of the option before, as in `-w --open-sesame`.

        One is trusted if it has one or two words and both are known. One that the workaround adds
        or removes is needed, so it is trusted unless it has several words and none is known.
        """
        tries = [[word for words, _ in _commands_in(line) for word in words] for line in lines]
        changed = set(tries[0]) ^ set(tries[:2][-1])
        values = set()
        for before, word in (pair for words in tries for pair in pairwise(words)):
            if re.fullmatch(r"-[^=]+", before) and re.fullmatch(r"--[^=]+", word):
                known = [self._is_wording(part) for part in re.findall(WORDS, word)]
                is_needed = word in changed and (any(known) or len(known) == 1)
                if not (is_needed or (all(known) and len(known) <= 2)):
                    values.add(word)
        # Another try may show that it is a value: `-w=--open-sesame`, or the same in quotes.
        attached = (word.split("=", 1)[-1] for words in tries for word in words if "=" in word)
        quoted = (word for words in tries for word in words if word[0] in "'\"")
        return values | {word.strip("'\"") for word in (*attached, *quoted)}

    def _hidden_in(self, words: list[str]) -> Iterator[str]:
        for word, shown in zip(words, self._shown(words), strict=True):
            if shown != word:
                kept = shown.partition(HIDDEN)[0] if HIDDEN in shown else ""
                yield word.removeprefix(kept).strip("'\"") or HIDDEN

    def _shown(self, words: list[str]) -> Iterator[str]:
        """Each word of one command, or what stands for it."""
        programs, subcommands_left = _programs(words), 0
        for at, word in enumerate(words):
            if at in programs:
                program = self._program(word)
                subcommands_left = 0 if program in ("echo", "printf", HIDDEN) else _MOST_SUBCOMMANDS
                yield program
            elif subcommands_left and self._is_subcommand(word):
                subcommands_left -= 1
                yield word
            else:
                subcommands_left = 0
                yield self._argument(word, is_variable=at < max(programs, default=len(words)))

    def _program(self, word: str) -> str:
        *folders, name = word.split("/")
        if self._is_tracked(word) or not self._is_name(name.removesuffix(".exe")):
            return self._value(word)
        is_usual = all(re.fullmatch(r"\.*|usr|\.?s?bin|\.?venv|node_modules", f) for f in folders)
        return word if is_usual else f"{HIDDEN}/{name}"

    def _argument(self, word: str, *, is_variable: bool) -> str:
        if word.startswith("--") and word in self._dashed_values:
            return HIDDEN
        name, equals, value = word.partition("=")
        is_variable = is_variable and bool(re.fullmatch(r"[A-Z][A-Z\d_]*", name))
        if self._is_option(name) or (value.strip("=") and (is_variable or self._is_wording(name))):
            return name + equals + (value and self._value(value))
        if re.match("-[A-Za-z]", word):  # as in `-psecret`
            return word[:2] + HIDDEN
        return self._value(word)

    def _value(self, word: str) -> str:
        quote = word[0] if word[0] == word[-1] and word[0] in "'\"" else ""
        bare = word.strip(quote)
        is_syntax = re.fullmatch(rf"[./*-]{{0,5}}|{_REDIRECTION}", bare) or word in _LITERALS
        is_harmless = is_syntax or self._is_name(bare) or self._is_tracked(bare)
        return word if is_harmless else quote + HIDDEN + quote

    def _is_tracked(self, path: str) -> bool:
        """Whether it names a tracked file or folder, as seen from any folder of the project."""
        path = re.sub(r"^(?:\.\.?/)+|/(?:\.\.\.)?$", "", path)
        return bool(path) and "\n" not in path and f"/{path}/" in self._paths

    def _is_name(self, word: str) -> bool:
        is_tool = word.isalpha() and word.islower() and detect_technology("", "", "", word)
        return word in self._names or bool(is_tool)

    def _is_subcommand(self, word: str) -> bool:
        is_plain = re.fullmatch(r"[a-z][a-z\d]*(?:[:-][a-z]+)?", word)
        return self._is_name(word) or bool(is_plain and (len(word) <= 3 or self._is_wording(word)))

    def _is_option(self, word: str) -> bool:
        """After one dash, a longer word may be a letter with its value attached."""
        if re.fullmatch(r"--[a-z][A-Za-z\d]*(?:[.-][A-Za-z\d]+){0,6}", word):
            return is_worded(word) and not re.search(r"\d{4}", word)
        if re.fullmatch(r"-[A-Za-z]{1,3}|-\d", word):
            return True
        return bool(re.match("-D?[a-z]", word)) and self._is_wording(word[1:].removeprefix("D"))

    def _is_wording(self, text: str) -> bool:
        """Whether it is made of known words alone, as `auto-approve` and `NODE_ENV` are."""
        parts = [part.lower() for part in re.findall(WORDS, text)]
        is_known = (is_common(part) or part in self._names for part in parts)
        return bool(re.fullmatch(r"[A-Za-z]+(?:[_:.-][A-Za-z]+)*", text)) and all(is_known)

    def _in_error(self, piece: re.Match[str]) -> str:
        if piece["open"]:  # a part of a quoted passphrase would be a part too much
            quoted = re.sub(_PIECE_OF_AN_ERROR, self._in_error, piece["quoted"])
            return piece["open"] + (HIDDEN if HIDDEN in quoted else quoted) + piece["close"]
        word = piece[0].rstrip(".:!?")
        return piece[0] if self._is_ordinary(word) else HIDDEN + piece[0][len(word) :][-1:]

    def _is_ordinary(self, word: str) -> bool:
        word = re.sub(r"n?['’]\w+$", "", word)  # as in `isn't`
        is_short = re.fullmatch(r"\W{0,4}|[A-Za-z]{1,2}|\d{1,3}", word)
        is_public = word in ERRNO_CODES or word in PORTS or word in ALIASES
        is_code = re.fullmatch(r"(?:E|TS|CS|SC)\d{3,4}", word)
        is_an_exception = (
            is_type(word) and word.endswith(("Error", "Exception")) and is_worded(word)
        )
        # Three ordinary words in a row make a fair passphrase, unless they name a constant.
        is_a_phrase = len(re.findall(WORDS, word)) > 2 and not word.isupper()
        return bool(
            is_short
            or is_public
            or is_code
            or is_an_exception
            or (self._is_wording(word) and not is_a_phrase)
            or self._is_name(word.lower())
            or self._is_option(word)
            or self._is_tracked(re.sub(r"(?::\d+){1,2}$", "", word))  # as in `app.py:3`
        )


def _commands_in(line: str) -> list[tuple[list[str], str]]:
    """Each command's words, with their quotes, and the operator after it.

    kb's shell reader drops the quotes, which may be all that a workaround changes.
    """
    line = re.sub(_HERE_DOCUMENT, rf" {HIDDEN}\g<rest>", line.replace("\\\n", " "))
    commands: list[tuple[list[str], str]] = []
    words: list[str] = []
    for token in re.findall(_TOKEN, line):
        if token in _OPERATORS:
            commands += [(words, token)] if words else []
            words = []
        elif not token.startswith("#"):
            words.append(token)
    return [*commands, (words, "")] if words else commands


def _quoted_phrases(lines: Iterable[str]) -> list[str]:
    """The values that only quotes or backslashes hold together, without those; longest first."""
    words = (word for line in lines for words, _ in _commands_in(line) for word in words)
    values = (re.sub(r"^[\w-]+=|^-\w(?=['\"])", "", w) for w in words if re.search(_QUOTING, w))
    texts = {re.sub(_QUOTING, r"\1\2\3", value) for value in values}
    phrases = (text for text in texts if re.search(r"\w.*[\s;|&].*\w", text))
    return sorted(phrases, key=lambda phrase: (-len(phrase), phrase))


def _bare(phrase: str) -> str:
    """A pattern for the phrase where it stands as a value with no quotes, and not as a command."""
    after_a_word = r"(?:(?<=[^\s;&|] )|(?<==)|(?<= -\w))"
    return after_a_word + r"\s+".join(map(re.escape, phrase.split())) + r"(?![\w'\"])"


def _words_in(phrases: Iterable[str]) -> set[str]:
    return {word for phrase in phrases for word in re.findall(r"[\w.+-]*\w", phrase)}


def _stray_words(lines: Iterable[str], error: str) -> set[str]:
    """The "programs" that the shell did not find, and that may be the rest of the value before.

    `KEY=open sesame run` and `unlock -w open; sesame` both give "sesame: command not found".
    """
    after_a_value = re.findall(r"(?:=\S+|;)\s+(?=([\w.+-]+))", "\n".join(lines))
    not_found = (line for line in error.splitlines() if "not found" in line)
    return set(after_a_value) & _words_in(not_found)


def _programs(words: list[str]) -> list[int]:
    """The places of the program, and of those that it runs in turn: 0 and 2 in `uv run pytest`."""
    layers = shell.layers(shell.Command(words, []), shell.MAX_DEPTH)
    places = (len(words) - len(layer.words) for layer in layers if "=" not in layer.words[0])
    # What follows an option may be its value.
    return [at for at in places if not at or words[at - 1] == "-m" or words[at - 1][0] != "-"]


def _is_program(name: str) -> bool:
    return bool(re.fullmatch(r"\d?[A-Za-z][\w.+-]{0,30}", name)) and is_worded(name)


def _collapsed(text: str) -> str:
    """The text with each run of `…` made one, which hides even a passphrase's length."""
    return re.sub(rf"{HIDDEN}(?: {HIDDEN}(?!/))+", HIDDEN, text)
