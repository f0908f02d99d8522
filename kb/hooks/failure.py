"""A tool call has failed: put it in the inbox, and say what is known about the error.

When the same command later passes, credit the fix that was shown, or offer to record the lesson if
it was a costly one.
"""

from __future__ import annotations

import re
from contextlib import suppress

from kb import error_log
from kb.actions.observations import observe
from kb.actions.recall import recall
from kb.actions.workspace import Workspace
from kb.clients import reference
from kb.clients.messages import Reply, Step
from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.core.project import name_to_record
from kb.core.text import encodable, kb_command, one_line
from kb.error_log import swallowing
from kb.hooks import news
from kb.hooks.session import Session
from kb.hooks.workarounds import workaround_line
from kb.learning import commands
from kb.learning.database import Kind, Notes
from kb.learning.failures import Failure, as_timestamp
from kb.learning.inbox import Inbox
from kb.learning.workarounds import DISMISSED, Workaround
from kb.model.ids import handle_of, is_plain
from kb.model.merge import audience_of
from kb.search.recall import RecallHit

MAX_HITS = 2
_ACTIONS = {
    "apply": "apply it",
    "adapt": "test it as your first hypothesis",
    "investigate": "treat it as a lead",
}

# How much of a step's words the fix must have. Blame needs better evidence than credit.
_CREDIT, _BLAME = 0.5, 0.75
_VERDICTS = (["--worked"], ["--better", "THE FIX"])

_ARRAY_METHOD = "(?:map|filter|forEach|reduce)"

# For each entry of the starter pack, what is printed for its cause and seldom for another. Hooks
# never offer an entry that has no row here: see `is_worth_telling`.
TELLTALES = {
    "docker-copy-outside-context": r"failed to compute cache key: .*not found",
    "docker-wrong-architecture": r"\bexec (?:/|user process).*exec format error",
    "fly-not-listening": r"not listening on the expected address",
    "git-index-lock": r"index\.lock': File exists",
    "git-local-changes-overwritten": r"local changes to the following files would be overwritten",
    "git-push-rejected": r"\(fetch first\)|remote contains work that you do",
    "jest-document-not-defined": r"ReferenceError: document is not defined",
    "jest-done-never-called": r"while waiting for `done\(\)` to be called",
    "jest-tobe-on-objects": r'replace "toBe" with "to(?:Strict)?Equal"',
    "js-access-before-initialization": r"Cannot access '[\w$]+' before initialization",
    "js-call-stack-exceeded": r"Maximum call stack size exceeded",
    "js-json-parse-got-html": r"Unexpected token '?<.* JSON",
    "js-map-is-not-a-function": rf"\.{_ARRAY_METHOD} is not a function",
    "js-read-property-of-undefined": rf"of undefined \(reading '{_ARRAY_METHOD}'\)",
    "nextjs-hook-in-server-component": r"You're importing a .*`use[A-Z]\w+`.*Client Component",
    "nextjs-hydration-mismatch": r"Hydration failed because the server rendered text",
    "nextjs-window-not-defined": r"ReferenceError: (?:window|localStorage) is not defined",
    "node-dirname-in-esm": r"__(?:dir|file)name is not defined",
    "node-esm-import-needs-extension": r"Cannot find module '[^']*[/\\][\w-]+' imported from",
    "node-headers-already-sent": r"Cannot set headers after they are sent",
    "node-heap-out-of-memory": r"JavaScript heap out of memory",
    "node-import-outside-module": r"Cannot use import statement outside a module",
    "node-package-not-installed": r"Error: Cannot find module '(?:@[\w-]+/)?[a-z][\w.-]*'",
    "node-port-in-use": r"\bEADDRINUSE\b",
    "npm-lockfile-out-of-sync": r"`npm ci` can only install packages when",
    "npm-missing-script": r"npm (?:error|ERR!) [Mm]issing script",
    "npm-peer-dependency-conflict": r"npm (?:error|ERR!) (?:code )?ERESOLVE",
    "pip-externally-managed": r"externally-managed-environment",
    "postgres-not-null-column": r'column "\w+" .*contains null values',
    "postgres-sequence-behind": r"Key \(id\)=\(\d+\) already exists",
    "powershell-5-null-coalescing": r"Unexpected token '\?\?=?'",
    "python-circular-import": r"most likely due to a circular import",
    "python-default-encoding": r"'charmap' codec can't decode",
    "python-naive-datetime": r"offset-naive and offset-aware",
    "python-wrong-interpreter": r"No module named '\w+'",
    "react-effect-loop": r"calls setState inside useEffect",
    "react-hook-after-early-return": r"Rendered (?:more|fewer) hooks than",
    "react-list-key": r'should have a unique "key" prop',
    "react-too-many-rerenders": r"Too many re-renders",
    "script-not-executable": r"(?m)sh: (?:line )?(?:\d+: )?\S+\.sh: Permission denied"
    r"|permission denied: \S+\.sh$",
    "shell-bash-syntax-under-sh": r"\d: (?:source|\[\[): not found",
    "shell-crlf-shebang": r"(?:\^M|\\r)\W?: (?:bad interpreter|[Nn]o such file|command not found)",
    "sqlite-database-locked": r"database is locked",
    "ssh-key-too-open": r"UNPROTECTED PRIVATE KEY FILE",
    "ts-catch-variable-unknown": r"'(?:e|err|error)' is of type 'unknown'",
    "ts-property-missing-on-promise": r"does not exist on type 'Promise<",
    "ts-string-cannot-index-object": r"type 'string' can't be used to index type '\{ ",
    "ts-string-not-assignable-to-number": r"2322: Type 'string' is not assignable to type 'number'",
}


def on_failure(step: Step, session: Session) -> Reply:
    """The known fixes. It is empty when nothing is known, or it has all been said already."""
    known = report_failure(step, session)
    return Reply(reference.wrap(known.text), notice=known.notice)


def report_failure(step: Step, session: Session, *, repeat: bool = False) -> Reply:
    """Record the failure and describe its known fixes; with `repeat`, even those shown before."""
    inbox, notes, env = Inbox(session.database), session.notes, session.env
    failure = inbox.add_failure(step, name_to_record(env))
    inbox.rotate()
    known = _recall(failure._replace(output=encodable(step.output)), env)  # the inbox cuts it
    texts = {hit.id: _describe(hit, regressed, origin) for hit, regressed, origin in known}
    titles = {hit.id: hit.title for hit, *_ in known}
    learnt = {}  # from the inbox, by the id of a record
    workaround = inbox.workarounds.for_error(failure)
    if known:
        inbox.update(failure, known=known[0][0].id)
    repeated = [hit.id for hit, *_ in known if hit.match == "exact" and hit.store != "starter"]
    session.note_mistakes(repeated)
    if failure.dead_ends and failure.known in repeated:  # a fix for a similar error may fail
        judge_fix(failure, "failed", env)
    if workaround and repeated:
        inbox.workarounds.settle(workaround, workaround.entry or repeated[0])
    elif workaround:
        if workaround.entry != DISMISSED and _stands(workaround.entry, env):
            texts[workaround.id] = _describe_workaround(workaround)
            learnt[workaround.example["failure"]] = workaround.rule
    elif not texts:
        earlier = inbox.earlier_fix(failure)
        if earlier and _stands(earlier.entry or earlier.known, env, earlier):
            texts[earlier.id] = _describe_earlier(earlier)
            learnt[earlier.id] = "; ".join(earlier.steps)
    new = [key for key in texts if notes.add(Kind.FIX_SHOWN, key, agent=step.subagent) or repeat]
    notice = news.line(news.FIX, {key: titles[key] for key in new if key in titles})
    if new and not notice:
        notice = news.line(news.FIX, learnt, news.IN_THE_INBOX)
    return Reply("\n".join(texts[key] for key in new), notice=notice)


def known_fixes(workspace: Workspace, failure: Failure) -> list[RecallHit]:
    """Up to two entries about this error or a similar one.

    Entries that only share its category are left out, since they would be noise.
    """
    if not failure.output.strip():
        return []
    hits = recall(workspace, failure.output, command=failure.command).hits
    same = (hit for hit in hits if hit.match in ("exact", "similar"))
    return [hit for hit in same if is_worth_telling(workspace, hit, failure)][:MAX_HITS]


def count_seen(workspace: Workspace, hit: RecallHit, session: str) -> bool:
    """Count an exact match as a recurrence. Returns whether it is a regression."""
    return hit.match == "exact" and observe(
        workspace, f"{hit.store}:{hit.id}", "seen", session=session
    )


def on_fixed(ids: list[str], session: Session, *, has_tools: bool) -> str:
    """Credit the known fixes that ended these failures, and return an offer to the agent, or "".

    The offer is to give feedback on a known fix, or to record a new one. It quotes no output, so it
    needs no wrapper.
    """
    inbox = Inbox(session.database)
    # With no steps it passed by itself, or was fixed where kb could not see.
    failures = [failure for failure in map(inbox.get, ids) if failure.steps]
    unjudged = [f for f in failures if f.known and not judge_fix(f, "worked", session.env)]
    if unjudged:
        return reference.defuse(_feedback_offer(unjudged[0], has_tools))
    for failure in failures:
        why = _why_to_keep(failure, inbox)
        # Once for each error: an offer that was passed over would be passed over again.
        if why and Notes(session.database, "").add(
            Kind.CAPTURE_OFFERED, f"{failure.project} {failure.pattern}"
        ):
            return _capture_offer(failure, why, has_tools)
    return ""


def judge_fix(failure: Failure, verdict: str, env: Environment) -> bool:
    """Record that the known fix "worked" or "failed", if the agent's steps plainly followed it.

    Returns whether they did.
    """
    taken, share = (
        (failure.fix_steps, _CREDIT) if verdict == "worked" else (failure.failed_steps, _BLAME)
    )
    with (
        swallowing(env, "outcome", Exception),
        Workspace(env) as workspace,
        workspace.one_look(),
    ):
        entry = workspace.locate(failure.known).entry
        if commands.follow(taken, entry.fix or entry.rule, share=share):
            observe(workspace, entry.id, verdict, session=failure.session)
            return True
    return False


def is_worth_telling(workspace: Workspace, hit: RecallHit, failure: Failure) -> bool:
    """Whether a hook may give a recalled fix unasked. Any of the user's own entries may be given.

    Recall masks names and paths, and with them what often tells one cause from another: every
    missing file then looks alike. That is worth the risk for a team's own entry, which has happened
    here. An entry of the starter pack has not, so the output must also match its pattern in
    TELLTALES.
    """
    telltale = TELLTALES.get(hit.id)
    if not telltale:
        return hit.store != workspace.stores.starter.name
    entry, store = workspace.locate(f"{hit.store}:{hit.id}")
    # Feedback copies an entry into the user's store. That copy is no surer while its error stands.
    if re.search(telltale, entry.error) and not re.search(telltale, failure.output):
        return False
    return workspace.stores.may_volunteer(
        store, audience_of(entry), command=failure.command, output=failure.output
    )


def _origin(workspace: Workspace, store_name: str, id_: str) -> str:
    """The other project that a hit is from, if any."""
    entry, store = workspace.locate(f"{store_name}:{id_}")
    return workspace.stores.origin(store, audience_of(entry))


def _recall(failure: Failure, env: Environment) -> list[tuple[RecallHit, bool, str]]:
    """Each known fix, whether it is a regression, and its origin."""
    try:
        with Workspace(env) as workspace, workspace.one_look():
            known = []
            for hit in known_fixes(workspace, failure):
                regressed = count_seen(workspace, hit, failure.session) or hit.regression
                known.append((hit, regressed, _origin(workspace, hit.store, hit.id)))
            return known
    except Exception as error:  # the inbox can still answer
        error_log.log(env, "recall", error)
        return []


def _stands(id_: str, env: Environment, earlier: Failure | None = None) -> bool:
    """Whether an earlier fix may still be given, now that the entry `id_` covers it.

    It may not if that entry has been withdrawn or is for another project.
    """
    if not id_:
        return True
    with Workspace(env) as workspace:
        with suppress(KbError):  # the entry may be in another project's store
            entry, store = workspace.locate(id_)
            if entry.is_withdrawn or not workspace.stores.is_for_here(store, audience_of(entry)):
                return False
        if not earlier:
            return True
        from kb.learning.promote import vetted  # it loads capture, and few errors were fixed before

        return bool(vetted(earlier, workspace).steps)


def _describe(hit: RecallHit, regressed: bool, origin: str) -> str:
    likeness = "This error is known" if hit.match == "exact" else "A similar error is known"
    likeness += f" from {one_line(origin, 60)}" if origin else ""
    lines = [f"{likeness}: {one_line(hit.title, 200)} {reference.source(hit._asdict())}"]
    if regressed:
        lines[0] += reference.REGRESSION
    if hit.fix:
        lines.append(f"  Fix ({_ACTIONS[hit.action]}): {reference.indented(hit.fix, 700)}")
    if hit.rule != hit.title:
        lines.append(f"  Rule: {one_line(hit.rule, 250)}")
    lines += [f"  Also worked: {one_line(fix, 150)}" for fix in hit.alternatives[:2]]
    lines += [f"  Did not work: {one_line(str(end), 150)}" for end in hit.failed_approaches[-3:]]
    if hit.match != "exact" and hit.different:
        lines.append(f"  Differs: {one_line('; '.join(hit.different), 200)}")
    return "\n".join(lines)


def _describe_earlier(failure: Failure) -> str:
    where = f" in {one_line(failure.project, 60)}" if failure.project else ""
    day = as_timestamp(failure.fixed_time)[:10]
    heading = f"This error has come back. On {day}{where} it went away after these steps:"
    lines = [f"{heading} [inbox:{failure.id}]", *(f"  {step}" for step in failure.steps)]
    dead_ends = [end for end in failure.dead_ends if end not in failure.steps][-3:]
    return "\n".join([*lines, *(f"  Did not work: {one_line(end, 150)}" for end in dead_ends)])


def _why_to_keep(failure: Failure, inbox: Inbox) -> str:
    """Why a fixed failure deserves an entry, such as "took 4 attempts"; "" if it does not."""
    sessions = len(inbox.recurrences(failure))
    if failure.is_a_routine_edit or failure.known or failure.status != "fixed":
        return ""
    if sessions > 1:
        return f"has cost {sessions} sessions"
    return f"took {failure.attempts} attempts" if failure.is_costly else ""


def _capture_offer(failure: Failure, why: str, has_tools: bool) -> str:
    way = f'`kb capture --from {failure.id} --rule "WHAT TO DO NEXT TIME" --applies "WHEN"`'
    if has_tools:  # a client's sandbox may not let a command commit
        way = f'call kb\'s capture tool with from_inbox "{failure.id}", a rule and a scope'
    offer = f"kb: that error {why}. To spare the next agent: {way}."
    if all(step.command for step in failure.fix_steps):  # no file was edited
        return offer
    lint = "a lint" if has_tools else """`--lint '{"files": ["GLOB"], "match": "OLD($X)"}'`"""
    return f"{offer} If other code could have the same mistake, add {lint}, and kb finds it."


def _feedback_offer(failure: Failure, has_tools: bool) -> str:
    # This is outside the reference wrapper, so it holds no name that a stranger could have written.
    name = failure.known if is_plain(failure.known) else handle_of(failure.known)
    worked, better = (kb_command("feedback", name, *how) for how in _VERDICTS)
    way = f"`{worked}`. If not: `{better}`"
    if has_tools:
        way = f'call kb\'s feedback tool on "{name}" with worked. If not, with better'
    return f"kb: the command that failed now passes. If the known fix did it: {way}."


def _describe_workaround(workaround: Workaround) -> str:
    dead_ends = [f"  Did not work: {one_line(end, 150)}" for end in workaround.dead_ends[:2]]
    return "\n".join(["This error has come back.", workaround_line(workaround), *dead_ends])
