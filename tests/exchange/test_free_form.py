"""The layouts that people and agents give to Markdown lessons."""

import pytest

from kb.environment import Environment
from kb.exchange.reader import read_lessons
from tests.exchange.reading import entries_in, saved

PIN, CLEAN = "Pin the base image by digest.", "Always clean the build folder first."
LAYOUTS = {
    "bullets under dates": f"# Lessons\n\n## 2026-03-30\n\n- {PIN}\n\n## 2026-03-31\n\n- {CLEAN}",
    "bullets under topics": f"# Lessons\n\n## Docker / CI\n- {PIN}\n* {CLEAN}",
    "a numbered list": f"# Shop lessons\n\nRead this first.\n\n1. {PIN}\n2. {CLEAN}",
    "bullets above headings": f"# Lessons\n\n- {PIN}\n\n## Stale files\n\n**Rule:** {CLEAN}",
    "paragraphs": f"# Lessons\n\n{PIN}\n\n{CLEAN}",
    "dated bullets": f"- [2026-03-30] {PIN}\n- **2026-03-31**: {CLEAN}",
    "bold leads": f"## What bit us in May\n- **Image drift**: {PIN}\n- **Old files:** {CLEAN}",
    "bold paragraphs": f"## Docker\n**Image drift**: {PIN}\n\n**Old files**: {CLEAN}",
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
    "advice in a story": f"## L1 - Drift\nRule: {PIN}\n\n## L2 - Stale\nIt broke. {CLEAN}",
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


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_two_rules(layout):
    assert [e.rule for e in entries_in(saved("lessons.md", LAYOUTS[layout]))] == [PIN, CLEAN]


@pytest.mark.parametrize("layout", ["bullets under dates", "dated bullets", "a table"])
def test_dates_are_kept(layout):
    entries = entries_in(saved("lessons.md", LAYOUTS[layout]))
    assert [entry.first_seen for entry in entries] == ["2026-03-30", "2026-03-31"]


def test_a_format_name_overrules_the_guess():
    path = saved(
        "lessons.md", f"## Docker\n- {PIN}\n- {CLEAN}\n## The day we lost the cache\n- a\n- b"
    )
    counts = [
        len(entries_in(path, format=f)) for f in (None, "lessons-headings", "lessons-bullets")
    ]
    assert counts == [3, 2, 4]


def test_text_between_lessons_is_reported():
    reading = read_lessons(
        saved("lessons.md", "## Spring\n\nA hard month.\n\n### Drift\nRule: Pin."), Environment()
    )
    assert [s.source for s in reading.skipped] == ["lessons.md:3"]


def test_a_rule_that_leads_into_a_list_or_code_is_completed():
    text = "## One\n**Rule:** Before a release:\n1. run the tests\n2. tag\n"
    text += "## Two\n**Fix:** Regenerate the client after each schema change:\n```sh\nmake api\n```"
    assert [entry.rule for entry in entries_in(saved("lessons.md", text))] == [
        "Before a release: run the tests; tag",
        "Regenerate the client after each schema change: `make api`",
    ]


def test_a_heading_that_only_names_a_subject_is_no_rule():
    (entry,) = entries_in(saved("lessons.md", "## Docker\n\nTags move under you."))
    assert entry.rule == "Docker: Tags move under you."


def test_a_long_rule_is_cut_at_a_sentence_and_kept_whole_elsewhere():
    text = "Check the lockfile before you merge a branch. " + "It matters a great deal " * 20
    (entry,) = entries_in(saved("lessons.md", f"- {text}"))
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
    assert [lesson.record["rule"] for lesson in reading.lessons] == [PIN, CLEAN]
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
