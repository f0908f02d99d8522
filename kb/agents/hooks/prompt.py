"""The user has sent a prompt: show the rules that bear on it, each once."""

from __future__ import annotations

from kb.agents import reference
from kb.agents.clients.payloads import users_words
from kb.agents.hooks.rules import Task, lines_for
from kb.agents.hooks.tasks import begin_task
from kb.agents.inbox.database import Database, Notes
from kb.agents.messages import HookEvent
from kb.api import KnowledgeBase

MAX_PROMPT = 20_000  # past this it is pasted material, not a task


def on_prompt(event: HookEvent) -> str:
    prompt = users_words(event.prompt[:MAX_PROMPT])
    if not prompt:
        return ""
    with (
        Database.open_or_forget(event.env) as database,
        KnowledgeBase(event.env, wait=False) as base,
        base.one_look(),
    ):
        task = Task(database, event.session, event.step.subagent)
        weighed = base.weigh(prompt, skip=task.ever_shown())
        task.take_prompt(weighed.odds, weighed.words)
        if not event.step.subagent:
            begin_task(Notes(database, event.session), weighed)
        text = lines_for([rule for rule in weighed.rules if task.claim(rule["id"])], "this task")
    return reference.wrap(text)
