"""`kb publish`, and how the published files follow their store."""

import os
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from kb import KnowledgeBase
from kb.actions.publish.targets import from_the_root
from kb.core.globs import covers
from tests.agent import Agent
from tests.support import capture, commits, git, is_clean, kb, snapshot, write_entry, write_hook

ALL = ("claude", "copilot", "cursor", "bugbot", "agents")
EARLIER_BLOCK = """<!-- kb:start -->
## Known mistakes

Kept by `kb brief --write`. `kb show ID` gives the detail.

- [medium] Skip it (skip)
<!-- kb:end -->
"""


def published():
    """All the text outside the store."""
    return "".join(data.decode() for path, data in snapshot(".").items() if ".kb" not in path.parts)


def commit_all():
    git(".", "add", "-A")
    git(".", "commit", "-m", "Work")


@pytest.fixture
def rules(project):
    write_entry(project / ".kb", "pin", "rule: Pin versions\nseverity: high")
    write_entry(project / ".kb", "sql", "rule: Index concurrently\nfiles: ['db/*.{sql,py}', /ops/]")
    commit_all()
    return project


@pytest.mark.parametrize(
    "pattern",
    ["a.py", "/a.py", "src", "/src/", "src/*.{py,md}, doc/", "src/**", "x/**/a.py", "[id]"],
)
def test_a_translated_glob_covers_the_same_files(pattern):
    folders = ("", "src/", "x/src/", "src/x/", "doc/", "x/y/", "[id]/", "d/")
    for path in (folder + name for folder in folders for name in ("a.py", "b.md", "c")):
        whole = Path(path).parts
        assert any(matches(g.split("/"), whole) for g in from_the_root([pattern])) == covers(
            pattern, path
        )


def matches(glob, path):
    """Whether a glob matches a whole path from the root, as other tools have it."""
    if not glob or not path:
        return not glob and not path
    if glob[0] == "**":
        return glob == ["**"] or matches(glob[1:], path) or matches(glob, path[1:])
    return fnmatchcase(path[0], glob[0]) and matches(glob[1:], path[1:])


def test_each_tool_gets_its_own_format_and_only_what_all_may_see(rules):
    for id_, front in {"a": "draft: true", "b": "group: ops", "c": "status: archived"}.items():
        write_entry(rules / ".kb", id_, f"rule: Hidden {id_}\n{front}")
    write_entry(rules / ".kb", "minor", "rule: Hidden minor\nseverity: low")
    commit_all()
    capture("Hidden and private", "--visibility", "private")
    before = snapshot(rules)
    dry = kb("publish", *ALL, "--dry-run", "--json").json
    assert (snapshot(rules), {row["id"] for row in dry["left_out"]}) == (before, {"minor"})
    assert kb("publish", *ALL, "--json").json["files"] == dry["files"]
    globs = "**/db/*.sql,**/db/*.sql/**,**/db/*.py,**/db/*.py/**,ops/**"
    for path, text in {
        ".claude/rules/kb/sql.md": '  - "**/db/*.py/**"\n  - "ops/**/*"\n---\n',
        ".github/instructions/kb-sql.instructions.md": f'---\napplyTo: "{globs}"\n---\n',
        ".github/instructions/kb-pin.instructions.md": 'applyTo: "**"',
        ".cursor/rules/kb/sql.mdc": f"---\nglobs: {globs}\nalwaysApply: false\n---\n",
        ".cursor/rules/kb/pin.mdc": "alwaysApply: true",
        ".cursor/BUGBOT.md": "Index concurrently (sql)\n  - Files: `db/*.{sql,py}`, `/ops/`\n",
        "AGENTS.md": "## Review guidelines",
    }.items():
        assert text in Path(path).read_text()
    assert "Hidden" not in published() and is_clean(rules)
    for path in (".", "AGENTS.md", ".cursor/rules/kb/sql.mdc", ".claude/rules/kb/pin.md"):
        assert kb("import", path, "--everything", "--json").json["imported"] == []
    with KnowledgeBase.open() as base:
        base.publish(*ALL, remove=True)
    assert snapshot(rules) == before and is_clean(rules)


def test_a_change_takes_the_files_into_its_commit_and_a_count_does_not(rules):
    kb("publish", *ALL)
    write_hook(rules, "pre-commit", "git add -u")
    Path("app.py").write_text("mine = 1\n")
    text, count = published(), commits(rules)
    capture("Again", "--rule", "Index concurrently")
    assert published() == text
    second = rules.with_name("second")
    git(rules, "clone", ".", second)
    kb("archive", "sql", "--wrong")
    git(second, "pull")
    assert git(second, "grep", "-l", "concurrently") == ".kb/mistakes/sql.md"
    assert "concurrently" not in published()
    assert (git(rules, "status", "--porcelain"), commits(rules)) == ("M app.py", count + 2)
    kb("undo")
    assert published() == text


def test_the_users_work_is_kept_and_never_committed(rules):
    guide = Path("AGENTS.md")
    own = b"# Caf\xe9\r\n```\r\n<!-- kb:start -->\r\n```\r\n"
    guide.write_bytes(own)
    assert "left for you to commit: AGENTS.md" in kb("publish", "agents", "claude").err
    commit_all()
    guide.write_bytes(guide.read_bytes() + b"Unfinished\r\n")
    write_entry(rules / ".kb", "half", "rule: Half a thought")
    with open(".claude/rules/kb/pin.md", "a") as file:
        file.write("My note\n")
    kb("archive", "pin", "sql")
    assert (
        git(rules, "show", "--format=", "--name-only", "--", ":!.kb") == ".claude/rules/kb/sql.md"
    )
    assert Path(".claude/rules/kb/pin.md").read_text() == "My note\n"
    kb("publish", "--remove", "agents")
    assert guide.read_bytes() == own + b"\r\nUnfinished\r\n"


def test_a_hand_edit_is_stale_until_it_is_synced_and_a_hook_only_says_so(rules):
    kb("publish", "claude", "agents")
    write_entry(rules / ".kb", "pin", "rule: Pin versions\nstatus: archived")
    problems = kb("check", "--json", code=1).json["problems"]
    assert [each["file"] for each in problems] == [".claude/rules/kb/pin.md", "AGENTS.md"]
    assert "no longer hold: pin." in Agent().starts() and "Pin versions" in published()
    kb("sync")
    assert "Pin versions" not in published() and is_clean(rules)
    guide = Path("AGENTS.md")
    guide.write_text(guide.read_text().replace("\n-", "\n\n-").replace("[", "\\["))  # a formatter
    kb("check", "--strict")


def test_a_block_of_an_earlier_release_is_kept_up_wherever_it_is(project):
    write_entry(project / ".kb", "skip", "rule: Skip it\nfiles: [app.py]")
    Path("docs").mkdir()
    for name in ("GEMINI.md", "docs/ai.md"):
        Path(name).write_text(EARLIER_BLOCK)
    commit_all()
    kb("check", "--strict")
    kb("archive", "skip", "--wrong")
    assert (
        "docs/ai.md" in kb("check", code=1).out and "Skip it" not in Path("GEMINI.md").read_text()
    )
    kb("publish")
    kb("restore", "skip")
    assert published().count("Skip it") == 2 and is_clean(project)


def test_stored_text_stays_text_and_what_does_not_fit_is_named(project):
    rule = r"--- Read @a, *@b* and \@c, not `npm i @types/d` <x> <!-- kb:end -->"
    capture("Odd", f"--rule={rule}", "--file", 'a---b"c', "--severity", "critical")
    capture("Code", "--rule", "Run `npm i @types/d`")
    write_entry(project / ".kb", "long", f"rule: {'word ' * 6000}")
    assert "long does not fit in the 30,000 bytes" in kb("publish", "bugbot", "claude").out
    [text] = [path.read_text() for path in Path(".claude/rules/kb").glob("odd*")]
    assert (text.count("kb:end -->"), text.count("@"), text.count("\\@")) == (1, 4, 4)
    assert '"**/a-?-b?c"' in text and "Run `npm i @types/d`" in published()


def test_a_rule_keeps_every_character_in_every_file(project):
    rule = r"Use COUNT(*) or COUNT(*), 0 * * * *, Vec<T> & __init__, a|b, ~x~ and \; for "
    capture("Odd", "--rule", rule + "@name")
    kb("publish", *ALL)
    assert published().count(rule + r"\@name") == len(ALL)  # a bare @name would import a file


def test_a_lesson_without_a_rule_is_given_with_its_fix(project):
    id_ = capture("No test database", "--error", "no database shop_test", "--fix", "Run make test")
    line = "No test database → Run make test"
    assert line in kb("brief").out and line in Agent("one").starts()
    kb("publish", "agents")
    assert line in published()
    kb("feedback", id_, "--failed", "Run make test")
    assert "Run make test" not in kb("brief").out


def test_no_link_leads_out_and_no_file_of_the_users_is_taken(rules, tmp_path):
    (tmp_path / "out").mkdir()
    os.symlink(tmp_path / "out", ".cursor")
    os.symlink(tmp_path / "out/notes.md", "AGENTS.md")
    Path(".claude/rules/kb").mkdir(parents=True)
    Path(".claude/rules/kb/pin.md").write_text("Mine")
    before = snapshot(rules)
    for target in ("cursor", "bugbot", "agents", "claude"):
        assert "Nothing was changed" in kb("publish", "copilot", target, code=1).err
    kb("brief", "--write", "AGENTS.md", code=1)
    assert (os.listdir(tmp_path / "out"), snapshot(rules)) == ([], before)
    assert "claude, copilot" in kb("publish", "windsurf", code=2).err


def test_two_branches_that_change_one_block_merge(rules):
    Path("AGENTS.md").write_text("# Shop\n")
    commit_all()
    kb("publish", "agents")
    git(rules, "switch", "-c", "side")
    capture("Quote paths")
    kb("archive", "sql")
    git(rules, "switch", "main")
    capture("Rotate keys")
    Path("AGENTS.md").write_text(Path("AGENTS.md").read_text().replace("Shop", "Store"))
    commit_all()
    git(rules, "merge", "side")
    kb("check")
    assert [word in published() for word in ("Quote", "Rotate", "# Store", "Index")] == [1, 1, 1, 0]


def test_a_shared_store_gives_each_project_its_own_rules(home, tmp_path, monkeypatch):
    git(tmp_path, "init", "--bare", "team.git")
    kb("store", "add", "team", tmp_path / "team.git")
    for name in ("bank", "shop"):
        git(tmp_path, "init", name)
        monkeypatch.chdir(tmp_path / name)
        id_ = capture(f"Mind the {name}", "--store", "team")
    kb("publish", "claude", "--store", "team")
    assert "Mind the shop" in published() and "bank" not in published()
    capture("Keep this to myself")
    kb("archive", id_, "--wrong", cwd=tmp_path / "bank")
    assert ".claude/rules/kb/mind-the-shop" in kb("check", code=1).out
    kb("sync")
    assert "Mind" not in published() and "myself" not in published()
    kb("restore", id_)
    assert "Mind the shop" in published()


def test_hooks_leave_out_only_what_the_client_surely_has(rules):
    Path("db").mkdir()
    Path("db/a.sql").touch()
    kb("publish", "claude")

    def reads(agent, **fields):
        call = {"tool_name": "Read", "tool_input": {"file_path": str(rules / "db/a.sql")}}
        return agent.send("PreToolUse", **call, **fields)

    reader, printer, late = Agent("reader"), Agent("printer"), Agent("late")
    for agent in (reader, printer, late):
        assert not {"Pin", "Index"} & set(agent.starts().split())
    assert reads(reader) + reader.tries("cat db/a.sql") == ""
    assert reads(reader, agent_id="sub") == "" and "Index" in printer.tries("cat db/a.sql")
    assert "Pin versions" in reader.send("SubagentStart", agent_id="other")
    write_entry(rules / ".kb", "sql", "rule: Index at night\nfiles: [db/]")
    write_entry(rules / ".kb", "pin", "rule: Pin digests\nseverity: high")
    assert "at night" in reads(late) and "Pin digests" in Agent("stale").starts()
    kb("publish")
    Path(".claude/settings.json").write_text('{"claudeMdExcludes": ["**/kb/**"]}')
    assert "Pin digests" in Agent("excluded").starts()


def test_a_sparse_checkout_commits_what_it_can_see(rules):
    kb("publish", "bugbot", "agents")
    git(rules, "sparse-checkout", "set", ".kb")
    assert "stale for bugbot" in kb("archive", "pin").err
    kb("publish", "claude")
    assert "Pin" not in published() and is_clean(rules) and not Path(".cursor").exists()
    git(rules, "sparse-checkout", "disable")
    assert ".cursor/BUGBOT.md" in kb("check", code=1).out
    assert kb("sweep", "--fix-safe", "--json").json["commits"] and "Pin" not in published()


def test_a_rule_with_only_a_lint_is_confined_to_that_lints_files(project):
    write_entry(".kb", "trim", "rule: Trim it\nlint: [{files: [/lib/*.js], regex: trim}]")
    kb("publish", "cursor")
    assert "globs: lib/*.js" in published() and "alwaysApply: true" not in published()


def test_only_a_block_in_an_unusual_place_is_listed_in_the_settings(rules):
    for name in ("GEMINI.md", "GEMINI.md", "docs/ai.md"):
        kb("brief", "--write", name)
    count = commits(rules)
    kb("publish")
    assert "publish: [docs/ai.md]" in Path(".kb/kb.yaml").read_text() and commits(rules) == count
    assert "left for you" not in kb("publish", "--remove", "docs/ai.md").err  # git never had it
