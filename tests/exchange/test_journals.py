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
    assert [entry.what for entry in found] == [PIN]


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


def test_a_draft_quotes_its_opening_and_keeps_the_rest():
    text = f"{STORY}\n\n**Cause:** No lock.\n\n```sh\ncp log copy\n```\n\nAlways read a copy."
    (entry,) = read(f"## 2026-03-02: Blank report\n{text}")
    assert entry.rule == "Blank report: The nightly firing report came out blank for a week."
    assert (entry.title, entry.what, entry.draft) == ("Blank report", text, True)
