"""Running kb and git as a user would, in a home folder of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

KB = [sys.executable, "-m", "kb"]


class User:
    def __init__(self, home: Path, **variables: str) -> None:
        home.mkdir(parents=True, exist_ok=True)
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("KB_", "GIT_", "XDG_"))
        }
        self.home = home
        self.env = inherited | {"HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", **variables}

    def run(self, *command: object, cwd: Path | None = None) -> str:
        done = subprocess.run(
            list(map(str, command)),
            cwd=cwd or self.home,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"{command} exited {done.returncode}: {done.stdout}{done.stderr}")
        return done.stdout.strip()

    def git(self, *arguments: object, cwd: Path | None = None) -> str:
        return self.run("git", *arguments, cwd=cwd)

    def kb(self, *arguments: object, cwd: Path | None = None):
        """What a command prints with --json."""
        return json.loads(self.run(*KB, *arguments, "--json", cwd=cwd))
