import frontmatter
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kb.core.errors import InvalidData
from kb.core.text import decode
from kb.model.entry import DeadEnd, Entry
from kb.model.events import Event
from kb.model.fields import entry_from_record
from kb.model.lifecycle import apply, settle
from kb.store.format.entry import parse_entry, render_entry

AWKWARD = [
    *(
        "\n",
        "\n\n",
        "\r\n",
        " ",
        "  ",
        "\t",
        "---",
        "## Fix",
        "## History",
        "```",
        "~~~~",
        "\\",
        "- ",
    ),
    *(
        "<<<<<<< ",
        ": ",
        " #",
        "no",
        "null",
        "3.10",
        "'",
        '"',
        "*a",
        "&a",
        "? ",
        "\x85",
        "\u2028",
        "é",
    ),
    "- 2026-01-01T00:00:00Z seen [abcdef]",
]
TEXT = st.one_of(st.text(), st.lists(st.sampled_from(AWKWARD), max_size=8).map("".join))
SEEN = Event("2026-12-01T00:00:00Z", "c01be5572a9f", "seen", "tester")

HAND_WRITTEN = """\
---
# Why this matters to us
Rule: 'Never patch over SSH'   # agreed in review
owner:   {team: platform, since: 2026-02-30}
tags:
    - fly  # the host
    - deploy
xN: 3  # so far
version: 3.10
---

Some words before the first heading.

## Links

* <https://example.com>

## fix

    indented code

## History

Began in the autumn.
"""

CLEAN = """\
---
title: Café outage
severity: high
tags: [fly, deploy]
xN: 3
last_seen: 2026-11-02
---

## Fix

Deploy again.
"""


@given(title=TEXT, text=TEXT, items=st.lists(TEXT, max_size=3))
def test_any_text_survives_write_and_read(title, text, items):
    entry = entry_from_record(
        {
            "id": "a",
            "title": f"{title}t" if not title.strip() else title,
            **dict.fromkeys(("rule", "category", "what", "cause", "fix", "error", "own key"), text),
            **dict.fromkeys(("tags", "when", "alternatives", "failed_approaches"), items),
            "sections": {"Notes": text},
        }
    )
    entry = settle(entry)
    written = render_entry(entry)
    assert parse_entry("a", decode(written.encode())) == entry
    changed = apply(entry._replace(fix=title, prevention=text), [SEEN])
    assert parse_entry("a", render_entry(changed, written)) == changed


def test_markdown_in_a_fix_stays_in_the_body():
    fix = "First:\n\n## Not a section\n\n```sh\n## a comment\n```\n\n```never closed"
    written = render_entry(Entry(id="a", title="t", fix=fix, error="```\nboom"))
    assert "fix:" not in written
    assert (parse_entry("a", written).fix, parse_entry("a", written).error) == (fix, "```\nboom")


@pytest.mark.parametrize(
    "text", ["no", "on", "22:22", "3.10", "1234e56", "0123456", "2026-11-02", "~"]
)
def test_other_yaml_readers_see_the_same_text(text):
    written = frontmatter.loads(render_entry(Entry(id="a", title=text, tags=(text, "b"))))
    assert (written["title"], written["tags"]) == (text, [text, "b"])


def test_a_hand_written_file_keeps_comments_order_and_unknown_keys():
    entry = apply(settle(parse_entry("a", HAND_WRITTEN)), [SEEN])
    written = render_entry(entry._replace(tags=(*entry.tags, "ssh")), HAND_WRITTEN)
    kept = [line for line in HAND_WRITTEN.split("\n") if not line.startswith(("xN", "    - "))]
    lines = iter(written.split("\n"))
    assert all(line in lines for line in kept), written  # each is there, and in this order
    assert "xN: 4  # so far" in written
    assert "# the host" in written
    assert parse_entry("a", written).tags == ("fly", "deploy", "ssh")
    assert parse_entry("a", written).extra["version"] == "3.10"


def test_flow_style_front_matter_can_be_rewritten():
    original = "---\n{title: t, own: 1}  # terse\n---\n"
    written = render_entry(parse_entry("a", original)._replace(severity="low"), original)
    assert (parse_entry("a", written).severity, parse_entry("a", written).extra) == (
        "low",
        {"own": 1},
    )
    assert "# terse" in written


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-16-le"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "  \n").encode(),
        CLEAN.rstrip().encode(),
        ("\n\n" + CLEAN).encode(),
        CLEAN.replace("severity: high", "Severity: MAJOR").encode(),
        CLEAN.replace("[fly, deploy]", "fly, deploy").encode(),
        CLEAN.replace("xN: 3", "xn: x3").encode(),
        CLEAN.replace("last_seen: 2026-11-02", "Last-Seen: 2 Nov 2026").encode(),
        CLEAN.replace("## Fix", "## FIX:").encode(),
    ],
)
def test_files_as_people_save_them(data):
    assert parse_entry("a", decode(data)) == parse_entry("a", CLEAN)


def test_an_unquoted_colon_in_a_list_item_is_still_text():
    entry = parse_entry("a", "---\ntitle: t\nfailed_approaches:\n  - Restart: no help\n---\n")
    assert entry.failed_approaches == (DeadEnd("Restart: no help"),)


@pytest.mark.parametrize(
    ("front", "cause", "line"),
    [
        ("title: a: b", "Invalid YAML", 2),
        ("title: t\nseverity: urgent", "Unknown severity 'urgent'", 3),
        ("title: t\nlast_seen: 02/11/2026", "day or the month", 3),
        ("title: &a t\nrule: *a", "aliases", 3),
        ("title: t\nx: " + "[" * 100_000, "limit of 20", 3),
        ("title: t\ntitle: u", "repeated", 3),
        ("tags: [a]", "title or a rule", 1),
        ("title: t\n<<<<<<< ours\nxN: 2", "merge conflict", 3),
    ],
    ids=lambda value: str(value)[:30],
)
def test_faults_are_named_with_their_line(front, cause, line):
    with pytest.raises(InvalidData, match=cause) as raised:
        parse_entry("a", f"---\n{front}\n---\n")
    assert raised.value.line == line


@pytest.mark.parametrize("shape", [lambda v: v, lambda v: [v], lambda v: {"a": v}])
def test_values_that_python_holds_equal_are_each_written_as_given(shape):
    for value in (1, True, 1.0):
        entry = Entry(id="e", title="T", extra={"own": shape(value)})
        assert repr(parse_entry("e", render_entry(entry)).extra) == repr(entry.extra)
