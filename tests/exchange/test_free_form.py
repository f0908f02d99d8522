"""The layouts that people and agents give to Markdown lessons."""

import pytest

from kb.core.environment import Environment
from kb.exchange.reader import read_lessons
from tests.exchange.reading import entries_in, saved

PIN, CLEAN = "Pin the base image by digest.", "Always clean the build folder first."
PROSE = {
    "bullets under dates": f"# Lessons\n\n## 2026-03-30\n\n- {PIN}\n\n## 2026-03-31\n\n- {CLEAN}",
    "bullets under a topic": f"# Lessons\n\n## Docker / CI\n- {PIN}\n* {CLEAN}",
    "a long subject": f"## Images, layers and the build cache\n- {PIN}\n- {CLEAN}",
    "a session": f"## 2026-03-01: Container work\n- {PIN}\n- {CLEAN}",
    "a numbered list": f"# Shop lessons\n\n1. {PIN}\n2. {CLEAN}",
    "an introduction": f"## Containers\nFrom the May outage:\n\n- {PIN}\n- {CLEAN}",
    "one sentence first": f"# Containers\nFrom the May outage.\n\n- {PIN}\n- {CLEAN}",
    "sections": f"## L1 - Drift\nIt moved.\n\n{PIN}\n\n## L2 - Stale\nIt broke. {CLEAN}",
    "dated bullets": f"- [2026-03-30] {PIN}\n- **2026-03-31**: {CLEAN}",
    "bold leads": f"## What bit us in May\n- **Image drift**: {PIN}\n- **Old files:** {CLEAN}",
    "bold paragraphs": f"## Docker\n**Drift**: It moved.\n\n{PIN}\n\n**Old files**: {CLEAN}",
    "bold subjects": f"**Images**\n- {PIN}\n\n**Builds**\n- {CLEAN}",
    "rulers": f"# What I learned\nTags move.\n\n{PIN}\n\n---\n{CLEAN}",
    "a ruler first": f"# What I learned\n---\n{PIN}\n\n---\n{CLEAN}",
    "tags around": f"<rule>\n- {PIN}\n- {CLEAN}\n</rule>",
    "a table": f"| Tool | Note |\n|---|---|\n| Docker | {PIN} |\n| Make | {CLEAN} |",
    "templates": f"""# Lessons
<!--
## Title
**Rule:** what to do
-->
## Format
- Date, mistake and rule
## [YYYY-MM-DD] Title
**Rule:** ...
## Entries
- {PIN}
- {CLEAN}""",
}
LABELLED = {
    "a story before each": f"# Lessons\nIt moved.\n\nRule: {PIN}\n\nIt broke.\n\nRule: {CLEAN}",
    "labels in bullets": f"""## 2026-03-30 — image drift
- **Context**: The tag moved.
- **Rule**: {PIN}

## 2 — stale files (2026-03-31)
- Mistake: Old files shipped.
- Rule: {CLEAN}""",
    "labels that repeat": f"""## 2026-03-30
- Mistake: The tag moved.
- Rule: {PIN}
- Mistake: Old files shipped.
- Rule: {CLEAN}""",
    "labels on one line": f"- Mistake: x. Rule: {PIN}\n- **Bug:** y **Rule:** {CLEAN}",
    "labels under a bullet": f"""- **Image drift**
  - Problem: The tag moved.
  - Prevention: {PIN}
- Old files shipped
  - Rule: {CLEAN}""",
    "a subheading for each part": f"""# LEARNINGS.md

## 2026-03-30 | Image drift
### What happened
The tag moved.
### Root cause of the drift
Tags are mutable.
### Prevention
- {PIN}

## Stale files
### Problem
Old files shipped.
### ✅ Lesson
{CLEAN}""",
    "a table": f"""# Lessons

| Date | Mistake | Rule |
|---|---|---|
| 2026-03-30 | The tag moved | {PIN} |
| 2026-03-31 | Old files shipped | {CLEAN} |""",
    "other languages": f"## 이미지\n- **교훈**: {PIN}\n\n## 古い\n**ルール**：{CLEAN}",
    "underlined headings": f"Lessons\n===\n\nA\n----\nRule: {PIN}\n\nB\n----\nRule: {CLEAN}",
}


@pytest.mark.parametrize("layout", LABELLED)
def test_labelled_lessons_keep_their_authors_rule(layout):
    entries = entries_in(saved("lessons.md", LABELLED[layout]))
    assert [(e.rule, e.draft) for e in entries] == [(PIN, False), (CLEAN, False)]


@pytest.mark.parametrize("layout", PROSE)
def test_other_prose_becomes_a_draft_for_each_bullet_or_section(layout):
    entries = entries_in(saved("lessons.md", PROSE[layout]))
    for entry, text in zip(entries, (PIN, CLEAN), strict=True):
        assert entry.draft and entry.rule.endswith(text) and entry.what.endswith(text)


@pytest.mark.parametrize(
    "text", [PROSE["bullets under dates"], PROSE["dated bullets"], LABELLED["a table"]]
)
def test_dates_are_kept(text):
    entries = entries_in(saved("lessons.md", text))
    assert [entry.first_seen for entry in entries] == ["2026-03-30", "2026-03-31"]


@pytest.mark.parametrize(
    ("name", "text", "rule"),
    [
        ("a.md", "# Shop\n## What not to do\n- Reset it", "What not to do: Reset it"),
        ("a.md", "# Shop\n## Off limits\n### Data\n- Reset it", "Off limits / Data: Reset it"),
        ("a.md", "# Anti-patterns\n## Data\n1. Reset it", "Anti-patterns / Data: Reset it"),
        ("a.md", "# Data\n- a\n# Off limits\n## Data\n- Reset it", "Off limits / Data: Reset it"),
        ("a.md", "# Never\n## With no copy\n- Reset it", "Never / With no copy: Reset it"),
        ("a.csv", "Mistake,Why\nReset it,Haste", "Mistake: Reset it; Why: Haste"),
        (
            "a.md",
            "## Data\n**Bad:** Reset it\n\n**Good:** Copy it",
            "Data: Bad: Reset it; Good: Copy it",
        ),
        ("a.md", "## Data\n**Fix (failed):** Reset it", "Data: Fix (failed): Reset it"),
        ("a.md", "## Data\n**Fix attempted:** Reset it\n**Fix:** Copy it", "Data → Copy it"),
        ("donts.md", "## Data\n- Reset it", "donts / Data: Reset it"),
        ("a.md", "## Data\nYou may not:\n- Drop it\n- Reset it", "Data: You may not: Reset it"),
        ("a.md", "# Notes\nHi. These are banned.\n- Reset it", "Notes: These are banned. Reset it"),
        (
            "a.md",
            "## Data\n**Do**\n- Copy it\n\n❌ **Stop**\n- Reset it",
            "Data / ❌ Stop: Reset it",
        ),
        ("a.md", "## Data\n- Never:\n  - drop it\n  - reset it", "Data: Never: drop it; reset it"),
        ("a.md", "## Pitfall 2: Reset it\nIt hurts.", "Pitfall 2: Reset it: It hurts."),
        ("a.md", "- **Pitfall:** Reset it", "Pitfall: Reset it"),
        ("a.md", "| Don't | Do |\n|-|-|\n| Reset it | Copy it |", "Don't: Reset it → Copy it"),
        ("a.md", "| Banned | Since |\n|-|-|\n| Reset it | May |", "Banned: Reset it; Since: May"),
    ],
)
def test_the_words_that_forbid_something_stay_with_it(name, text, rule):
    assert entries_in(saved(name, text))[-1].rule == rule


def test_a_plain_bullet_among_labelled_ones_is_a_draft_of_its_own():
    entries = entries_in(saved("lessons.md", f"- One\n- Rule: {PIN}\n- Two\n- Rule: {CLEAN}"))
    assert [(e.rule, e.draft) for e in entries] == [
        *(("One", True), (PIN, False), ("Two", True), (CLEAN, False))
    ]


def test_a_bold_line_among_labels_is_kept():
    (entry,) = entries_in(saved("lessons.md", f"## Drift\n**It cost a day**\n**Rule:** {PIN}"))
    assert (entry.rule, entry.what) == (PIN, "It cost a day")


def test_a_fix_with_no_problem_is_no_rule():
    (entry,) = entries_in(saved("lessons.md", "- fix: delete the cache"))
    assert (entry.rule, entry.draft) == ("fix: delete the cache", True)


def test_a_format_name_says_what_one_lesson_is():
    path = saved(
        "lessons.md", f"## Docker\n- {PIN}\n- {CLEAN}\n## The day we lost the cache\n1. a\n2. b"
    )
    counts = [
        len(entries_in(path, format=f)) for f in (None, "lessons-headings", "lessons-bullets")
    ]
    assert counts == [3, 2, 4]


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        (
            "Read on.\n## Spring\n\nA hard month.\n\n### Drift\nRule: Pin.",
            ["Lessons: Read on.", "Spring: A hard month.", "Pin."],
        ),
        ("Read on.\n\n1. Pin.\n2. Test.", ["Lessons: Read on.", "Lessons: Pin.", "Lessons: Test."]),
        ("> Pin.\n\n---\n\nTest.", ["Lessons: Pin.", "Lessons: Test."]),
        ("Pin.\n\nTest.", ["Lessons: Pin. Test."]),
        ("Read on.\n\nProblem: Drift.\nFix: Pin.", ["Lessons: Read on.", "Drift → Pin."]),
        ("Read on.\n\nFix: Pin.", ["Lessons: Read on.", "Lessons: Fix: Pin."]),
    ],
)
def test_prose_under_the_files_title_is_one_draft_and_no_part_of_a_rule(text, rules):
    reading = read_lessons(saved("lessons.md", f"# Lessons\n{text}"), Environment())
    assert ([x.record["rule"] for x in reading.lessons], reading.skipped) == (rules, [])


def test_the_story_before_a_files_first_rule_stays_with_it():
    entries = entries_in(saved("lessons.md", LABELLED["a story before each"]))
    assert [entry.what for entry in entries] == ["It moved.", "It broke."]


def test_a_rule_that_leads_into_a_list_or_code_is_completed():
    text = "## One\n**Rule:** Before a release:\n1. run the tests\n2. tag\n"
    text += "## Two\n**Fix:** Regenerate the client after each schema change:\n```sh\nmake api\n```"
    assert [entry.rule for entry in entries_in(saved("lessons.md", text))] == [
        "Before a release: run the tests; tag",
        "Two → Regenerate the client after each schema change: `make api`",
    ]


def test_a_long_rule_is_cut_at_a_sentence_and_kept_whole_elsewhere():
    text = "Check the lockfile before you merge a branch. " + "It matters a great deal " * 20
    (entry,) = entries_in(saved("lessons.md", f"- Rule: {text}"))
    assert entry.rule == "Check the lockfile before you merge a branch."
    assert entry.prevention == text.strip()


def test_a_title_is_never_cut_from_an_unredacted_secret():
    body = "\n".join(["MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7" + "x" * 12] * 9)
    key = f"-----BEGIN {'PRIVATE'} KEY-----\n{body}\n-----END {'PRIVATE'} KEY-----"
    (entry,) = entries_in(saved("lessons.md", f"- Pasted {key}"))
    assert "MIIE" not in entry.title + entry.rule


def test_learnings_may_repeat_an_id_and_drift_into_free_form():
    entry = "## [LRN-20260501-002] correction\n**Status**: pending\n### Summary\n{}\n\n---\n"
    text = "# Learnings\n\nNotes.\n\n**Categories**: a | b\n\n" + entry.format(PIN)
    text += entry.format(CLEAN) + "## Status timers\n**Lesson:** Test with the real timer."
    entries = entries_in(saved(".learnings/LEARNINGS.md", text))
    assert [e.rule for e in entries] == [PIN, CLEAN, "Test with the real timer."]
    assert [e.needs_review for e in entries] == [True, True, False]


def test_a_preamble_alone_holds_no_record():
    text = "# Errors\n\n_Command failures._\n\n**Areas**: a | b\n\n## Format\n```\n## [ERR-1]\n```"
    assert read_lessons(saved(".learnings/ERRORS.md", text), Environment()) == ([], [], [])


def test_memory_kept_in_the_index_gives_only_its_lessons():
    text = f"# Memory\n\n## Stack\n- Next.js and Postgres\n\n## Gotchas\n- {PIN}\n- {CLEAN}"
    reading = read_lessons(saved("memory/MEMORY.md", text).parent, Environment())
    assert [lesson.record["what"] for lesson in reading.lessons] == [PIN, CLEAN]
    assert [skipped.source for skipped in reading.skipped] == ["memory/MEMORY.md:4"]


def test_a_solution_without_front_matter_takes_its_date_from_the_name():
    text = f"# Image drift\n\n## Problem Statement\nThe tag moved.\n\n## Key Insight\n{PIN}"
    (entry,) = entries_in(saved("docs/solutions/ci/drift-20260203.md", text))
    assert (entry.title, entry.rule, entry.what) == ("Image drift", PIN, "The tag moved.")
    assert (entry.first_seen, entry.category) == ("2026-02-03", "ci")


def test_the_examples_that_mistake_learning_ships_are_not_experience():
    text = "- [HIGH] [py-command] a → b (x1, 2026-01-01)\n- [MED] [tz] c -> d (x4, 2026-03-01)"
    reading = read_lessons(saved("mistakes-index.md", text + "\n- a stray line"), Environment())
    assert [(x.record["fix"], x.record["xN"]) for x in reading.lessons] == [("d", 4)]
    assert len(reading.skipped) == 2


QUEUE = "### Slow queue\n**Fix:** Add workers."


@pytest.mark.parametrize(
    "above",
    ["## What not to do", "## Fixes that didn't work", "## Never", "# Rejected ideas", "## ❌"],
)
def test_a_fix_under_a_heading_that_disowns_it_is_a_draft(above):
    (entry,) = entries_in(saved("lessons.md", f"{above}\n{QUEUE}"))
    assert entry.draft
    assert entry.rule == f"{above.lstrip('# ')} / Slow queue: Fix: Add workers."


@pytest.mark.parametrize("verdict", ["**Result:** Made it worse.", "Status: reverted"])
def test_a_fix_that_failed_is_a_draft(verdict):
    (entry,) = entries_in(saved("lessons.md", f"{QUEUE}\n{verdict}"))
    assert entry.draft and verdict in entry.what


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (f"## Gotchas\n{QUEUE}", "Slow queue → Add workers."),
        (f"## Mistakes to avoid\n{QUEUE}", "Slow queue → Add workers."),
        (f"## What went wrong\n{QUEUE}", "Slow queue → Add workers."),
        (f"## Outdated lessons\n{QUEUE}", "Outdated lessons: Slow queue → Add workers."),
        (f"## Jobs do not run\n{QUEUE}", "Jobs do not run: Slow queue → Add workers."),
        (f"{QUEUE}\n**Result:** Lag doubled.", "Slow queue → Add workers. Result: Lag doubled."),
        ("### Lag\n**Result:** Jobs failed.\n**Fix:** Add workers.", "Lag → Add workers."),
        ("### Never restart\n**Rule:** Weekends count.", "Never restart: Weekends count."),
        ("### Hand edits\n**Rule:** Never do this.", "Hand edits: Never do this."),
        ("### Image drift\n**Rule:** Pin by digest.", "Pin by digest."),
    ],
)
def test_a_rule_quotes_what_it_would_mislead_without(text, rule):
    (entry,) = entries_in(saved("lessons.md", text))
    assert (entry.rule, entry.draft) == (rule, False)
