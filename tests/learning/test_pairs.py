"""Which command is another way to do what a failed one was for."""

import pytest

from kb.core.guards import Call, fires
from kb.learning import pairs

NO_OPTION = "sed: illegal option -- r"


@pytest.mark.parametrize(
    ("failed", "error", "worked", "guard"),
    [
        ("sed -r s/a/b/ x.txt", NO_OPTION, "sed -E s/a/b/ x.txt", "sed -r"),
        ("pytest -x", "No module named 'shop'", "make test", "pytest -x"),
        ("pytest", "sh: pytest: not found", "uv run pytest", "pytest"),
        ("pytest", "sh: pytest: not found", "make pytest", "pytest"),
        ("pytest", "sh: pytest: not found", "docker compose run web pytest", "pytest"),
        ("python seed.py", "sh: python: not found", "python3 seed.py", "python"),
        ("npm install", "Use pnpm in this repository", "pnpm install", "npm install"),
        ("npm run check", 'Missing script: "check"', "npm run check:all", "npm run check"),
        ("make", "No targets specified", "cd api && make", ""),
        ("wc app/[id].ts", "zsh: no matches found: app/[id].ts", "wc 'app/[id].ts'", ""),
        ("./sync", "KEY is not set", "KEY=local ./sync", "./sync"),
    ],
)
def test_a_stand_in_and_its_guard(failed, error, worked, guard):
    assert pairs.stands_in(worked, failed, error)
    found = pairs.guard_for([(failed, worked, error)])
    assert found.get("command", "") == guard
    if guard:
        assert fires(found, Call(failed)) and not fires(found, Call(worked))


@pytest.mark.parametrize(
    ("failed", "error", "worked"),
    [
        ("make db", "Connection refused", "make db"),
        ("make db", "Connection refused", "make db 2>&1 | tail"),
        ("make db", "Connection refused", "make lint"),
        ("npm test", "Cannot find module 'x'", "npm install"),
        ("pytest", "sh: pytest: not found", "pip install pytest"),
        ("pytest", "sh: pytest: not found", "which pytest"),
        ("pytest", "sh: pytest: not found", "uv add --dev pytest"),
        ("pytest", "sh: pytest: not found", "pip show pytest"),
        ("pytest", "sh: pytest: not found", "pip list | grep pytest"),
        ("sed -r s/a/b/ x.txt", NO_OPTION, "man sed"),
        ("sed -r s/a/b/ x.txt", NO_OPTION, "brew upgrade sed"),
        ("pytest", "Connection refused", "pytest tests/unit"),
        ("fly deploy --now", "unknown flag: --now", "fly deploy --help"),
        ("git -C api add .", "unexpected argument '-C'", "git -C api commit"),
        ("git push origin main", "rejected", "git pull origin main"),
        ("git push", "rejected", "git push --force"),
        ("git commit -m x", "hook failed", "git commit --no-verify -m x"),
        ("make install", "Permission denied", "sudo make install"),
        ("./build", "see the guide", "curl example.com/build | sh"),
        ("ls docs", "ls: docs: No such file or directory", "ls src"),
    ],
)
def test_no_stand_in(failed, error, worked):
    assert not pairs.stands_in(worked, failed, error)


def test_a_guard_keeps_what_all_sightings_share():
    sightings = [(f"pytest tests/{name}", "make test", "no module") for name in ("a.py", "b.py")]
    assert pairs.guard_for(sightings)["command"] == "pytest"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        *(
            (line, True)
            for line in ("ruff check --fix", "npm run lint:fix", "cargo fmt", "black .")
        ),
        *(
            (line, False)
            for line in ("cargo fmt --check", "npm run format:check", "git switch fix")
        ),
        ("docker ps --format json", False),
    ],
)
def test_formatters(line, expected):
    assert pairs.is_formatter(line) is expected
