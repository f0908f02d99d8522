import os
import signal
import subprocess
import time

import pytest

from benchmarks.crashes import JOBS, run_crashes
from tests.support import KB, capture, git, ids, is_clean, kb, make_store, run_kb, show, write_hook

KILL_ALL = 'rm "$0"; kill -9 0'  # the hook's whole process group: kb, git and itself


def killed(*args, cwd="."):
    process = subprocess.run([*KB, *args], cwd=cwd, start_new_session=True, capture_output=True)
    assert process.returncode == -signal.SIGKILL


@pytest.mark.slow
def test_a_few_kills_at_random_points(tmp_path):
    tally = run_crashes(tmp_path / "trial", kills=10)
    assert sum(tally[f"killed in {job}"] for job in JOBS) == 10


@pytest.mark.parametrize("hook", ["pre-commit", "reference-transaction", "post-commit"])
def test_the_next_write_clears_the_locks_of_a_killed_commit(store, hook):
    write_hook(store, hook, KILL_ALL)
    killed("capture", "First")
    assert (store / ".git/index.lock").exists() == (hook == "reference-transaction")
    capture("Second")
    assert (is_clean(store), len(git(store, "ls-files", "mistakes/*.md").split())) == (True, 2)


def test_a_lock_that_came_after_the_crash_is_not_kbs_to_remove(store):
    write_hook(store, "reference-transaction", KILL_ALL)
    killed("capture", "First")
    later = time.time() + 60
    os.utime(store / ".git/index.lock", (later, later))
    assert "index.lock" in kb("capture", "Second").err
    assert (store / ".git/index.lock").exists()


@pytest.mark.slow
@pytest.mark.parametrize("hook", ["pre-merge-commit", "prepare-commit-msg", "post-merge"])
def test_a_sync_killed_in_mid_merge_is_finished_by_the_next(tmp_path, hook):
    git(tmp_path, "init", "--bare", "-b", "main", "remote.git")
    ours, theirs = (make_store(tmp_path / name) for name in "ab")
    for clone in (theirs, ours):
        git(clone, "remote", "add", "origin", tmp_path / "remote.git")
        id_ = capture("Shared", cwd=clone)
        capture(f"Only in {clone.name}", cwd=clone)
    kb("sync", cwd=theirs)
    write_hook(ours, hook, KILL_ALL)
    killed("sync", cwd=ours)
    (ours / ".merge_file_c3DvGb").touch()  # as after a kill while the driver ran
    capture("Shared", cwd=ours)
    kb("sync", cwd=ours)
    assert (show(id_, ours)["xN"], len(ids("list", cwd=ours)), is_clean(ours)) == (3, 3, True)


def test_a_git_hook_that_runs_kb_does_not_wait_for_itself(store, tmp_path):
    write_hook(store, "post-commit", f"{' '.join(KB)} capture Inner 2> {tmp_path}/said")
    assert run_kb("capture", "Outer", "--json").json["commit"]
    assert "Another kb process" in (tmp_path / "said").read_text()
