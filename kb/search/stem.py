"""A light English stemmer.

Porter's algorithm joins words that mean different things to a developer (general and generate,
product and production), and every false match is a rule shown for nothing. This one removes
inflections and the few endings that turn a verb into its noun.
"""

# Each ending, what replaces it, and how many letters must come before it.
_INFLECTIONS = (
    ("ies", "y", 2), ("ied", "y", 2), ("ss", "ss", 0), ("us", "us", 2), ("is", "is", 3),
    ("s", "", 3), ("eed", "eed", 0), ("ing", "", 3), ("ed", "", 3),
)  # fmt: skip
_DERIVATIONS = (
    ("ification", "ify", 3), ("ization", "iz", 3), ("isation", "iz", 3), ("ise", "iz", 4),
    ("llation", "ll", 3), ("ation", "at", 3), ("tion", "t", 4), ("ssion", "ss", 5),
    ("ment", "", 6), ("ally", "al", 4), ("ntly", "nt", 3), ("ely", "e", 3),
)  # fmt: skip
_DERIVED = tuple(ending for ending, _, _ in _DERIVATIONS)
# Words that only look inflected, or whose stem would be another word's.
_WHOLE = {
    "alias", "analytics", "atlas", "bias", "canvas", "devops", "embed", "https", "jenkins",
    "kubernetes", "news", "pandas", "postgres", "production", "rails", "redis", "staging",
    "windows",
}  # fmt: skip
_IRREGULAR = {
    "used": "use", "using": "use", "going": "go", "freed": "free",
    "ids": "id", "prs": "pr", "cpus": "cpu", "gpus": "gpu", "menus": "menu", "skus": "sku",
}  # fmt: skip
_VOWELS = frozenset("aeiouy")


def stem(word: str) -> str:
    """The form that a lower-case word shares with its inflections; not always a word itself."""
    if word in _WHOLE or not word.isascii():
        return word
    if word.endswith(("s", "ed", "ing")):
        word = _IRREGULAR.get(word) or _uninflect(word)
    if word.endswith(_DERIVED):
        word = _replace_ending(word, _DERIVATIONS)
    if word.endswith("ie"):
        return word[:-2] + "y"  # as "cookies" was read
    if len(word) > 3 and word[-1] == "e" and not _is_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if len(word) > 5 and word.endswith("ll") else word


def _uninflect(word: str) -> str:
    base = _replace_ending(word, _INFLECTIONS)
    if base == word or base in _WHOLE:
        return base
    if word.endswith("ings"):
        return _uninflect(base)
    if word.endswith("s"):
        return base
    if _VOWELS.isdisjoint(base):
        return word
    if len(base) > 3 and base[-1] == base[-2] and base[-1] in "bdgmnprt":
        return base[:-1]  # dropped
    return base + "e" if _is_short(base) or base.endswith("is") else base  # named, optimised


def _is_short(base: str) -> bool:
    """Whether a final "e" tells two words apart here, as in pip and pipe, or stat and state."""
    return (
        base[-2] in _VOWELS
        and base[-1] not in "aeiouywx"
        and len(base) > 2
        and _VOWELS.isdisjoint(base[:-2])
    )


def _replace_ending(word: str, rules: tuple[tuple[str, str, int], ...]) -> str:
    for ending, replacement, shortest in rules:
        if word.endswith(ending) and len(word) - len(ending) >= shortest:
            return word[: -len(ending)] + replacement
    return word
