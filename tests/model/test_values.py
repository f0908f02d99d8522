import pytest

from kb.core.errors import InvalidData
from kb.core.text import normalised, printable
from kb.model.ids import entry_id
from kb.model.values import to_count, to_date


@pytest.mark.parametrize(
    "text",
    [
        *("2026-11-02", "2026/11/2", "20261102", "2026-11-02T23:14:03+08:00", "2.11.2026"),
        *("2 Nov 2026", "November 2nd, 2026", "Mon, 02 Nov 2026 09:14:03 GMT", "2026年11月2日"),
        *("1793577600", "1793577600000"),
        *("Monday the 2nd of November, 2026", "on Nov. 2, 2026 at 9:14 PM EST", "02-NOV-2026"),
        *("Mon Nov  2 09:14:03 PST 2026", "Mon Nov 2 09:14:03 2026 +0100", "2026-Nov-02"),
        *("Mon, 2 Nov 2026 09:14:03 -0800 (PST)", "2 Nov 2026 09:14:03.250 +01:00", "02Nov2026"),
        "Mon Nov 02 2026 09:14:03 GMT+0100 (Central European Standard Time)",
        *("Nov 2, 2026, 9pm", "09:14 Nov 2 2026", "2 Nov 2026 09:14 Europe/Berlin"),
        *("Montag, 2. November 2026 um 09:14 Uhr", "lundi 2 novembre 2026 à 9h14"),
        "2 de noviembre de 2026",
    ],
)
def test_date_spellings(text):
    assert to_date(text) == "2026-11-02"


@pytest.mark.parametrize(
    "text",
    [
        *("maybe 2 weeks ago, 2024", "maybe 2, 2024", "2 weeks before May 2024", "2 decks 2024"),
        *(
            "marked 3 times in 2025",
            "2 or 3 May 2024",
            "2 May 2024 - 9 June 2024",
            "not 2 May 2024",
        ),
        "May 2024 at 9pm",
    ],
)
def test_a_sentence_with_a_month_and_numbers_in_it_is_no_date(text):
    with pytest.raises(InvalidData, match="not a date"):
        to_date(text)


def test_a_date_with_one_reading_is_taken_and_one_with_two_is_not():
    assert to_date("13/11/2026") == to_date("11/13/2026") == "2026-11-13"
    with pytest.raises(InvalidData, match="day or the month"):
        to_date("02/11/2026")
    with pytest.raises(InvalidData, match="not a date"):
        to_date("2026-02-30")


@pytest.mark.parametrize("text", [3, "3", "x3", "X3", "3x", "×3", 3.0])
def test_count_spellings(text):
    assert to_count(text) == 3


def test_folding_ignores_case_and_punctuation_but_not_meaning():
    assert normalised("Don't PUSH, ever!") == normalised("dont push ever")
    assert len({normalised("use C"), normalised("use C++"), normalised("use C#")}) == 3
    assert normalised("use == here") != normalised("use === here")
    assert normalised("काम") != normalised("कम")


def test_ids_are_safe_file_names_in_any_script():
    assert entry_id("../Café: crashed!", "").startswith("cafe-crashed-")
    assert entry_id("部署失败", "") != entry_id("测试失败", "")
    assert len(entry_id("long word " * 50, "")) <= 57


def test_printable_text_has_no_codes():
    assert printable("a\x1b[31mb\x1b]0;title\x07c\u202ed\x9b\n") == "abcd\n"
