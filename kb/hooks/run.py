"""`kb run`: does for one command what the hooks do, for people, CI and agents without hooks.

It checks the guards first, and afterwards records a failure and gives its known fixes. The command
itself runs as if kb were not there, while kb keeps a copy of its output.
"""

from __future__ import annotations

import contextlib
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

from kb.clients.messages import FAILED, Step
from kb.core.environment import Environment
from kb.core.guards import Call
from kb.core.project import repository_root
from kb.error_log import swallowing
from kb.hooks.after_tool import after_tool, note_work
from kb.hooks.before_tool import guards_on, workarounds_for
from kb.hooks.failure import report_failure
from kb.hooks.guard_reply import decide
from kb.hooks.session import Session
from kb.hooks.unless_ran import still_firing
from kb.learning import fixes
from kb.learning.database import Kind
from kb.model.ids import random_id
from kb.store.config import Stores
from kb.store.git.repository import Git

if sys.platform != "win32":
    import termios
    import tty

HELD_BACK = 1
_MAX_CHANGED_FILES = 10
_GUARD_ADVICE = {
    "pause": "A guard held this command back. If the rule does not apply, run it again.",
    "block": "A guard blocks this command. Follow the rule, or change the guard.",
}

_THROUGH_KB = " Here a command counts as passed only if it was run with `kb run`."

_STDOUT, _STDERR = 1, 2
_KEPT_BYTES = 1 << 20  # of the start of the output, and at least as much of its end
_LONGEST_LINE = 1 << 17  # bytes; a longer one is kept in pieces
_CTRL_C_ON_WINDOWS = 0xC000013A
_LOOK_SECONDS, _QUIET_LOOKS = 0.1, 5


def run(
    argv: Sequence[str], env: Environment, say: Callable[[str], None], *, pause: bool = True
) -> int:
    """Run the command and return its exit code, which is negative if a signal ended it."""
    step = Step(Call(command=shlex.join(argv)))
    step.cwd = env.cwd
    step.session = env.get("KB_SESSION") or _todays_session(env)
    # A fault in kb must change neither whether the command runs nor its exit code.
    with swallowing(env, "run", Exception), Session(env, step.session) as session:
        rows = still_firing(guards_on([step], env, is_live=True), step, session)
        action, rules, _ = decide(rows, step, session, may_pause=pause)
        if rules or (rules := workarounds_for(step, session, Stores(env)).text):
            say(rules)
        if action in _GUARD_ADVICE:
            is_waiting = any("to_run" in row for row in rows)
            say(_GUARD_ADVICE[action] + (_THROUGH_KB if is_waiting else ""))
            return HELD_BACK
    started = env.seconds()
    exit_code, output = execute(argv)
    step.time = env.seconds()
    step.exited(exit_code, output)
    with swallowing(env, "run", Exception), Session(env, step.session) as session:
        if not was_stopped(exit_code) and (advice := _learn_from(step, session, started)):
            say(advice)
    return exit_code


def execute(argv: Sequence[str]) -> tuple[int, str]:
    """Run a command, passing on its output and signals. Returns its exit code and its output.

    The code is negative if a signal ended the command.
    """
    # Two channels would shuffle the lines of streams that end up in one place.
    targets = [_STDOUT] if _share_a_target() else [_STDOUT, _STDERR]
    sources, sinks = zip(*map(_channel_for, targets), strict=True)
    output = _Output()
    pumps = [
        threading.Thread(target=output.pump, args=ends, daemon=True)
        for ends in zip(sources, targets, strict=True)
    ]
    children: list[subprocess.Popen[bytes]] = []
    with _forwarding_signals(children):
        try:
            for pump in pumps:
                pump.start()
            children.append(
                subprocess.Popen(_command(argv), stdout=sinks[0], stderr=sinks[-1], close_fds=False)
            )
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError)
            cause = "command not found" if is_missing else error.strerror
            os.write(sinks[-1], os.fsencode(f"{argv[0]}: {cause}\n"))
            exit_code = 127 if is_missing else 126  # as a shell would have it
        finally:
            for sink in sinks:
                os.close(sink)
        if children:
            exit_code = children[0].wait()
    output.drain(pumps)
    return exit_code, output.text()


def was_stopped(exit_code: int) -> bool:
    """Whether Ctrl-C, `kill` or a closed pipe ended the command.

    Unlike a crash, that is no mistake.
    """
    numbers = _signals("SIGINT", "SIGTERM", "SIGHUP", "SIGPIPE")
    by_signal = any(exit_code in (-number, 128 + number) for number in numbers)
    return by_signal or exit_code == _CTRL_C_ON_WINDOWS


def exit_like(exit_code: int) -> int:
    """The code for kb to exit with. If a signal ended the command, that signal ends kb here.

    Either way, the caller sees what it would have seen without kb.
    """
    if exit_code >= 0:  # Windows has codes of 32 bits, which Python passes on only with a sign
        return exit_code if exit_code < 1 << 31 else exit_code - (1 << 32)
    sys.stderr.flush()
    with contextlib.suppress(OSError):  # SIGKILL has no handler to reset
        signal.signal(-exit_code, signal.SIG_DFL)
    os.kill(os.getpid(), -exit_code)
    return 128 - exit_code


def _todays_session(env: Environment) -> str:
    """A session name for today's runs on this machine, such as `run-2026-11-02-3fa2c1d09b7e`.

    With the date alone, all machines would be one session, and a mistake would count once among
    them.
    """
    with Session(env, "") as of_no_agent:
        notes, day = of_no_agent.notes, env.today()
        notes.add(Kind.RUN_SESSION, day, f"-{random_id()}" if of_no_agent.database.durable else "")
        return f"run-{day}{notes.get(Kind.RUN_SESSION, day)}"


def _learn_from(step: Step, session: Session, started: float) -> str:
    """Record how the command ended, and return any advice for the user."""
    if fixes.outcome_of(step) == FAILED:
        note_work(session.notes, step, FAILED)
        return report_failure(step, session, repeat=True).text
    since = fixes.oldest_open_failure(session.database, session.id)
    root = repository_root(step.cwd)
    # No hook saw the edits, so take them from the files' times.
    edits = _changed_files(Git(root, session.env), since, started) if since and root else []
    for changed, path in edits:
        edit = Step(Call(paths=[path]))
        edit.session, edit.time = step.session, changed
        fixes.note_step(session.database, edit)
    return after_tool(step, session).text


def _changed_files(git: Git, since: float, until: float) -> list[tuple[float, str]]:
    """The files that differ from the last commit and were written in this span, oldest first."""
    found = []
    for path in git.uncommitted():
        with contextlib.suppress(OSError):
            found.append((os.lstat(os.path.join(git.root, path)).st_mtime, path))
    return sorted(item for item in found if since <= item[0] <= until)[-_MAX_CHANGED_FILES:]


def _command(argv: Sequence[str]) -> Sequence[str] | str:
    """The command in the form that Popen needs.

    Windows itself finds only `.exe` files, while npm and its like are batch files.
    """
    program = shutil.which(argv[0]) if sys.platform == "win32" else None
    if not program:
        return argv
    if not program.lower().endswith((".cmd", ".bat")):
        return [program, *argv[1:]]
    return " ".join(map(_quoted_for_cmd, (program, *argv[1:])))


def _quoted_for_cmd(word: str) -> str:
    """A batch file's argument, quoted so that cmd.exe does not act on a `&`, `|` or `>` in it."""
    if re.fullmatch(r"[\w@+:./\\-]+", word):
        return word
    # The program at the end takes backslashes before a quote for escapes.
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


def _share_a_target() -> bool:
    if sys.platform == "win32" and not os.fstat(_STDOUT).st_ino:  # its pipes all look the same
        return os.isatty(_STDOUT) and os.isatty(_STDERR)
    return os.path.sameopenfile(_STDOUT, _STDERR)


def _channel_for(target: int) -> tuple[int, int]:
    """The reading and the writing end of a channel that stands in for one of kb's own streams.

    A terminal stands in for a terminal, so that the command keeps its colours and its pace.
    """
    if sys.platform == "win32" or not os.isatty(target):
        return os.pipe()
    source, sink = os.openpty()
    tty.setraw(sink)  # the real terminal will translate line ends
    termios.tcsetwinsize(sink, termios.tcgetwinsize(target))
    return source, sink


def _write_all(target: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(target, data) :]
        except BlockingIOError:  # Node.js hands its children pipes that do not block
            select.select([], [target], [])


class _Output:
    """Passes output on as it comes, and keeps its start and its end."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._unfinished: dict[int, bytes] = {}  # each stream's last line, until it ends
        self._lock = threading.Lock()
        self._writing: set[int] = set()

    def pump(self, source: int, target: int) -> None:
        with contextlib.suppress(OSError):
            while chunk := os.read(source, 65536):
                self._writing.add(target)
                with self._lock:
                    self._keep(chunk, target)
                _write_all(target, chunk)
                self._writing.discard(target)
        self._writing.discard(target)
        os.close(source)  # if our reader has gone, this is how the command finds out

    def _keep(self, chunk: bytes, stream: int) -> None:
        """Keep whole lines, so that one stream cannot break into an error that the other prints."""
        text = self._unfinished.get(stream, b"") + chunk
        end = len(text) if len(text) > _LONGEST_LINE else text.rfind(b"\n") + 1
        self._kept += text[:end]
        self._unfinished[stream] = text[end:]
        if len(self._kept) > 4 * _KEPT_BYTES:
            self._drop_the_middle()

    def _drop_the_middle(self) -> None:
        """Cut between lines: a part of a secret, or one without its name, is not recognised."""
        head, tail = self._kept[:_KEPT_BYTES], self._kept[-_KEPT_BYTES:]
        whole_head = head.rpartition(b"\n")[0] or head
        whole_tail = tail.partition(b"\n")[2] or tail
        self._kept = whole_head + b"\n" + whole_tail

    def drain(self, pumps: list[threading.Thread]) -> None:
        """Wait for a slow reader, but not for a daemon that the command left holding the pipe."""
        for pump in pumps:
            quiet_looks = 0
            while pump.is_alive() and quiet_looks < _QUIET_LOOKS:
                pump.join(_LOOK_SECONDS)
                quiet_looks = 0 if self._writing else quiet_looks + 1

    def text(self) -> str:
        with self._lock:
            last_lines = b"\n".join(filter(None, self._unfinished.values()))
            return (self._kept + last_lines).decode(errors="replace")


@contextlib.contextmanager
def _forwarding_signals(children: list[subprocess.Popen[bytes]]) -> Iterator[None]:
    def forward(number: int, _frame: object) -> None:
        # The terminal sends Ctrl-C to the command too, and many take a second one for "force".
        if number not in _signals("SIGINT", "SIGQUIT") or not _in_foreground():
            for child in children:
                child.send_signal(number)

    numbers = _signals("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
    before = {
        number: signal.signal(number, forward)
        for number in numbers
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup: the command inherits that
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _signals(*names: str) -> list[int]:
    return [getattr(signal, name) for name in names if hasattr(signal, name)]


def _in_foreground() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
