"""CSV as spreadsheets save it."""

import pytest

from kb.core.environment import Environment
from kb.core.errors import InvalidData
from kb.exchange.reader import read_lessons
from tests.exchange.reading import entries_in, saved

CLEAN = 'title,rule,severity,count,date,tags\nCafé down,Pin it,high,3,2026-03-14,"ci, db"\n'
SAVED = {
    "semicolons": CLEAN.replace(",", ";").replace('"ci; db"', "ci, db"),
    "tabs in UTF-16": CLEAN.replace(",", "\t").replace("ci\t db", "ci, db").encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "a separator line": "sep=,\r\n" + CLEAN,
    "rows above and below": "Mistakes of 2026,,\n,,\n" + CLEAN + ",,,\n\nTotal,,,3\n",
    "a repeated header": CLEAN + CLEAN.split("\n")[0],
    "other names and spellings": "Name, Lesson Learned ,PRIORITY,Times seen,First seen,Labels\n"
    "Café down , Pin it ,P1,3.0,3/14/26,ci; db\n",
    "in a code fence": f"```csv\n{CLEAN}```",
    "full-width digits": CLEAN.replace("3", "３"),
    "a date as a number": CLEAN.replace("2026-03-14", "46095"),
}


@pytest.mark.parametrize("saving", SAVED)
def test_each_saving_reads_like_the_clean_file(saving):
    (entry,) = entries_in(saved("sheet.csv", SAVED[saving]))
    assert (entry.title, entry.rule, entry.severity) == ("Café down", "Pin it", "high")
    assert (entry.xN, entry.first_seen, entry.tags) == (3, "2026-03-14", ("ci", "db"))


@pytest.mark.parametrize("count", ["1,200", "1.200", "1\u202f200", "1200,0"])
def test_a_count_may_group_its_thousands(count):
    assert entries_in(saved("a.csv", f"title;count\nA;{count}"))[0].xN == 1200


def test_one_clear_date_settles_the_order_of_the_others():
    entries = entries_in(saved("a.csv", "title,date\nA,01/02/2026\nB,13/02/2026\n"))
    assert [entry.first_seen for entry in entries] == ["2026-02-01", "2026-02-13"]


def test_a_date_with_two_readings_is_not_guessed():
    (skipped,) = read_lessons(saved("a.csv", "title,date\nA,01/02/2026\n"), Environment()).skipped
    assert skipped.source == "a.csv:2" and "day or the month" in skipped.reason


def test_foreign_ids_and_columns_are_kept_aside():
    (entry,) = entries_in(
        saved("a.csv", "ID,Mistake,Solution,Team,Status\n7,It broke,Mend,web,Done")
    )
    assert (entry.id, entry.title, entry.fix, entry.status) == ("", "It broke", "Mend", "active")
    assert entry.extra["imported"] == {"from": "csv", "ID": "7", "Team": "web", "status": "Done"}


def test_damaged_rows_are_named():
    text = 'title,rule,fix\nA,"two\nlines",x\nB,one,two,three\n,,\nC,"never closed\nD,d,d\n'
    reading = read_lessons(saved("a.csv", text), Environment())
    assert [lesson.record["title"] for lesson in reading.lessons] == ["A"]
    assert [skipped.source for skipped in reading.skipped] == ["a.csv:4", "a.csv:6"]


def test_a_sheet_without_known_columns_says_what_to_name_them():
    with pytest.raises(InvalidData, match="Name at least one column title"):
        read_lessons(saved("a.csv", "x,y\n1,2\n"), Environment())


def test_a_count_in_scientific_format():
    entries = entries_in(saved("a.csv", "title;count\nA;3E+00\nB;1,2E+03"))
    assert [entry.xN for entry in entries] == [3, 1200]
