"""Whether a command is the one that a guard's words name: as written, or in another spelling.

Hooks run this before every tool call, so it imports almost nothing.
"""

from __future__ import annotations

from kb.core import globs, shell

_KUBECTL = "-n=|--namespace= -f=|--filename= -l=|--selector= -A|--all-namespaces --context="
_NPM = "-g|--global -D|--save-dev -f|--force"
# For a program or one of its subcommands, the spellings of each option. `=` marks one that takes
# a value. The programs here also let any number of short options share one dash.
_OPTIONS = {
    "git": "-C= -c= --git-dir= --work-tree=",
    "git add": "-A|--all -f|--force -u|--update -p|--patch",
    "git branch": "-d|--delete -f|--force -m|--move",
    "git checkout": "-f|--force -b= -B=",
    "git clean": "-f|--force -n|--dry-run -e=|--exclude=",
    "git commit": "-a|--all -n|--no-verify -s|--signoff -m=|--message= -F=|--file= -u= -S=",
    "git log": "--grep= -S= -G=",
    "git merge": "-m=|--message= -F=|--file=",
    "git pull": "-r|--rebase -f|--force",
    "git push": "-f|--force -d|--delete -u|--set-upstream -n|--dry-run -o=|--push-option=",
    "git rebase": "-i|--interactive",
    "git rm": "-f|--force",
    "git stash": "-u|--include-untracked -a|--all -m=|--message=",
    "git tag": "-f|--force -d|--delete -m=|--message=",
    "git worktree": "-f|--force",
    "rm": "-r|-R|--recursive -f|--force",
    "cp": "-r|-R|--recursive -f|--force",
    "mv": "-f|--force",
    "chmod": "-R|--recursive",
    "chown": "-R|--recursive",
    "sed": "-i|--in-place -e=|--expression=",
    "grep": "-e=|--regexp=",
    "gh": "-t=|--title= -b=|--body=",
    "rsync": "-a|--archive -r|--recursive -n|--dry-run -e=|--rsh=",
    "curl": "-k|--insecure -X=|--request= -d=|--data= -H=|--header= -o=|--output= -u=|--user=",
    "docker": "-H=|--host= --context=",
    "docker compose": "-f=|--file= -p=|--project-name= --profile= --env-file=",
    "docker compose down": "-v|--volumes",
    "docker compose up": "-d|--detach",
    "docker compose rm": "-f|--force -v|--volumes",
    "docker run": "-d|--detach -v=|--volume= -p=|--publish= -e=|--env= -u=|--user=",
    **dict.fromkeys(("docker rm", "docker rmi"), "-f|--force -v|--volumes"),
    **dict.fromkeys(("docker system", "docker image", "docker volume"), "-a|--all -f|--force"),
    **dict.fromkeys(("kubectl", "oc"), _KUBECTL),
    "helm": "-n=|--namespace= -f=|--values= --kube-context=",
    **dict.fromkeys(("fly", "flyctl", "heroku"), "-a=|--app="),
    **dict.fromkeys(("npm", "pnpm"), _NPM),
    "pip": "-U|--upgrade -r=|--requirement= -e=|--editable= -y|--yes",
    **dict.fromkeys(("apt", "apt-get"), "-y|--yes|--assume-yes"),
}
_OPTIONAL_VALUES = ("git commit -u", "git commit -S")  # never in a word of their own
_TAKE_TEXT = ("--message", "--title", "--body", "--description", "--comment")  # in any program
_SUBCOMMAND_ALIASES = {
    "npm": {"i": "install", "add": "install", "rm": "uninstall", "remove": "uninstall"},
    "pnpm": {"i": "install", "rm": "remove", "up": "update"},
    "bun": {"i": "install", "rm": "remove"},
}
# Here an option belongs to the subcommand that it follows: `git -C x switch` has no `switch -C`.
_NESTED = ("git", "docker", "docker compose")
_RUNNERS = ("npx", "pnpx", "bunx", "uvx")
_WITH_HELP = ("git", "pip", "npm", "pnpm", "yarn", "docker", "kubectl", "helm", "cargo", "go")
# These take text, such as a message, and never run another of git's subcommands.
_GIT_WITH_TEXT = ("commit", "log", "grep", "show", "stash", "tag")


def matches_as_written(wanted: list[str], command: shell.Command) -> bool:
    """Whether a command runs the same program as `wanted`, with the other words in that order.

    Any words may come between: `git push -f` matches `git push origin -f`.
    """
    if not globs.glob_matches(shell.program_name(wanted[0]), command.program):
        return False
    if not _follow_in_order(wanted, command.words):
        return False
    # Most commands have failed by now, which spares them the closer reading.
    words = list(command.words)
    for at in _Arguments(words).texts:
        if words[at] not in (wanted[own] for own in _Arguments(wanted).texts):
            words[at] = f" {words[at]}"  # now no option matches it, though a glob still may
    return _follow_in_order(wanted, words) and not _only_mentions(wanted, command)


def matches_in_any_spelling(wanted: list[str], command: shell.Command) -> bool:
    """Whether a command matches `wanted` as written, or under other names and in another order.

    `git push -f` then matches `git push --force`, and `npm i` matches `npm install`.
    """
    if matches_as_written(wanted, command):
        return True
    program = shell.program_name(wanted[0])
    # A guard on `python` alone is about that very name.
    names = program_names(command) if wanted[1:] else {_without_version(command.program)}
    if program not in names or _only_mentions(wanted, command):
        return False
    guard, given = _Arguments(wanted, is_guard=True), _Arguments(command.words)
    if not all(given.has(option) for option in guard.options):
        return False
    # What follows an unknown option may be its value, and then it moves with that option.
    moved = {option.operand for option in guard.options if given.has(option, with_operand=True)}
    operands = iter(given.operands)
    return all(
        any(_is_one_of(pattern, forms) for forms in operands)
        for at, (pattern, *_) in enumerate(guard.operands)
        if at not in moved
    )


def program_names(command: shell.Command) -> set[str]:
    """The names that a guard may call it by: `python3.12` is also `python3` and `python`."""
    program = _without_version(command.program)
    names = {command.program, program}
    family = program.rstrip("0123456789.")
    if family in ("python", "pip"):
        names |= {family, family + (program.removeprefix(family)[:1] or "3")}
    elif family in ("fly", "flyctl"):
        names |= {"fly", "flyctl"}
    return names


def unvarying_words(wanted: list[str]) -> list[str]:
    """Those of a guard's arguments that have one spelling, so that every match holds them."""
    aliases = _SUBCOMMAND_ALIASES.get(_family(wanted[0]), {})
    operands = (word for word in wanted[1:] if not word.startswith(("-", "+")))
    return [plain(word) for word in operands if word not in (*aliases, *aliases.values())]


def _follow_in_order(wanted: list[str], words: list[str]) -> bool:
    """Whether each of a guard's words after its program matches one of `words`, in order."""
    at = 1
    for pattern in wanted[1:]:
        while at < len(words) and not _word_matches(pattern, words, at):
            at += 1
        if at >= len(words):
            return False
        at += not _short_flags(pattern)  # `-rf` can answer for both `-r` and `-f`
    return True


class _Option:
    def __init__(self, name: str, level: int, value: str | None = None) -> None:
        self.name = name  # the first of its spellings
        self.level = level  # how many nested subcommands precede it
        self.value = value
        self.operand: int | None = None  # the place of the operand just after it, if it is unknown


class _Arguments:
    """A command's options and operands. Each operand is a list of forms, the plainest first."""

    def __init__(self, words: list[str], *, is_guard: bool = False) -> None:
        self.options: list[_Option] = []
        self.texts: set[int] = set()  # the places of words that only look like options
        self._is_guard = is_guard  # which may name `-m` and give it no value
        self._count = len(words)
        self.operands: list[list[str]] = []
        self._program = self._scope = _family(words[0]) if words else ""
        self._level = 0
        self._known = _known_options(self._scope)
        self._names_packages = self._program in _RUNNERS or "dlx" in words[:2]
        rest = words[:0:-1]  # the next word is the last
        while rest:
            word = rest.pop()
            if word == "--":
                self.operands += [self._forms(each) for each in (word, *reversed(rest))]
                break
            if self._is_option(word):
                self._read_option(word, rest)
            else:
                self._note_text(word, rest)
                self._read_operand(word)

    def has(self, wanted: _Option, with_operand: bool = False) -> bool:
        """Whether the command has a guard's option, with the same value if that has one.

        The word after an unknown option may not be its value, and counts only `with_operand`.
        """
        value = wanted.value
        if with_operand and wanted.operand is None:
            return False
        for option in self.options:
            if option.level == wanted.level and globs.glob_matches(wanted.name, option.name):
                if value is None or (wanted.operand is not None and not with_operand):
                    return True
                if option.value is not None and _is_one_of(value, [option.value]):
                    return True
        return False

    def _is_option(self, word: str) -> bool:
        """Whether a word is an option. `-m'two words'` is one, but `'-n is new'` is only text."""
        if not word.startswith("-") or word == "-":
            return False
        first, *others = word.partition("=")[0].split()
        letters = "" if first.startswith("--") else first[1:]
        return not others or any(self._takes_value(f"-{letter}") for letter in letters)

    def _takes_value(self, name: str) -> bool:
        return self._known.get(name, "").endswith("=")

    def _note_text(self, word: str, rest: list[str]) -> None:
        if word.startswith("-") and word != "-":
            self.texts.add(self._count - len(rest) - 1)

    def _read_option(self, word: str, rest: list[str]) -> None:
        name, equals, value = word.partition("=")
        is_cluster = _short_flags(word) or (self._program in _OPTIONS and word[1].isalpha())
        if is_cluster and not globs.is_glob(name):
            for at, letter in enumerate(word[1:], 2):
                name, value = f"-{letter}", word[at:].removeprefix("=")
                if not value[:1].isalpha() or self._takes_value(name):
                    break
                self._add(name)
            equals = value
        is_followed = bool(rest) and not rest[-1].startswith("-")
        takes_value = self._takes_value(name) and f"{self._scope} {name}" not in _OPTIONAL_VALUES
        takes_dashes = bool(rest) and not self._is_guard and (takes_value or name in _TAKE_TEXT)
        if equals:
            self._add(name, value)
        elif takes_value if is_followed else takes_dashes:
            self._add(name, value := rest.pop())
            self._note_text(value, rest)
        elif is_followed and name not in self._known:
            self._add(name, rest[-1]).operand = len(self.operands)
        else:
            self._add(name)

    def _add(self, name: str, value: str | None = None) -> _Option:
        option = _Option(self._known.get(name, name).removesuffix("="), self._level, value)
        self.options.append(option)
        return option

    def _read_operand(self, word: str) -> None:
        if not self.operands:
            word = _SUBCOMMAND_ALIASES.get(self._program, {}).get(word, word)
        if self._scope == "git push" and word.startswith("+"):  # a forced refspec
            self._add("--force")
            word = word[1:]
        if self._scope in _NESTED:
            self._scope += f" {word}"
            self._level += 1
            self._known = _known_options(self._scope)
        self.operands.append(self._forms(word))

    def _forms(self, word: str) -> list[str]:
        forms = [word if globs.is_glob(word) else plain(word), word]
        if self._program == "python" and word.endswith(".py"):
            forms.append(shell.program_name(word))
        if self._names_packages:
            forms.append(_without_version(word))
        return forms


def _known_options(scope: str) -> dict[str, str]:
    """Each spelling of an option, and the first of them."""
    groups = [group.split("|") for group in _OPTIONS.get(scope, "").split()]
    return {name.removesuffix("="): group[0] for group in groups for name in group}


def _only_mentions(wanted: list[str], command: shell.Command) -> bool:
    """Whether the command holds the guard's words without doing what they name.

    `pip help install` installs nothing, and `git commit -m push` pushes nothing.
    """
    program, subcommand = _family(command.program), "".join(command.words[1:2])
    if len(wanted) < 2 or globs.glob_matches(wanted[1], subcommand):
        return False
    if program == "git" and subcommand in _GIT_WITH_TEXT:
        return f"git {wanted[1]}" in _OPTIONS
    return subcommand == "help" and program in _WITH_HELP


def _word_matches(pattern: str, words: list[str], at: int) -> bool:
    if letters := _short_flags(pattern):  # `-rf` is also `-fr`, `-rfv` and `-r -f`
        given = ""
        for word in words[at : at + 4]:
            if not _short_flags(word):
                break
            given += word
        return set(letters) <= set(given)
    word = words[at]
    return globs.glob_matches(pattern, word) or (
        pattern.startswith("-") and word.partition("=")[0] == pattern
    )


def _short_flags(word: str) -> str:
    """The letters of `-f` or `-rf`. A longer run, such as `-delete`, is a name."""
    return word[1:] if word.startswith("-") and len(word) <= 4 and word[1:].isalpha() else ""


def _is_one_of(pattern: str, forms: list[str]) -> bool:
    return any(globs.glob_matches(pattern, form) for form in forms)


def plain(word: str) -> str:
    """A path in its plainest spelling: `build` for `./build/`."""
    return word.removeprefix("./").removesuffix("/") or word[:1]


def _without_version(package: str) -> str:
    """`prisma@latest` and `ruff==0.6` without their versions. `@scope/name` keeps its `@`."""
    return package[:1] + package[1:].partition("@")[0].partition("==")[0]


def _family(word: str) -> str:
    """A program's name without its folder or version: `python` for `/usr/bin/python3.12`."""
    program = _without_version(shell.program_name(word))
    family = program.rstrip("0123456789.")
    return family if family in ("python", "pip") else program
