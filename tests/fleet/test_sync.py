import subprocess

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

TOKEN = "ghp" + "_" + "q7Zx3Lm9Rt2Vb8Nw4Kc6Hy1Pd5Fg0Js7Ua3E"


def every_object(repository):
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=repository, capture_output=True, check=True).stdout.lower()


def test_sync_says_what_arrived(fleet):
    new = capture("Brand new", cwd=fleet.a)
    fleet.bump(fleet.a)
    kb("sync", cwd=fleet.a)
    out = kb("sync", cwd=fleet.b).out
    assert f"{new}: Brand new" in out
    assert f"{fleet.known}: x1 → x2" in out


def test_only_valid_hand_edits_are_shared(fleet):
    write_entry(fleet.a, "good", "title: Good")
    write_entry(fleet.a, "broken", "title: a: b")
    write_entry(fleet.a, "leaky", f"title: {TOKEN}")
    (fleet.a / f"mistakes/{fleet.known}.md").unlink()
    write_entry(fleet.a, "zero\u200bwidth", "title: No reader takes its name for an id")
    (fleet.a / "notes.txt").touch()
    assert kb("sync", cwd=fleet.a).err.count("Not committed") == 4
    assert git(fleet.remote, "ls-tree", "--name-only", "main:mistakes").split() == [
        ".gitkeep",
        "good.md",
        f"{fleet.known}.md",
    ]


def test_no_private_entry_reaches_the_remote(fleet):
    id_ = capture("Zebra secret plan", "--visibility", "private", cwd=fleet.a)
    kb("recall", id_, cwd=fleet.a)
    kb("done", "zebra task", "--mistake", id_, cwd=fleet.a)
    capture("Public twin", "--new", cwd=fleet.a)
    write_entry(fleet.a, "by-hand", "title: Zebra by hand\nVisibility: >-\n  Private")
    kb("feedback", "by-hand", "--seen", cwd=fleet.a, code=1)
    kb("sync", cwd=fleet.a)
    git(fleet.a, "add", ".")
    git(fleet.a, "commit", "-m", "Everything")
    assert "private entry" in kb("sync", cwd=fleet.a, code=1).err
    assert b"public twin" in every_object(fleet.remote)
    assert b"zebra" not in every_object(fleet.remote)


PRIVATE = "---\ntitle: Zebra by hand\nvisibility: private\n---\n"


@pytest.mark.parametrize("how", ["in a merge", "on a branch that removed it", "in UTF-16"])
def test_no_private_entry_hides_in_a_commit(fleet, how):
    file = fleet.a / "mistakes/by-hand.md"
    git(fleet.a, "switch", "-c", "side")
    file.write_text(PRIVATE, encoding="utf-16" if how == "in UTF-16" else "utf-8")
    if how != "in a merge":
        git(fleet.a, "add", ".")
    git(fleet.a, "commit", "--allow-empty", "-m", "On the side")
    if how == "on a branch that removed it":
        git(fleet.a, "revert", "--no-edit", "HEAD")
    git(fleet.a, "switch", "main")
    git(fleet.a, "merge", "--no-ff", "--no-commit", "side")
    git(fleet.a, "add", ".")
    git(fleet.a, "commit", "-m", "Merge")
    assert "private entry" in kb("sync", cwd=fleet.a, code=1).err
    assert b"on the side" not in every_object(fleet.remote)


def test_a_private_entry_that_the_remote_has_already_stops_no_sync(fleet):
    (fleet.b / "mistakes/by-hand.md").write_text(PRIVATE)
    git(fleet.b, "add", ".")
    git(fleet.b, "commit", "-m", "Everything")
    git(fleet.b, "push")
    capture("Public twin", cwd=fleet.a)
    kb("sync", cwd=fleet.a)
    assert b"public twin" in every_object(fleet.remote)


def test_graduation_knows_what_another_clone_was_shown(fleet, clock):
    id_ = capture("Rebuild the worker image", cwd=fleet.a)
    clock("2040-01-01")
    kb("preflight", "rebuild the worker image", cwd=fleet.a)
    fleet.settle()
    clock("2040-01-08")
    kb("graduate", cwd=fleet.b)
    assert ids("list", cwd=fleet.b) == [id_]


def test_offline_or_refused_all_stays_committed(fleet):
    capture("Kept", cwd=fleet.a)
    write_hook(fleet.remote, "pre-receive", "echo protected branch; exit 1")
    message = kb("sync", cwd=fleet.a, code=1).err
    assert "committed locally" in message
    assert "--review" in message
    git(fleet.a, "remote", "set-url", "origin", fleet.folder / "gone")
    assert "Could not reach" in kb("sync", cwd=fleet.a, code=1).err
    assert (is_clean(fleet.a), commits(fleet.a)) == (True, 3)


@pytest.mark.slow
def test_without_a_terminal_nothing_waits_on_a_prompt_or_a_dead_remote(fleet, tmp_path):
    git(fleet.a, "remote", "set-url", "origin", "ssh://localhost/store")
    for name, script in {"asks": "read answer < /dev/tty", "hangs": "sleep 5"}.items():
        (ssh := tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        ssh.chmod(0o755)
        env = {"GIT_SSH": str(ssh), "GIT_SSH_VARIANT": "simple", "KB_GIT_TIMEOUT": "2"}
        message = run_kb("sync", cwd=fleet.a, env=env, code=1).err
        assert ("no answer" in message) == (name == "hangs")


def test_a_conflict_that_no_driver_solves_is_never_left_half_merged(fleet):
    for budget, clone in enumerate((fleet.a, fleet.b)):
        (clone / "kb.yaml").write_text(f"format: 1\nhot_list_budget: {budget}\n")
    kb("sync", cwd=fleet.a)
    assert "kb.yaml is in conflict" in kb("sync", cwd=fleet.b, code=1).err
    assert is_clean(fleet.b)
    assert not (fleet.b / ".git/MERGE_HEAD").exists()


def test_sync_retries_when_another_clone_gets_there_first(fleet):
    fleet.bump(fleet.a)
    fleet.bump(fleet.b)
    write_hook(fleet.b, "pre-push", f'rm "$0"; git -C {fleet.a} push')
    kb("sync", cwd=fleet.b)
    assert "\nxN: 3\n" in git(fleet.remote, "show", f"main:mistakes/{fleet.known}.md")


@pytest.mark.slow
def test_a_shallow_clone_and_a_store_made_apart_both_sync(fleet):
    shallow = fleet.clone("shallow", "--depth", "1")
    assert "shallow" in kb("undo", "HEAD", cwd=shallow, code=1).err
    apart = make_store(fleet.folder / "apart")
    git(apart, "remote", "add", "origin", fleet.remote)
    for clone in (fleet.a, shallow, apart):
        capture("Known", cwd=clone)
        kb("sync", cwd=clone)
    assert show(fleet.known, apart)["xN"] == 4


def test_a_newer_format_is_not_merged_in(fleet):
    (fleet.a / "kb.yaml").write_text("format: 2\n")
    git(fleet.a, "commit", "-am", "Upgrade")
    git(fleet.a, "push")
    assert "Upgrade kb" in kb("sync", cwd=fleet.b, code=1).err
    assert ids("list", cwd=fleet.b) == [fleet.known]


def test_a_project_store_is_never_pushed(project, tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    git(project, "remote", "add", "origin", tmp_path / "remote.git")
    assert "pushes nothing" in kb("sync").out
    assert git(tmp_path / "remote.git", "for-each-ref") == ""


@pytest.mark.slow
class TestReview:
    @pytest.fixture(autouse=True)
    def protect(self, fleet):
        write_hook(fleet.remote, "update", '[ "$1" != refs/heads/main ] || [ -n "$REVIEWER" ]')
        self.fleet = fleet

    def submit(self, clone):
        [result] = kb("sync", "--review", "--json", cwd=clone).json["stores"]
        return result

    def land(self, branch, how="--squash", correct=None):
        """Merge a pull request as GitHub would, with no driver, and delete its branch."""
        github = self.fleet.clone(f"github-{branch[3:]}")
        git(github, "merge", how, "--no-commit", f"origin/{branch}")
        if correct:
            correct(github)
        git(github, "commit", "-am", "Land")
        self.push(github, f":{branch}")
        return github

    def push(self, github, *refs):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("REVIEWER", "1")
            git(github, "push", "origin", "main", *refs)

    @pytest.mark.parametrize("how", ["--squash", "--no-ff"])
    def test_a_reviewers_correction_stands_and_later_work_is_carried(self, fleet, how):
        def correct(github):
            path = github / f"mistakes/{fleet.known}.md"
            path.write_text(path.read_text().replace("My wording", "Reviewed wording"))

        kb("edit", fleet.known, "--rule", "My wording", cwd=fleet.a)
        first = self.submit(fleet.a)
        assert first["status"] == "review"
        assert f"--head {first['branch']}" in first["message"]
        assert self.submit(fleet.a)["branch"] == first["branch"]
        fleet.bump(fleet.a)
        later = capture("Captured after the push", cwd=fleet.a)
        self.land(first["branch"], how, correct)
        second = self.submit(fleet.a)
        assert second["branch"] != first["branch"]
        entry = show(fleet.known, fleet.a)
        assert (entry["rule"], entry["other_versions"], entry["xN"]) == ("Reviewed wording", [], 2)
        assert later in ids("list", cwd=self.land(second["branch"], how))
        assert self.submit(fleet.a)["status"] == "synced"
        assert git(fleet.a, "diff", "origin/main") == ""

    @pytest.mark.parametrize("is_refused", [False, True])
    @pytest.mark.parametrize("how", ["--squash", "--no-ff"])
    def test_a_teammates_pull_request_landing_first_loses_nothing(self, fleet, how, is_refused):
        theirs, mine = capture("Theirs", cwd=fleet.b), capture("Mine", cwd=fleet.a)
        if not is_refused:
            self.submit(fleet.a)
        self.land(self.submit(fleet.b)["branch"], how)
        if is_refused:
            hook = write_hook(fleet.remote, "pre-receive", "exit 1")
            kb("sync", "--review", cwd=fleet.a, code=1)
            hook.unlink()
        self.submit(fleet.a)
        github = self.land(self.submit(fleet.a)["branch"], how)
        assert {mine, theirs} <= set(ids("list", cwd=github))

    def test_a_branch_with_work_that_may_be_nowhere_else_is_kept(self, fleet):
        capture("Submitted", cwd=fleet.a)
        branch = self.submit(fleet.a)["branch"]
        git(fleet.a, "switch", "-c", "aside")
        aside = capture("Made aside", cwd=fleet.a)
        git(fleet.a, "switch", branch)
        git(fleet.a, "merge", "--no-ff", "--no-edit", "aside")
        git(fleet.a, "branch", "-D", "aside")
        self.land(branch)
        assert f"Kept {branch}" in kb("sync", cwd=fleet.a).err
        assert aside in git(fleet.a, "ls-tree", "-r", branch)

    def test_a_revert_stands(self, fleet):
        id_ = capture("Bad advice", cwd=fleet.a)
        branch = self.submit(fleet.a)["branch"]
        kb("edit", id_, "--severity", "high", cwd=fleet.a)
        github = self.land(branch)
        git(github, "revert", "--no-edit", "HEAD")
        self.push(github)
        assert f"stay on {branch}" in kb("sync", cwd=fleet.a).err
        assert ids("list", cwd=fleet.a) == [fleet.known]

    def test_with_the_setting_two_clones_bump_one_entry_without_a_conflict(self, fleet):
        (fleet.a / "kb.yaml").write_text("format: 1\nbranch: main\nreview: true\n")
        git(fleet.a, "commit", "-am", "Review everything")
        self.push(fleet.a)
        git(fleet.b, "pull")
        branches = []
        for clone in (fleet.a, fleet.b):
            fleet.bump(clone)
            branches.append(kb("sync", "--json", cwd=clone).json["stores"][0]["branch"])
        github = [self.land(branch) for branch in branches][-1]
        assert show(fleet.known, github)["xN"] == 3

    def test_a_conflict_resolved_by_hand_lets_sync_go_on(self, fleet):
        capture("First", cwd=fleet.a)
        github = self.land(self.submit(fleet.a)["branch"])
        for budget, clone in enumerate((github, fleet.a)):
            (clone / "kb.yaml").write_text(f"branch: main\nhot_list_budget: {budget}\n")
            git(clone, "commit", "-am", "Set the budget")
        self.push(github)
        assert "Merge the default branch" in kb("sync", cwd=fleet.a, code=1).err
        git(fleet.a, "merge", "--no-edit", "-X", "ours", "origin/main")
        for _ in range(2):
            assert self.submit(fleet.a)["status"] == "review"


def test_a_teammates_bad_settings_are_not_taken_in(fleet):
    (fleet.a / "kb.yaml").write_text("fold: swep\n")
    git(fleet.a, "commit", "-am", "A typo")
    git(fleet.a, "push")
    assert "bad kb.yaml" in kb("sync", cwd=fleet.b, code=1).err
    fleet.bump(fleet.b)
    (fleet.a / "kb.yaml").write_text("fold: write\n")
    fleet.settle()


@pytest.mark.parametrize("cause", ["exists; cannot create", ".lock': File exists"])
def test_a_push_that_cannot_succeed_is_tried_once_and_gives_gits_reason(fleet, cause, monkeypatch):
    monkeypatch.setattr("kb.store.sync.remote._LOCK_WAIT_SECONDS", 0)
    git(fleet.remote, "branch", "kb", "main")
    (fleet.remote / "refs/heads/main.lock").touch()
    write_hook(fleet.a, "pre-push", f"echo try >> {fleet.folder}/tries")
    fleet.bump(fleet.a)
    options = ["--review"] if "cannot create" in cause else []
    assert cause in kb("sync", *options, cwd=fleet.a, code=1).err
    assert (fleet.folder / "tries").read_text() == "try\n"


SECRET = "Maple-tiger77"


def is_on_the_remote(fleet, text=SECRET):
    return text.lower() in git(fleet.remote, "log", "--patch", "--all").lower()


@pytest.mark.slow
class TestPurge:
    """`a` leaks and purges. `b` has already synced the secret."""

    def leak(self, fleet):
        id_ = capture(f"Login {SECRET} failed", "--rule", f"Use {SECRET}", cwd=fleet.a)
        fleet.settle()
        return id_

    def purge(self, fleet, replacement=""):
        if replacement:
            for path in (fleet.a / "mistakes").glob("*.md"):
                path.write_text(path.read_text().replace(SECRET, replacement))
            git(fleet.a, "commit", "-a", "--amend", "--no-edit")
        else:
            git(fleet.a, "reset", "--hard", "HEAD^")
        git(fleet.a, "push", "--force")

    @pytest.mark.parametrize("first", ["", "fetch", "pull --no-rebase --no-edit"])
    @pytest.mark.parametrize("options", [[], ["--review"]])
    def test_only_new_work_is_carried_over(self, fleet, first, options):
        leaked = self.leak(fleet)
        clone = fleet.clone("never-synced") if first == "fetch" else fleet.b
        own = capture("Own work", cwd=clone)
        kb("recall", leaked, cwd=clone)
        kb("edit", leaked, "--tag", "login", cwd=clone)
        for id_ in (leaked, fleet.known):
            fleet.bump(clone, id_)
        self.purge(fleet)
        if first:
            git(clone, *first.split())
        assert "forced push" in kb("sync", *options, cwd=clone).err
        assert kb("sync", *options, cwd=clone).err == ""
        assert not is_on_the_remote(fleet) and is_on_the_remote(fleet, own)
        assert {*ids("list", cwd=clone)} == {own, fleet.known}
        assert (show(fleet.known, clone)["xN"], is_clean(clone)) == (2, True)

    def test_it_is_noticed_without_a_reflog_and_with_nothing_to_push(self, fleet):
        self.leak(fleet)
        self.purge(fleet)
        git(fleet.b, "fetch")
        git(fleet.b, "reflog", "expire", "--expire=all", "--all")
        kb("sync", cwd=fleet.b)
        assert not is_on_the_remote(fleet) and ids("list", cwd=fleet.b) == [fleet.known]

    @pytest.mark.parametrize("replacement", ["", "REMOVED"])
    @pytest.mark.parametrize("place", ["rule", "history"])
    def test_work_on_the_purged_entry_keeps_all_but_the_secret(self, fleet, place, replacement):
        if place == "rule":
            kb("edit", fleet.known, "--rule", f"Log in with {SECRET}", cwd=fleet.a)
        else:
            kb("feedback", fleet.known, "--failed", f"Tried {SECRET}", cwd=fleet.a)
        fleet.settle()
        if place == "rule":
            kb("edit", fleet.known, "--rule", f"Always log in with {SECRET}", cwd=fleet.b)
        kb("edit", fleet.known, "--tag", "mine", cwd=fleet.b)
        fleet.bump(fleet.b)
        self.purge(fleet, replacement)
        fleet.settle()
        entry = show(fleet.known, fleet.a)
        assert (entry["xN"], entry["tags"], is_on_the_remote(fleet)) == (2, ["mine"], False)

    def test_a_secret_that_was_typed_into_a_merge_is_not_carried_over(self, fleet):
        git(fleet.a, "switch", "--create", "side")
        git(fleet.a, "commit", "--allow-empty", "--message", "Side")
        git(fleet.a, "switch", "main")
        git(fleet.a, "merge", "--no-ff", "--no-commit", "side")
        path = fleet.a / f"mistakes/{fleet.known}.md"
        path.write_text(path.read_text().replace("title: ", f"title: With {SECRET}, ", 1))
        git(fleet.a, "commit", "--all", "--message", "Merge")
        fleet.settle()
        kb("edit", fleet.known, "--title", f"Always with {SECRET}", "--tag", "mine", cwd=fleet.b)
        self.purge(fleet)
        fleet.settle()
        assert (show(fleet.known, fleet.a)["tags"], is_on_the_remote(fleet)) == (["mine"], False)

    def test_usage_that_waits_does_not_name_the_purged_entry_later(self, fleet, clock):
        leaked = self.leak(fleet)
        for _ in range(2):  # the second is too late for today's batch
            kb("done", "a task", "--mistake", leaked, cwd=fleet.b)
            kb("preflight", f"login {SECRET} failed", cwd=fleet.b)
        self.purge(fleet)
        kb("sync", cwd=fleet.b)
        clock("2040-01-01")
        kb("sync", cwd=fleet.b)
        assert not is_on_the_remote(fleet)

    def test_an_edit_of_the_purged_entry_does_not_pass_to_one_like_it(self, fleet):
        leaked = self.leak(fleet)
        kb("edit", leaked, "--tag", "mine", cwd=fleet.b)
        text = (fleet.a / f"mistakes/{leaked}.md").read_text()
        self.purge(fleet)
        write_entry(fleet.a, "alike", text.replace(f"Use {SECRET}", "Ask").replace(SECRET, "again"))
        fleet.settle()
        assert show("alike", fleet.b)["tags"] == []

    def test_a_merge_does_not_copy_the_secret_into_another_entry(self, fleet):
        leaked = self.leak(fleet)
        kb("merge", fleet.known, leaked, cwd=fleet.b)
        self.purge(fleet)
        kb("sync", cwd=fleet.b)
        assert not is_on_the_remote(fleet)
        kb("check", cwd=fleet.b)

    def test_a_kept_copy_does_not_bring_it_back(self, fleet):
        leaked = self.leak(fleet)
        git(fleet.b, "switch", "--detach")
        kb("edit", leaked, "--tag", "mine", cwd=fleet.b)
        git(fleet.b, "switch", "main")
        self.purge(fleet)
        git(fleet.b, "fetch")
        git(fleet.b, "reset", "--hard", "origin/main")
        kb("sync", cwd=fleet.b)
        assert not is_on_the_remote(fleet) and ids("list", cwd=fleet.b) == [fleet.known]

    @pytest.mark.parametrize("is_deleted", [False, True])
    def test_an_open_pull_request_is_replaced_by_a_clean_one(self, fleet, is_deleted):
        self.leak(fleet)
        own = capture("Own work", cwd=fleet.b)
        kb("sync", "--review", cwd=fleet.b)
        self.purge(fleet)
        if is_deleted:
            git(fleet.remote, "branch", "-D", git(fleet.b, "branch", "--show-current"))
        kb("sync", cwd=fleet.b)
        assert not is_on_the_remote(fleet) and is_on_the_remote(fleet, own)
        assert SECRET not in git(fleet.b, "log", "--patch", "--all")

    @pytest.mark.parametrize("how", ["deleted", "rewritten"])
    def test_a_pull_request_with_the_secret_is_not_pushed_again(self, fleet, how):
        capture("Login failed", "--rule", f"Use {SECRET}", cwd=fleet.b)
        kb("sync", "--review", cwd=fleet.b)
        own, branch = capture("Own work", cwd=fleet.b), git(fleet.b, "branch", "--show-current")
        git(
            fleet.remote,
            "branch",
            *(["-D", branch] if how == "deleted" else ["-f", branch, "main"]),
        )
        git(fleet.b, "fetch", "--prune")
        kb("sync", cwd=fleet.b)
        assert not is_on_the_remote(fleet) and is_on_the_remote(fleet, own)

    @pytest.mark.parametrize("new_home", ["another store", "an older copy"])
    def test_a_move_is_no_purge(self, fleet, new_home):
        other = make_store(fleet.folder / "other")
        git(other, "commit", "--amend", "-m", "Another start")
        source = other if new_home == "another store" else fleet.remote
        git(fleet.folder, "clone", "--bare", source, "new.git")
        latest = capture("Latest", cwd=fleet.a)
        fleet.settle()
        git(fleet.b, "remote", "set-url", "origin", fleet.folder / "new.git")
        kb("sync", cwd=fleet.b)
        assert latest in git(fleet.folder / "new.git", "ls-tree", "-r", "main")
