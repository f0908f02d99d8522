"""A week in a repository with a commit hook, two worktrees and a pull request."""

import contextlib

import pytest

from tests.agent import NO_PRICE, Agent
from tests.support import capture, git, is_clean, kb, require_conventional_commits, show


def work(tree, subject):
    with open(tree / f"{tree.name}.py", "a") as file:
        file.write(f"# {subject}\n")
    git(tree, "add", f"{tree.name}.py")
    git(tree, "commit", "-m", subject)


@pytest.mark.slow
def test_the_log_holds_the_teams_work_and_its_lessons_and_nothing_else(tmp_path, clock):
    shop, cart, export = (tmp_path / name for name in ("shop", "cart", "export"))
    git(tmp_path, "init", "--bare", "-b", "main", "remote.git")
    git(tmp_path, "clone", "remote.git", shop)
    require_conventional_commits(shop)
    work(shop, "feat(shop): open the shop")
    clock("2030-01-07")
    kb("init", cwd=shop)
    prices = capture("No prices", "--error", NO_PRICE, "--fix", "Seed them", cwd=shop)
    git(shop, "push", "origin", "main")
    for tree in (cart, export):
        git(shop, "worktree", "add", "-b", tree.name, tree)
    reset = capture("Reset staging", "--severity", "critical", "--guard", "make reset", cwd=cart)

    for day in ("08", "09", "10"):
        clock(f"2030-01-{day}")
        for tree in (cart, export):
            with contextlib.chdir(tree):
                agent = Agent(f"{tree.name} {day}")
                agent.starts()
                assert reset in agent.tries("make reset") and agent.denied
                assert "Seed them" in agent.fails("pytest", NO_PRICE)
                kb("done", f"work on the {tree.name}")
            work(tree, f"feat({tree.name}): the work of day {day}")

    clock("2030-01-11")
    kb("sync", cwd=cart)
    git(cart, "push", "origin", "cart")
    git(shop, "merge", "--squash", "origin/cart")
    git(shop, "commit", "-m", "feat(cart): add the cart (#1)")
    git(shop, "worktree", "remove", cart)
    git(export, "rebase", "main")
    accents = capture("Lost accents", cwd=export)
    git(shop, "merge", "--ff-only", "export")
    git(shop, "push", "origin", "main")

    assert git(shop, "log", "--reverse", "--format=%s", "origin/main").splitlines() == [
        "feat(shop): open the shop",
        "chore(kb): init",
        f"chore(kb): capture {prices}",
        "feat(cart): add the cart (#1)",
        *(f"feat(export): the work of day {day}" for day in ("08", "09", "10")),
        f"chore(kb): capture {accents}",
    ]
    git(tmp_path, "clone", "remote.git", "fresh")
    assert [show(id_, tmp_path / "fresh")["xN"] for id_ in (prices, reset)] == [7, 7]
    assert is_clean(shop) and is_clean(export)
    kb("check", "--strict", cwd=shop)
