"""No option is dropped in silence because another is given."""

import pytest

from tests.support import capture, git, ids, kb


@pytest.fixture
def branch(project):
    """The ids of a rule with a command guard and of one about files, on a fresh branch."""
    pushing = capture("Lost a branch", "--guard", "git push --force", "--severity", "high")
    editing = capture("Edited an applied one", "--file", "migrations/**", "--severity", "high")
    git(project, "switch", "-c", "feature")
    return pushing, editing


def test_diff_keeps_the_command_and_the_files(branch):
    pushing, editing = branch
    diff = ("preflight", "--diff", "main")
    kb(*diff, "--fail-on", "high", code=0)
    for options, id_ in {
        ("--command", "git push --force"): pushing,
        ("--file", "migrations/1.sql"): editing,
    }.items():
        assert ids(*diff, *options) == [id_]
        kb(*diff, *options, "--fail-on", "high", code=3)


def test_diff_reads_untracked_files_but_not_ignored_ones(project, branch):
    unpickling = capture("Ran a stranger's data", "--when", "pickle loads")
    (project / ".gitignore").write_text("ignored.py\n")
    (project / "ignored.py").write_text("pickle.loads(data)\n")
    (project / "link.py").symlink_to("ignored.py")
    (project / "image.bin").write_bytes(b"\0\xff pickle.loads(data)")
    assert ids("preflight", "--diff", "main") == []
    (project / "new.py").write_text("pickle.loads(data)\n")
    (project / "migrations").mkdir()
    (project / "migrations/1.sql").touch()
    assert set(ids("preflight", "--diff", "main")) == {unpickling, branch[1]}


@pytest.mark.parametrize("diff", [(), ("--diff", "main")])
def test_limit_never_cuts_the_rule_that_fails_the_run(branch, diff):
    mild = capture("Listed too much", "--guard", "ls -R", "--severity", "low")
    asking = ("preflight", *diff, "--command", "ls -R", "--file", "migrations/1.sql", "--limit", 1)
    assert ids(*asking) == [mild]
    hits = kb(*asking, "--fail-on", "high", "--json", code=3).json["hits"]
    assert [hit["id"] for hit in hits] == [mild, branch[1]]
    assert ids(*asking, "--fail-on", "critical") == [mild]


@pytest.mark.parametrize(
    ("command", "overruled"),
    [
        ("preflight deploy --json --format markdown", "--format"),
        ("check --json --format github", "--format"),
        ("diff main --json --format markdown", "--format"),
        ("export --json --format csv", "--format"),
        ("list --all --status active", "--all"),
        ("graduate lost --days 3 --dry-run", "--days"),
    ],
)
def test_an_overruled_option_is_named(branch, command, overruled):
    assert f"{overruled} has no effect with" in kb(*command.split()).err


def test_inbox_warns_of_options_that_its_subcommand_would_not_see():
    assert "no effect before `reset`" in kb("inbox", "--project", "shop", "reset", "--yes").err
