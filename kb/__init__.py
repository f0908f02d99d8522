"""kb: a knowledge base of mistakes. Only the names exported here are public."""

TYPE_CHECKING = False  # importing `typing` would cost every agent hook several milliseconds
if TYPE_CHECKING:
    from kb.api import KnowledgeBase

from kb.core import __version__  # noqa: E402
from kb.core.errors import KbError  # noqa: E402

__all__ = ["KbError", "KnowledgeBase", "__version__"]


def __getattr__(name: str) -> object:
    if name == "KnowledgeBase":
        from kb.api import KnowledgeBase

        return KnowledgeBase
    raise AttributeError(f"module 'kb' has no attribute {name!r}")
