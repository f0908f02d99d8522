"""What is wrong with a scope, as far as the entry alone can show."""

from collections.abc import Iterator

from kb.model.entry import Entry
from kb.model.fields import SCOPE_FLAGS, known_key

SHORTEST_CODE = 3


def scope_faults(entry: Entry) -> Iterator[tuple[str, str]]:
    """Each as the key at fault and a message."""
    for pattern in entry.files:
        if not pattern.strip("*/."):
            yield "files", f"`{pattern}` covers every file. Narrow it, or set `standing: true`."
    for snippet in entry.code:
        if len(snippet.strip()) < SHORTEST_CODE:
            yield "code", f"`{snippet}` is too short to be a warning sign, so it is ignored."
    if entry.project_only and not entry.project:
        yield "project_only", "It names no project, so it is shown everywhere. Set `project`."
    for written in entry.extra:
        if (key := known_key(written)) in SCOPE_FLAGS:
            yield key, f"`{written}` is neither true nor false, so it has no effect."
