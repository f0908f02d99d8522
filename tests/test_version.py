"""A mend must reach those who have installed kb or its plugin."""

import json
import re
import shutil

import kb
from hatch_version import version
from tests.support import ROOT, git


def test_every_commit_has_a_higher_version(tmp_path, monkeypatch):
    (tmp_path / "kb/core").mkdir(parents=True)
    shutil.copy(ROOT / "kb/core/__init__.py", tmp_path / "kb/core")
    assert version(tmp_path) == kb.__version__
    git(tmp_path, "init")
    versions = []
    for time in ("2027-01-01T10:00:00+09:00", "2027-01-01T02:00:00Z"):
        monkeypatch.setenv("GIT_COMMITTER_DATE", time)
        git(tmp_path, "commit", "--allow-empty", "-m", "Change")
        versions.append(version(tmp_path).removeprefix(kb.__version__))
    assert versions == [".post20270101010000", ".post20270101020000"]


def test_the_changelog_starts_with_this_release():
    assert re.findall(r"(?m)^## (\S+)", (ROOT / "CHANGELOG.md").read_text())[0] == kb.__version__


def test_no_plugin_has_a_version_that_would_hold_updates_back():
    manifests = [path for path in (ROOT / "plugins").rglob("*") if path.name == "plugin.json"]
    assert ["version" in json.loads(path.read_text()) for path in manifests] == [False] * 3
