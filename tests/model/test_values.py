import pytest

from kb.errors import InvalidData
from kb.model.ids import entry_id
from kb.model.text import fold, printable
from kb.model.values import to_count, to_date


@pytest.mark.parametrize(
    "text",
    [
        *("2026-11-02", "2026/11/2", "20261102", "2026-11-02T23:14:03+08:00", "2.11.2026"),
        *("2 Nov 2026", "November 2nd, 2026", "Mon, 02 Nov 2026 09:14:03 GMT", "2026年11月2日"),
        *("1793577600", "1793577600000"),
    ],
)
def test_date_spellings(text):
    assert to_date(text) == "2026-11-02"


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
    assert fold("Don't PUSH, ever!") == fold("dont push ever")
    assert len({fold("use C"), fold("use C++"), fold("use C#")}) == 3
    assert fold("use == here") != fold("use === here")
    assert fold("काम") != fold("कम")


def test_ids_are_safe_file_names_in_any_script():
    assert entry_id("../Café: crashed!", "").startswith("cafe-crashed-")
    assert entry_id("部署失败", "") != entry_id("测试失败", "")
    assert len(entry_id("long word " * 50, "")) <= 57


def test_printable_text_has_no_codes():
    assert printable("a\x1b[31mb\x1b]0;title\x07c\u202ed\x9b\n") == "abcd\n"
