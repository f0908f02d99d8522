"""What is nearly right is refused or left apart, and never taken for the real thing."""

import pytest

from tests.support import capture, ids, kb, write_hook


@pytest.mark.parametrize("name", ["package-lock.json", ".env", "config/*.yml", "generated/**"])
def test_a_files_name_is_no_guard_on_a_command(store, name):
    assert "--guard-path" in kb("capture", "Edited by hand", "--guard", name, code=2).err


def test_another_exit_code_is_not_a_known_error(store):
    capture("Out of memory", "--error", "error: pod worker terminated with exit code 137")
    hits = kb("recall", "error: pod worker terminated with exit code 127", "--json").json["hits"]
    assert {hit["match"] for hit in hits} <= {"pattern"}


def test_undo_does_not_take_two_captures_that_share_a_commit_for_the_last_change(project):
    hook = write_hook(project, "pre-commit", "exit 1")
    both = {capture("Good"), capture("Typo")}
    hook.unlink()
    assert "several changes" in kb("undo", code=1).err
    assert set(ids("list")) == both
    kb("undo", "HEAD")
    assert ids("list") == []
