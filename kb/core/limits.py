"""The sizes past which kb refuses its input."""

from kb.core.errors import KbError

MAX_TASK_BYTES = 100 * 1024
MAX_OUTPUT_BYTES = 50 * 1024 * 1024


def check_task(task: str) -> None:
    if len(task.encode(errors="replace")) > MAX_TASK_BYTES:
        raise KbError("The task is over the limit of 100 KB.", "Describe it in fewer words.")


def check_output(size: int) -> None:
    if size > MAX_OUTPUT_BYTES:
        raise KbError("The output is over the limit of 50 MB.", "Pass its end: `tail -n 2000`.")
