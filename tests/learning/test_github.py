"""kb learn --reviews and --ci, through a real `gh` and a mock of GitHub."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest
import yaml

from kb.core.environment import Environment
from tests.learning.mock_github import HOST, serving
from tests.support import git, kb, show

pytestmark = pytest.mark.external

WEB = f"https://{HOST}/acme/shop"
FILLER = "".join(f"line_{number} = {number}\n" for number in range(20))
BEFORE = f"{FILLER}reply = requests.get(url)\n"
AFTER = f"{FILLER}reply = requests.get(url, timeout=5)\n"
SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"
TIMEOUT = "Always give requests a timeout, or the worker hangs."


@pytest.fixture
def github(project, tmp_path, monkeypatch):
    git(project, "remote", "add", "origin", f"git@{HOST}:someone/shop.git")
    git(project, "remote", "add", "upstream", f"git@{HOST}:acme/shop.git")
    with serving(tmp_path / "github", monkeypatch) as server:
        server.answers["pulls"] = []
        for login, permission in {"writer": "write", "author": "admin", "reader": "read"}.items():
            server.answers[f"collaborators/{login}/permission"] = {"permission": permission}
        yield server


def comment(id_, body, login="writer", **more):
    """An outdated comment on the last line of BEFORE."""
    return {
        "id": id_,
        "body": body,
        "html_url": f"{WEB}/pull/1#discussion_r{id_}",
        "user": login and {"login": login, "type": "Bot" if "[bot]" in login else "User"},
        "author_association": "MEMBER",
        "path": "my app.py",
        "original_commit_id": "a" * 40,
        "line": None,
        "position": None,
        "original_line": 21,
        "side": "RIGHT",
        "diff_hunk": "@@ -20,1 +20,2 @@\n line_19 = 19\n+reply = requests.get(url)",
        **more,
    }


def add_pull(github, *comments, day="2026-11-02", is_merged=True):
    number, when = len(github.answers["pulls"]) + 1, f"{day}T09:00:00Z"
    github.answers["pulls"].append(
        {"number": number, "merged_at": when if is_merged else None, "updated_at": when}
        | {"user": {"login": "author"}, "head": {"sha": "b" * 40}, "merge_commit_sha": "c" * 40}
    )
    github.answers[f"pulls/{number}/comments"] = list(comments)
    github.put_file("a" * 40, "my app.py", BEFORE)
    github.put_file("b" * 40, "my app.py", AFTER)


def cited(sheet):
    return re.findall(r"(?m)^\[e\w+\] \S+?(\d+)$", sheet)


def test_only_writers_comments_that_led_to_a_change_teach_and_repeats_come_first(github, project):
    add_pull(
        github,
        comment(1, f"Name this after its content. I tried with {SECRET}"),
        comment(2, "From a member who can only read", "reader"),
        comment(3, "From a bot", "lint[bot]"),
        comment(4, "Done", "author", in_reply_to_id=3),
        comment(5, "From a deleted account", None),
        comment(6, "From someone who has left", "gone"),
        comment(7, "On a line that stayed", original_line=3),
        comment(8, "On the last commit", original_commit_id="b" * 40),
    )
    add_pull(github, comment(9, "On what was never merged"), is_merged=False)
    add_pull(
        github,
        comment(10, TIMEOUT, author_association="CONTRIBUTOR"),
        comment(11, "A stranger's reply", "reader", in_reply_to_id=10),
        comment(12, "Good catch", "author", in_reply_to_id=10),
    )
    forced_away = comment(13, "This needs a timeout: requests hangs.", original_commit_id="d" * 40)
    add_pull(github, forced_away)

    result = kb("learn", "--reviews", "--worksheet")

    assert cited(result.out) == ["10", "13", "1"]
    assert result.out.count("-reply = requests.get(url)") == 3
    assert result.out.count("+reply = requests.get(url, timeout=5)") == 3
    assert "Reply: Good catch" in result.out
    assert not re.search(f"From a|stranger's reply|{SECRET}", result.out)
    assert "4 comments not by a person with write access" in result.err
    assert "2 comments with no change" in result.err
    assert github.asked.count("collaborators/writer/permission") == 1

    ids = re.findall(r"(?m)^\[(e\w+)\]", result.out)[:2]
    lesson = {"evidence": ids, "rule": "Pass timeout= to every call of requests.get."}
    lesson["lint"] = [{"files": ["*.py"], "match": {"pattern": "requests.get($URL)"}}]
    answers = json.dumps({"lessons": [lesson]})
    (accepted,) = kb("learn", "--answers", "-", "--json", stdin=answers).json["accepted"]
    assert f"{WEB}/pull/1#discussion_r13" in show(accepted["id"])["source"]
    (project / "new.py").write_text("requests.get(address)\n")
    assert kb("lint", "--json", code=3).json["findings"][0]["level"] == "error"  # it was proved
    github.asked.clear()
    assert "nothing new" in kb("learn", "--reviews", "--worksheet").err
    assert set(github.asked) == {"pulls"}


def test_a_rate_limit_loses_nothing_and_a_day_ends_the_reading(github):
    for number, day in enumerate(["09", "08", "01", "01", "01", "01", "01"], 1):
        add_pull(github, comment(number, TIMEOUT), day=f"2026-11-{day}")
    primary = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1793613600"}
    github.faults["pulls/1/comments"] = [(429, {"Retry-After": "0"}, "A secondary rate limit")]
    github.faults["pulls/2/comments"] = [(403, primary, "API rate limit exceeded")]

    said = kb("learn", "--reviews", "2026-11-08", "--worksheet", code=1).err
    assert "pause of 0 s" in said
    assert "Try again after 10:00 UTC" in said

    github.asked.clear()
    assert cited(kb("learn", "--reviews", "2026-11-08", "--worksheet").out) == ["1", "2"]
    assert "pulls/1/comments" not in github.asked
    assert github.asked.count("pulls") == 1


@pytest.mark.parametrize(
    ("path", "status", "message", "expected"),
    [
        ("pulls", 404, "Not Found", "gh auth status"),
        ("pulls", 401, "Bad credentials", f"gh auth login --hostname {HOST}"),
        ("pulls/1/comments", 502, "Bad gateway", "HTTP 502"),
        ("pulls/1/comments", 403, "You have exceeded a secondary rate limit", "a few minutes"),
        ("pulls/1/comments", 200, "No list", "does not give"),
        ("collaborators/writer/permission", 403, "Must have push access", "push access"),
        (f"contents/my app.py@{'a' * 40}", 500, "Oops", "HTTP 500"),
    ],
)
def test_a_failure_is_never_nothing_to_learn(github, path, status, message, expected):
    add_pull(github, comment(1, TIMEOUT))
    github.faults[path] = [(status, {}, message)]
    assert expected in " ".join(kb("learn", "--reviews", code=1).err.split())
    assert "1 comment" in kb("learn", "--reviews").out


def test_a_pull_request_that_github_cannot_serve_holds_up_no_other(github):
    add_pull(github, comment(1, "On the one that fails"))
    add_pull(github, comment(2, TIMEOUT))
    github.faults["pulls/1/comments"] = [(502, {}, "Bad gateway")]
    result = kb("learn", "--reviews", "--worksheet")
    assert cited(result.out) == ["2"]
    assert "Passed over pull-1" in result.err
    assert cited(kb("learn", "--reviews", "--worksheet").out) == ["1", "2"]


def test_pull_requests_that_were_not_yet_read_count_as_left(github, monkeypatch):
    monkeypatch.setattr("kb.learning.sources.forge._MOST_FETCHED", 1)
    add_pull(github)
    add_pull(github, comment(1, TIMEOUT))
    sheets = [kb("learn", "--reviews", "--worksheet", "--json").json for _ in range(2)]
    assert [(sheet["items"], sheet["left"]) for sheet in sheets] == [(0, 1), (1, 0)]


def test_what_no_run_has_used_for_a_month_leaves_the_cache(github):
    add_pull(github, comment(1, TIMEOUT))
    kb("learn", "--reviews")
    (used,) = Path(Environment().user_dir("CACHE", "github")).glob("*/*.json")
    unused = Path(shutil.copytree(used.parent, used.parent.with_name("other")), used.name)
    for path, days in ((used, 29), (unused, 31)):
        os.utime(path, (time.time() - days * 86400,) * 2)
    kb("learn", "--reviews")
    assert time.time() - used.stat().st_mtime < 86400
    assert not unused.exists()
    assert github.asked.count("pulls/1/comments") == 1


def test_a_token_for_no_host_is_not_sent_to_the_remotes(github, tmp_path, monkeypatch):
    (tmp_path / "github/hosts.yml").unlink()
    monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "dummy")
    assert "gh auth login" in kb("learn", "--ci", code=1).err
    assert github.asked == []
    monkeypatch.setenv("GH_HOST", HOST)
    assert "nothing new" in kb("learn", "--reviews").err


def add_run(github, branch, conclusion, commit, fork="acme/shop"):
    """A run that is later than all before it. Each commit has its own text in app.py."""
    runs = github.answers.setdefault("actions/runs", [])
    id_, sha = len(runs) + 1, commit * 40
    for earlier in runs:
        files = [{"filename": "app.py"}]
        github.answers[f"compare/{earlier['head_sha']}...{sha}"] = {"files": files}
    runs.insert(
        0,
        {"id": id_, "workflow_id": 1, "event": "push", "html_url": f"{WEB}/actions/runs/{id_}"}
        | {"head_branch": branch, "head_sha": sha, "conclusion": conclusion}
        | {"created_at": f"2026-11-02T09:{id_:02}:00Z", "actor": {"login": "reader"}}
        | {"repository": {"full_name": "acme/shop"}, "head_repository": {"full_name": fork}},
    )
    github.put_file(sha, "app.py", f"import module_{commit}\n")
    github.answers[f"actions/runs/{id_}/jobs"] = [
        {"id": 0, "conclusion": "success"},
        {"id": id_, "conclusion": conclusion},
    ]
    log = [
        *("##[group]Run actions/checkout@v6", "##[endgroup]", "warning: of an earlier step"),
        *("##[group]Run pytest", "shell: /usr/bin/bash -e {0}", "##[endgroup]"),
        *["collecting"] * 500,
        f"using {SECRET}",
        f"\x1b[31mModuleNotFoundError: No module named 'module_{commit}'\x1b[0m",
        *("##[error]Process completed with exit code 1.", "Post job cleanup.", "git version 2"),
    ]
    stamped = "".join(f"2026-11-02T09:00:00.1234567Z {line}\r\n" for line in log)
    github.answers[f"actions/jobs/{id_}/logs"] = f"\ufeff{stamped}"


def test_a_failed_run_teaches_only_with_the_change_that_mended_it(github):
    for run in [
        *[("mended", "failure", "0"), ("mended", "failure", "1"), ("mended", "cancelled", "2")],
        *[("flaky", "failure", "3"), ("flaky", "success", "3"), ("flaky", "success", "4")],
        *[("mended", "success", "5"), ("still-red", "failure", "6")],
        *[("expired", "failure", "7"), ("expired", "success", "8")],
        *[("main", "failure", "9", "someone/shop"), ("main", "success", "a", "someone/shop")],
    ]:
        add_run(github, *run)
    github.faults["actions/jobs/9/logs"] = [(410, {}, "Gone")]

    result = kb("learn", "--ci", "--worksheet")

    assert cited(result.out) == ["2"]
    assert "Run pytest" in result.out and "No module named 'module_1'" in result.out
    assert re.search(r"-import module_1\s+\+import module_5", result.out)
    assert not re.search(f"{SECRET}|\x1b|earlier step|git version|1234567Z", result.out)
    assert "1 failed run whose log or commits have expired" in result.err
    assert "1 failed run from a stranger's fork" in result.err
    lesson = {
        "evidence": re.findall(r"(?m)^\[(e\w+)\]", result.out),
        "rule": "Import only module_5.",
    }
    answers = json.dumps({"lessons": [lesson]})
    (accepted,) = kb("learn", "--answers", "-", "--json", stdin=answers).json["accepted"]
    assert "ModuleNotFoundError" in show(accepted["id"])["error"]


# It stands in for `claude`, and makes one lesson of each worksheet.
CLIENT = r"""#!/usr/bin/env python
import json, os, re, sys
sheet = sys.stdin.read()
assert os.environ["ANTHROPIC_API_KEY"] == "dummy-key"
open(os.environ["RUNNER_TEMP"] + "/sent", "a").write(sheet)
rule = "Give requests.get a timeout." if "Review:" in sheet else "Close each file that you open."
lesson = {"evidence": re.findall(r"(?m)^\[(e\w+)\]", sheet), "rule": rule}
print(json.dumps({"structured_output": {"lessons": [lesson]}}))
"""


def test_the_weekly_workflow_proposes_the_weeks_lessons(github, project, tmp_path, monkeypatch):
    kb("init", "--github", "--kb-url", "https://git.example.com/kb.git")
    for day, subject in [("2020-01-01", "Fix an old crash"), ("2026-11-09", "Fix a leaked file")]:
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T09:00:00Z")
        (project / "app.py").write_text(f"print({day!r})\n")
        git(project, "commit", "-am", subject)
    add_pull(github, comment(1, TIMEOUT), day="2026-11-09")
    add_pull(github, comment(2, "An old comment"), day="2026-11-01")
    git(tmp_path, "init", "--bare", "remote.git")
    git(project, "remote", "set-url", "origin", tmp_path / "remote.git")
    (tmp_path / "github/hosts.yml").unlink()
    (tmp_path / "github/bin/claude").write_text(CLIENT)
    (tmp_path / "github/bin/claude").chmod(0o755)
    jobs = yaml.safe_load((project / ".github/workflows/kb-upkeep.yml").read_text())["jobs"]
    scripts = {step.get("name"): step.get("run") for job in jobs.values() for step in job["steps"]}
    env = os.environ | {"BASE": "main", "BRANCH": "kb-upkeep/7", "RUNNER_TEMP": str(tmp_path)}
    env |= {"CLIENT": "claude-code", "KEY": "dummy-key", "SINCE": "2026-11-08", "SUBJECT": "Upkeep"}
    env |= {"GITHUB_SERVER_URL": f"https://{HOST}", "GITHUB_REPOSITORY": "acme/shop"}
    env |= {"GH_ENTERPRISE_TOKEN": "dummy", "MOST_WORKSHEETS": "5"}

    learn = scripts["Learn from the week's fixes and reviews"]
    subprocess.run(["bash", "-ec", learn], env=env, check=True)
    propose = f'gh() {{ echo "$@"; }}\n{scripts["Open a pull request with the lessons"]}'
    said = subprocess.check_output(["bash", "-ec", propose], env=env, text=True)

    sent = (tmp_path / "sent").read_text()
    assert "Fix a leaked file" in sent and TIMEOUT in sent
    assert "old crash" not in sent and "old comment" not in sent
    assert "pr create --base main --head kb-lessons/7" in said
    assert "Close each file" in (tmp_path / "upkeep/lessons.md").read_text()
    assert "requests.get a timeout" in git(tmp_path / "remote.git", "log", "-p", "kb-lessons/7")

    git(project, "switch", "--quiet", "main")
    git(project, "branch", "--delete", "--force", "kb-lessons")
    (tmp_path / "upkeep/lessons.bundle").unlink()
    subprocess.run(["bash", "-ec", learn], env=env | {"SINCE": "2030-01-01"}, check=True)
    assert (tmp_path / "sent").read_text() == sent  # a quiet week calls no model
    assert not (tmp_path / "upkeep/lessons.bundle").exists()
