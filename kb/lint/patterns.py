"""Reading a pattern as its writer means it, where ast-grep by itself would silently miss code.

ast-grep parses a pattern as a whole file, so `shell=True` is an assignment and never an argument.
It also tells `'a'` from `"a"`. Here each pattern becomes a choice among all its forms, in all the
places where it is valid code.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

Rule = dict[str, Any]  # as ast-grep takes it

_IN_JAVASCRIPT = {
    "x = %s": "object",
    "x = {%s}": "pair",
    "try {} %s": "catch_clause",
    "class A { %s }": "method_definition",
    "switch (x) { %s }": "switch_case",
}
_IN_TYPES = {
    "function f(%s) {}": "required_parameter",
    "interface A { %s }": "property_signature",
    "type T = %s": "generic_type array_type",
}
_IN_JSX = {**_IN_JAVASCRIPT, "<a %s />": "jsx_attribute"}
_AFTER_TRY = {"class A { void f() { try {} %s } }": "catch_clause"}
# For each language, the kind of node that a whole file is. Then the code that can stand around a
# pattern, with the kinds of node that the pattern may be there.
_PLACES = {
    "c": ("translation_unit", {"void f() { %s; }": "call_expression"}),
    "csharp": ("compilation_unit", _AFTER_TRY),
    "css": ("stylesheet", {"a { %s }": "declaration"}),
    "go": (
        "source_file",
        {
            "var x = %s\n": "call_expression selector_expression binary_expression "
            "type_assertion_expression index_expression",
            "var x = T{%s}\n": "keyed_element",
            "var x %s\n": "qualified_type",
            "func f() { select {\n%s\n} }\n": "communication_case",
        },
    ),
    "hcl": ("config_file", {"x = %s\n": "expression", "x = {\n%s\n}\n": "object_elem"}),
    "java": ("program", _AFTER_TRY),
    "javascript": ("program", _IN_JSX),
    "json": ("document", {"{%s}": "pair"}),
    "python": (
        "module",
        {
            "f(%s)": "keyword_argument",
            "def f(%s): pass": "default_parameter typed_default_parameter",
            "{%s}": "pair",
            "try: pass\n%s": "except_clause finally_clause",
            "if x: pass\n%s": "elif_clause else_clause",
        },
    ),
    "ruby": ("program", {"f(%s)": "pair", "begin\n%s\nend": "rescue"}),
    "rust": (
        "source_file",
        {
            "fn f() { match x { %s } }": "match_arm",
            "fn f() { T { %s } }": "field_initializer",
            "struct T { %s }": "field_declaration",
            "type T = %s;": "generic_type reference_type",
        },
    ),
    "tsx": ("program", _IN_JSX | _IN_TYPES),
    "typescript": ("program", _IN_JAVASCRIPT | _IN_TYPES),
}
_LACKS_A_BODY = {
    "python": r".*:",
    **dict.fromkeys(("javascript", "tsx", "typescript"), r"(?:if|for|while) ?\(\.*\)"),
}
_WITHOUT_BARE_CALLS = ("c", "go", "hcl")  # Go reads `log.Print($X)` alone as a conversion
_WITH_EITHER_QUOTE = ("javascript", "python", "ruby", "tsx", "typescript")
_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_ANY_NUMBER = r"\$\$\$\w*"
_CALLS = r"(?:[\w$.]+\(\.*\))+"
_MACRO = r"(?<=\w)!(?=[(\[])"
LETTER_FOR_BANG = "\N{LATIN LETTER RETROFLEX CLICK}"  # looks like `!`, but may be part of a name


def with_each_pattern(rule: Any, change: Callable[[str], list[Rule]]) -> Any:
    """The rule, with each pattern that is plain text replaced by any of the rules from `change`."""
    if isinstance(rule, list):
        return [with_each_pattern(each, change) for each in rule]
    if not isinstance(rule, dict):
        return rule
    changed = {key: with_each_pattern(value, change) for key, value in rule.items()}
    if isinstance(rule.get("pattern"), str) and isinstance(changed.get("all", []), list):
        choices = change(changed.pop("pattern").strip())
        # First in `all`, so that it still binds its variables before the rule's other parts.
        changed["all"] = [{"any": choices}, *changed.get("all", [])]
    return changed


def forms_of(pattern: str, language: str) -> list[Rule]:
    """Rules for the ways in which the code of a pattern may be written.

    For `f("a", $$$)` in Python, they match `f("a", b)`, `f('a', b)`, `f("a")` and `f('a')`.
    """
    if language == "hcl" and (block := _hcl_block(pattern)):
        return [block]
    if re.fullmatch(_LACKS_A_BODY.get(language, "(?!)"), _outline(pattern)):
        pattern += " $$$"
    if re.match(r"\.\w+\(", pattern):
        pattern = f"$_{pattern}"
    # ast-grep insists on the comma, even if nothing comes after it.
    texts = [pattern, re.sub(rf",\s*{_ANY_NUMBER}(?=\s*[)\]}}])", "", pattern)]
    if language in _WITH_EITHER_QUOTE:
        texts += [_quoted_with(quote, text) for text in texts for quote in "'\""]
    if language == "rust":
        texts += [macros_as_calls(text) for text in texts]
    texts = list(dict.fromkeys(texts))
    forms: list[Rule] = [{"pattern": text} for text in texts]
    if language == "rust" and not re.match(rf"[\w:]+{_MACRO}", pattern):
        # `vec![a]` must not pass for an index, nor `dbg!(a)` for a function's call.
        return [{"any": forms, "not": {"regex": rf"^[\w:]+{LETTER_FOR_BANG}[(\[]"}}]
    if language == "ruby":
        forms += filter(None, map(_without_parentheses, texts))
    return forms


def places_for(pattern: str, language: str) -> Iterator[tuple[str, list[str]]]:
    """Code that holds the pattern, with the kinds of node that the pattern may be in it."""
    # Most patterns are calls, and to try their places would cost a hook one more run of ast-grep.
    is_plain = language not in _WITHOUT_BARE_CALLS and re.fullmatch(_CALLS, _outline(pattern))
    # With blanks, `$X = None` is meant as an assignment, and not as an argument or a default.
    is_assignment = language != "hcl" and re.match(r"[\w$]+ = ", pattern)
    if language in _PLACES and not (is_plain or is_assignment or re.fullmatch(r"\$+\w*", pattern)):
        for around, kinds in _PLACES[language][1].items():
            yield around % pattern, kinds.split()


def rule_for_several_nodes(language: str) -> Rule:
    """A rule that matches a text which is more than one node, and so is no pattern by itself."""
    return {"kind": _PLACES[language][0], "has": {"nthChild": 2}}


def hint_for(rule: object) -> str:
    """A sentence on another tool's syntax, if a rule that matches nothing seems to use it."""
    is_foreign = re.search(r"\$[a-z]|[(,{\[] ?\.\.\. ?[),}\]]", str(rule))
    return " Write variables in capitals, as `$X`, and `$$$` for `...`." if is_foreign else ""


def macros_as_calls(rust: str) -> str:
    """Rust in which `dbg!(a.b())` reads as a call. Its parser does not look into a macro."""
    return re.sub(_MACRO, LETTER_FOR_BANG, rust)


def _quoted_with(quote: str, pattern: str) -> str:
    """The pattern with this quote around each string that means the same in either."""

    def requoted(string: re.Match[str]) -> str:
        inside = string[0][1:-1]
        return string[0] if re.search(r"""['"\\]|#\{""", inside) else quote + inside + quote

    return re.sub(_STRING, requoted, pattern)


def _outline(pattern: str) -> str:
    """The pattern with dots for all that is within strings or brackets: `f(a, b)` is `f(....)`."""
    depth, outline = 0, ""
    for character in re.sub(_STRING, lambda string: "." * len(string[0]), pattern):
        depth -= character in ")]}"
        outline += "." if depth > 0 else character
        depth += character in "([{"
    return outline


def _without_parentheses(pattern: str) -> Rule | None:
    """For the Ruby call `puts($X)`, a rule for `puts $X` with no further argument."""
    call = re.fullmatch(r"((?:[\w$@:.!?&]|\(\.*\))*[\w!?])\((\.+)\)", _outline(pattern))
    if not call:
        return None
    name, arguments = pattern[: call.end(1)], pattern[call.start(2) : call.end(2)].strip()
    outline = _outline(arguments)
    wrong: list[Rule] = [{"regex": r"^\("}]
    if "$$$" not in outline:
        wrong.append({"has": {"nthChild": outline.rstrip(",").count(",") + 2}})
    listed: Rule = {"field": "arguments", "not": {"any": wrong}}
    if re.fullmatch(r"\$\w+", arguments):  # alone, it would stand for the list and not its item
        listed["has"], arguments = {"pattern": arguments}, "$_"
    rule = {"pattern": f"{name} {arguments.rstrip(',')}", "has": listed}
    # Without parentheses, these would be read as a block, an index or an operator.
    return None if re.match(r"[{\[(*&/<%+-]|$", arguments) else rule


def _hcl_block(pattern: str) -> Rule | None:
    """A rule for a block such as `resource "a" $NAME { $$$ }`, which HCL's parser cannot read."""
    block = re.fullmatch(r"([^={(\[]+)\{(\.*)\}", _outline(pattern))
    if not block or "$$$" not in (body := pattern[block.start(2) : block.end(2)]):
        return None
    parts: list[Rule] = []
    for at, word in enumerate(pattern[: block.end(1)].replace('"', " ").split(), 1):
        label = {"pattern": word} if word[0] == "$" else {"regex": f'^"?{re.escape(word)}"?$'}
        parts += [] if word.startswith("$$$") else [{"nthChild": at, **label}]
    for item in re.finditer(r"\S.*", re.sub(_ANY_NUMBER, _line_breaks, _outline(body))):
        forms = forms_of(body[item.start() : item.end()].strip(), "hcl")
        parts.append({"kind": "body", "has": {"any": forms}})
    return {"kind": "block", "all": [{"has": part} for part in parts]}


def _line_breaks(found: re.Match[str]) -> str:
    return "\n" * len(found[0])
