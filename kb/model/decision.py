"""Whether a rule is worth showing: the one decision behind preflight, --diff and every hook.

Evidence is counted in log odds. A task's words give the first figure (search/preflight/), and a cue
that the work then meets raises it. The hook before each tool call loads this, so it is light.
"""

from math import exp, log

NO_EVIDENCE = -5.0  # the odds of a rule that shares no word with the task
CERTAIN = 5.0

# The kinds of cue. Somebody chose the first three as an entry's scope; kb guessed the others.
FILE, CODE, COMMAND = "file", "code", "command"
PATH, FILE_NAME, QUOTE, HINT = "path", "file name", "quote", "hint"
CHOSEN = (FILE, CODE, COMMAND)

# For each kind: what it adds to the odds from the task, and the odds that it has by itself.
_WORTH = {
    **dict.fromkeys(CHOSEN, (2.2, 1.7)),
    **dict.fromkeys((PATH, QUOTE), (1.6, 0.4)),
    **dict.fromkeys((FILE_NAME, HINT), (1.0, NO_EVIDENCE)),
}
_DOUBT_FROM_WORDS = 1.2
PATIENCE = 0.4  # what a hook takes off a scoped rule's odds at a prompt: its moment may yet come

_BAR = 0.23  # the relevance that a task's first rule needs
_ASKED_STEP, _UNASKED_STEP = 0.1, 0.12  # how much more each further one does
# Nobody here chose to write a starter entry, so it needs more, above all if nobody asked either.
_ASKED_STARTER_BAR, _UNASKED_STARTER_BAR = 0.45, 0.8
_CRITICAL_DISCOUNT = 0.8


def relevance(odds: float) -> float:
    return 1 / (1 + exp(-odds))


def odds_at_cue(kind: str, crowd: int, task_odds: float, task_words: int) -> float:
    """`crowd` rules share the cue. If they are few it is enough; if many, the task chooses.

    The more a task says without touching on the rule, the less the cue alone is worth.
    """
    lift, alone = _WORTH[kind]
    return max(task_odds + lift, alone - log(crowd) - _DOUBT_FROM_WORDS * log(1 + task_words))


def is_enough(odds: float, *, shown: int, asked: bool, is_starter: bool, severity: str) -> bool:
    """`shown` rules have come before this one in the same task."""
    bar = _BAR
    if is_starter:
        bar = _ASKED_STARTER_BAR if asked else _UNASKED_STARTER_BAR
    bar += (_ASKED_STEP if asked else _UNASKED_STEP) * shown
    if severity == "critical" and (asked or not is_starter):
        bar *= _CRITICAL_DISCOUNT
    return relevance(odds) >= min(bar, relevance(CERTAIN))
