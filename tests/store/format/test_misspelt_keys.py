"""`kb check` suggests the key that was meant, and leaves a user's own keys alone."""

import pytest

from kb.store.format.check import check_entry


@pytest.mark.parametrize(
    ("key", "meant"), [("severty", "severity"), ("gaurds", "guards"), ("ticket", None)]
)
def test_a_key_that_is_nearly_a_field_gets_a_suggestion(key, meant):
    _, problems = check_entry("mistakes/a.md", f"---\ntitle: A\n{key}: high\n---\n".encode())
    expected = [f"`{key}` is kept but not used. Did you mean `{meant}`?"] if meant else []
    assert [problem.message for problem in problems] == expected
