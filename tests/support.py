"""Helpers for running git and kb for real."""

import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
KB = [sys.executable, "-m", "kb"]
PERSON = ["-c", "user.name=Test User", "-c", "user.email=test@example.com"]


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def git(folder, *args, check=True):
    done = subprocess.run(
        ["git", *PERSON, *map(str, args)], cwd=folder, capture_output=True, encoding="utf-8"
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def commits(folder):
    return int(git(folder, "rev-list", "--count", "HEAD"))


def run_kb(*args, cwd=None, env=None, stdin="", code=0, **options):
    """Run kb as a process of its own. `code` is the exit code to expect, or None for any."""
    done = subprocess.run(
        [*KB, *map(str, args)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        **options,
    )
    return _checked(Result(done.returncode, done.stdout, done.stderr), code)


def kb(*args, cwd=".", stdin="", code=0):
    """Run kb's command line inside this process, which is several times quicker."""
    from kb.cli.app import run

    out, err, real_stdin = io.StringIO(), io.StringIO(), sys.stdin
    sys.stdin = io.TextIOWrapper(io.BytesIO(stdin.encode()))
    try:
        with (
            contextlib.chdir(cwd),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            exit_code = run([str(arg) for arg in args])
    finally:
        sys.stdin = real_stdin
    return _checked(Result(exit_code, out.getvalue(), err.getvalue()), code)


def _checked(result, code):
    assert code is None or result.code == code, result
    assert "Traceback (most" not in result.err or code is None, result.err
    return result


def make_store(path):
    from kb import KnowledgeBase

    KnowledgeBase.init(path)
    return Path(path)


def write_entry(store, id_, text):
    """Write an entry by hand. A text without `---` is taken for the front matter."""
    path = Path(store, "mistakes", f"{id_}.md")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if text.startswith("---") else f"---\n{text}\n---\n", encoding="utf-8")
    return path


def snapshot(folder):
    """Every file's bytes, outside .git."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if ".git" not in path.parts}


def capture(title, *options, cwd="."):
    """Capture through the command line, and return the id."""
    return kb("capture", title, *options, "--json", cwd=cwd).json["id"]


def show(id_, cwd="."):
    return kb("show", id_, "--json", cwd=cwd).json


def ids(*args, cwd="."):
    """The ids that `list`, `preflight` or `recall` gives."""
    answer = kb(*args, "--json", cwd=cwd).json
    return [row["id"] for row in (answer if isinstance(answer, list) else answer["hits"])]


def is_clean(folder):
    return git(folder, "status", "--porcelain") == ""


def write_hook(repository, name, script):
    path = Path(git(repository, "rev-parse", "--absolute-git-dir"), "hooks", name)
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def require_conventional_commits(repository, scopes=r"[a-z]+"):
    """A commit-msg hook with the rules of commitlint's usual preset, and a list of scopes."""
    script = f"""
    head -1 "$1" | grep -q '^Merge ' && exit 0
    head -1 "$1" | grep -Eq '^(feat|fix|chore|docs)(\\(({scopes})\\))?: [a-z].*[^.]$' &&
    ! head -1 "$1" | grep -Eq '.{{73}}' && ! grep -Eq '.{{101}}' "$1" && exit 0
    echo "not a conventional commit" >&2; exit 1"""
    return write_hook(repository, "commit-msg", script)
