"""What kb has acknowledged survives git's operations, other worktrees and a power cut."""

import os

import pytest

from kb import KnowledgeBase
from kb.actions.observations import observe
from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from tests.support import capture, commits, git, ids, is_clean, kb, show, write_entry, write_hook


def start_conflict(project, operation):
    for branch in ("other", "main"):
        git(project, "switch", "-C", branch, "main")
        (project / "app.py").write_text(branch)
        git(project, "commit", "-am", branch)
    git(project, operation, "other", check=False)


@pytest.mark.parametrize("operation", ["merge", "rebase", "cherry-pick"])
def test_changes_made_during_a_conflict_survive_its_abort(project, operation):
    known = capture("Known", "--rule", "Old")
    start_conflict(project, operation)
    new = capture("Made in the middle")
    kb("edit", known, "--rule", "New")
    kb("feedback", known, "--seen")
    assert (show(known)["rule"], show(known)["xN"]) == ("New", 2)
    git(project, "add", "-A")
    git(project, operation, "--abort")
    assert (show(known)["rule"], show(known)["xN"], show(new)["xN"]) == ("New", 2, 1)
    capture("Next")
    assert is_clean(project)
    assert new in git(project, "ls-files")
    assert "rule: New" in git(project, "show", f"HEAD:.kb/mistakes/{known}.md")
    assert (show(known)["xN"], show(known)["needs_review"]) == (2, False)


def test_a_bisect_goes_on_undisturbed(project):
    known = capture("Known")
    for number in range(8):
        kb("feedback", known, "--seen")
        (project / "app.py").write_text(str(number))
        git(project, "commit", "-am", f"Step {number}")
    git(project, "bisect", "start", "HEAD", "HEAD~16")
    head = git(project, "rev-parse", "HEAD")
    new = capture("Found while bisecting")
    kb("edit", known, "--rule", "New")
    assert (git(project, "rev-parse", "HEAD"), is_clean(project)) == (head, True)
    git(project, "bisect", "bad")
    kb("edit", known, "--tag", "later")
    git(project, "bisect", "reset")
    kb("sync")
    assert new in git(project, "ls-files")
    entry = show(known)
    assert (entry["rule"], entry["tags"], entry["xN"]) == ("New", ["later"], 9)


def test_a_base_that_does_not_wait_never_overwrites_an_entry(store, home):
    known = capture("Known", "--fix", "The fix")
    for number in range(250):
        write_entry(store, f"e{number}", f"title: Entry {number}")
    with KnowledgeBase.open(wait=False) as base:
        result = base.capture("Known")
        assert base.feedback("e7", seen=True).xN == 2
    assert (result.created, result.xN, show(known)["fix"]) == (False, 2, "The fix")


class TestWorktrees:
    @pytest.fixture(autouse=True)
    def sibling(self, project, tmp_path):
        self.known, self.side = capture("Known"), tmp_path / "side"
        git(project, "worktree", "add", "-b", "side", self.side)

    def observe(self, folder):
        with Workspace(Environment(folder)) as workspace:
            observe(workspace, self.known, "fired")

    def test_a_queued_count_stays_with_its_own(self, project):
        self.observe(project)
        capture("On the side", cwd=self.side)
        assert "events" not in git(self.side, "ls-files")
        capture("On main")
        assert "\nxN: 2\n" in git(project, "show", f"HEAD:.kb/mistakes/{self.known}.md")

    def test_a_change_made_off_a_branch_stays_with_its_own(self, project):
        git(project, "switch", "--detach")
        new = capture("Detached")
        capture("On the side", cwd=self.side)
        assert new not in git(self.side, "ls-files")

    def test_what_a_removed_one_left_goes_to_the_main_checkout(self, project):
        self.observe(self.side)
        git(self.side, "switch", "--detach")
        new = capture("Detached", cwd=self.side)
        git(project, "worktree", "remove", self.side)
        capture("On main")
        assert (show(self.known)["xN"], new in ids("list"), is_clean(project)) == (2, True, True)


@pytest.mark.parametrize("write", ["capture", "observe", "done"])
def test_what_is_acknowledged_has_been_flushed(store, base, workspace, home, monkeypatch, write):
    known = capture("Known")
    base.done("today's one batch")
    git(store, "switch", "-c", "side")
    before = {path: path.stat().st_mtime_ns for path in kept_files(store, home)}
    flushed, fsync = set(), os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: (flushed.add(os.fstat(fd).st_ino), fsync(fd)))
    {
        "capture": lambda: base.capture("Known"),
        "observe": lambda: observe(workspace, known, "fired"),
        "done": lambda: base.done("a task"),
    }[write]()
    written = [p for p in kept_files(store, home) if before.get(p) != p.stat().st_mtime_ns]
    assert written
    assert {each.stat().st_ino for path in written for each in (path, path.parent)} <= flushed


def kept_files(store, home):
    paths = (*store.rglob("*"), *(home / ".local/state").rglob("*"))
    return [p for p in paths if p.is_file() and not {".git", "journal"} & set(p.parts)]


def test_git_is_told_to_flush_its_commit(store, tmp_path):
    write_hook(store, "post-commit", f"git config core.fsync > {tmp_path}/fsync")
    capture("T")
    assert (tmp_path / "fsync").read_text() == "added,reference\n"


def test_a_hook_that_formats_leaves_nothing_staged(project):
    (project / "app.py").write_text("staged by the user")
    git(project, "add", "app.py")
    script = "for f in $(git diff --cached --name-only); do echo >> $f; git add $f; done"
    write_hook(project, "pre-commit", script)
    before = commits(project)
    capture("T")
    assert (git(project, "status", "--short"), commits(project)) == ("M  app.py", before + 1)


MEDDLERS = {
    "stages changed files": ("pre-commit", "git add -u"),
    "stages everything": ("pre-commit", "git add -A"),
    "unstages everything": ("pre-commit", "git reset -q"),
    "stages and refuses": ("pre-commit", "git add -A; exit 1"),
    "stages with the message": ("commit-msg", "git add -A"),
    "stages afterwards": ("post-commit", "git add -A"),
    "amends": ("post-commit", 'rm "$0"; git commit -qa --amend --no-edit'),
    "commits again": ("post-commit", 'rm "$0"; git add -A; git commit -qm More'),
}


@pytest.mark.parametrize("meddler", MEDDLERS)
def test_a_meddling_hook_adds_nothing_and_the_developers_work_stays_as_it_was(project, meddler):
    def work():
        asked = (["status", "--short"], ["diff"], ["diff", "--cached"])
        return [git(project, *question, "--", ":!.kb") for question in asked]

    (project / "app.py").write_text("staged\n")
    git(project, "add", "app.py")
    (project / "app.py").write_text("staged\nunstaged\n")
    (project / "untracked.py").touch()
    start, before = git(project, "rev-parse", "HEAD"), work()
    write_hook(project, *MEDDLERS[meddler])
    id_ = capture("T")
    expected = "" if "refuses" in meddler else f".kb/mistakes/{id_}.md"
    assert (git(project, "diff", "--name-only", start, "HEAD"), work()) == (expected, before)


def test_hooks_run_once_each_in_order_and_the_commit_is_signed(project, tmp_path):
    hooks = {
        "pre-commit": "git add -A",
        "prepare-commit-msg": 'echo "SHOP-1 $(cat "$1")" > "$1"',
        "commit-msg": 'grep -q ^SHOP-1 "$1" && [ -n "$GIT_AUTHOR_EMAIL" ]',
        "post-commit": f"git show --format= --name-only > {tmp_path}/pushed",
    }
    for name, script in hooks.items():
        write_hook(project, name, f"echo {name} >> {tmp_path}/ran; {script}")
    signs = "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo a-signature"
    git(project, "config", "gpg.program", write_hook(project, "signer", signs))
    git(project, "config", "commit.gpgsign", "yes")
    (project / "app.py").write_text("unfinished")
    id_ = capture("T")
    assert (tmp_path / "ran").read_text().split() == list(hooks)
    assert (tmp_path / "pushed").read_text().split() == [f".kb/mistakes/{id_}.md"]
    commit = git(project, "cat-file", "commit", "HEAD")
    assert "gpgsig a-signature" in commit and "\n\nSHOP-1 kb: capture" in commit
    assert kb("undo", "--json").json["ids"] == [id_]


def test_a_commit_that_the_developer_makes_during_a_hook_is_kept(project):
    script = 'rm "$0"; unset GIT_INDEX_FILE; echo more >> app.py; git commit -qam Mine'
    write_hook(project, "pre-commit", script)
    id_ = capture("T")
    kb("sync")
    assert "Mine" in git(project, "log", "--format=%s") and id_ in git(project, "ls-files")
    assert is_clean(project)


WIPES = {
    "clean": ["reset --hard", "clean -fdx"],
    "stash": ["stash --include-untracked"],
    "discard the branch": ["add -A", "switch --discard-changes main", "branch -D spike"],
}


class TestSavedButNotCommitted:
    @pytest.fixture(autouse=True)
    def refuse_commits(self, project):
        self.known = capture("Known", "--rule", "Old")
        git(project, "switch", "-c", "spike")
        self.hook = write_hook(project, "pre-commit", "exit 1")

    def wipe(self, folder, how="clean"):
        for command in WIPES[how]:
            git(folder, *command.split())

    @pytest.mark.parametrize("how", WIPES)
    @pytest.mark.slow
    def test_it_answers_after_a_wipe_and_is_committed_later(self, project, how):
        new = capture("New")
        kb("edit", self.known, "--rule", "Reworded")
        kb("done", "a task")
        kb("feedback", self.known, "--seen")
        for _ in range(2):  # the second time, after kb has put the files back
            self.wipe(project, how)
            entry = show(self.known)
            assert (entry["rule"], entry["xN"], show(new)["xN"]) == ("Reworded", 2, 1)
            git(project, "switch", "-C", "spike")
            kb("sync", code=1)
        self.wipe(project, how)
        self.hook.unlink()
        kb("sync")
        git(project.parent, "clone", project, "fresh")
        entry = show(self.known, project.parent / "fresh")
        assert (entry["rule"], entry["xN"], entry["other_versions"]) == ("Reworded", 2, [])
        assert new in git(project, "ls-files") and git(project, "grep", "a task")
        assert is_clean(project)

    @pytest.mark.parametrize("is_mended", [False, True])
    def test_a_stash_still_pops_after_another_write(self, project, is_mended):
        new = capture("New")
        kb("edit", self.known, "--rule", "Reworded")
        kb("feedback", self.known, "--seen")
        (project / "app.py").write_text("mine")
        self.wipe(project, "stash")
        if is_mended:
            self.hook.unlink()
        assert "Pop or drop the stash" in kb("capture", "Another").err
        entry = show(self.known)
        assert (entry["rule"], entry["xN"], show(new)["xN"]) == ("Reworded", 2, 1)
        git(project, "stash", "pop")
        assert (project / "app.py").read_text() == "mine"
        self.hook.unlink(missing_ok=True)
        capture("A third")
        assert git(project, "status", "--porcelain", ".kb") == ""
        entry = show(self.known)
        assert (entry["rule"], entry["xN"], entry["other_versions"]) == ("Reworded", 2, [])

    def test_a_stash_of_staged_files_still_pops(self, project):
        capture("New")
        git(project, "add", "--all")
        git(project, "stash")
        assert "Pop or drop the stash" in kb("capture", "Another").err
        git(project, "stash", "pop")

    def test_an_edit_by_hand_stands_after_a_pop(self, project):
        path = project / f".kb/mistakes/{capture('New', '--rule', 'Use hunter')}.md"
        self.wipe(project, "stash")
        assert show(path.stem)["rule"] == "Use hunter"
        git(project, "stash", "pop")
        path.write_text(path.read_text().replace("hunter", "the vault"))
        assert show(path.stem)["rule"] == "Use the vault"
        self.hook.unlink()
        kb("sync")
        assert "hunter" not in path.read_text() and is_clean(project)

    @pytest.mark.parametrize("change", ["capture", "edit"])
    def test_a_stashed_rule_is_not_published_without_its_entry(self, project, change):
        self.hook.unlink()
        kb("publish", "claude", "agents")
        write_hook(project, "pre-commit", "exit 1")
        kb(change, self.known if change == "edit" else "New", "--rule", "Drain first")
        self.wipe(project, "stash")
        self.hook.unlink()
        said = kb("capture", "Another", "--rule", "Pin versions").err
        committed = git(project, "show", "HEAD")
        assert "Drain first" not in committed and ".claude/rules/kb/another" in committed
        assert "AGENTS.md" in said
        git(project, "stash", "pop")
        capture("A third")
        assert is_clean(project) and "Pin versions" in (project / "AGENTS.md").read_text()
        kb("check")

    def test_a_change_to_a_stashed_entry_is_committed_with_it(self, project):
        kb("edit", self.known, "--rule", "Reworded")
        self.wipe(project, "stash")
        self.hook.unlink()
        kb("edit", self.known, "--rule", "Reworded again")
        assert git(project, "grep", "Reworded again", "HEAD")
        assert show(self.known)["other_versions"] == []

    def test_an_edit_by_hand_stands(self, project):
        path = project / f".kb/mistakes/{capture('New', '--rule', 'Use hunter')}.md"
        path.write_text(path.read_text().replace("hunter", "the vault"))
        assert show(path.stem)["other_versions"] == []
        self.wipe(project)
        assert show(path.stem)["rule"] == "Use the vault"

    def test_once_it_is_committed_by_hand_a_revert_stands(self, project):
        capture("New")
        kb("edit", self.known, "--rule", "Reworded")
        self.hook.unlink()
        git(project, "add", "-A")
        git(project, "commit", "-m", "By hand")
        git(project, "revert", "--no-edit", "HEAD")
        for _ in range(2):
            assert (ids("list"), show(self.known)["rule"]) == ([self.known], "Old")
            kb("sync")

    def test_a_change_does_not_bring_back_an_entry_that_was_removed(self, project):
        kb("edit", self.known, "--rule", "Reworded")
        git(project, "reset", "--hard", "HEAD^")
        self.hook.unlink()
        kb("sync")
        assert (ids("list"), is_clean(project)) == ([], True)
        assert kb("capture", "Known", "--json").json["created"]

    def test_it_outlives_its_worktree(self, project, tmp_path):
        git(project, "worktree", "add", tmp_path / "side")
        new = capture("New", cwd=tmp_path / "side")
        git(project, "worktree", "remove", "--force", tmp_path / "side")
        assert new in ids("list")
