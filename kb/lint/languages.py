"""Which of ast-grep's parsers reads a file, and which files are not worth reading at all."""

from __future__ import annotations

import posixpath
import re
from functools import lru_cache

from kb.core import globs, lints
from kb.core.project import PROJECT_FOLDER

TYPE_CHECKING = False
if TYPE_CHECKING:
    from kb.core.lints import Lint

# The extensions or whole names of each language's files. ast-grep itself knows the first of each.
FILES_OF = {
    "bash": "sh bash bats ksh zsh",
    "c": "c h",
    "cpp": "cpp cc cxx c++ hpp hh hxx cu ino",
    "csharp": "cs",
    "css": "css",
    "dart": "dart",
    "elixir": "ex exs",
    "go": "go",
    "haskell": "hs",
    "hcl": "hcl tf tfvars tofu nomad",
    "html": "html htm xhtml",
    "java": "java",
    "javascript": "js jsx mjs cjs",
    "json": "json",
    "kotlin": "kt kts",
    "lua": "lua",
    "markdown": "md markdown",
    "nix": "nix",
    "php": "php",
    "python": "py pyi pyw bzl",
    "ruby": "rb rake gemspec ru erb jbuilder gemfile rakefile",
    "rust": "rs",
    "scala": "scala sc sbt",
    "solidity": "sol",
    "swift": "swift",
    "tsx": "tsx",
    "typescript": "ts mts cts",
    "yaml": "yml yaml",
    "zig": "zig",
}
_LANGUAGE_OF = {each: name for name, files in FILES_OF.items() for each in (*files.split(), name)}
# A lint on a whole folder is meant for its code, and not for the notes and data beside that.
_NOT_CODE = ("css", "html", "json", "markdown", "yaml")
# A parser that reads nearly all of a language and more, for a `match` that needs the more.
WIDER = {"c": "cpp", "javascript": "tsx", "typescript": "tsx"}
# Their parsers lack some valid syntax, such as `<in T>` or a C macro, but read the code around it.
_PARSED_WITH_GAPS = ("c", "cpp", "javascript", "tsx", "typescript")
_COMMENT_OR_STRING = (
    r"(?s)/\*.*?(?:\*/|\Z)|//[^\n]*|\\.|`(?:\\.|[^`\\])*`"
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
)
_ERB_TAG = r"(?s)<%(?![%#]|-?\s*#[^\n]*?%>)[=-]*(.*?)(?:-?%>|\Z)|.[^<]*"

_GENERATED_NAMES = ("*.lock", "*-lock.json", "*-lock.yaml", "go.sum", "*.min.*", "*.js.map")
_GENERATED_HEADER = (
    r"(?im)^\W*(?:@generated\b|(?:this (?:file|code) (?:is|was|has been) |code )?"
    r"(?:auto(?:matically)?[- ]?generated\b|generated (?:by|from|with)\b.*\n?.*do not edit))"
)
_HEADER_CHARACTERS = 600


def language_named(name: str) -> str:
    """ast-grep's name for a language that is given by name or by extension, or "" if unknown."""
    return _LANGUAGE_OF.get(name.strip().lower(), "")


def language_for(lint: Lint, path: str) -> str:
    """The language in which a lint's `match` reads a file that it covers, or "" if there is none.

    The file's extension decides. A lint's `language` leaves out files that are known to be in
    another, unless its `files` name them.
    """
    own = _language_of_file(path)
    if "language" in lint and (given := language_named(lint["language"])):
        return given if own == given or is_named(lint, path) else ""
    return own if own not in _NOT_CODE or is_named(lint, path) else ""


def languages_named_by(lint: Lint) -> list[str]:
    """The languages that a lint itself names, by `language` or by the extensions in `files`."""
    given = [language_named(lint["language"])] if "language" in lint else []
    return [
        *filter(None, dict.fromkeys(given or map(_language_of_file, lints.names_of_files(lint))))
    ]


def fault_of_language(lint: Lint) -> str:
    """Why no parser could read any of the files that a lint's `match` is for, or ""."""
    if "language" in lint and not language_named(lint["language"]):
        return f"`{lint['language']}` is no known language. They are: {', '.join(FILES_OF)}."
    if "match" not in lint or languages_named_by(lint):
        return ""
    kinds = [name for name in lints.names_of_files(lint) if "." in name.lstrip(".")]
    if len(kinds) < sum(len(globs.expand_braces(pattern)) for pattern in lint["files"]):
        return ""  # it also covers a folder, which may hold any language
    return f"No `match` can read the language of {kinds[0]}. Use `regex`, or give `language`."


def is_named(lint: Lint, path: str) -> bool:
    """Whether a lint asks for this kind of file, as `*.erb` does, and not just for its folder."""
    name = posixpath.basename(path)
    return any(globs.glob_matches(wanted, name) for wanted in lints.names_of_files(lint))


def ruby_in(template: str) -> str:
    """The code in an ERB template's tags, each piece on the line that it was on."""
    return re.sub(
        _ERB_TAG, lambda part: f"{part[1]};" if part[1] else "\n" * part[0].count("\n"), template
    )


@lru_cache(maxsize=1)  # a file may have hundreds of such errors
def is_a_gap_in_the_parser(text: str, language: str) -> bool:
    """Whether a syntax error in this text is likely the parser's fault, and not the text's.

    A file that is half written leaves a bracket open.
    """
    if language not in _PARSED_WITH_GAPS:
        return False
    code = re.sub(_COMMENT_OR_STRING, "", text)
    return all(code.count(pair[0]) == code.count(pair[1]) for pair in ("()", "[]", "{}"))


def is_generated(path: str, text: str = "") -> bool:
    """Whether a program writes this file, going by its name and its first lines.

    kb's own store counts, since its entries quote the very mistakes that lints look for.
    """
    *folders, name = path.split("/")
    if PROJECT_FOLDER in folders or any(
        globs.glob_matches(each, name) for each in _GENERATED_NAMES
    ):
        return True
    header = text[:_HEADER_CHARACTERS]
    return "generated" in header.lower() and bool(re.search(_GENERATED_HEADER, header))


@lru_cache(maxsize=64)  # each lint that covers a file asks
def _language_of_file(path: str) -> str:
    _, dot, extension = posixpath.basename(path).lower().rpartition(".")
    return language_named(extension) if dot or extension.endswith("file") else ""
