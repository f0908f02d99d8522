"""KnowledgeBase, put together from one class for each group of commands."""

from kb.api.capturing import Capturing
from kb.api.editing import Editing
from kb.api.insight import Insight
from kb.api.review import Review
from kb.api.sweeping import Sweeping
from kb.api.team import Team
from kb.api.trail import Trail
from kb.api.transfer import Transfer
from kb.api.undoing import Undoing


class KnowledgeBase(Capturing, Editing, Sweeping, Trail, Undoing, Team, Review, Transfer, Insight):
    """The stores in reach, and all that kb can do with them. Use it from one thread at a time.

    with KnowledgeBase.open() as base:
        for hit in base.preflight("deploy to fly").hits:
            print(hit.rule)
    """
