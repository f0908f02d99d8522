"""A small store, written out by hand so that its figures can be counted by hand."""

import pytest

from tests.support import write_entry

TODAY = "2026-06-30"  # this week is 24 to 30 June, and last week 17 to 23 June

ENTRIES = {
    "force": """---
title: A forced push erased commits
rule: Never force-push main
severity: critical
category: Git
tech: git
guards: [{command: git push --force}]
---
## Fix
Use --force-with-lease.
## History
- 2026-06-10T09:00:00Z captured by api-agent in shop [f001]
- 2026-06-17T09:00:00Z fired by web-agent in admin [f002] action="pause" auto=true
- 2026-06-24T09:00:00Z fired by web-agent in admin [f003] action="block" auto=true
- 2026-06-25T09:00:00Z fired by web-agent in shop [f004] action="warn" auto=true
""",
    "locks": """---
title: A Postgres migration locked the orders table
rule: Create indexes concurrently
severity: high
category: database
tech: postgres
service: Orders-DB
service_kind: system
files: [db/0042.sql]
depends_on: ["postgres:>=15"]
failed_approaches: [Retrying]
last_seen: 2026-06-30
---
## Fix
Use CREATE INDEX CONCURRENTLY.
## History
- 2026-04-01T09:00:00Z captured by api-agent in shop [l001]
- 2026-04-02T09:00:00Z worked by ops-agent in shop [l002]
- 2026-04-03T09:00:00Z fixed by api-agent in shop [l003]
- 2026-06-30T09:00:00Z seen by web-agent in shop [l004] regression=true
""",
    "pool": """---
title: The Postgres pool ran dry
category: database
tech: postgres
service: orders-db
files: [db/pool.py, db/0042.sql]
author: ops-agent
project: billing
xN: 5
first_seen: 2026-01-05
last_seen: 2026-06-23
---
""",
    "yaml": """---
title: PyYAML was missing
severity: low
category: dependency
service: web
status: graduated
---
## Fix
Install it.
## Error
ModuleNotFoundError: No module named 'yaml'
## History
- 2026-03-01T09:00:00Z captured by web-agent in docs [y001]
- 2026-04-10T09:00:00Z graduated by web-agent in docs [y002]
""",
    "numpy": """---
title: NumPy was missing
severity: low
category: dependency
status: graduated
---
## Fix
Install it.
## Error
ModuleNotFoundError: No module named 'numpy'
## History
- 2026-03-01T09:00:00Z captured by api-agent in shop [n001]
- 2026-03-02T09:00:00Z seen by api-agent in shop [n002]
- 2026-03-03T09:00:00Z undone by api-agent in shop [n003] event="n002"
- 2026-04-20T09:00:00Z graduated by api-agent in shop [n004]
""",
    "stash": """---
title: A stash was dropped
category: git
status: graduated
---
## History
- 2026-05-01T09:00:00Z captured by api-agent in admin [s001]
- 2026-05-31T09:00:00Z graduated by api-agent in admin [s002]
""",
    # None of these may count anywhere.
    "undone": """---
title: A Postgres typo
status: archived
---
## History
- 2026-06-29T09:00:00Z captured by typo-agent in shop [u001]
- 2026-06-29T09:01:00Z undone by typo-agent in shop [u002] event="u001"
""",
    "private": "title: Hidden Postgres\nvisibility: private\nauthor: hidden\nservice: hidden",
    "grouped": "title: Hidden Postgres too\ngroup: security\nauthor: hidden\nservice: hidden",
}


@pytest.fixture
def team(base, store, clock, turn_on_starter):
    """The store above, with the starter pack on. `force` was first shown on 17 June."""
    for id_, text in ENTRIES.items():
        write_entry(store, id_, text)
    for day in ("2026-06-17", "2026-06-20"):
        clock(day)
        assert [hit.id for hit in base.preflight(command="git push --force").hits] == ["force"]
    clock(TODAY)
    turn_on_starter()
    with type(base).open() as with_starter:
        yield with_starter
