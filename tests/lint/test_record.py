"""The record of a lint's findings, and what the statistics, the sweep and the brief make of it."""

import json
import shlex
from pathlib import Path

import pytest

from kb.actions.workspace import Workspace
from kb.core.environment import Environment
from kb.core.lints import key_of
from kb.hooks.record import note_finding
from kb.store.catalog.reader import checks_in_reach
from kb.store.format.usage import forget_usage
from tests.agent import Agent
from tests.support import capture, git, is_clean, kb, show, write_entry

ERROR = {"files": ["*.py"], "regex": r"yaml\.load\(", "fires_on": ["yaml.load(f)"]}
QUESTION = {"files": ["*.py"], "regex": r"\beval\(", "ask": "Can a user's text reach this?"}


def lesson(project, id_, *lints, proved=False, **fields):
    keys = [key_of(lint) for lint in lints if proved]
    fields = {"rule": f"Mind the {id_}", "lint": lints, "proved_lints": keys, **fields}
    text = "\n".join(f"{key}: {json.dumps(value)}" for key, value in fields.items())
    write_entry(project / ".kb", id_, text)


def note(id_, session="one", **outcomes):
    with Workspace(Environment()) as workspace:
        stores, catalogs = workspace.stores, workspace.catalogs()
        [check] = [each for each in checks_in_reach(stores, catalogs) if each.id == id_]
        for outcome, times in outcomes.items():
            for _ in range(times):
                note_finding(check, outcome, session, stores, catalogs)


def stats(*options):
    return kb("stats", "--json", *options).json


def records(*options):
    return {r["id"]: (r["mended"], r["ignored"], r["left"]) for r in stats(*options)["lints"]}


def swept(kind):
    return {f["ids"][0]: f for f in kb("sweep", "--json").json["findings"] if f["kind"] == kind}


def run(finding):
    kb(*shlex.split(finding["command"])[1:])


def test_only_an_error_that_was_left_is_an_occurrence(project):
    lesson(project, "yaml", ERROR)
    lesson(project, "eval", QUESTION)
    git(project, "add", "-A"), git(project, "commit", "-m", "Lessons")
    note("yaml", mended=2, ignored=1)
    note("eval", mended=1, left=3)
    assert (show("yaml")["xN"], show("eval")["xN"]) == (1, 1)
    note("yaml", left=2)
    assert show("yaml")["xN"] == 2 and is_clean(project)
    assert records() == {"yaml": (2, 1, 2), "eval": (1, 0, 3)}
    paid = stats()["payoff"]
    assert (paid["repeats_caught"], paid["repeats_mended"]) == (4, 2)  # one was a false alarm
    assert (paid["questions_mended"], paid["fixes_recalled"]) == (1, 0)
    assert "2 mended, 1 ignored, 2 left" in kb("stats").out
    assert "<dt>Repeats caught</dt>\n    <dd><b>4</b>" in kb("report", "-o", "-").out


def test_a_repeat_that_an_agent_mends_is_counted_as_caught(project, agent):
    lesson(project, "yaml", ERROR)
    agent.starts()
    agent.is_asked("Read the settings")
    for text in ("yaml.load(f)\n", "yaml.safe_load(f)\n"):
        agent.edits("app.py", event="PreToolUse")
        (project / "app.py").write_text(text)
        agent.edits("app.py")
    agent.send("Stop")
    assert (stats()["payoff"]["repeats_caught"], stats()["occurrences"]) == (1, 1)


def test_the_record_reaches_other_clones_and_follows_a_merge(project, tmp_path, clock):
    lesson(project, "yaml", ERROR)
    lesson(project, "kept", ERROR)
    for day, id_ in (("2026-03-01", "yaml"), ("2026-03-20", "kept")):
        clock(day)
        note(id_, mended=2)
    kb("merge", "kept", "yaml")
    git(tmp_path, "clone", project, "second")
    assert kb("stats", "--json", cwd=tmp_path / "second").json["lints"][0]["mended"] == 4
    assert records("--since", "7d") == {"kept": (2, 0, 0)}
    assert stats("--project", "shop")["payoff"]["repeats_caught"] is None


def test_a_purged_entry_leaves_the_queue(project):
    lesson(project, "yaml", ERROR)
    note("yaml", mended=1)
    kb("preflight", "Mind the yaml")
    with Workspace(Environment()) as workspace:
        store = workspace.stores.destination()
    queue = Path(store.usage_dir)
    assert "".join(map(Path.read_text, queue.iterdir())).count('yaml"') == 3
    forget_usage(store, ["yaml"])
    assert "yaml" not in "".join(map(Path.read_text, queue.iterdir()))


def test_disuse_never_turns_a_lint_off(project, clock):
    clock("2026-01-01")
    for id_, lints in {"busy": [ERROR], "quiet": [QUESTION], "plain": []}.items():
        lesson(project, id_, *lints, severity="low", last_seen="2026-01-01")
    capture("Anything")  # commits them
    clock("2027-12-01")
    note("busy", mended=1)
    assert {"quiet", "plain", "busy"} & swept("low_stale").keys() == {"plain"}
    assert {"quiet", "busy"} & set(kb("graduate", "--json").json["ids"]) == {"quiet"}
    assert records().keys() == {"busy", "quiet"}
    note("quiet", left=1)  # fails unless the lint is still in reach


def test_an_ignored_error_becomes_a_question_with_a_fresh_record(project):
    lesson(project, "noisy", ERROR, proved=True)
    lesson(project, "useful", ERROR)
    note("noisy", ignored=5, left=1)
    note("useful", ignored=3, mended=3)
    [(id_, finding)] = swept("lint_ignored").items()
    assert id_ == "noisy" and "5 of 6" in finding["message"]
    run(finding)
    [lint] = show("noisy")["lint"]
    assert lint["regex"] == ERROR["regex"] and "Mind the noisy" in lint["ask"]
    assert not swept("lint_ignored") and not swept("lint_idle")


def test_a_question_that_changes_nothing_is_dropped(project):
    for id_, mended, left in (("idle", 0, 5), ("young", 0, 4), ("useful", 1, 9)):
        lesson(project, id_, QUESTION)
        note(id_, mended=mended, left=left)
    [finding] = swept("lint_idle").values()
    run(finding)
    assert records().keys() == {"young", "useful"}


def test_a_lint_follows_its_files_or_goes_with_them(project):
    (project / "old.toml").write_text("a = 1\n")
    git(project, "add", "-A"), git(project, "commit", "-m", "Settings")
    git(project, "mv", "old.toml", "new.toml"), git(project, "commit", "-m", "Rename")
    lesson(project, "moved", {"files": ["old.toml"], "regex": "debug"}, status="graduated")
    lesson(project, "needy", {"files": ["app.py"], "needs": ["old.toml"]})
    lesson(project, "gone", ERROR | {"files": ["lib/*.py"]})
    lesson(project, "partly", ERROR | {"files": ["*.py", "*.pyi"]})
    lesson(project, "broken", {"files": 3})
    findings = swept("lint_files_gone")
    assert findings.keys() == {"moved", "needy", "gone"}
    for finding in findings.values():
        run(finding)
    assert show("moved")["lint"][0]["files"] == show("needy")["lint"][0]["needs"] == ["new.toml"]
    assert not show("gone").get("lint") and not swept("lint_files_gone")


def test_automate_next_offers_a_lint_until_one_is_proved(project):
    lesson(project, "unproved", ERROR, xN=3)
    lesson(project, "proved", ERROR, proved=True, xN=3)
    lesson(project, "asks", QUESTION, proved=True, xN=2)
    rows = stats()["automate_next"]
    assert [row["id"] for row in rows] == list(swept("unprevented")) == ["unproved", "asks"]
    assert rows[0]["command"] in kb("stats").out
    for text in ("os.system(yaml.load(f))\n", "run(parse(f))\n"):
        (project / "app.py").write_text(text)
        git(project, "commit", "-m", "Run it", "app.py")
    fix = git(project, "rev-parse", "HEAD")
    for row in rows:
        for blank, value in {"GLOB": "*.py", "PATTERN": "os.system($X)", "COMMIT": fix}.items():
            row["command"] = row["command"].replace(blank, value)
        run(row)
    assert stats()["automate_next"] == [] and len(show("unproved")["lint"]) == 1


def test_the_sweep_says_what_a_lesson_has_and_what_would_fit(project):
    lesson(project, "asks", QUESTION, xN=2, rule="Never hand a user's text to eval")
    assert "weak rule" not in kb("sweep").out
    lesson(project, "unproved", ERROR, xN=2)
    lesson(project, "failed", error="fatal: the remote hung up", xN=2)
    lesson(project, "coded", error="KeyError: 'price'", files=["app.py"], xN=2)
    found = {each["ids"][0]: each for each in kb("sweep", "--json").json["findings"]}
    assert "its lint only asks" in found["asks"]["message"]
    assert "its lint is not proved" in found["unproved"]["message"]
    assert '"match": {"pattern": "PATTERN"}' in found["coded"]["command"]
    assert found["failed"]["command"] == "kb edit failed --guard COMMAND"
    kb("edit", "failed", "--guard", "git push --mirror")
    assert "failed" not in swept("unprevented")


@pytest.mark.parametrize(("budget", "briefed"), [(2, {"yaml", "tabs"}), (1, {"tabs"})])
def test_a_proved_lesson_is_the_first_to_leave_the_brief(project, agent, budget, briefed):
    (project / ".kb/kb.yaml").write_text(f"format: 1\nhot_list_budget: {budget}\n")
    lesson(project, "yaml", ERROR, proved=True, severity="high", xN=9)
    lesson(project, "tabs")
    brief = agent.starts()
    assert {id_ for id_ in ("yaml", "tabs") if f"Mind the {id_}" in brief} == briefed
    assert "over the budget" not in brief and not swept("over_budget")
    assert "Mind the yaml" in brief + agent.is_asked("Load the yaml settings at start-up")


def test_hooks_count_what_they_say(project):
    capture("Lost commits", "--rule", "Never force-push", "--guard", "git push --force")
    said = ""
    for agent in (Agent("one"), Agent("two")):
        said += agent.send("SessionStart", source="startup") + agent.tries("git push --force")
        assert agent.tries("ls") == ""
    paid = stats()["payoff"]
    assert (paid["sessions"], paid["characters"]) == (2, len(said))
    assert paid["characters_per_session"] == round(len(said) / 2)
