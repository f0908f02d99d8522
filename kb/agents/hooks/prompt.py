"""The user has sent a prompt: show the rules that bear on it, each once."""

from __future__ import annotations

import re

from kb.agents import reference
from kb.agents.hooks.rules import Task, lines_for
from kb.agents.inbox.database import Database
from kb.agents.messages import HookEvent
from kb.api import KnowledgeBase

MAX_PROMPT = 20_000  # past this it is pasted material, not a task

_NOT_FROM_THE_USER = ("<task-notification>",)
_CORRECTION = (
    r"\b(?:i|we)(?:'ve| have)?(?: already| just)? (?:told|asked) you (?:not|never|to|before)\b"
    r"|\bi(?:'ve| have)? (?:already (?:told you|said)|said (?:not to|never|don't|do not))\b"
    r"|\bhow many times (?:do|have|must) i\b|\bdidn't i (?:tell you|say)\b"
    r"|\byou(?:'ve| have|'re| are)? (?:did|done|doing) (?:it|that|this) again\b"
    r"|\byou (?:made|are making|keep making) the same mistake\b|\byou keep (?:forgett|ignor)ing\b"
    r"|\b(?:never|don't|do not)(?: ever)? do (?:that|this) again\b|\bstop doing that\b"
)
_SUGGESTION = (
    "kb: this reads like a correction. If it will matter again, keep it: "
    '`kb capture "WHAT WENT WRONG" --rule "WHAT TO DO NEXT TIME"`.'
)


def on_prompt(event: HookEvent) -> str:
    prompt = event.prompt[:MAX_PROMPT].strip()
    if not prompt or prompt.startswith(_NOT_FROM_THE_USER):
        return ""
    with (
        Database.open_or_forget(event.env) as database,
        KnowledgeBase(event.env, wait=False) as base,
    ):
        task = Task(database, event.session, event.step.subagent)
        weighed = base.weigh(prompt, skip=task.ever_shown())
        task.take_prompt(weighed.odds, weighed.words)
        text = lines_for([rule for rule in weighed.rules if task.claim(rule["id"])], "this task")
    return reference.wrap(text, _SUGGESTION if is_correction(prompt) else "")


def is_correction(prompt: str) -> bool:
    """Whether the user plainly says that the agent has gone against an instruction."""
    text = " ".join(prompt[:1000].lower().replace("\u2019", "'").split())
    cues = ("you", "said", "again", "times", "stop", "say")
    return any(cue in text for cue in cues) and re.search(_CORRECTION, text) is not None
