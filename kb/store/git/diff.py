"""Names that have moved to versions.py and removals.py."""

from kb.store.git.removals import Renames
from kb.store.git.versions import commit_named, fork_point

__all__ = ["Renames", "commit_named", "fork_point"]
