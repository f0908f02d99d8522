import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb import KnowledgeBase
from kb.model.values import as_json
from tests.search.shelf import (
    EMAIL,
    FLY,
    Shelf,
    corpus_of,
    numbered,
    preflight,
    shown,
    starter_pack,
    three,
)
from tests.support import write_entry

CHATTY = (
    "Morning! I have been looking at the reports page with the team and we think it is a bit slow "
    "when there are lots of rows. Could you have a look, and if it helps add a Postgres index "
    "for the lookup? Keep the change small, and let me know what you find. Thanks a lot."
)


@pytest.mark.parametrize("padding", [0, 300])
def test_tasks_of_every_shape_find_their_rule_at_any_size(padding):
    corpus = three(**numbered(padding)).corpus()
    wanted = {
        "deploy to fly": ["fly"],
        "deploying on Fly.io": ["fly"],
        "fly ssh console -a shop": ["fly"],
        "add a pg index": ["index"],
        "call createIndexConcurrently": ["index"],
        "add a postgers index": ["index"],
        CHATTY: ["index"],
        "send the newsletter": ["email"],
        "mail our clients": ["email"],
        "change the button colour": [],
        "fix a typo in the README": [],
        "add a table of contents": [],
        "please": [],
        "": [],
    }
    assert {task: shown(corpus, task) for task in wanted} == wanted


def test_a_hit_says_what_it_is_and_why():
    (hit,) = preflight(three().corpus(), "Deploying to Fly")
    assert as_json(hit) == {
        "id": "fly",
        "title": FLY["title"],
        "rule": FLY["rule"],
        "severity": "medium",
        "xN": 1,
        "confidence": 0.7,
        "score": hit.score,
        "why": "fly, deploying",
        "store": "team",
    }


@pytest.mark.parametrize(
    ("rule", "task", "unrelated"),
    [
        ("数据库迁移之前必须先备份", "执行数据库迁移", "修改按钮颜色"),
        (
            "本番環境にデプロイする前にテスト",
            "本番環境へデプロイして",
            "ボタンの色を変える",
        ),
        (
            "Sauvegarder la base avant le déploiement",
            "deploiement de la base",
            "changer le logo",
        ),
        ("Mark C++ destructors virtual", "write a C++ destructor", "write a C# class"),
    ],
)
def test_other_languages_and_scripts(rule, task, unrelated):
    corpus = three(own={"rule": rule}).corpus()
    assert (shown(corpus, task), shown(corpus, unrelated)) == (["own"], [])


def test_an_entry_with_only_a_title_is_found():
    assert shown(Shelf({"a": {"title": "Redis evicted sessions"}}).corpus(), "set up redis") == [
        "a"
    ]


def test_an_empty_store_is_silent():
    assert shown(Shelf().corpus(), "deploy to fly") == []


def test_prose_about_a_tool_is_harmless_unless_the_rule_is_about_the_prose():
    corpus = three(log={"rule": "Add a changelog line for each release"}).corpus()
    assert shown(corpus, "change how postgres stores rows") == ["index"]
    assert shown(corpus, "explain how postgres stores rows") == []
    assert shown(corpus, "update the changelog") == ["log"]


@pytest.mark.parametrize("status", ["fixed", "graduated", "archived"])
def test_only_active_entries_are_shown(status):
    corpus = three(fly=FLY | {"status": status, "when": ["fly"], "files": ["fly.toml"]}).corpus()
    assert shown(corpus, "deploy to fly", files=["fly.toml"]) == shown(corpus, "fly") == []


def test_a_large_archive_does_not_crowd_out_an_active_rule():
    archive = {f"old{i}": FLY | {"status": "archived"} for i in range(60)}
    assert shown(three(**archive).corpus(), "deploy to fly") == ["fly"]


def test_a_private_entry_appears_only_by_id_or_topic():
    secret = FLY | {"visibility": "private", "topic": "deploy:web", "when": ["fly"]}
    corpus = Shelf({"mine": secret}).corpus()
    assert shown(corpus, "deploy to fly") == []
    assert shown(corpus, "mine") == shown(corpus, "deploy:web") == ["mine"]


def test_a_group_entry_is_shown_to_its_group():
    shelf = three(fly=FLY | {"group": "ops"})
    assert shown(shelf.corpus(), "deploy to fly") == shown(shelf.corpus(), "fly") == []
    assert shown(shelf.corpus(groups=["ops"]), "deploy to fly") == ["fly"]


def test_a_when_phrase_always_shows_its_rule():
    rivals = {f"fly{i}": FLY | {"severity": "critical"} for i in range(6)}
    corpus = three(email=EMAIL | {"when": ["go live", "!!"], "severity": "low"}, **rivals).corpus()
    first = preflight(corpus, "deploy to fly, we are going live")[0]
    assert (first.id, first.why) == ("email", 'when "go live"')
    assert "email" not in shown(corpus, "live and let go")


def test_files_bring_up_the_entries_that_cover_them():
    corpus = three(email=EMAIL | {"files": ["mailers/**"]}).corpus()
    (hit,) = preflight(corpus, "tidy up", files=["app.py", "mailers/welcome.py"])
    assert (hit.id, hit.why) == ("email", "covers mailers/welcome.py")
    assert shown(corpus, "tidy up", files=["app.py"]) == []


@pytest.mark.parametrize(
    "edge", [{"severity": "high"}, {"xN": 3}, {"importance": 9}, {"project": "shop"}]
)
def test_what_sets_the_order_of_equally_relevant_rules(edge):
    corpus = Shelf({"a": FLY, "b": FLY | edge, "c": FLY}).corpus()
    assert shown(corpus, "deploy to fly", project="shop") == ["b", "a", "c"]
    assert shown(corpus, "deploy to fly", project="shop", limit=1) == ["b"]


def test_severity_and_count_do_not_make_a_rule_relevant():
    corpus = three(fly=FLY | {"severity": "critical", "xN": 50, "importance": 10}).corpus()
    assert shown(corpus, "send the newsletter") == ["email"]


def test_a_critical_rule_has_a_lower_bar():
    corpus = Shelf({"medium": FLY, "critical": FLY | {"severity": "critical"}}).corpus()
    # Each unrelated word thins the evidence, until neither rule is shown.
    tasks = ("fly " + " ".join(f"thing{i}" for i in range(count)) for count in range(40))
    answers = list(dict.fromkeys(tuple(shown(corpus, task)) for task in tasks))
    assert answers == [("critical", "medium"), ("critical",), ()]


def test_starter_entries_come_last():
    starter = Shelf({"pack": FLY | {"severity": "critical"}}, name="starter", kind="starter")
    own = three(fly=FLY | {"severity": "low"})
    corpus = corpus_of(own.catalog, starter.catalog)
    assert shown(corpus, "deploy to fly") == ["fly", "pack"]


def test_a_starter_entry_gives_way_to_the_users_copy(store, turn_on_starter):
    turn_on_starter()
    with KnowledgeBase.open() as base:
        starter_id = base.preflight("deploy to fly").hits[0].id
        write_entry(store, starter_id, "title: Not for us\nstatus: archived")
        assert starter_id not in [hit.id for hit in base.preflight("deploy to fly").hits]
        assert base.preflight(starter_id).hits == []


@pytest.mark.parametrize("task", ["deploy to fly", "fly", "deploy:web", "we go live"])
def test_no_route_shows_an_entry_that_may_not_be_seen(task):
    shelf = three(fly=FLY | {"topic": "deploy:web", "when": ["go live"], "files": ["fly.toml"]})
    assert shown(shelf.corpus(), task) == ["fly"]
    corpus = shelf.corpus()
    corpus.viewer.may_see = lambda _store, entry_id, _group: entry_id != "fly"
    assert shown(corpus, task, files=["fly.toml"]) == []


def test_hidden_entries_do_not_crowd_out_the_rest():
    theirs = {f"a{number}": FLY | {"group": "ops"} for number in range(45)}
    assert shown(three(**theirs).corpus(), "patch a fly machine over ssh") == ["fly"]


def test_every_when_phrase_is_looked_up_however_many_there_are():
    entries = {f"e{n}": {"title": f"Rule {n}", "when": [f"trigger{n}"]} for n in range(50)}
    task = " ".join(f"trigger{n}" for n in range(50))
    hits = preflight(Shelf(entries).corpus(), task, limit=50)
    assert [hit.why.split()[0] for hit in hits] == ["when"] * 50


def test_the_real_starter_pack_knows_fly_and_keeps_quiet():
    corpus = corpus_of(starter_pack())
    assert "Fly" in preflight(corpus, "deploy to fly")[0].rule
    for task in ("fix a typo in the README", "make the logo bigger", "git status", "run the tests"):
        assert shown(corpus, task) == []


def test_a_task_at_the_size_limit_is_answered():
    corpus = three(email=EMAIL | {"when": ["go live"]}).corpus()
    noise = " ".join(f"w{i}x" for i in range(7000))
    assert shown(corpus, f"{noise} go live {noise}") == ["email"]


@pytest.mark.parametrize("position", [0, 150, 300])
def test_a_request_is_found_in_a_long_paste(position):
    lines = [f"12:00:{i} worker{i} handled job{i} with code{i}" for i in range(300)]
    corpus = three().corpus()
    assert shown(corpus, "\n".join(lines)) == []
    lines.insert(position, "\nPlease patch the Fly machine over SSH.\n")
    assert shown(corpus, "\n".join(lines)) == ["fly"]


def test_any_task_is_only_text():
    corpus = three().corpus()

    @settings(max_examples=100)
    @given(st.text(st.characters()) | st.text("fly*?:()[]\"' NOTAND\\"))
    def check(task):
        assert set(shown(corpus, task)) <= {"fly", "index", "email"}

    check()


def test_the_projects_own_name_is_no_evidence():
    corpus = three(own={"title": "Acme crashed on start", "tags": ["acme"]}).corpus()
    assert shown(corpus, "tidy acme") == ["own"]
    assert shown(corpus, "tidy acme", project="acme") == []
    assert shown(corpus, "acme", project="acme") == ["own"]


def test_example_tasks_bring_up_a_rule_that_shares_no_word_with_the_task():
    refund = {"rule": "Pass an idempotency key"}
    task = "customers got their money back twice"
    assert shown(three(refund=refund).corpus(), task) == []
    scoped = refund | {"example_tasks": ["a customer says their money came back twice"]}
    assert shown(Shelf({"refund": scoped}, name="scoped").corpus(), task) == ["refund"]
