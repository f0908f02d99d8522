"""The package's version. pip upgrades only when that changes, so every commit gets its own."""

import os
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parent


def version(root: Path = ROOT) -> str:
    """The release and the commit's time in UTC, such as 0.2.0.post20261231093000."""
    source = (root / "kb/core/__init__.py").read_text("utf-8")
    release = re.findall(r'__version__ = "(.+?)"', source)[0]
    if not (root / ".git").exists():  # an archive of the source
        return str(release)
    time = "--date=format-local:%Y%m%d%H%M%S"
    log = ["git", "log", "-1", "--no-show-signature", "--format=%cd", time]
    made = subprocess.check_output(log, cwd=root, env={**os.environ, "TZ": "UTC0"}, text=True)
    return f"{release}.post{made.strip()}"
