"""Three clones against a model. benchmarks/machine.py has both; benchmarks/model.py runs long."""

import pytest

from benchmarks.machine import Fault, Machine, run_seed

pytestmark = pytest.mark.slow

STEPS = 60
# Between them, these land by merge, squash and rebase, and meet every mishap in every mode.
RUNS = [
    ("direct", 3, {"pull", "push", "undo", "archive", "fire", "reword", "discard", "meddle"}),
    ("review", 2, {"land by rebase", "land by squash", "undo", "archive", "discard", "fetch"}),
    ("review", 5, {"land by merge", "land by squash", "fire", "bump", "tag", "meddle"}),
    ("mixed", 2, {"pull", "land", "fire", "meddle"}),
    ("mixed", 20, {"pull", "land", "archive", "reword", "discard"}),
]


@pytest.mark.parametrize(("mode", "seed", "actions"), RUNS)
def test_nothing_is_lost_counts_are_exact_and_clones_converge(tmp_path, mode, seed, actions):
    done = run_seed(tmp_path, mode, seed, STEPS)
    assert done.keys() >= actions | {"capture", "sync", "refused_sync", "sync after a purge"}


def test_a_lost_capture_is_reported_with_the_seed_and_the_steps(tmp_path, monkeypatch):
    capture = Machine.capture

    def capture_and_lose_it(machine, clone, pick):
        outcome = capture(machine, clone, pick)
        clone.in_store("reset", "--hard", "HEAD^")
        return outcome

    monkeypatch.setattr(Machine, "capture", capture_and_lose_it)
    with pytest.raises(Fault, match=r"(?s) lost .*: capture '.*--mode direct --seed 15 "):
        run_seed(tmp_path, "direct", 15, STEPS)
