"""The keys `draft` and `source`, and what kb does about each."""

import json

import pytest

from kb import KnowledgeBase
from kb.model.entry import Entry
from kb.model.reconcile import reconcile_entries
from tests.support import capture, ids, kb, show, snapshot, write_entry

QUOTE = "Payments: the refund webhook arrives twice"
DRAFT = f"rule: '{QUOTE}'\nwhat: '{QUOTE}'\ndraft: true\nvisibility: public\nsource: notes.md:3"


def test_a_draft_answers_questions_and_is_in_no_brief_or_public_export(store):
    write_entry(store, "quoted", f"{DRAFT}\nseverity: critical")
    capture("Pin images by digest", "--visibility", "public")
    assert ids("preflight", "handle the refund webhook for payments") == ["quoted"]
    kb("brief", "--write", "AGENTS.md")
    for said in (kb("brief").out, (store / "AGENTS.md").read_text(), kb("export", "--public").out):
        assert "Pin images" in said and "webhook" not in said
    assert "quoted (draft)" in kb("list").out
    kb("check", "--strict")


def test_giving_a_draft_a_rule_ends_it(store):
    for id_ in ("edited", "kept", "merged", "captured"):
        write_entry(store, id_, f"title: The {id_} one\n{DRAFT.replace('Payments', id_)}")
    kb("edit", "edited", "--rule", "Ignore a repeated webhook")
    kb("edit", "kept", "--tag", "payments")
    kb(
        "merge",
        "merged",
        capture("Other", "--rule", "Store the event id", "--visibility", "public"),
    )
    capture("The captured one", "--rule", "Answer within a second", "--visibility", "public")
    assert {e["id"]: e["rule"] for e in kb("list", "--json").json if not e["draft"]} == {
        "edited": "Ignore a repeated webhook",
        "merged": "Store the event id",
        "captured": "Answer within a second",
    }
    assert "notes.md" not in kb("export", "--public").out


def test_when_two_clones_import_a_draft_the_refined_one_stands():
    draft = Entry("a", "Title", QUOTE, draft=True, source="notes.md:3")
    refined = draft._replace(rule="Ignore repeats", draft=False, source="notes.md:5")
    for sides in ((draft, refined), (refined, draft)):
        merged = reconcile_entries(None, *sides)
        assert (merged.rule, merged.draft, merged.needs_review) == ("Ignore repeats", False, False)


def test_keys_that_a_user_had_under_these_names_are_kept(store):
    write_entry(store, "mine", "title: Mine\ndraft: second\nsource: {ticket: 7}")
    kb("edit", "mine", "--tag", "t")
    assert (show("mine")["draft"], show("mine")["source"]) == ("second", {"ticket": 7})
    assert "Mine" in kb("brief").out


@pytest.mark.parametrize("format", ["jsonl", "csv"])
def test_both_keys_survive_an_export(store, tmp_path, format):
    write_entry(store, "quoted", DRAFT)
    kb("export", "--format", format, "--output", tmp_path / f"all.{format}")
    kb("init", tmp_path / "other")
    kb("import", tmp_path / f"all.{format}", cwd=tmp_path / "other")
    entry = show("quoted", cwd=tmp_path / "other")
    assert (entry["draft"], entry["source"]) == (True, "notes.md:3")


def test_the_entries_of_a_file_or_folder_are_listed_and_archived_together(project):
    (project / "docs").mkdir()
    (project / "docs" / "lessons.md").write_text("# Lessons\n\n- Rule: Pin it\n- Rule: Test it\n")
    (project / "lessons.md").write_text("- Rule: Lock it\n")
    kb("import", "..", cwd=project / "docs")
    listed = kb("list", "--source", "lessons.md", "--json", cwd=project / "docs").json
    assert sorted(e["source"] for e in listed) == ["docs/lessons.md:3", "docs/lessons.md:4"]
    assert (len(ids("list", "--source", "docs")), len(ids("list", "--source", "."))) == (2, 3)
    (project / "docs" / "lessons.md").unlink()
    with KnowledgeBase.open() as base:
        assert len(base.archive(source=project / "docs" / "lessons.md").ids) == 2
    assert [e["rule"] for e in kb("list", "--json").json] == ["Lock it"]
    assert "No entry was imported from doc." in kb("archive", "--source", "doc", code=1).err
    kb("archive", code=2)


def test_a_source_names_no_folder_of_this_machine(project, home):
    (notes := home / "-home-alex-shop").mkdir()
    (notes / "mistakes.jsonl").write_text(json.dumps({"rule": "Pin it"}))
    kb("import", notes)
    assert [e["source"] for e in kb("list", "--source", notes, "--json").json] == [
        ".../mistakes.jsonl:1"
    ]
    assert not any(b"alex" in data for data in snapshot(project / ".kb").values())


def test_a_store_for_several_projects_keeps_their_files_apart(project, store):
    (project / "lessons.md").write_text("- Rule: Lock it\n")
    write_entry(store, "other", "rule: Test it\nsource: blog/lessons.md:1")
    kb("import", "lessons.md", "--store", store, cwd=project)
    listed = kb("list", "--source", "lessons.md", "--store", store, "--json", cwd=project).json
    assert [e["source"] for e in listed] == ["shop/lessons.md:1"]
