"""Running notes, in which lessons stand among empty sections, steps and long stories."""

import pytest

from tests.exchange.reading import entries_in, saved

PIN = "Never pull an image by its tag."
STORY = (
    "The nightly firing report came out blank for a week. The job reads the kiln's log while the"
    " controller is still writing it, so the last record is cut in half, the parser gives up on the"
    " whole file, and the mailer sends the empty table without a word of complaint."
)


def read(text):
    return entries_in(saved("lessons.md", text))


@pytest.mark.parametrize(
    "heading", ["Glazes", "Log", "Things that the kiln taught the night shift"]
)
@pytest.mark.parametrize(
    "note",
    ["None yet.", "_Nothing yet_", "_(none yet, so add yours here)_", "*No entries yet. Add one.*"],
)
def test_a_section_that_says_it_is_empty_gives_no_lesson(heading, note):
    found = read(f"# Lessons\n## {heading}\n{note}\n## Docker\n- {PIN}\n")
    assert [entry.rule for entry in found] == [PIN]


@pytest.mark.parametrize(
    "lesson",
    [
        "- No retries yet, so wrap each upload in a loop.",
        "- *No retries yet*: wrap each upload in a loop.",
        "- Always name a firing log YYYY-MM-DD.",
        "## Use YYYY-MM-DD in the names of logs\nThey sort wrongly otherwise.",
    ],
)
def test_a_lesson_that_resembles_a_placeholder_is_kept(lesson):
    assert len(read(f"# Lessons\n{lesson}\n")) == 1


@pytest.mark.parametrize("arrow", ["→", "->", "=>"])
@pytest.mark.parametrize("more", ["", " Cause: no lock."])
def test_the_action_after_a_long_story_is_the_rule(arrow, more):
    (entry,) = read(f"- 2026-03-02: {STORY}{more}\n  {arrow} Copy the log,\n  then read the copy.")
    assert entry.title == "The nightly firing report came out blank for a week"
    assert entry.rule == "Copy the log, then read the copy."
    assert entry.what.startswith(STORY.removesuffix("."))


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("The log was cut. → Copy it first.", "The log was cut. → Copy it first."),
        (f"Always copy the log. {STORY} → Nobody noticed.", "Always copy the log."),
        (f"{STORY} → Nobody noticed.\n  Rule: Copy the log.", "Copy the log."),
        (f"{STORY} The order is controller → log → mailer.", "The nightly firing report"),
    ],
)
def test_other_arrows_leave_the_rule_alone(text, start):
    (entry,) = read(f"- {text}")
    assert entry.rule.startswith(start)


def test_a_remark_after_a_subject_does_not_make_it_a_lesson():
    (entry,) = read(f"# Lessons\n## Container images (read these every week)\n- {PIN}\n")
    assert entry.rule == PIN


@pytest.mark.parametrize("heading", ["Release steps", "Steps"])
def test_bullets_under_a_heading_of_steps_stay_together(heading):
    (entry,) = read(f"# Lessons\n## {heading}\n- Tag it\n- Build it\n- Upload it\n")
    assert entry.what == "- Tag it\n- Build it\n- Upload it"
