"""Named pipes through which the plugin's hooks reach this server. The plugin's `relay` asks.

Claude Code could call the server itself, but it shows an error at every call when the server is not
there. A script can run `kb hook` in that case, and say nothing.

A slot is a pair of pipes, `.in` and `.out`, for one line each. A hook takes a slot by making the
file `.taken`. Only the server keeps the pipes open, so a hook knows at once if it has died.
"""

import os
import shutil
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from kb.core.environment import Environment
from kb.core.files import read_or_empty
from kb.error_log import swallowing
from kb.hooks.dispatch import MAX_PAYLOAD_BYTES

_SLOTS = 8  # hooks at once; any more run `kb hook`


@contextmanager
def listening(env: Environment, answer: Callable[[bytes], str]) -> Iterator[None]:
    """Within this, the hooks of the client that started this process get `answer(payload)`.

    An answer of "" leaves the hook to run its command.
    """
    # Containers may share a home folder, and use the same process ids.
    host = os.fsdecode(read_or_empty("/proc/sys/kernel/hostname").strip())
    folder = Path(env.user_dir("STATE", "relay", f"{os.getppid()}.{host}"))
    making = threading.Lock()  # held while a slot's files are made
    with swallowing(env, "the relay", OSError):
        for other in folder.parent.glob(f"*.{host}"):
            if other == folder or _has_ended(other.name.partition(".")[0]):
                shutil.rmtree(other, ignore_errors=True)
        folder.mkdir(0o700, parents=True)
        for number in range(_SLOTS):
            slot = folder / f"{os.getpid()}-{number}"
            threading.Thread(target=_serve, args=(slot, answer, making), daemon=True).start()
    try:
        yield
    finally:
        making.acquire()  # for good, or a slot could make its files again after they are removed
        with suppress(OSError):  # a server that was started in this one's place keeps its own
            for file in folder.glob(f"{os.getpid()}-*"):
                file.unlink(missing_ok=True)  # a slot removes its own `.taken`
            folder.rmdir()


def _serve(slot: Path, answer: Callable[[bytes], str], making: threading.Lock) -> None:
    """Answer one hook after another, each through new pipes, so that none reads another's line."""
    taken, pipes = slot.with_suffix(".taken"), [slot.with_suffix(end) for end in (".in", ".out")]
    with suppress(OSError):  # such as a file system without pipes: hooks then run their command
        while True:
            with making:
                taken.touch()
                for pipe in pipes:
                    pipe.unlink(missing_ok=True)
                    os.mkfifo(pipe, 0o600)
            reading, writing = (os.open(pipe, os.O_RDWR) for pipe in pipes)
            with open(reading, "rb") as asked, open(writing, "wb") as answered:
                taken.unlink()
                if text := answer(asked.readline(MAX_PAYLOAD_BYTES)):
                    answered.write(f"{text}\n".encode())


def _has_ended(process: str) -> bool:
    try:
        os.kill(int(process), 0)
    except (OSError, ValueError):
        return True
    return False
