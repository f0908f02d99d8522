import pytest

from kb.core.globs import covers
from kb.model.fields import typed_fields
from kb.store.project_files import missing_files

FILES = ["api/db/migrations/001.sql", "app/[id]/page.tsx", "src/a/b.py", ".github/ci.yml", "go.mod"]


@pytest.fixture
def root(tmp_path):
    for path in [*FILES, "web/node_modules/left/index.js"]:
        (tmp_path / "shop" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "shop" / path).touch()
    (tmp_path / "shop/src/loop").symlink_to(tmp_path / "shop")
    return str(tmp_path / "shop")


def test_a_pattern_is_missing_just_when_it_covers_no_file(root):
    patterns = [
        *("go.mod", "go.sum", "001.sql", "migrations/", "migrations/*.sql", "migrations/*.py"),
        *("/migrations/**", "/api/**/*.sql", "src/*.py", "src/**/*.py", "**/db/**/*.sql", "*.yml"),
        *("app/[id]/page.tsx", "[id]/*.tsx", "src\\a\\b.py", "./src/a", "go.mod/**", "/src/c.py"),
    ]
    expected = [each for each in patterns if not any(covers(each, path) for path in FILES)]
    assert len(expected) == 6
    assert missing_files(patterns, root) == expected


def test_dependencies_count_only_where_they_are_named(root):
    assert missing_files(["index.js"], root) == ["index.js"]
    assert missing_files(["node_modules/left/*.js"], root) == []


def test_in_doubt_nothing_is_missing(root):
    outside = ["/etc/no-such.conf", "~/.npmrc", "../other/a.py", "C:\\a.txt", "a\0b", "."]
    assert missing_files(outside, root) == []
    assert missing_files(["gone.py"], root, most_names=3) == []
    assert missing_files(["gone.py"], root + "-unmounted") == []


def test_a_list_of_globs_is_missing_only_if_all_of_them_are(tmp_path):
    (tmp_path / "web").mkdir()
    (tmp_path / "web" / "app.tsx").touch()
    patterns = ["*.{ts,tsx}", "gone.py, web/", "{api,web}/app.tsx", "*.{c,h}, gone.py"]
    assert missing_files(patterns, str(tmp_path)) == ["*.{c,h}, gone.py"]
    assert typed_fields({"files": "*.{ts,tsx}, web/"})["files"] == ("*.{ts,tsx}", "web/")
