"""Finding files, damaged input and limits."""

import contextlib
import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.core.environment import Environment
from kb.core.errors import KbError, UsageError
from kb.exchange.reader import FORMATS, read_lessons
from tests.exchange.reading import SAMPLES, entries_in, saved

TWO = [{"title": "A {", "guards": [{"command": "rm"}]}, {"title": "B"}]


def test_a_repository_gives_its_known_files_and_nothing_else():
    for name in ("mulch", "compound-engineering", "self-improving-agent", "lessons/bullets"):
        shutil.copytree(SAMPLES / name, "repo", dirs_exist_ok=True)
    shutil.copytree(SAMPLES / "claude-memory", "repo/.claude")
    saved("repo/.git/HEAD", "")
    saved("repo/README.md", "# Shop\n\n- Always a pleasure")
    saved("repo/books.csv", "title,author\nDune,x")
    saved("repo/node_modules/x/tasks/lessons.md", "- Somebody else's lesson")
    assert len(read_lessons("repo", Environment()).lessons) == 2 + 4 + 3 + 3 + 2
    assert len(read_lessons("repo", Environment(), format="mulch").lessons) == 2


def test_a_link_out_of_the_folder_is_not_followed():
    saved("repo/lessons.md", "- Pin the image")
    Path("repo/mistakes.md").symlink_to(saved("diary.md", "- Not for the team").absolute())
    reading = read_lessons("repo", Environment())
    assert (len(reading.lessons), reading.skipped[0].source) == (1, "repo/mistakes.md")


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(map(json.dumps, TWO)),
        "".join(map(json.dumps, TWO)),
        "# a comment\n" + ",\n".join(map(json.dumps, TWO)),
        json.dumps(TWO),
        f"```json\n{json.dumps(TWO)}\n```",
        json.dumps(TWO, indent=2).replace('"B"', '"B",'),
        json.dumps({"mistakes": TWO}, indent=2),
        "\n".join(json.dumps(record, indent=4) for record in TWO),
    ],
)
def test_json_is_read_in_any_layout(text):
    reading = read_lessons(saved("records", text), Environment())
    assert ([lesson.record for lesson in reading.lessons], reading.skipped) == (TWO, [])


def test_a_damaged_line_is_named_and_the_others_are_read():
    text = '{"title": "A"}\n{"title": "cut o\n<<<<<<< HEAD\n{"title": "B"}\n42\n{"title": "C"}'
    reading = read_lessons(saved("a.jsonl", text), Environment())
    assert [lesson.source for lesson in reading.lessons] == ["a.jsonl:1", "a.jsonl:4", "a.jsonl:6"]
    assert [skipped.source for skipped in reading.skipped] == ["a.jsonl:2", "a.jsonl:5"]


def test_a_truncated_array_gives_its_whole_records():
    text = (SAMPLES / "shieldcortex/mistakes.json").read_text()[:-60]
    reading = read_lessons(saved("mistakes.json", text), Environment())
    assert (len(reading.lessons), len(reading.skipped)) == (2, 1)


def test_a_copy_is_skipped_and_a_namesake_gets_its_own_key():
    text = '{"title": "A", "fix": "x"}\n{"title": "A", "fix": "x"}\n{"title": "A", "fix": "y"}'
    reading = read_lessons(saved("a.jsonl", text), Environment())
    assert len({lesson.key for lesson in reading.lessons}) == 2
    assert reading.skipped == [("a.jsonl:2", "a copy of a.jsonl:1")]


def test_a_key_outlasts_a_new_count_and_new_neighbours():
    line = "- [HIGH] [tz] naive time → use UTC (x{}, 2026-05-02)\n"
    (before,) = read_lessons(saved("mistakes-index.md", line.format(1)), Environment()).lessons
    after = read_lessons(
        saved("mistakes-index.md", "- [LOW] [n] a → b\n" + line.format(2)), Environment()
    ).lessons
    assert after[1].key == before.key != after[0].key


def test_an_error_that_self_healing_met_again_is_counted():
    row = json.loads((SAMPLES / "self-healing/errors.jsonl").read_text().split("\n")[2])
    again = row | {"ts": "2026-02-09T10:00:00Z", "fix_description": "Edit: b.ts (x -> y);"}
    (entry,) = entries_in(saved("errors.jsonl", json.dumps(again) + "\n" + json.dumps(row)))
    assert (entry.xN, entry.first_seen, entry.last_seen) == (2, "2026-02-03", "2026-02-09")
    assert (entry.fix, len(entry.alternatives)) == ("Edit: b.ts (x -> y)", 1)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xlsx", b"PK\x03\x04", "Save it as CSV"),
        ("a.db", b"SQLite format 3\0\0\0", "not a text file"),
        ("a.csv", "title\n部署之前先检查".encode("gbk"), "Save it as UTF-8"),
        ("package.json", b'{"name": "shop"}', "--format"),
    ],
)
def test_other_files_are_refused_with_a_way_out(name, content, message):
    with pytest.raises(KbError, match=message):
        read_lessons(saved(name, content), Environment())


@pytest.mark.parametrize("name", ["a.md", "a.jsonl", "a.csv"])
def test_an_empty_file_is_named(name):
    assert read_lessons(saved(name, "\n"), Environment()) == ([], [(name, "the file is empty")], [])


def test_a_missing_path_an_empty_folder_and_an_unknown_format():
    with pytest.raises(KbError, match="does not exist"):
        read_lessons("nowhere", Environment())
    with pytest.raises(KbError, match="Found no lessons"):
        read_lessons(".", Environment())
    with pytest.raises(UsageError, match="mulch"):
        read_lessons(".", Environment(), format="mulsh")


def test_the_limit_covers_a_file_and_the_sum_of_a_folder():
    for name in ("big/a.jsonl", "big/b.jsonl"):
        os.truncate(saved(name, ""), 101 * 2**20)
    os.truncate(saved("huge.jsonl", ""), 200 * 2**20 + 1)
    for path in ("big", "huge.jsonl"):
        with pytest.raises(KbError, match="limit of 200 MB"):
            read_lessons(path, Environment())


FILES = [path.read_text("utf-8-sig") for path in sorted(SAMPLES.rglob("*")) if path.is_file()]
LINES = sorted({line for text in FILES for line in text.split("\n")})
ROWS = [json.loads(line) for line in LINES if line.startswith('{"')]
ROWS += json.loads((SAMPLES / "shieldcortex/mistakes.json").read_text())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=3,
)


def read_in_every_format(text):
    path = saved("any", text)
    for format in (None, *FORMATS):
        with contextlib.suppress(KbError):
            reading = read_lessons(path, Environment(), format=format, everything=True)
            for lesson in reading.lessons:
                assert lesson.format == "kb" or "\n" not in lesson.record["rule"]
            yield format, reading


@settings(max_examples=60)
@given(st.lists(st.sampled_from(LINES) | st.text('#-*|`:>[]{}" \n,a', max_size=12), max_size=14))
def test_shuffled_lines_never_crash_a_reader(lines):
    list(read_in_every_format("\n".join(lines)))


@pytest.mark.slow
@settings(max_examples=60)
@given(st.sampled_from(ROWS), st.data())
def test_a_record_with_values_of_any_type_is_accounted_for(row, data):
    row = row | data.draw(st.dictionaries(st.sampled_from(sorted(row)), VALUES, max_size=4))
    readings = dict(read_in_every_format(json.dumps(row)))
    for format in ("ultrathink", "cachly", "self-healing", "shieldcortex", "mulch"):
        assert len(readings[format].lessons) + len(readings[format].skipped) == 1
        assert all(entry.rule for entry in entries_in("any", format=format, everything=True))
