"""The sizes past which kb refuses its input, and how raw output is cut down."""

from kb.errors import KbError
from kb.model.redact import redact

MAX_TASK_BYTES = 100 * 1024
MAX_OUTPUT_BYTES = 50 * 1024 * 1024
_REDACTED_WHOLE = 1_000_000  # characters; more would hold up a hook


def check_task(task: str) -> None:
    if len(task.encode(errors="replace")) > MAX_TASK_BYTES:
        raise KbError("The task is over the limit of 100 KB.", "Describe it in fewer words.")


def check_output(size: int) -> None:
    if size > MAX_OUTPUT_BYTES:
        raise KbError("The output is over the limit of 50 MB.", "Pass its end: `tail -n 2000`.")


def safe_excerpt(output: str, limit: int = 8192) -> str:
    """The part of raw output around its key lines, without secrets."""
    from kb.diagnose.excerpt import excerpt, sample

    check_output(len(output))
    if len(output) > _REDACTED_WHOLE:
        output = sample(output)
    # Before the cut, which may part a value from its name; and after, since cleaning joins text.
    return redact(excerpt(redact(output), limit)).strip("\n").rstrip()
