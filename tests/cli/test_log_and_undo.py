from kb.actions.observations import observe
from tests.support import capture, commits, git, ids, kb, show, write_entry, write_hook


def head(folder):
    return git(folder, "rev-parse", "HEAD")


def log(*args):
    return [(row["agent"], row["action"]) for row in kb("log", *args, "--json").json]


def test_log_tells_who_when_and_what(store, clock, monkeypatch):
    clock("2030-01-01")
    id_ = capture("T")
    clock("2030-02-01")
    monkeypatch.setenv("KB_AGENT", "web-agent")
    kb("feedback", id_, "--worked")
    capture("Other")
    write_entry(
        store, id_, (store / f"mistakes/{id_}.md").read_text().replace("title: T", "title: U")
    )
    git(store, "commit", "-am", "Reword it")
    assert log(id_) == [("Test User", "manual"), ("web-agent", "feedback"), ("tester", "capture")]
    assert log("--agent", "web-agent", "--action", "capture") == [("web-agent", "capture")]
    assert log("--since", "2030-01-01", "--until", "1 Jan 2030") == [("tester", "capture")]
    assert kb("log", "--json", "-n", "1").json[0]["entries"] == [id_]


def test_log_leaves_out_the_projects_own_commits(project):
    capture("T")
    assert [action for _, action in log()] == ["capture", "init"]


def test_undo_reverses_one_change_and_keeps_later_ones(store):
    id_ = capture("T", "--fix", "First", "--tag", "a")
    capture("T", "--tag", "b", "--severity", "high")
    bump = head(store)
    kb("feedback", id_, "--seen", "--failed", "Waiting")
    kb("edit", id_, "--tag", "c")
    kb("undo", bump[:8])
    entry = show(id_)
    assert (entry["xN"], entry["tags"], entry["severity"]) == (2, ["a", "c"], "medium")
    assert len(entry["failed_approaches"]) == 1
    assert [e["kind"] for e in entry["history"]] == ["captured", "seen", "seen", "failed", "undone"]
    before = commits(store)
    assert "already undone" in kb("undo", bump).out
    assert commits(store) == before
    kb("undo", head(store))
    assert (show(id_)["xN"], set(show(id_)["tags"])) == (3, {"a", "b", "c"})


def test_repeated_undo_walks_back_and_an_undone_capture_is_archived(store):
    id_ = capture("T", "--fix", "First")
    kb("feedback", id_, "--better", "Second")
    kb("graduate", id_)
    kb("undo")
    assert (show(id_)["status"], show(id_)["fix"]) == ("active", "Second")
    kb("undo")
    assert (show(id_)["fix"], show(id_)["alternatives"], show(id_)["confidence"]) == (
        "First",
        [],
        0.7,
    )
    kb("undo")
    assert show(id_)["status"] == "archived"
    assert "no change" in kb("undo", code=1).err


def test_undo_leaves_a_text_that_was_changed_again(store):
    id_ = capture("T", "--rule", "One")
    kb("edit", id_, "--rule", "Two", "--importance", "9")
    edit = head(store)
    kb("edit", id_, "--rule", "Three")
    assert "changed since" in kb("undo", edit).err
    assert (show(id_)["rule"], show(id_)["importance"]) == ("Three", 5)


def test_a_merge_can_be_undone_and_made_again(store):
    keep, other = capture("Keep"), capture("Other", "--tag", "theirs")
    capture("Other")
    kb("merge", keep, other)
    kb("undo")
    assert [(show(i)["id"], show(i)["xN"], show(i)["tags"]) for i in (keep, other)] == [
        (keep, 1, []),
        (other, 2, ["theirs"]),
    ]
    kb("merge", keep, other)
    assert (show(keep)["xN"], show(keep)["tags"]) == (3, ["theirs"])


def test_undo_of_a_pending_event_changes_no_entry_file(project):
    id_ = capture("T")
    git(project, "switch", "-c", "feature")
    capture("T", "--tag", "b")
    kb("undo")
    assert (show(id_)["xN"], show(id_)["tags"]) == (1, [])
    assert "mistakes/" not in git(project, "diff", "--name-only", "main")


def test_undo_spares_queued_events_that_shared_the_commit(store, workspace):
    id_ = capture("T")
    observe(workspace, id_, "seen", session="one")
    observe(workspace, id_, "fired", session="one")
    assert (show(id_)["xN"], commits(store)) == (2, 2)
    kb("feedback", id_, "--seen")
    kb("undo")
    assert show(id_)["xN"] == 2


def test_undo_of_an_import_archives_its_entries(store, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"title": "A", "xN": 4}\n{"title": "B"}\n')
    kb("import", tmp_path / "in.jsonl")
    kb("undo")
    assert (ids("list"), [e["xN"] for e in kb("list", "--all", "--json").json]) == ([], [4, 1])


def test_undo_refuses_what_kb_did_not_do(project):
    assert "git revert" in kb("undo", "HEAD~1", code=1).err
    assert "No store has" in kb("undo", "feedface", code=1).err


def test_a_bare_undo_never_takes_an_older_change_for_an_uncommitted_one(project):
    first = capture("First")
    hook = write_hook(project, "pre-commit", "exit 1")
    second = capture("Second")
    assert "may not be committed" in kb("undo", code=1).err
    hook.unlink()
    assert kb("undo", "--json").json["ids"] == [second]
    (project / ".kb/kb.yaml").write_text("commit: false\n")
    kb("undo", code=1)
    assert ids("list") == [first]


def test_a_bare_undo_knows_this_clones_commits_after_a_rebase_and_no_others(store, tmp_path):
    id_ = capture("T")
    kb("edit", id_, "--rule", "Mine")
    git(tmp_path, "clone", store, "fresh")
    assert "no change" in kb("undo", cwd=tmp_path / "fresh", code=1).err
    for _ in range(2):
        git(store, "rebase", "--root", "--force-rebase")
        kb("undo")
    assert (show(id_)["rule"], show(id_)["status"]) == ("", "archived")


def test_undo_refuses_what_it_cannot_take_back(store):
    a, b, c = map(capture, "ABC")
    kb("merge", b, a)
    first_merge = head(store)
    kb("merge", c, b)
    assert "Undo that merge first" in kb("undo", first_merge, code=1).err
    kb("edit", capture("P", "--visibility", "private"), "--visibility", "team")
    assert "cannot make it private" in kb("undo", head(store), code=1).err


def test_a_pending_undo_reverses_a_fix_that_was_folded_meanwhile(store):
    id_ = capture("T", "--fix", "First")
    git(store, "switch", "-c", "feature")
    kb("feedback", id_, "--better", "Second")
    git(store, "branch", "--force", "main")
    kb("undo")
    git(store, "switch", "main")
    kb("sweep", "--fix-safe")
    git(store, "merge", "--no-edit", "feature")
    assert (show(id_)["fix"], show(id_)["confidence"]) == ("First", 0.7)


def test_undo_never_reaches_past_a_squashed_change(store):
    older, start = capture("Older"), git(store, "rev-parse", "HEAD")
    newer = capture("Newer")
    git(store, "reset", "--soft", start)
    git(store, "commit", "-m", "Add a lesson (#7)")
    assert f"{newer}, was squashed" in kb("undo", code=1).err
    git(store, "reset", "--hard", start)
    assert kb("undo", "--json").json["ids"] == [older]


def test_undo_never_reaches_past_a_change_squashed_in_from_another_branch(store):
    capture("Older")
    git(store, "switch", "-c", "feature")
    newer = capture("Newer")
    git(store, "switch", "main")
    git(store, "merge", "--squash", "feature")
    git(store, "commit", "-m", "Add a lesson (#7)")
    assert f"{newer}, was squashed" in kb("undo", code=1).err


def test_a_change_that_stays_on_another_branch_does_not_hold_up_undo(store):
    shared, last = capture("Shared"), capture("Last")
    git(store, "switch", "-c", "feature")
    kb("edit", shared, "--rule", "Only on the branch")
    git(store, "switch", "main")
    assert kb("undo", "--json").json["ids"] == [last]
