"""The notes that a team already has: guides, troubleshooting pages, journals and tables."""

import json

import pytest

from kb.core.environment import Environment
from kb.exchange.block import with_block
from kb.exchange.reader import read_lessons
from tests.exchange.reading import entries_in, saved
from tests.support import kb, write_entry

PIN, CLEAN = "Never pull an image by its tag.", "Always clean the build folder first."
GUIDE = f"""# Kiln

Kiln schedules firings for a pottery.

## Commands
- `make dev` starts it

## Architecture
### Error handling
- Handlers return a result

| Folder | Holds |
|---|---|
| api | Handlers |

- **Gotcha:** {CLEAN}

## Things to watch out for
### Docker
- {PIN}

## License
MIT
"""


def read(name, text, **options):
    return read_lessons(saved(name, text), Environment(), **options)


def titles(name, text, **options):
    return [entry.title for entry in entries_in(saved(name, text), **options)]


def only(text, name="lessons.md"):
    (entry,) = entries_in(saved(name, text))
    return entry


@pytest.mark.parametrize("name", ["CLAUDE.md", "AGENTS.md", ".cursorrules", "renamed.md"])
def test_a_guide_gives_only_its_lessons(name):
    assert [e.what for e in entries_in(saved(name, GUIDE))] == [f"**Gotcha:** {CLEAN}", PIN]
    assert {s.reason for s in read(name, GUIDE).skipped} == {
        "outside the sections about mistakes (--everything takes it)"
    }
    assert len(titles(name, GUIDE, everything=True)) == 7


def test_a_file_of_lessons_may_have_a_guides_headings():
    text = f"## Commands\n- {PIN}\n\n## Architecture\n- {CLEAN}"
    assert len(titles("GOTCHAS.md", text)) == 2


def test_the_block_that_kb_wrote_is_not_imported_again():
    text = (
        with_block("# Kiln\n", ["## Known mistakes", "", f"- [high] {CLEAN} (a)"])
        + f"\n## Pitfalls\n- {PIN}"
    )
    (lesson,) = read("AGENTS.md", text).lessons
    assert (lesson.record["what"], lesson.source) == (PIN, "AGENTS.md:10")


TOGETHER = {
    "steps": "## Blank labels\n1. Turn the roll over\n2. Restart the printer",
    "steps in Chinese": "## 问题1:标签空白\n1、把纸翻过来\n2、重启打印机",
    "a story": "## The image changed\nThe tag moved. It took a day.\n- We pin it.\n- We test it.",
    "options": "## Blank labels\n### Option 1\nTurn the roll.\n### Option 2\nRestart.",
    "a recipe": "## Blank labels\nThe roll is wrong.\n### Steps\n1. Turn it\n### Example\n- May",
}


@pytest.mark.parametrize("layout", TOGETHER)
def test_the_parts_of_one_lesson_are_not_split(layout):
    assert len(titles("notes.md", TOGETHER[layout])) == 1


@pytest.mark.parametrize(
    ("fix", "rule"),
    [
        ("```sh\nkiln login\nkiln \\\n  push\n```", "`kiln login`, `kiln push`"),
        (
            "So:\n```py\n# Bad\nfire()\n# Good\nfire(6)\n```",
            "So: `# Bad`, `fire()`, `# Good`, `fire(6)`",
        ),
        ("Add this:\n```yaml\n" + "key: value\n" * 20 + "```", "Add this: …"),
        ("Cone | Heat\n---|---\n6 | 1222\n\nLook the cone up.", "Look the cone up."),
    ],
)
def test_a_fix_is_quoted_after_its_problem_with_all_of_its_code_or_none(fix, rule):
    entry = only(f"## Cold kiln\n**Symptom:** It stays cold.\n\n**Fix:**\n\n{fix}")
    assert (entry.rule, entry.fix) == (f"Cold kiln → {rule}", fix)


def test_a_label_may_qualify_its_fix():
    assert only(f"## Drift\n**Issue:** Tags move.\n**Current workaround:** {PIN}").fix == PIN


def test_each_table_has_its_own_header():
    text = f"""## Containers
| Mistake | What to do |
|---|---|
| The tag moved | {PIN} |

Don't | Do
:--|:--
Keep `ls | wc` output | {CLEAN}

| Tool | Version |
|---|---|
| Docker | 27 |"""
    reading = read("lessons.md", text)
    assert [x.record["rule"] for x in reading.lessons] == [
        PIN,
        f"Don't: Keep `ls | wc` output → {CLEAN}",
        "Containers: Tool: Docker; Version: 27",
    ]


@pytest.mark.parametrize(
    "text",
    [
        "**Critical**: The Tag Moved\n→ Issue: x\n→ Rule: {}",
        "**CRITICAL: The Tag Moved**\n\nRule: {}",
        "## 🔴 CRITICAL: The Tag Moved\nRule: {}",
        "## [P0] The Tag Moved\nRule: {}",
        "## Critical\n### The Tag Moved\nRule: {}",
        "- **[CRITICAL]** **The Tag Moved**: Rule: {}",
    ],
)
def test_a_priority_is_the_severity_and_not_the_title(text):
    entry = only(text.format(PIN))
    assert (entry.title, entry.severity, entry.rule) == ("The Tag Moved", "critical", PIN)


def test_a_word_for_a_priority_may_just_open_a_sentence():
    entry = only("- **High** load makes the pool time out.")
    assert (entry.rule, entry.severity) == ("High load makes the pool time out.", "medium")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("bolt.md", f"## Drift\n**Learning:** Tags move.\n**Action:** {PIN}"),
        ("sentinel.md", f"## Drift\n**Learning:** Tags move.\n**Prevention:** {PIN}"),
        ("a.md", f"## Drift\n**Lesson:** Tags move.\n**Rule:** {PIN}"),
        ("a.md", f"| Insight | Action |\n|-|-|\n| Tags move. | {PIN} |"),
        ("a.csv", f"Title,Learning,Action\nDrift,Tags move.,{PIN}"),
    ],
)
def test_the_rule_is_the_action_and_the_observation_is_its_cause(name, text):
    entry = only(text, name)
    assert (entry.rule, entry.cause) == (PIN, "Tags move.")


@pytest.mark.parametrize("label", ["Learning", "Lesson", "Key insight"])
def test_a_finding_and_a_fix_are_both_quoted(label):
    entry = only(f"## Drift\n**{label}:** Tags move.\n**Fix:** {PIN}")
    assert (entry.rule, entry.what, entry.fix) == (f"Tags move → {PIN}", "Tags move.", PIN)


@pytest.mark.parametrize(
    ("name", "scope", "files"),
    [
        (".claude/rules/ci/a.md", 'paths:\n  - "ci/**/*.{yml,sh}"', ("ci/**/*.{yml,sh}",)),
        (".github/instructions/a.instructions.md", 'applyTo: "a/**,b/**"', ("a/**", "b/**")),
        (".github/instructions/a.instructions.md", "applyTo: '**'", ()),
        (".cursor/rules/a.mdc", "globs: *.{ts,tsx}, **/x.js", ("*.{ts,tsx}", "**/x.js")),
        (".cursor/rules/a.mdc", "globs: *.ts\nalwaysApply: true", ()),
        (".cursor/rules/a.mdc", "description: Builds\nglobs:\nseverity: high", ()),
    ],
)
def test_a_clients_rule_file_is_imported_whole_with_its_scope(project, name, scope, files):
    path = saved(name, f"---\n{scope}\n---\n# CI\n## Format\n- {PIN}\n## Pitfalls\n- Rule: {CLEAN}")
    assert len(kb("import", ".", "--dry-run", "--json").json["imported"]) == 1
    assert len(kb("import", path.parent, "--dry-run", "--json").json["imported"]) == 2
    kb("import", path)
    assert [tuple(entry["files"]) for entry in kb("list", "--json").json] == [files, files]
    kb("check", "--strict")


ERROR = "Error: the kiln has no cone"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", f"| Error pattern | Fix |\n|-|-|\n| `{ERROR}` | Set one |"),
        ("a.md", f"| Error / symptom | Probable cause | Fix |\n|-|-|-|\n| {ERROR} | x | Set one |"),
        ("a.md", f'| Symptom | Fix |\n|-|-|\n| It prints "{ERROR}" | Set one |'),
        ("a.csv", f"Error text,Fix steps\n{ERROR},Set one"),
        ("a.md", f"## `{ERROR}`\n**Fix:** Set one"),
        ("a.md", f"## No cone\n**Symptom:**\n```\n{ERROR}\n```\n**Fix:** Set one"),
        (
            "TROUBLESHOOTING.md",
            f"<details>\n<summary>{ERROR}</summary>\n\nFix: Set one\n</details>",
        ),
    ],
)
def test_a_quoted_error_is_the_error(name, text):
    entry = only(text, name)
    assert (entry.error, entry.fix) == (ERROR, "Set one")


@pytest.mark.parametrize("quoted", ["`KeyError`", "`raise ValueError('no such cone')`"])
def test_a_name_or_code_is_no_error(quoted):
    assert only(f"## No cone\n**Problem:** We had {quoted}.\n**Fix:** Set one").error == ""


def test_a_bare_link_is_left_out_and_other_prose_is_not_judged():
    text = f"- [Images](#images)\n\n## Images\n- {PIN}\n\n## Getting help\n- Ask in the chat"
    assert [e.what for e in entries_in(saved("GOTCHAS.md", text))] == [PIN, "Ask in the chat"]


def test_a_repository_gives_the_files_that_teams_keep():
    found = ["GOTCHAS.md", "docs/TROUBLESHOOTING.md", "KNOWN_ISSUES.md", ".jules/bolt.md"]
    found += ["tasks/lessons/ci.md", ".cursor/rules/lessons-learned.mdc", "api/CLAUDE.md"]
    others = ["README.md", "CLAUDE.local.md", "tasks/lessons/README.md", "course/lessons/one.md"]
    saved("repo/.git/HEAD", "")
    for name in found + others:
        saved(f"repo/{name}", f"## Gotchas\n- Never trust {name}")
    rules = {entry.what for entry in entries_in("repo")}
    assert rules == {f"Never trust {name}" for name in found}


@pytest.mark.parametrize(
    "body",
    [
        f"# Lesson: The tag moved\n## Problem\nIt broke.\n## Prevention\n{PIN}",
        f"# Mistake with the tag\n**Problem:** It broke.\n\n**Rule:** {PIN}",
    ],
)
def test_a_file_may_be_one_lesson(body):
    entry = only(f"---\ndate: 2026-02-03\ntags: [ci]\n---\n{body}", "tasks/lessons/tag.md")
    assert (entry.rule, entry.first_seen, entry.tags) == (PIN, "2026-02-03", ("ci",))
    assert "tag" in entry.title and "Lesson" not in entry.title


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "docs/solutions/a.md",
            "---\naffected_files: [a.py:12, b/c.py]\nstatus: resolved\n---\n# X",
        ),
        ("a.md", "---\naffected_files:\n- a.py\n- b/c.py\nstatus: resolved\n---\n# Drift\nPin it."),
        ("a.md", "## X\n**Status:** ✅ Resolved\n**Affected files:** `a.py` and `b/c.py`\nFix: y"),
        ("a.csv", 'title,affected_files,status\nX,"a.py (new), b/c.py",Resolved'),
        ("a.jsonl", '{"title": "X", "affected_files": ["a.py", "b/c.py"], "status": "resolved"}'),
    ],
)
def test_affected_files_are_files_and_a_resolved_lesson_is_shown(name, text):
    entry = only(text, name)
    assert (entry.files, entry.status) == (("a.py", "b/c.py"), "active")


def test_what_was_skipped_or_guessed_takes_a_line_each(store):
    text = "## Layout\n" + "".join(f"- Folder {n}\n" for n in range(400)) + "## Pitfalls\n"
    text += "".join(f"### Trap {n}\n**Status:** resolved\nRule: Mind {n}.\n" for n in range(9))
    path = saved("CLAUDE.md", text)
    assert kb("import", path, "--dry-run").err.splitlines() == [
        "kb: CLAUDE.md:403: A resolved lesson was read as active, so that it is shown. If it cannot"
        " happen again: kb edit ID --status fixed (Likewise at CLAUDE.md:406 and 7 more.)",
        "kb: Skipped 400: outside the sections about mistakes (CLAUDE.md:2 and 399 more)."
        " --everything takes 400 of them, and --json lists each.",
    ]
    assert len(kb("import", path, "--dry-run", "--json").json["skipped"]) == 400


@pytest.mark.parametrize(
    ("earlier", "text"),
    [
        (
            [{"title": "Drift", "rule": "Tags move.", "sections": {"Action": PIN}}],
            f"## Drift\n**Learning:** Tags move.\n**Action:** {PIN}",
        ),
        (
            [{"title": "It moved", "rule": PIN, "what": f"- Tags move.\n- {PIN}"}],
            f"## It moved\n- Tags move.\n- {PIN}",
        ),
        (
            [{"title": "Tags move", "rule": "Tags move."}, {"title": PIN, "rule": PIN}],
            f"## Docker\n1. Tags move.\n2. {PIN}",
        ),
        ([{"title": "Drift", "rule": "Drift", "what": PIN}], f"## Drift\n**Mistake:** {PIN}"),
        ([{"title": "Image drift", "rule": PIN}], f"- **Critical**: **Image drift**: {PIN}"),
    ],
)
def test_a_lesson_that_an_earlier_kb_read_differently_is_not_imported_twice(store, earlier, text):
    for number, keys in enumerate(earlier):
        write_entry(store, f"old-{number}", json.dumps(keys | {"imported": {"from": "lessons"}}))
    result = kb("import", saved("a.md", f"{text}\n## Later\n{PIN} {CLEAN}"), "--json").json
    assert result["existing"] and [id_[:5] for id_ in result["imported"]] == ["later"]
