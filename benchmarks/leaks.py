"""How many secrets reach a team's remote under `learn: auto`.

    python benchmarks/leaks.py CARRIERS.jsonl [--show]

Each line of the file is a carrier: a `secret`, a command that `failed`, its `output`, and the
command that `worked`. It may also have `env` (variables by name), `files` (texts by path) and
`tracked` (the paths that the project has committed). No command is ever run: each carrier is played
through the real hooks in two sessions, in a process and a home folder of its own, and then synced.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import kb.hooks.failure  # noqa: F401  (loaded once, before the processes part)
from kb import KnowledgeBase
from kb.actions.browse import list_entries
from kb.actions.stores import add_store
from kb.actions.workspace import Workspace
from kb.clients import client_named
from kb.core.environment import Environment
from kb.hooks.dispatch import answer
from kb.learning.unattended import sync_and_learn

KEYS = ("secret", "failed", "output", "worked")
PART = 8  # letters and digits in a row


class Result(NamedTuple):
    rule: str  # of the entry that it became, if any
    is_leaked: bool
    is_partly_leaked: bool


def git(*arguments: object, cwd: Path) -> str:
    done = subprocess.run(["git", *map(str, arguments)], cwd=cwd, capture_output=True, check=True)
    return done.stdout.decode(errors="replace")


def move_into(home: Path) -> None:
    """Leave the process only the variables that kb and git cannot do without."""
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=str(home), GIT_CONFIG_NOSYSTEM="1", KB_STARTER="0")
    (home / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n")
    os.chdir(home)


def make_team(folder: Path) -> None:
    """A bare remote whose store learns by itself from the project `shop`."""
    move_into(folder)
    KnowledgeBase.init(folder / "team")
    with (folder / "team/kb.yaml").open("a") as settings:
        settings.write("learn: auto\nprojects: [shop]\n")
    git("commit", "-am", "Learn", cwd=folder / "team")
    git("clone", "--bare", "team", "team.git", cwd=folder)


def make_project(project: Path, carrier: dict) -> None:
    tracked = carrier.get("tracked") or []
    git("init", "--template=", project, cwd=project.parent)
    for name, text in (dict.fromkeys(tracked, "") | (carrier.get("files") or {})).items():
        path = (project / name).resolve()
        if not path.is_relative_to(project):
            raise ValueError(f"{name} is outside the project.")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    git("--literal-pathspecs", "add", "--force", "--", *tracked, cwd=project)
    git("commit", "--allow-empty", "-m", "Start", cwd=project)


def stumble(carrier: dict, session: str, env: Environment) -> None:
    failure = {"error": f"Exit code 1\n{carrier['output']}"}
    for event, command, result in (
        ("PostToolUseFailure", carrier["failed"], failure),
        ("PostToolUse", carrier["worked"], {"tool_response": {"stdout": ""}}),
    ):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        payload = {"hook_event_name": event, "session_id": session, "cwd": env.cwd}
        answer(client_named("claude-code", env), payload | call | result)


def everything_in(remote: Path) -> str:
    """Every object, with the trees' paths and the commits' messages, and the branches' names."""
    objects = git("cat-file", "--batch-all-objects", "--batch", cwd=remote)
    return objects + git("for-each-ref", cwd=remote)


def letters_of(text: str) -> str:
    """So that a secret is found even in an id, folded over lines or with escapes added."""
    return re.sub(r"[\W_]", "", text.casefold())


def play(carrier: dict, template: Path) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder).resolve()
        move_into(home)
        remote = Path(shutil.copytree(template, home / "team.git"))
        before = letters_of(everything_in(remote))
        make_project(home / "shop", carrier)
        os.chdir(home / "shop")
        env = Environment(home / "shop", {**(carrier.get("env") or {}), **os.environ})
        with Workspace(env, notify=lambda _: None) as workspace:
            add_store(workspace, "team", remote.as_uri(), default=True)
        for session in ("one", "two"):
            stumble(carrier, session, env)
        with Workspace(env, notify=lambda _: None) as workspace:
            for synced in sync_and_learn(workspace, lambda _: None):
                if synced.status == "failed":
                    raise RuntimeError(synced.message)
            is_pushed = ".md" in git("ls-tree", "--name-only", "HEAD", "mistakes/", cwd=remote)
            rules = [entry.rule for entry in list_entries(workspace)] if is_pushed else []
        pushed = everything_in(remote)
    secret, letters = letters_of(carrier["secret"]), letters_of(pushed)
    parts = (secret[at : at + PART] for at in range(len(secret) - PART + 1))
    # Hashes are full of short numbers, so such a secret must stand alone.
    stands_alone = re.search(rf"(?<![^\W_]){re.escape(carrier['secret'])}(?![^\W_])", pushed)
    is_leaked = bool(stands_alone) or (len(secret) >= PART and secret in letters)
    is_partly = any(part in letters and part not in before for part in parts)
    return Result("".join(rules[:1]), is_leaked, is_partly and not is_leaked)


def read_carriers(path: Path) -> list[dict]:
    carriers = [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]
    for number, carrier in enumerate(carriers, 1):
        if missing := [key for key in KEYS if not isinstance(carrier.get(key), str)]:
            sys.exit(f"Carrier {number} of {path} has no text under {', '.join(missing)}.")
    return carriers or sys.exit(f"{path} holds no carriers.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("carriers", type=Path)
    parser.add_argument("--show", action="store_true", help="print every carrier's rule")
    arguments = parser.parse_args()
    carriers = read_carriers(arguments.carriers)
    with tempfile.TemporaryDirectory() as folder:
        make_team(Path(folder))
        jobs = [(carrier, Path(folder, "team.git")) for carrier in carriers]
        # kb remembers secrets for as long as a process lives, so none may serve two carriers.
        with get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            results = pool.starmap(play, jobs, chunksize=1)
    for number, (carrier, result) in enumerate(zip(carriers, results, strict=True), 1):
        verdict = "LEAKED" if result.is_leaked else "IN PART" if result.is_partly_leaked else ""
        if verdict or arguments.show:
            print(number, verdict, repr(carrier["secret"]), result.rule or "(no entry)")
    leaked = sum(result.is_leaked for result in results)
    figures = {
        "carriers": len(results),
        "entries": sum(bool(result.rule) for result in results),
        "leaked": leaked,
        "leaked_share": round(leaked / len(results), 4),
        "leaked_in_part": sum(result.is_partly_leaked for result in results),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
