"""kb who and kb services."""

from tests.support import kb, write_entry


def test_people_rank_by_entries_times_confidence(team):
    # locks: 0.7 + 0.1 (worked) + 0.05 (seen) = 0.85. pool: 0.7. Merely seeing it earns nothing.
    assert [person[:4] for person in team.who("Postgres")] == [
        ("ops-agent", 1.55, 0.77, "2026-04-02"),
        ("api-agent", 0.85, 0.85, "2026-04-01"),
    ]


def test_a_topic_may_be_several_words_or_a_file(team):
    for topic, ids in {"postgres migrations": ["locks"], "db/pool.py": ["pool"]}.items():
        assert {known.id for person in team.who(topic) for known in person.entries} == set(ids)
    assert team.who("kubernetes") == team.who("postgres on mars rovers") == []


def test_entries_that_name_nobody_are_still_an_answer(team, store):
    write_entry(store, "pane", "title: A tmux pane died")
    write_entry(store, "vacuum", "title: Postgres never vacuumed")
    out = kb("who", "tmux").out
    assert "No author 1 entry" in out and "A tmux pane died" in out and "Nobody" not in out
    answer = kb("who", "postgres", "--json").json
    assert (len(answer["people"]), [each["id"] for each in answer["unattributed"]]) == (
        2,
        ["vacuum"],
    )


def test_services_join_spellings_and_mark_infrastructure(team):
    web, database = team.services()
    assert (web.name, web.kind, database.kind) == ("web", "service", "system")
    assert (database.occurrences, database.last_seen) == (7, "2026-06-30")
    assert [failure.id for failure in database.failures] == ["locks", "pool"]
    assert database.fixes == [("locks", "Use CREATE INDEX CONCURRENTLY.", 0.85)]
    assert database.files == ["db/0042.sql", "db/pool.py"]
    assert (database.depends_on, database.people) == (["postgres:>=15"], ["ops-agent", "api-agent"])
    assert team.services("ORDERS") == [database]


def test_the_commands(team):
    assert kb("who", "postgres", "--limit", "1", "--json").json["people"][0]["name"] == "ops-agent"
    assert "2 entries, confidence 0.77" in kb("who", "postgres").out
    assert "empty" in kb("who", " ", code=2).err
    overview = kb("services").out
    assert overview.index("web") < overview.index("Infrastructure") < overview.index("Orders-DB")
    assert "Retrying" in kb("services", "orders-db").out
    assert kb("services", "hidden", "--json").json == {"services": []}
