"""What is left of a command and its error when nobody reads them before they are committed."""

import json
import os
import subprocess
import sys

import pytest

from kb.learning.proposals import Allowed
from tests.support import ROOT

PATHS, SCRIPTS = ["apps/web/cart.ts", "bin/export"], ["storybook"]


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("uv run pytest apps/web -q --no-header 2>&1 | tail", None),
        ("cast block-number --json && pnpm storybook; ./bin/export ./cart.ts", None),
        ("CI=true terraform plan -auto-approve -refresh=false > /dev/null", None),
        ("vercel deploy -t abc123 --scope=acme --yes", "vercel deploy -t … --scope=… --yes"),
        ("unlock tangerine", "unlock …"),
        ("unlock open-secret-window", "unlock …"),
        ("unlock quiet river stone --now", "unlock … --now"),
        ("unlock --with master", "unlock --with …"),
        ("echo master | unlock 'open window'", "echo … | unlock '…'"),
        ("7z x -ptangerine notes.7z", "7z x -p…"),
        ("unlock -k tan;gerine&more", "unlock -k …"),
        ("npx --key tangerine unlock", "npx --key … unlock"),
        ("KEY=tangerine make seed PORT=8080 QUJDREVG==", "KEY=… make seed PORT=…"),
        ("/home/ann/clients/run-report letter.md # for Jane", "…/run-report …"),
        ("psql -q <<'SQL'\ntangerine\nSQL\nmake seed", "psql -q …; make seed"),
        ("psql -q <<SQL\ntangerine", "psql -q …"),
    ],
)
def test_a_command(line, left):
    assert Allowed([line], PATHS, SCRIPTS).command(line) == (left or line)


@pytest.mark.parametrize(
    ("error", "left"),
    [
        ("unlock: unrecognized option '--quick'", None),
        ("apps/web/cart.ts:3: TypeError: can't read a property (ENOENT)", None),
        ("error: the key master was refused", "error: the key … was refused"),
        ("error: 'open tangerine window' is not valid", "error: '…' is not valid"),
        ("error: user:4821 was refused", "error: … was refused"),
        ("error: open-secret-window has expired", "error: … has expired"),
        ("HTTP 409: Ingrid Halvorsen, 555 123 4567, at 10.1.2.3", "HTTP 409: …, …, at …"),
    ],
)
def test_an_error(error, left):
    assert Allowed(["unlock --quick --key master"], PATHS, []).error(error) == (left or error)


def test_a_word_of_a_passphrase_is_no_program():
    lines = ["KEY=quiet river stone unlock", "KEY='quiet river stone' unlock"]
    allowed = Allowed(lines, [], [])
    assert list(map(allowed.command, lines)) == ["KEY=… unlock", "KEY='…' unlock"]
    assert allowed.error("bash: river: command not found") == "bash: …: command not found"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the benchmark forks")
def test_the_benchmark_tells_a_secret_that_was_pushed_from_one_that_was_not(tmp_path):
    carrier = {
        "failed": "unlock tangerine vault.txt --quick",
        "output": "error: unknown flag: --quick",
        "worked": "unlock tangerine vault.txt --fast",
        "tracked": ["vault.txt"],
    }
    rows = (json.dumps(carrier | {"secret": secret}) for secret in ("tangerine", "vault.txt"))
    (tmp_path / "carriers.jsonl").write_text("\n".join(rows))
    line = [sys.executable, ROOT / "benchmarks/leaks.py", tmp_path / "carriers.jsonl"]
    *named, figures = subprocess.check_output(line, text=True).splitlines()
    assert [row.split()[:2] for row in named] == [["2", "LEAKED"]]
    assert json.loads(figures)["entries"] == 2
