"""An entry is merged, trusted or withdrawn only for a reason that really applies to it."""

import pytest

from tests.support import capture, git, ids, kb, make_store, show, write_entry

ERROR = "getaddrinfo ENOTFOUND api.internal"


def capture_in(project, monkeypatch, *options, cwd="."):
    monkeypatch.setenv("KB_PROJECT", project)
    return capture("Deploy failed", *options, cwd=cwd)


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        (("--rule", "Migrate first"), ("--rule", "Purge the CDN"), False),
        (("--fix", "Run migrate"), ("--fix", "Run purge"), False),
        (("--rule", "Migrate first"), ("--fix", "Run purge"), False),
        (("--rule", "Migrate", "--fix", "Retry"), ("--rule", "Purge", "--fix", "Retry"), False),
        (("--error", ERROR), ("--error", "KeyError: 'feed'"), False),
        (("--rule", "Migrate first"), ("--rule", "migrate first."), True),
        (("--rule", "Migrate first"), (), True),
        (("--rule", "A", "--topic", "deploy"), ("--rule", "B", "--topic", "deploy"), True),
        (("--rule", "A", "--error", ERROR), ("--rule", "B", "--error", f"12:00:01 {ERROR}"), True),
    ],
)
def test_one_title_in_two_projects(first, second, are_one, monkeypatch):
    shop, blog = capture_in("shop", monkeypatch, *first), capture_in("blog", monkeypatch, *second)
    assert (shop == blog) == are_one
    assert capture_in("blog", monkeypatch, *second) == blog
    assert kb("sweep", "--fix-safe", "--json").json["joined"] == []


def test_two_clones_keep_two_projects_lessons_of_one_title_apart(tmp_path, monkeypatch):
    one = make_store(tmp_path / "one")
    git(tmp_path, "clone", "--bare", one, "remote.git")
    git(one, "remote", "add", "origin", tmp_path / "remote.git")
    git(tmp_path, "clone", "remote.git", "two")
    capture_in("shop", monkeypatch, "--rule", "Migrate first", cwd=one)
    capture_in("blog", monkeypatch, "--rule", "Purge the CDN", cwd=tmp_path / "two")
    for clone in (tmp_path / "two", one):
        kb("sync", cwd=clone)
    kb("sweep", "--fix-safe", cwd=one)
    kb("check", cwd=one)
    rules = {entry["rule"] for entry in kb("list", "--json", cwd=one).json}
    assert rules == {"Migrate first", "Purge the CDN"}


@pytest.fixture
def proven(store):
    id_ = capture("Import fails", "--fix", "Run make setup")
    for _ in range(2):
        kb("feedback", id_, "--worked")
    return id_


@pytest.mark.parametrize(
    ("change", "confidence"),
    [
        (("edit", "import-fails", "--fix", "Run make wipe"), 0.7),
        (("capture", "Import fails", "--fix", "Run make wipe", "--replace"), 0.7),
        (("edit", "import-fails", "--fix", "run make setup."), 0.9),
        (("edit", "import-fails", "--rule", "Install first"), 0.9),
    ],
)
def test_a_rewritten_fix_starts_with_fresh_confidence(proven, change, confidence):
    kb(*change)
    assert show(proven)["confidence"] == confidence
    kb("undo")
    assert (show(proven)["fix"], show(proven)["confidence"]) == ("Run make setup", 0.9)


def rewrite(store, id_, old, new):
    file = store / "mistakes" / f"{id_}.md"
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("fix", "stated", "confidence"),
    [("Run make wipe", 0.9, 0.7), ("run make setup.", 0.9, 0.9), ("Run make wipe", 0.5, 0.5)],
)
def test_so_does_a_fix_that_is_rewritten_in_its_file(store, proven, fix, stated, confidence):
    rewrite(store, proven, "Run make setup", fix)
    rewrite(store, proven, "confidence: 0.9", f"confidence: {stated}")
    git(store, "commit", "-am", "By hand")
    assert show(proven)["confidence"] == confidence
    kb("feedback", proven, "--worked")
    assert show(proven)["confidence"] == pytest.approx(confidence + 0.1)


def test_feedback_that_came_with_a_merge_does_not_hide_the_rewriting(store, proven):
    other = capture("No such module", "--fix", "Run pip install")
    for _ in range(5):  # so that its last event is the latest
        kb("feedback", other, "--worked")
    kb("merge", proven, other)
    assert show(proven)["confidence"] == 1.0
    rewrite(store, proven, "Run make setup", "Run make wipe")
    assert show(proven)["confidence"] == 0.7


def test_undoing_a_hand_edit_gives_the_old_fix_its_confidence_back(store, proven):
    rewrite(store, proven, "Run make setup", "Run make wipe")
    kb("sync")
    assert show(proven)["confidence"] == 0.7
    kb("undo")
    assert (show(proven)["fix"], show(proven)["confidence"]) == ("Run make setup", 0.9)


def test_feedback_that_waits_to_be_folded_is_about_the_old_fix(project):
    id_ = capture("Import fails", "--fix", "Run make setup")
    git(project, "checkout", "-b", "feature")
    kb("feedback", id_, "--worked")
    assert show(id_)["confidence"] == 0.8
    rewrite(project / ".kb", id_, "Run make setup", "Run make wipe")
    assert show(id_)["confidence"] == 0.7
    kb("feedback", id_, "--worked")
    kb("sweep", "--fix-safe")
    assert show(id_)["confidence"] == 0.8


@pytest.mark.parametrize("reason", ["ops confirmed the old record was wrong", "incorrect"])
def test_no_wording_of_a_reason_withdraws(store, reason):
    id_ = capture("DNS failed", "--error", ERROR, "--fix", "Flush the cache")
    kb("archive", id_, "--reason", reason)
    assert (ids("recall", ERROR), show(id_)["archive_reason"].endswith(reason)) == ([id_], True)
    kb("archive", id_, "--wrong", "--reason", reason)
    assert ids("recall", ERROR) == []


def test_what_was_withdrawn_by_its_wording_stays_withdrawn(store):
    stored = f"title: DNS\nerror: {ERROR}\nstatus: archived\narchive_reason: the fix was wrong"
    write_entry(store, "dns", stored)
    assert ids("recall", ERROR) == []
