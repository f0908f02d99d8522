"""`learn: auto`, in a fleet whose machines are thrown away."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.agent import Agent
from tests.support import git, ids, kb, make_store, run_kb, show

ERROR = "sed: illegal option -- r"


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Moves to a new machine with a fresh clone, and returns how to run kb there."""
    team = make_store(tmp_path / "team")
    with (team / "kb.yaml").open("a") as settings:
        settings.write("learn: auto\n")
    git(team, "commit", "-am", "Learn")
    git(tmp_path, "clone", "--bare", team, "team.git")
    git(tmp_path, "init", "shop")

    def new(name):
        clone = tmp_path / name / "shop"
        git(tmp_path, "clone", "shop", clone)
        monkeypatch.setenv("HOME", str(clone.parent))
        monkeypatch.chdir(clone)
        kb("store", "add", "team", tmp_path / "team.git", "--default")
        return {"cwd": clone, "env": {"HOME": str(clone.parent)}}

    return new


def stumble(session):
    Agent(session).fails(f"sed -r s/a/b/ {session}.txt", ERROR)
    Agent(session).passes(f"sed -E s/a/b/ {session}.txt")


def test_one_session_makes_no_entry_until_another_machine_confirms_it(machine, tmp_path):
    machine("first")
    stumble("one")
    kb("sync")
    assert ids("list") == []
    assert "sed -" not in git(tmp_path / "team.git", "log", "-p")
    machine("second")
    stumble("two")
    assert "Learnt sed-workaround" in kb("sync").err
    machine("third")
    (id_,) = ids("list")
    assert (show(id_)["xN"], show(id_)["needs_review"]) == (2, True)
    assert "`sed -r` fails here" in Agent("three").starts()
    stumble("three")
    kb("sync")
    assert (ids("list"), show(id_)["xN"]) == ([id_], 3)
    kb("check", "--store", "team")


# Twenty at once starve any other test's hooks, so .ci/run runs that case alone.
@pytest.mark.parametrize(
    "agents",
    [pytest.param(4, marks=pytest.mark.slow), pytest.param(20, marks=pytest.mark.external)],
)
def test_agents_that_learn_at_once_end_with_one_entry_and_an_exact_count(agents, machine):
    places, sessions = [], 0
    for number in range(agents):
        places.append(machine(f"agent{number}"))
        for session in range(1 + number % 2):
            stumble(f"s{number}-{session}")
            sessions += 1
    with ThreadPoolExecutor(agents) as pool:
        list(pool.map(lambda place: run_kb("sync", **place), places))
    machine("reader")
    (id_,) = ids("list")
    assert show(id_)["xN"] == sessions


def test_without_the_setting_a_sync_learns_nothing(project):
    stumble("one"), stumble("two")
    kb("sync")
    assert ids("list") == []


def twice(failed, error, worked):
    for session in ("one", "two"):
        Agent(session).fails(failed, error)
        Agent(session).passes(worked)


def test_a_workaround_for_an_untracked_script_stays_on_the_machine(machine, tmp_path):
    machine("first")
    script = "~/private/dismiss-jane-roe.sh"
    twice(script, "error: missing option --yes", f"{script} --yes")
    kb("sync")
    assert ids("list") == []
    assert "jane" not in git(tmp_path / "team.git", "log", "-p")


def test_a_teammate_can_use_what_was_learnt_though_its_values_stayed_behind(machine, tmp_path):
    machine("first")
    line, error = "ship deploy tangerine -t marmalade", "error: unknown option '--confirm'"
    twice(f"{line} --confirm", f"sent to Ingrid\n{error}", f"{line} --yes")
    kb("sync")
    pushed = git(tmp_path / "team.git", "log", "-p")
    assert not [word for word in ("tangerine", "marmalade", "Ingrid") if word in pushed]
    machine("second")
    assert "`ship deploy … -t … --yes`" in Agent("three").tries("ship deploy shop --confirm")
    assert "This error is known" in Agent("four").fails("ship deploy --confirm", error)


def test_a_remedy_that_is_all_in_its_values_waits_for_a_reader(machine):
    machine("first")
    twice("render a.md --with xetex", "error: unknown engine 'xetex'", "render a.md --with pdftex")
    kb("sync")
    assert ids("list") == []
    assert "--with pdftex" in kb("learn").out


def test_errors_that_differ_only_in_what_is_hidden_stay_two(machine):
    machine("first")
    for tool, module in (("lint", "tangerine"), ("seed", "marmalade")):
        error = f"ModuleNotFoundError: No module named '{module}'"
        twice(f"python -m {tool}.main", error, f"uv run python -m {tool}.main")
    kb("sync")
    assert len(ids("list")) == 2


def test_a_workaround_whose_entry_was_reworded_is_counted_and_not_learnt_again(machine):
    error = "ModuleNotFoundError: No module named 'tangerine'"
    stumbling = ("python -m lint.main", error, "uv run python -m lint.main")
    machine("first")
    twice(*stumbling)
    kb("sync")
    (id_,) = ids("list")
    kb("edit", id_, "--title", "The linter needs its venv", "--rule", "Start it through uv")
    kb("sync")
    machine("second")
    twice(*stumbling)
    kb("sync")
    assert ids("list") == [id_]
