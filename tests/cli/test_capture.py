import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import (
    capture,
    commits,
    git,
    ids,
    is_clean,
    kb,
    make_store,
    run_kb,
    show,
    write_entry,
    write_hook,
)

TOKEN = "ghp" + "_" + "q7Zx3Lm9Rt2Vb8Nw4Kc6Hy1Pd5Fg0Js7Ua3E"


def traceback_in(folder, name):
    folder.mkdir()
    (folder / name).write_text("def load():\n    import yamlish\n\nload()\n")
    return subprocess.run([sys.executable, folder / name], capture_output=True, text=True).stderr


def test_a_capture_is_found_by_preflight_and_by_another_traceback(store, tmp_path):
    error = traceback_in(tmp_path / "shop", "app.py")
    id_ = capture("Worker lacked a module", "--rule", "Pin worker dependencies", "--error", error)
    assert ids("preflight", "pin the worker dependencies") == [id_]
    hit = kb("recall", "-", "--json", stdin=traceback_in(tmp_path / "admin", "job.py")).json[
        "hits"
    ][0]
    assert (hit["id"], hit["match"]) == (id_, "exact")
    assert is_clean(store)


def test_capturing_again_gives_one_file_and_a_second_commit(store):
    id_ = capture("Patched over SSH")
    before = commits(store)
    again = kb("capture", "patched over ssh!", "--json").json
    assert (again["id"], again["created"], again["xN"]) == (id_, False, 2)
    assert [path.stem for path in store.glob("mistakes/*.md")] == [id_]
    assert "\nxN: 2\n" in (store / "mistakes" / f"{id_}.md").read_text()
    assert commits(store) == before + 1
    message = git(store, "log", "-1", "--format=%s%n%(trailers)")
    assert message.startswith(
        f"kb: capture {id_}\nKb-Action: capture\nKb-Agent: tester\nKb-Entry: {id_}"
    )


@pytest.mark.parametrize(
    "key",
    [
        ("--topic", "deploy:web"),
        ("--rule", "Never do it"),
        ("--error", "error TS2304: Cannot find name 'x'."),
    ],
)
def test_a_topic_a_rule_or_an_exact_error_makes_a_recurrence(store, key):
    assert capture("One wording", *key) == capture("Quite another", *key)
    assert 'That is "One wording"' in kb("capture", "A third", *key).out


def test_a_recurrence_adds_and_loses_nothing(store):
    id_ = capture(
        "T", "--rule", "First rule", "--fix", "First fix", "--tag", "a", "--severity", "low"
    )
    capture(
        "T", "--rule", "Second rule", "--fix", "Second fix", "--tag", "b", "--failed", "Retrying"
    )
    assert show(id_)["severity"] == "low"
    capture("T", "--severity", "MAJOR")
    capture("T", "--severity", "minor")
    entry = show(id_)
    assert (entry["rule"], entry["other_versions"]) == ("First rule", ["rule: Second rule"])
    assert (entry["fix"], entry["alternatives"]) == ("First fix", ["Second fix"])
    assert (entry["tags"], entry["severity"], entry["xN"]) == (["a", "b"], "high", 4)
    assert entry["failed_approaches"] == [{"tried": "Retrying", "result": ""}]


def test_a_failure_never_overwrites_a_working_fix(store):
    id_ = capture("T", "--outcome", "success", "--fix", "Drain first")
    assert "contradicts" in kb("capture", "T", "--outcome", "failure", "--fix", "Kill it").err
    entry = show(id_)
    assert (entry["fix"], entry["outcome"], entry["needs_review"]) == (
        "Drain first",
        "success",
        True,
    )
    assert entry["failed_approaches"][0]["tried"] == "Kill it"


def test_new_makes_a_distinct_entry_that_no_sweep_joins(store):
    first, second = capture("Same title"), capture("Same title", "--new")
    assert show(second)["distinct_from"] == [first]
    assert kb("sweep", "--fix-safe", "--json").json["findings"] == []
    assert len(ids("list")) == 2


def test_similar_entries_and_other_stores_are_named_and_left_alone(store, tmp_path):
    elsewhere = capture("Forgot to run the database migrations", cwd=tmp_path)
    near = capture("Forgot to run the database migrations before deploy")
    result = kb("capture", "Forgot to run the database migrations before the deploy", "--json").json
    assert result["created"]
    assert near in result["similar"]
    assert show(near)["xN"] == show(elsewhere)["xN"] == 1


def test_two_clones_name_one_mistake_alike(tmp_path):
    one, other = (make_store(tmp_path / name) for name in "ab")
    assert capture("Patched over SSH", cwd=one) == capture("patched over ssh", cwd=other)


def test_every_optional_key_has_a_flag(store):
    labels = {
        key: key for key in ("topic", "project", "author", "tech", "domain", "service", "what")
    }
    labels |= {"prevention": "p", "cause": "c", "outcome": "partial", "service_kind": "system"}
    lists = {"when": "when", "command": "commands", "file": "files", "depends-on": "depends_on"}
    options = [f"--{key.replace('_', '-')}={value}" for key, value in labels.items()]
    options += [f"--{flag}={key}" for flag, key in lists.items()]
    entry = show(capture("T", *options, "--guard", "git push -f", "--context", "on call"))
    assert entry.items() >= labels.items()
    assert all(entry[key] == [key] for key in lists.values())
    assert entry["guards"] == [{"command": "git push -f", "action": "pause"}]
    assert entry["history"][0]["context"] == "on call"


def test_importance_grows_with_effort_and_recurrence(store):
    id_ = capture("T", "--minutes", "45", "--file", "a", "--file", "b", "--gotcha")
    assert show(id_)["importance"] == 8
    capture("T")
    assert show(id_)["importance"] == 9


def test_secrets_reach_no_file_name_commit_or_cache(store, home):
    error = f"fatal: Authentication failed for 'https://bot:{TOKEN}@example.com/'"
    id_ = capture(f"Leaked {TOKEN}", "--error", error, "--failed", TOKEN, "--context", TOKEN)
    kb("feedback", id_, "--better", f"export TOKEN={TOKEN}")
    kb("done", f"rotate {TOKEN}")
    kb("archive", id_, "--reason", TOKEN)
    assert kb("recall", error, "--json").json["hits"][0]["match"] == "exact"
    secret = TOKEN[4:].lower()
    assert secret not in git(store, "log", "--patch", "--all").lower()
    for path in [*home.rglob("*"), *store.rglob("*")]:
        assert secret[:12] not in path.name.lower()
        assert not path.is_file() or secret.encode() not in path.read_bytes().lower()


@pytest.mark.slow
def test_eight_processes_lose_no_entry_and_no_count(home):
    def work(n):
        run_kb("capture", "Shared mistake")
        run_kb("capture", f"Mistake number {n}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))
    assert sorted(entry["xN"] for entry in kb("list", "--json").json) == [1] * 8 + [8]
    personal = home / ".local/share/kb/personal"
    assert is_clean(personal)
    assert commits(personal) == 17


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["  "], "title is empty"),
        ([], "no title"),
        (["T", "--severity", "urgent"], "critical, high, medium, low"),
        (["T", "--importance", "11"], "1 to 10"),
        (["T", "--guard", "a | b"], "regex"),
    ],
)
def test_bad_input_names_the_cause_and_changes_nothing(store, args, cause):
    assert cause in kb("capture", *args, code=2).err
    assert commits(store) == 1


def test_an_unreadable_entry_is_named_and_never_rewritten(store):
    id_ = capture("Broken later")
    good = capture("Always drain the queue")
    path = write_entry(store, id_, "title: a: b")
    result = kb("preflight", "drain the queue", "--json")
    assert [hit["id"] for hit in result.json["hits"]] == [good]
    assert f"{id_}.md:2: Invalid YAML" in result.err
    assert "Invalid YAML" in kb("feedback", id_, "--seen", code=1).err
    assert capture("Broken later") != id_
    assert path.read_text() == "---\ntitle: a: b\n---\n"


def test_without_git_the_entry_is_kept_and_committed_later(home, tmp_path):
    no_git = {"PATH": str(tmp_path)}
    assert "git is not installed" in run_kb("capture", "Kept anyway", env=no_git, code=1).err
    assert "git is not installed" in run_kb("init", tmp_path / "new", env=no_git, code=1).err
    assert "Kept anyway" in run_kb("list", env=no_git).out
    capture("Next")
    assert len(git(home / ".local/share/kb/personal", "ls-files", "mistakes/*.md").split()) == 2


def test_a_recurrence_keeps_a_second_error_and_a_fix_that_differs_by_one_letter(store):
    errors = ["KeyError: 'price_tag'", "ModuleNotFoundError: No module named 'yaml'"]
    id_ = capture("T", "--error", errors[0], "--fix", "git branch -d x")
    for folder in ("one", "two"):
        trace = f'  File "/{folder}/a.py", line 1, in f\n{errors[1]}'
        capture("T", "--error", trace, "--fix", "git branch -D x")
    assert (show(id_)["alternatives"], len(show(id_)["other_versions"])) == (["git branch -D x"], 1)
    for error in errors:
        hit = kb("recall", error, "--json").json["hits"][0]
        assert (hit["id"], hit["match"]) == (id_, "exact")


@pytest.mark.parametrize("route", ["edit on a branch", "leftover commit"])
def test_kb_never_commits_a_secret_typed_by_hand(store, route):
    hook = write_hook(store, "pre-commit", f"exit {int(route == 'leftover commit')}")
    path = store / f"mistakes/{capture('T')}.md"
    path.write_text(path.read_text().replace("title: T", f"title: T\nrule: use {TOKEN}"))
    hook.unlink()
    git(store, "switch", "-c", "feature")
    kb("edit", path.stem, "--tag", "x")
    assert path.stem in git(store, "ls-files")
    assert TOKEN not in git(store, "log", "--patch", "--all")
