"""The tools that a model is offered, and the session that tells each call where to work.

A client waits for the list of tools as it starts. So this module only declares them, and calls.py,
which loads the actions, is imported at the first call.
"""

import os
import threading
from contextlib import nullcontext, suppress
from contextvars import ContextVar
from typing import Annotated, Any, Literal

from kb.clients import NAMES, client_named
from kb.core.environment import Environment
from kb.core.errors import KbError
from kb.core.switch import off_project
from kb.hooks import session as hook_session

_CALLERS_FOLDER = ContextVar("folder", default="")  # each request has its own
READERS = ("preflight", "recall", "show", "who", "lint")
WRITERS = ("capture", "feedback", "edit_lints", "learn", "refine")


def _about(description: str, **limits: int) -> dict[str, object]:
    """What a parameter's schema has besides its type."""
    return {"description": description, **limits}


Id = Annotated[str, _about("An entry's id or handle, a unique prefix of its id, or its topic.")]
Limit = Annotated[int, _about("The most results to return.", minimum=1, maximum=20)]
Texts = list[str] | None
Answers = Annotated[dict[str, Any] | str | None, _about("As the worksheet's schema describes.")]
FixedIn = Annotated[str, _about("The commit with the fix. By default, the uncommitted change.")]


class Session:
    """What a server knows of its client: its name, and the folder and store to work in.

    Each request opens the stores afresh, as a command does. Requests that write take turns.
    """

    def __init__(self, store: str | None, folder: str) -> None:
        self.client = ""  # as it introduced itself
        self._store = store
        self._folder = folder if os.path.isdir(folder) else ""
        self._noted: dict[str, Environment] = {}  # by session
        self._writing = threading.Lock()

    def follow_caller(self, tool: str, arguments: object) -> None:
        """Have the request at hand work in the worktree that the agent called it from."""
        with suppress(KbError):  # the tool will meet the same error, and report it
            folder = hook_session.folder_of_tool_call(tool, arguments, self._environment())
            _CALLERS_FOLDER.set(folder)

    def for_hooks(self, session: str) -> Environment:
        """The folder and variables to answer a session's hook with.

        They are those that its start hook noted, or else the server's own.
        """
        own = self._environment()
        if session not in self._noted and (noted := hook_session.noted_environment(session, own)):
            self._noted[session] = noted
        known = self._noted.get(session, own)
        return Environment(known.cwd, known.variables)

    def is_off(self) -> bool:
        """Whether the user has run `kb off` where the current request works."""
        return bool(off_project(self._environment()))

    def call(self, tool: str, arguments: dict[str, Any]) -> str:
        """A tool's answer. `arguments` are its method's `locals()`."""
        from kb.mcp.calls import answer  # dispatched to the actions

        given = {name: value for name, value in arguments.items() if name != "self"}
        with self._writing if tool in WRITERS else nullcontext():
            return answer(tool, given, self._environment(), self._store)

    def _environment(self) -> Environment:
        folder = _CALLERS_FOLDER.get() or self._folder or self._noted_folder()
        return Environment(folder, client=self.client)

    def _noted_folder(self) -> str:
        """Where the session's hooks say that it works, if the server was started elsewhere."""
        env = Environment()
        session = self.client in NAMES and client_named(self.client, env).session_elsewhere()
        if not session:
            return ""
        if noted := hook_session.noted_environment(session, env):
            return noted.cwd
        raise KbError("kb's hooks have not said where this session works.", "Run `kb doctor`.")


class Tools:
    """Each public method is a tool, and its docstring is what the model reads."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def preflight(
        self,
        task: Annotated[str, _about("What you are about to do, in a sentence.")] = "",
        command: Annotated[str, _about("A shell command to check against the guards.")] = "",
        files: Annotated[Texts, _about("The files that you will change.")] = None,
        limit: Limit = 5,
    ) -> str:
        """Get the rules from past mistakes that bear on a task. Call it before a deploy, a
        migration, a release or any other risky step. No hits is the normal answer."""
        return self._session.call("preflight", locals())

    def recall(
        self,
        text: Annotated[str, _about("The raw error output; or a description, or a topic.")],
        command: Annotated[str, _about("The command that failed.")] = "",
        limit: Limit = 3,
    ) -> str:
        """Find out whether an error has been solved before. Call it before debugging. Each hit has
        a fix, dead ends to skip, and an action: apply, adapt (test it first) or investigate."""
        return self._session.call("recall", locals())

    def show(self, id: Id) -> str:
        """Read one entry in full: its rule, cause, fix, failed approaches and latest history."""
        return self._session.call("show", locals())

    def who(self, topic: Annotated[str, _about("A subject, such as deploy or prisma.")]) -> str:
        """Find the people and agents who have the most experience of a subject."""
        return self._session.call("who", locals())

    def lint(
        self,
        paths: Texts = None,
        diff: Annotated[str, _about("Only what is new since this branch or commit.")] = "",
    ) -> str:
        """Find where the code repeats a known mistake."""
        return self._session.call("lint", locals())

    def feedback(
        self,
        id: Id,
        worked: Annotated[bool, _about("Its fix worked, and you verified that.")] = False,
        failed: Annotated[str, _about("What you tried that did not work.")] = "",
        better: Annotated[str, _about("A verified fix that should replace the stored one.")] = "",
        seen: Annotated[bool, _about("The mistake has happened again.")] = False,
        irrelevant: Annotated[bool, _about("It was shown but did not apply.")] = False,
        wrong: Annotated[bool, _about("Its advice is wrong for everyone: withdraw it.")] = False,
        context: Annotated[str, _about("What you were doing.")] = "",
    ) -> str:
        """Report how an entry served you, which raises or lowers the confidence in it."""
        return self._session.call("feedback", locals())

    def capture(
        self,
        title: Annotated[str, _about("What went wrong, in one line.")] = "",
        rule: Annotated[str, _about("One imperative line on what to do next time.")] = "",
        cause: Annotated[str, _about("The root cause.")] = "",
        fix: Annotated[str, _about("The fix that you verified.")] = "",
        error: Annotated[str, _about("The raw error output, by which recall will find it.")] = "",
        failed: Annotated[Texts, _about("Approaches that did not work.")] = None,
        severity: Literal["critical", "high", "medium", "low"] | None = None,
        applies: Annotated[
            str, _about("One sentence: the kind of work in which it could be repeated.")
        ] = "",
        example_tasks: Annotated[
            Texts, _about("Three such requests, as a teammate would type them, in varied words.")
        ] = None,
        files: Annotated[Texts, _about("A few narrow globs: where it could be repeated.")] = None,
        commands: Annotated[Texts, _about("Commands before which it matters.")] = None,
        code: Annotated[
            Texts, _about("Identifiers or snippets whose appearance in new code is a warning sign.")
        ] = None,
        standing: Annotated[
            bool | None, _about("It holds for all work in the project, as most corrections do.")
        ] = None,
        project_only: Annotated[
            bool | None, _about("It would be wrong elsewhere, like a choice of package manager.")
        ] = None,
        guards: Annotated[
            list[str | dict[str, Any]] | None,
            _about(
                "Calls to stop: a command's words, or {command|path|regex, tool, action: "
                "warn|pause|block, fires_on: [examples], quiet_on: [examples]}. kb tries the "
                "examples, and answers with what each guard will do. Add unless_ran: COMMAND to be "
                "quiet once that has passed since the last edit. For an MCP call: {tool, argument, "
                "is|is_not: glob, missing: true}."
            ),
        ] = None,
        lint: Annotated[
            list[dict[str, Any]] | None,
            _about(
                "Checks that find it in code: {files: [globs], match: {pattern: ast-grep} | regex "
                "| needs: [files that must change too], ask: a question if it takes judgement, "
                "fires_on: [examples], quiet_on}. kb proves them, and lists other cases to mend."
            ),
        ] = None,
        fixed_in: FixedIn = "",
        replace: Annotated[bool, _about("Replace a known entry's rule and fix.")] = False,
        from_inbox: Annotated[str, _about("Start from the inbox record that a hook offered.")] = "",
        *,  # the rest are accepted, but not listed for the model
        what: str = "",
        key_lines: Texts = None,
        alternatives: Texts = None,
        prevention: str = "",
        prevented_by: Texts = None,
        outcome: Literal["success", "failure", "partial"] | None = None,
        category: str = "",
        tags: Texts = None,
        topic: str = "",
        when: Texts = None,
        depends_on: Texts = None,
        project: str = "",
        tech: str = "",
        domain: str = "",
        service: str = "",
        service_kind: Literal["service", "system"] | None = None,
        author: str = "",
        visibility: Literal["team", "public", "private"] | None = None,
        group: str = "",
        importance: Annotated[int | None, _about("From 1 to 10.", minimum=1, maximum=10)] = None,
        minutes: Annotated[int, _about("The time that it cost.", minimum=0)] = 0,
        non_obvious: bool = False,
        gotcha: bool = False,
        needs_review: bool | None = None,
        context: str = "",
        new: bool = False,
    ) -> str:
        """Record a mistake, and commit it for the team. Record only a fix that you have verified,
        or a correction from the user. Give a title, a rule and a scope, which decides when the rule
        is shown: applies, example_tasks, and whichever of files, commands and code fit; or standing
        for a rule that always holds. Recording a known mistake again raises its count. If the
        answer has a differing_rule, the old rule still stands: call again with replace if yours is
        the right one."""
        return self._session.call("capture", locals())

    def edit_lints(
        self,
        id: Id,
        add: Annotated[list[dict[str, Any]] | None, _about("As capture's lint.")] = None,
        remove: Annotated[Texts, _about("The pattern, regex or key of each.")] = None,
        fixed_in: FixedIn = "",
    ) -> str:
        """Add lints to an entry, or remove them. Look at each other case that the answer lists."""
        return self._session.call("edit_lints", locals())

    def learn(
        self,
        answers: Answers = None,
        source: Literal["sessions", "commits", "reviews", "ci"] = "sessions",
        range: Annotated[str, _about("Of commits, such as v1..HEAD. By default, all.")] = "",
    ) -> str:
        """Turn this project's past sessions or fixes into entries, when the user asks for that.
        Call it without answers to get a worksheet, and then again with them. kb checks and commits
        them. Answer a `follow_up` in the same way."""
        return self._session.call("learn", locals())

    def refine(
        self,
        ids: Annotated[Texts, _about("By default, the entries that need it.")] = None,
        answers: Answers = None,
    ) -> str:
        """Give entries a rule, a scope and lints, when the user asks for that. Call it without
        answers to get a worksheet, and then again with them, which kb checks and commits."""
        return self._session.call("refine", locals())
