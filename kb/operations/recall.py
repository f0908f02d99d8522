"""What is known about an error."""

from kb.diagnose.excerpt import safe_excerpt
from kb.errors import UsageError
from kb.model.values import to_text
from kb.search.recall import rank
from kb.search.recall.result import Recall
from kb.workspace import Workspace

_RECALLED_CHARACTERS = 64 * 1024


def recall(workspace: Workspace, text: str, command: str, limit: int) -> Recall:
    if not text.strip():
        raise UsageError("There is no error text.", "Pipe it in: make 2>&1 | kb recall -")
    # Stored errors were redacted, so this one must be too if they are to match.
    text = safe_excerpt(to_text(text), _RECALLED_CHARACTERS)
    result = rank.recall(
        workspace.corpus(),
        text,
        command=to_text(command),
        project=workspace.project,
        now=workspace.env.now(),
        limit=limit,
    )
    workspace.note_shown((hit.store, hit.id) for hit in result.hits if hit.match != "pattern")
    return result
