"""How much evidence has gathered in a project since `kb learn` last read its kind.

The hook at a session's start asks this, so it must stay quick to import.
"""

from __future__ import annotations

from kb.core.text import encodable, plural
from kb.learning.database import Database

SESSIONS, COMMITS = "learn", "commits"  # the kinds of their worksheets
ENOUGH_FAILURES = 10
ENOUGH_REPLIES = 40  # only a model can tell which of the user's replies are corrections
ENOUGH_FIXES = 20
_RECOUNT_SECONDS = 7 * 86400


class Waiting:
    """One project's counts. Each kind has a row, which also says whether the user was told."""

    def __init__(self, database: Database, project: str) -> None:
        self._db, self._now = database.connection, database.env.seconds()
        self._project = encodable(project)

    def add_reply(self) -> None:
        """Count one more thing that the user said in answer to an agent."""
        self._set(SESSIONS, "count = count + 1")

    def starts_a_count_of_fixes(self) -> bool:
        """Whether the caller should have the fixes counted now. One caller a week gets True."""
        is_due = "counted <= ? AND NOT is_told"
        return self._set(
            COMMITS, "counted = ?", self._now, self._now - _RECOUNT_SECONDS, if_=is_due
        )

    def set_fixes(self, unanswered: int) -> None:
        """Record how many fixes in the project's history no model has looked at."""
        self._set(COMMITS, "count = ? - passed_over", unanswered)

    def start_afresh(self, kind: str, left: int) -> None:
        """Count from zero, now that a worksheet of this kind has been answered.

        `left` is how many fixes did not fit on it. The user knows of those, so they do not count
        towards the next reminder.
        """
        self._set(kind, "count = 0, is_told = 0, since = ?, passed_over = ?", self._now, left)

    def news(self) -> dict[str, str]:
        """For each kind that has enough evidence and has not been told, how much there is.

        From now on it counts as told. An example is `{"commits": "25 fixes in git's history"}`.
        """
        query = "SELECT kind, count, since, is_told FROM waiting WHERE project = ?"
        rows = {kind: rest for kind, *rest in self._db.execute(query, (self._project,))}
        replies, since, is_told = rows.get(SESSIONS, (0, 0, False))
        fixes = rows.get(COMMITS, (0,))[0]
        found = {}
        if not is_told and (failures := self._failures(since)) >= ENOUGH_FAILURES:
            found[SESSIONS] = f"{plural(failures, 'failure')} in past sessions"
        elif not is_told and replies >= ENOUGH_REPLIES:
            found[SESSIONS] = f"your {replies} replies to agents"
        if fixes >= ENOUGH_FIXES:
            found[COMMITS] = f"{fixes} fixes in git's history"
        return {
            k: text for k, text in found.items() if self._set(k, "is_told = 1", if_="NOT is_told")
        }

    def _failures(self, since: float) -> int:
        """How many failures since then are not routine, and have no entry."""
        query = (
            "SELECT count(*) FROM records WHERE status IN ('open', 'fixed') "
            "AND project = ? AND time > ? AND NOT routine AND known = ''"
        )
        return int(self._db.execute(query, (self._project, since)).fetchone()[0])

    def _set(self, kind: str, changes: str, *values: float, if_: str = "TRUE") -> bool:
        """Change a kind's row if it meets a condition, and return whether it did."""
        key = (self._project, kind)
        with self._db:
            self._db.execute("INSERT OR IGNORE INTO waiting (project, kind) VALUES (?, ?)", key)
            query = f"UPDATE waiting SET {changes} WHERE {if_} AND project = ? AND kind = ?"
            return bool(self._db.execute(query, (*values, *key)).rowcount)
