"""What must hold for any error, in any log."""

import json
import random

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from benchmarks.retrieval.pastes import in_long_log
from benchmarks.retrieval.run import HERE
from kb.diagnose.diagnosis import Output, diagnose, probes_of, shares_quoted
from kb.diagnose.excerpt import safe_excerpt
from kb.diagnose.tokens import is_common

REAL = [
    json.loads(row)["error"]
    for path in sorted(HERE.glob("recall*/mistakes.jsonl"))
    for row in path.read_text("utf-8").splitlines()
]
LINES = sorted({line for error in REAL for line in error.split("\n")})
ABOUT_A_SUBJECT = [
    "ModuleNotFoundError: No module named '{}'",
    "Error: Cannot find module '{}'",
    "sh: 1: {}: not found",
    "E: Unable to locate package {}",
    "ERROR: unsatisfiable constraints:\n  {} (missing):",
    "a.c:1:10: fatal error: {}.h: No such file or directory",
    "frob: error: the '{}' backend has refused the handshake",
    "RuntimeError: {} is required to render the report",
    "frob: fatal: cannot continue:\n    no licence for {}",
]
names = st.from_regex(r"[b-df-hj-np-tv-z]{2}[aeiou][k-p]{2}[xz]", fullmatch=True)


@pytest.mark.slow
@settings(max_examples=300)
@given(st.lists(st.sampled_from(LINES) | st.text(max_size=20), max_size=12).map("\n".join))
def test_a_stored_error_is_found_in_its_own_text(text):
    stored = safe_excerpt(text)
    assume(stored.strip())
    diagnosis, output = diagnose(stored), Output(text, stored)
    if not diagnosis.fingerprint:  # with one, the catalog finds it by that
        assert probes_of(stored, diagnosis) & output.probes()
        assert shares_quoted(output, [(stored, diagnosis)]) == [1.0]


@pytest.mark.slow
@settings(max_examples=100, deadline=None)
@given(st.sampled_from(ABOUT_A_SUBJECT), names, st.integers(), st.integers(1, 250))
def test_noise_around_an_error_changes_nothing(template, name, seed, lines):
    error = template.format(name)
    log = in_long_log(error, random.Random(seed), lines)
    assert diagnose(log).fingerprint == diagnose(error).fingerprint != ""
    assert diagnose(log).key_lines == diagnose(error).key_lines


@given(st.sampled_from(ABOUT_A_SUBJECT), names, names)
def test_another_subject_is_never_exact_or_quoted(template, one, other):
    assume(one != other and not is_common(one) and not is_common(other))
    stored, new = template.format(one), template.format(other)
    assert diagnose(stored).fingerprint != diagnose(new).fingerprint
    assert shares_quoted(Output(new), [(stored, diagnose(stored))]) == [0.0]
