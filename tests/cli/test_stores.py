import shutil

import pytest

from tests.support import (
    capture,
    commits,
    git,
    ids,
    is_clean,
    kb,
    make_store,
    run_kb,
    show,
    write_entry,
    write_hook,
)


def test_with_an_empty_home_preflight_answers_from_the_starter_pack(monkeypatch):
    monkeypatch.delenv("KB_STARTER")
    result = run_kb("preflight", "deploy to fly")
    assert ("Fly" in result.out, result.err) == (True, "")


def test_init_is_repeatable_and_refuses_a_folder_of_other_things(store, tmp_path):
    assert "already" in kb("init").out
    assert commits(store) == 1
    assert "neither" in kb("init", tmp_path, code=1).err


def test_a_project_store_leaves_staged_work_staged(project):
    git(project, "update-index", "--index-version", "4")
    (project / "app.py").write_text("staged\n")
    git(project, "add", "app.py")
    (project / "src").mkdir()
    result = kb("capture", "T", "--json", cwd=project / "src")
    assert git(project, "rev-parse", "--short=7", "HEAD") in result.err
    assert (
        git(project, "show", "--name-only", "--format=") == f".kb/mistakes/{result.json['id']}.md"
    )
    assert git(project, "status", "--porcelain") == "M  app.py"
    assert show(result.json["id"])["project"] == "shop"


def test_commit_false_leaves_the_files_for_the_user(project):
    (project / ".kb/kb.yaml").write_text("format: 1\nCommit: No\n")
    before = commits(project)
    id_ = capture("T")
    assert commits(project) == before
    assert f"?? .kb/mistakes/{id_}.md" in git(project, "status", "--porcelain")


def test_on_a_branch_events_are_pending_until_a_sweep(project):
    id_ = capture("T")
    file = project / f".kb/mistakes/{id_}.md"
    folded = file.read_text()
    git(project, "switch", "-c", "feature")
    capture("T", "--tag", "new", "--fix", "The fix")
    kb("feedback", id_, "--failed", "Waiting")
    assert file.read_text() == folded
    true_state = show(id_)
    assert (true_state["xN"], true_state["tags"], true_state["fix"]) == (2, ["new"], "The fix")
    kb("sweep", "--fix-safe")
    assert show(id_) == true_state
    assert "\nxN: 2\n" in file.read_text()
    assert len(list(project.glob(".kb/events/*/*.json"))) == 2
    git(project, "switch", "main")
    assert show(id_)["xN"] == 1


def test_on_a_branch_an_edit_alters_the_entry_and_outlasts_pending_events(project):
    id_ = capture("T", "--fix", "Old")
    git(project, "switch", "-c", "feature")
    kb("feedback", id_, "--seen", "--better", "Better")
    kb("edit", id_, "--rule", "Reworded")
    text = (project / f".kb/mistakes/{id_}.md").read_text()
    assert "Reworded" in text
    assert "xN: 1" in text
    kb("edit", id_, "--fix", "Best")
    kb("archive", id_)
    entry = show(id_)
    assert (entry["fix"], entry["status"], entry["xN"]) == ("Best", "archived", 2)


def test_fold_sweep_keeps_events_pending_on_the_default_branch(store):
    (store / "kb.yaml").write_text("format: 1\nfold: sweep\n")
    id_ = capture("T")
    capture("T")
    assert len(list(store.glob(f"events/{id_}/*.json"))) == 1


def test_a_linked_worktree_commits_on_its_own_branch(project, tmp_path):
    git(project, "worktree", "add", "-b", "side", tmp_path / "side")
    id_ = capture("T", cwd=tmp_path / "side")
    assert is_clean(tmp_path / "side")
    assert id_ in git(project, "ls-tree", "-r", "side")
    assert show(id_, tmp_path / "side")["project"] == "shop"
    assert ids("list") == []


def test_a_capture_on_a_detached_head_is_not_lost(project):
    known = capture("Known")
    git(project, "switch", "--detach")
    result = kb("capture", "Made while detached", "--json")
    assert "detached" in result.err
    capture("Known")
    git(project, "switch", "main")
    assert show(result.json["id"])["title"] == "Made while detached"
    capture("Next write")
    assert result.json["id"] in git(project, "ls-files")
    assert "\nxN: 2\n" in git(project, "show", f"HEAD:.kb/mistakes/{known}.md")


@pytest.mark.parametrize("obstacle", ["hook", "signing", "merge", "rebase", "lock"])
def test_when_a_commit_fails_the_next_write_makes_it(project, obstacle):
    if obstacle == "hook":
        clear, cause = (
            write_hook(project, "pre-commit", "echo lint says no; exit 1").unlink,
            "lint says no",
        )
    elif obstacle == "signing":
        git(project, "config", "commit.gpgsign", "true")
        git(project, "config", "gpg.program", "false")
        clear, cause = lambda: git(project, "config", "commit.gpgsign", "false"), "sign"
    elif obstacle == "lock":
        (project / ".git/index.lock").touch()
        clear, cause = (project / ".git/index.lock").unlink, "index.lock"
    else:
        for branch in ("other", "main"):
            git(project, "switch", "-C", branch, "main")
            (project / "app.py").write_text(branch)
            git(project, "commit", "-am", branch)
        git(project, obstacle, "other", check=False)
        clear, cause = lambda: git(project, obstacle, "--abort"), f"{obstacle} is in progress"
    result = kb("capture", "Kept", "--json")
    assert cause in result.err
    assert result.json["commit"] is None
    assert ".kb" not in git(project, "diff", "--cached", "--name-only")
    clear()
    second = capture("Second")
    assert is_clean(project)
    subjects = git(project, "log", "-2", "--format=%s").split("\n")
    assert subjects == [f"kb: capture {second}", f"kb: capture {result.json['id']}"]


def test_the_actor_is_gits_user_when_no_agent_is_named(store, monkeypatch):
    monkeypatch.delenv("KB_AGENT")
    git(store, "config", "user.name", "Test User")
    assert show(capture("T"))["history"][0]["actor"] == "Test User"
    assert git(store, "log", "-1", "--format=%an") == "Test User"


def test_answers_follow_hand_edits_and_deletions(store, base):
    def found():
        return [hit.id for hit in base.preflight("rotate the kafka certificates").hits]

    path = write_entry(store, "My Note", "rule: Rotate kafka certificates one broker at a time")
    assert found() == ["My Note"]
    path.write_text("---\nrule: Vacuum large postgres tables in the quiet hours\n---\n")
    assert found() == []
    assert base.show("My").xN == 1
    path.unlink()
    assert base.entries() == []


def test_an_entry_with_a_capital_extension_is_named(store):
    write_entry(store, "note", "title: T").rename(store / "mistakes/note.MD")
    assert "note.MD: Rename it" in kb("list").err


def test_a_count_set_by_hand_stands_and_grows(store):
    id_ = capture("T")
    path = store / f"mistakes/{id_}.md"
    path.write_text(path.read_text().replace("xN: 1", "xN: x7").replace("0.7", "0.5"))
    assert (show(id_)["xN"], show(id_)["confidence"]) == (7, 0.5)
    capture("T")
    assert (show(id_)["xN"], show(id_)["confidence"]) == (8, 0.55)


def test_reads_cover_all_stores_and_a_change_goes_to_the_holder(project, tmp_path, home):
    personal = capture("Rotate kafka certificates slowly", cwd=tmp_path)
    before = commits(project)
    assert ids("preflight", "rotate kafka certificates") == [personal]
    assert ids("preflight", "rotate kafka certificates", "--store", project) == []
    assert kb("feedback", personal, "--seen", "--json").json["store"] == "personal"
    assert commits(project) == before
    assert kb("--store", "personal", "capture", "U", "--json").json["store"] == "personal"


def test_one_id_in_two_stores_needs_its_store_named(store, tmp_path):
    id_ = capture("T")
    capture("T", cwd=tmp_path)
    assert f"personal:{id_}" in kb("archive", id_, code=1).err
    kb("archive", f"personal:{id_}")
    assert show(f"store:{id_}")["status"] == "active"


def test_a_private_entry_appears_only_when_asked_for(store):
    error = "psql: error: connection to server at port 5432 failed: Connection refused"
    options = ("--visibility", "private", "--topic", "vpn:db", "--error", error)
    id_ = capture("Connect the office vpn before psql", *options)
    assert commits(store) == 1
    assert ids("list") == ids("preflight", "connect the office vpn before psql") == []
    assert id_ not in kb("export").out + kb("brief").out
    assert ids("recall", error) == ids("preflight", "vpn:db") == ids("list", "--private") == [id_]
    kb("edit", id_, "--visibility", "team")
    assert kb("list", "--json").json[0]["id"] == show(id_)["id"] == id_
    assert "shared" in kb("edit", id_, "--visibility", "private", code=1).err


def test_groups_filter_and_route(store, tmp_path):
    id_ = capture("Rotate kafka certificates slowly", "--group", "platform")
    assert ids("preflight", "rotate kafka certificates") == []
    assert capture("Rotate kafka certificates slowly") != id_
    kb("config", "groups", "platform")
    assert id_ in ids("preflight", "rotate kafka certificates")
    kb("store", "add", "vault", make_store(tmp_path / "vault"), "--group", "security")
    assert kb("capture", "T", "--group", "security", "--json").json["store"] == "vault"


def test_add_default_and_remove_never_delete_unpushed_work(tmp_path, home):
    git(tmp_path, "init", "--bare", "remote.git")
    kb("store", "add", "team", tmp_path / "remote.git", "--default")
    id_ = capture("T")
    assert [row["name"] for row in kb("store", "list", "--json").json if row["default"]] == ["team"]
    assert "never pushed" in kb("store", "remove", "team").out
    assert ids("list") == []
    kb("store", "add", "team", tmp_path / "remote.git")
    kb("sync")
    kb("store", "remove", "team")
    assert not (home / ".local/share/kb/stores/team").exists()
    kb("store", "add", "again", tmp_path / "remote.git")
    assert ids("list") == [id_]
    shutil.rmtree(home / ".local/share/kb/stores/again")
    kb("store", "default", "again")
    assert "no longer" in kb("capture", "T", code=1).err


def test_store_add_refuses_what_is_no_store(tmp_path, home):
    code = tmp_path / "code"
    code.mkdir()
    (code / "app.py").touch()
    for step in ("init", "add .", "commit -m start"):
        git(code, *step.split())
    assert "no kb store" in kb("store", "add", "code", code, code=1).err
    assert "Could not clone" in kb("store", "add", "gone", tmp_path / "gone", code=1).err
    kb("store", "add", "../up", code, code=2)
    assert list((home / ".local/share/kb/stores").iterdir()) == []


def test_feedback_copies_a_starter_entry_and_a_setting_turns_the_pack_off(store, turn_on_starter):
    turn_on_starter()
    id_ = ids("preflight", "deploy to fly")[0]
    assert ids("list") == []
    kb("feedback", id_, "--worked")
    assert (ids("list"), show(id_)["confidence"]) == ([id_], 0.8)
    assert ids("preflight", "deploy to fly").count(id_) == 1
    kb("undo")
    assert (show(id_)["confidence"], show(id_)["status"]) == (0.7, "active")
    kb("archive", id_)
    assert id_ not in ids("preflight", "deploy to fly")
    (store / "kb.yaml").write_text("starter: false\n")
    assert ids("preflight", "deploy to fly") == []


def test_an_edit_on_a_detached_head_reaches_the_branch(project):
    id_ = capture("T", "--rule", "Old")
    git(project, "switch", "--detach")
    kb("edit", id_, "--rule", "New")
    git(project, "switch", "main")
    kb("feedback", id_, "--seen")
    entry = show(id_)
    assert (entry["rule"], entry["xN"], entry["needs_review"], is_clean(project)) == (
        "New",
        2,
        False,
        True,
    )


def test_a_group_is_routed_in_any_letter_case_and_never_by_an_edit(store, tmp_path):
    kb("store", "add", "vault", make_store(tmp_path / "vault"), "--group", "Security")
    assert kb("capture", "T", "--group", "SECURITY", "--json").json["store"] == "vault"
    assert "its own store" in kb("edit", capture("U"), "--group", "security", code=1).err
    assert "kb config groups other" in kb("capture", "V", "--group", "other").err


def test_publishing_names_no_other_private_entry(store):
    first, second = (capture("Zebra", "--visibility", "private", "--new") for _ in range(2))
    kb("edit", second, "--visibility", "team")
    assert first not in git(store, "log", "--patch")
