"""Entries that hold a few pasted lines, found in whole logs; and pointing at those lines."""

import pytest

from kb import KnowledgeBase
from tests.support import kb

PASTE = "Ledger audit, second pass\n  shelf 14 holds more crates than its manifest lists"
FILLER = "".join(f"Unpacking part{number}x of the archive\n" for number in range(400))
LOG = f"{FILLER}{PASTE}\n{FILLER}error: the audit report could not be uploaded"


def claims(base, text):
    return [(hit.title, hit.match) for hit in base.recall(text).hits if hit.match != "pattern"]


def test_pasted_lines_are_found_far_from_what_looks_like_the_error(base):
    base.capture("Crates", error=PASTE)
    assert claims(base, LOG.replace("shelf 14", "shelf 3")) == [("Crates", "similar")]
    assert claims(base, LOG.replace("more crates", "fewer crates")) == []


@pytest.mark.parametrize("error", ["exit status 1", "1 test failed", "assert 3 == 4", "404"])
def test_an_error_that_says_little_finds_its_own_text_and_no_other(base, error):
    base.capture("Terse", error=error)
    assert claims(base, error) == [("Terse", "similar")]
    assert claims(base, f"frob: cannot seal the ledger volume\n{error}") == []


@pytest.mark.parametrize(
    ("stored", "new"),
    [
        ("Error: connect ECONNREFUSED 10.0.0.1:5432", "Error: connect ECONNREFUSED 10.0.0.1:6379"),
        ("Error: upload rejected with status 401", "Error: upload rejected with status 507"),
        ("1) Cart adds\n  expected: 3", "  ✓ Cart adds\n\n1) Cart rounds\n  expected: 3"),
        ("the mirror timed out", "the mirror timed out, retrying\nerror: the ledger is sealed"),
    ],
)
def test_the_same_words_may_be_another_error(base, stored, new):
    base.capture("Stored", error=stored)
    assert claims(base, new) == []


def test_a_line_that_held_a_secret_is_still_found(base):
    line = "audit login password={} was accepted by the wrong realm"
    base.capture("Realm", error=line.format("q7Zk" + "9fT2mXw81LpB"))
    assert claims(base, LOG.replace(PASTE, line.format("w3Rr" + "5tYu80KmNb2"))) == [
        ("Realm", "similar")
    ]


def test_a_private_entry_is_not_offered_for_its_lines(base):
    base.capture("Crates", error=PASTE, visibility="private")
    assert claims(base, LOG) == []


def test_the_project_s_files_tell_which_modules_are_its_own(project):
    error = "ModuleNotFoundError: No module named '{}'"
    for name in ("orders", "billing"):
        (project / "src" / name).mkdir(parents=True)
    (project / "pyproject.toml").write_text('[project]\nname = "shopkit"\n')
    with KnowledgeBase.open() as base:
        base.capture("src is not on the path", error=error.format("orders"))
        for own in ("billing.tax", "shopkit"):
            assert claims(base, error.format(own)) == [("src is not on the path", "similar")]
        assert claims(base, error.format("frobnicate")) == []


@pytest.mark.parametrize("pointers", [["401-402"], ["402", "401"], ["Ledger audit", "crates"]])
def test_whoever_captures_can_point_at_the_lines(base, pointers):
    options = [word for pointer in pointers for word in ("--key-line", pointer)]
    captured = kb("capture", "Crates", "--error", "-", *options, "--json", stdin=LOG).json
    assert base.show(captured["id"]).error == PASTE
    assert claims(base, LOG) == [("Crates", "similar")]


def test_a_capture_shows_the_lines_that_it_chose(base):
    chosen = "error: the audit report could not be uploaded"
    assert base.capture("Upload", error=LOG).key_lines == (chosen,)
    assert kb("capture", "Upload", "--error", LOG, "--json").json["key_lines"] == [chosen]
    assert chosen in kb("capture", "Upload", "--error", LOG).out


@pytest.mark.parametrize("pointer", ["0", "9999", "5-2", "no such text", " "])
def test_pointing_at_nothing_is_refused(base, pointer):
    result = kb("capture", "Crates", "--error", LOG, "--key-line", pointer, code=2)
    assert "no line" in result.err
    assert base.entries() == []


def test_pointing_into_a_private_key_keeps_none_of_it(base):
    kind, body = "RSA PRIVATE " + "KEY-----\n", "MIIEowIBAAKCAQEAbqZk\n"
    log = f"-----BEGIN {kind}{body * 5}-----END {kind}error: the key is malformed"
    captured = base.capture("Key", error=log, key_lines=[3, "malformed"])
    assert base.show(captured.id).error == "[REDACTED]\nerror: the key is malformed"


def test_the_suggested_capture_keeps_a_headline_s_detail(base):
    suggestion = base.recall("ERROR: unsatisfiable constraints:\n  frobd (missing):").next
    assert "frobd" in suggestion.partition("--error")[2]


def test_a_stored_headline_does_not_answer_for_the_cause_linked_to_it(base):
    headline = "Error: failed to load the workspace configuration"
    base.capture("Workspace", error=headline)
    assert claims(base, f"{headline}\n\nCaused by:\n    duplicate key in the package table") == []
