"""The starter pack's lints run in every project, so they must be right, quiet and cheap."""

import sysconfig
from pathlib import Path

import pytest

from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from kb.lint.examples import faults_of
from kb.lint.linter import Linter
from kb.store.catalog.reader import checks_in_reach
from tests.support import kb


@pytest.fixture
def checks(turn_on_starter):
    turn_on_starter()
    with Workspace(Environment()) as workspace:
        return checks_in_reach(workspace.stores, workspace.catalogs())


@pytest.mark.slow
def test_each_gets_its_examples_right(checks):
    assert len(checks) >= 8
    for check in checks:
        assert check.lint["fires_on"] and check.lint["quiet_on"], check.id
        assert faults_of(check.lint) == [], check.id
        assert all(check.could_match(each.lower()) for each in check.lint["fires_on"]), check.id


def test_they_spare_most_real_files_and_find_nothing_in_the_rest(checks):
    assert [check.id for check in checks if min(map(len, check.literals)) < 3] == []
    files = {
        path.name: path.read_bytes() for path in Path(sysconfig.get_path("stdlib")).glob("*.py")
    }
    linter = Linter(checks)
    texts = (data.decode(errors="replace").lower() for data in files.values())
    parsed = sum(
        any(each.could_match(text) for each in linter.checks_for("a.py")) for text in texts
    )
    assert parsed < len(files) / 4
    assert (linter.in_files(files.items()), linter.problems) == ([], {})


def test_one_speaks_in_a_project_until_it_is_archived(checks, project):
    Path("cart.test.ts").write_text("expect(cart).toBe({total: 1})\n")
    Path("flow.js").write_text("opaque type Id = {| a: ?string |};\n")
    result = kb("lint", code=3)
    assert "[jest-tobe-on-objects]" in result.out and result.err == ""
    kb("archive", "jest-tobe-on-objects", "--reason", "Our linter has it")
    kb("lint")
    kb("check", "--strict")
