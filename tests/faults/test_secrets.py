"""Generated secrets go in by every path, and no part of one may reach git or any file of kb's."""

import json
import subprocess
import sys

import pytest

from kb import error_log
from kb.actions.edit import edit_source, source_of
from kb.actions.observations import observe
from kb.core.environment import Environment
from kb.diagnose.excerpt import safe_excerpt
from kb.hooks import run
from kb.redact import redact
from kb.redact.values import MARK
from tests.agent import Agent, records, write_session
from tests.mcp.test_tools import with_server
from tests.secret_samples import pieces_of, samples
from tests.support import capture, git, kb, run_kb, show, write_entry

TEXT_OPTIONS = (
    *("--rule", "--what", "--cause", "--fix", "--prevention", "--error", "--failed"),
    *("--alternative", "--when", "--command", "--file", "--category", "--topic", "--project"),
    *("--tech", "--domain", "--service", "--author"),
)
FAILURE = "Error: connection refused"


class Secrets:
    """Hands out texts that hold a secret, and looks for those secrets afterwards."""

    def __init__(self, seed, *folders):
        self._supply = samples(seed, rounds=20)
        self._folders = folders
        self._used = []

    def text(self):
        # Redaction misses a few in ten thousand. These tests ask whether a path applies it.
        sample = next(each for each in self._supply if _is_redacted(each))
        self._used.append(sample)
        return sample.text

    def output(self, count=70):
        return "\n".join([*(self.text() for _ in range(count)), FAILURE])

    def assert_none_is_stored(self):
        stored = _stored_bytes(*self._folders)
        assert MARK.encode() in stored
        # An id is made from a title in lower case.
        stored = stored.lower()
        assert [each.text for each in self._used if _holds(stored, each.secret.lower())] == []


def _is_redacted(sample):
    return not _holds(redact(sample.text).encode(), sample.secret)


def _holds(stored, secret):
    # Git's own hashes would match six hexadecimal digits by chance.
    is_hexadecimal = set(secret) <= set("0123456789abcdef")
    pieces = {secret[:12], secret[-12:]} if is_hexadecimal else pieces_of(secret)
    return any(piece.encode() in stored for piece in pieces)


def _stored_bytes(store, home):
    """Every git object, commit messages among them, and every file's name and bytes."""
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    parts = [subprocess.run(command, cwd=store, capture_output=True, check=True).stdout]
    for path in [*store.rglob("*"), *home.rglob("*")]:
        parts.append(path.name.encode())
        if path.is_file() and "objects" not in path.parts:
            parts.append(path.read_bytes())
    return b"\n".join(parts)


@pytest.fixture
def secrets(request, store, home):
    return Secrets(request.node.name, store, home)


def options_with(secrets):
    return [f"{option}={secrets.text()}" for option in TEXT_OPTIONS]


def test_capture_and_recurrence(secrets):
    title = f"Failed with {secrets.text()}"
    topic = f"--topic={secrets.text()}"  # the projects differ, so the title alone would not do
    for _ in range(3):
        id_ = capture(title, *options_with(secrets), topic, f"--context={secrets.text()}")
    assert show(id_)["xN"] == 3
    kb("capture", "From a pipe", "--error-file", "-", stdin=secrets.output())
    secrets.assert_none_is_stored()


def test_edit_feedback_and_upkeep(secrets):
    id_ = capture("The deploy failed")
    kb("edit", id_, *options_with(secrets))
    for option in ("--failed", "--better"):
        kb("feedback", id_, f"{option}={secrets.text()}", f"--context={secrets.text()}")
    kb("archive", id_, f"--reason={secrets.text()}")
    secrets.assert_none_is_stored()


def test_questions_and_usage_files(secrets, store):
    capture("The deploy failed", "--error", FAILURE)
    kb("preflight", f"deploy with {secrets.text()}", f"--command={secrets.text()}")
    kb("recall", "-", stdin=secrets.output())
    kb("done", f"deploy with {secrets.text()}")
    assert git(store, "ls-files", "usage")
    secrets.assert_none_is_stored()


def test_import(secrets, tmp_path):
    keys = ("rule", "what", "fix", "error", "unknown_key")
    rows = [
        {"title": f"Lesson {number}: {secrets.text()}"} | {key: secrets.text() for key in keys}
        for number in range(12)
    ]
    (tmp_path / "lessons.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "lessons.md").write_text(
        f"# Lessons\n\n- Never print the settings.\n  ```\n{secrets.output(20)}\n  ```\n"
    )
    assert len(kb("import", tmp_path / "lessons.jsonl", "--json").json["imported"]) == 12
    assert kb("import", tmp_path / "lessons.md", "--json").json["imported"]
    secrets.assert_none_is_stored()


def test_python_api(secrets, base, workspace):
    id_ = base.capture(secrets.text(), error=secrets.output(), failed=[secrets.text()]).id
    base.edit(id_, cause="The cause", fix=secrets.text(), add={"commands": [secrets.text()]})
    source = source_of(workspace, id_)
    edit_source(workspace, id_, source, source.replace("The cause", secrets.output(10)))
    observe(workspace, id_, "seen", context=secrets.text())
    secrets.assert_none_is_stored()


def test_mcp(secrets):
    async def conversation(call, _tools):
        fields = {key: secrets.text() for key in ("title", "rule", "fix", "context")}
        captured = await call("capture", error=secrets.output(), **fields)
        await call("feedback", id=captured["id"], failed=secrets.text(), context=secrets.text())
        await call("recall", text=secrets.output(5), command=secrets.text())

    with_server(conversation)
    secrets.assert_none_is_stored()


def test_run(secrets):
    script = "import sys; sys.exit(sys.stdin.read())"
    arguments = [secrets.text() for _ in range(10)]
    run_kb("run", "--", sys.executable, "-c", script, *arguments, stdin=secrets.output(), code=1)
    kb("capture", "--from", records()[0].id)
    secrets.assert_none_is_stored()


def test_run_cuts_a_long_output_between_lines(monkeypatch):
    monkeypatch.setattr(run, "_KEPT_BYTES", 50)
    line = "DB_PASSWORD=swordfish"
    _, kept = run.execute([sys.executable, "-c", f"print('{line}\\n' * 20, end='')"])
    assert kept.splitlines() == [line] * 4


def test_scan(secrets, tmp_path):
    failure = ("make deploy", secrets.output())
    repair = (f"./configure {secrets.text()}", "")
    write_session(tmp_path / "a.jsonl", failure, repair, ("make deploy", ""))
    (pattern,) = kb("scan", tmp_path / "a.jsonl", "--json").json["patterns"]
    kb("capture", "--from", pattern["id"])
    secrets.assert_none_is_stored()


def test_hooks(secrets):
    agent = Agent()
    agent.is_asked(f"Deploy with {secrets.text()}")
    agent.fails("make deploy", secrets.output())
    for number in range(10):
        command = f"./step{number} {secrets.text()}"
        agent.tries(command)
        agent.fails(command, f"{secrets.text()}\nKeyError: 'step{number}'")
        agent.edits("settings.py", secrets.text(), secrets.text())
        agent.passes(f"./configure {secrets.text()}")
    agent.passes("make deploy")
    (fixed,) = [record for record in records() if record.steps]
    kb("capture", "--from", fixed.id)
    secrets.assert_none_is_stored()


def test_a_large_edit_is_not_cut_inside_a_secret():
    agent, padding = Agent(), "#\n" * 24_985
    agent.fails("make deploy", FAILURE)
    agent.edits("settings.py", padding, padding + "dial app:swordfish-swordfish@tcp(db)/shop\n")
    agent.passes("make deploy")
    assert records()[0].steps == ("Edited settings.py",)


def test_the_hooks_error_log(secrets):
    for _ in range(70):
        error_log.log(Environment(), "recall", ValueError(secrets.text()))
    secrets.assert_none_is_stored()


def test_check_finds_what_redaction_would_remove(secrets, store):
    for number in range(70):
        body = f"## What happened\n\n{secrets.text()}\n"
        write_entry(store, f"entry-{number}", f"---\ntitle: Entry {number}\n---\n\n{body}")
    problems = kb("check", "--json", code=1).json["problems"]
    assert len({problem["file"] for problem in problems if problem["kind"] == "secret"}) == 70


def test_check_names_the_line_of_a_value_below_its_name(store):
    body = "## What happened\n\n- name: DB_PASSWORD\n  value: swordfish\n"
    write_entry(store, "pod", f"---\ntitle: The pod failed\n---\n\n{body}")
    (problem,) = kb("check", "--json", code=1).json["problems"]
    assert (problem["kind"], problem["line"]) == ("secret", 8)


def test_check_passes_what_kb_has_redacted(secrets):
    for number in range(4):
        capture(f"Entry {number}", "--new", *options_with(secrets))
    capture("From a pipe", f"--error={secrets.output()}")
    problems = kb("check", "--json", code=None).json["problems"]
    assert [problem for problem in problems if problem["kind"] == "secret"] == []


def test_an_excerpt_does_not_keep_a_value_without_its_name():
    pair = "- name: DB_PASSWORD\n  value: swordfish\n"
    for limit in range(300, 340, 10):
        assert "swordfish" not in safe_excerpt(pair * 30 + FAILURE, limit)


def test_a_list_is_not_split_inside_a_secret(base, tmp_path):
    tags = "deploy, DB_PASSWORD='ab7,swordfish'"
    assert "swordfish" not in str(base.show(base.capture("Captured", tags=tags).id))
    (tmp_path / "own.jsonl").write_text(json.dumps({"title": "One", "tags": tags}))
    (tmp_path / "sheet.csv").write_text(f'title,rule,tags\nTwo,Check it,"{tags}"\n')
    for name in ("own.jsonl", "sheet.csv"):
        (id_,) = kb("import", tmp_path / name, "--json").json["imported"]
        assert "swordfish" not in str(show(id_))
