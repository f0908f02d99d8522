import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kb.core import guards
from kb.core.errors import InvalidData
from kb.core.guard_format import clean_guard
from kb.core.guards import (
    Call,
    action_of,
    anchor,
    failed_examples,
    fires,
    needed_texts,
    probes,
)

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


def stops(raw, call):
    """Whether the guard fires; if so, a lookup by anchor must also have found it."""
    guard = clean_guard(raw)
    call = Call(command=call) if isinstance(call, str) else call
    fired = fires(guard, call)
    assert not fired or anchor(guard) in probes(call)
    assert not fired or any(text in call.all_text for text in needed_texts(guard))
    return fired


@pytest.mark.parametrize(
    ("guard", "line", "expected"),
    [
        ("git push --force", "cd api && git push origin main --force", True),
        ("git push --force", "/usr/bin/git -C api push '--force'", True),
        ("git push --force", "sudo env A=1 bash -c 'echo $(git push --force)'", True),
        ("git push --force", "git push --force-with-lease", False),
        ("git push --force", "git commit -m 'no git push --force'", False),
        ("git push --force", "echo git push --force", False),
        ("git push --force", "git push && rm --force x", False),
        ("git push --force", "git --force push", False),
        ("git push --force", "cat <<EOF\ngit push --force\nEOF", False),
        ("git push --force", "ls # git push --force", False),
        ("{npm,pnpm} {link,publish}", "pnpm publish", True),
        ("git {reset --hard,push --force}", "git push -f", True),
        ("git {reset --hard,push --force}", "git reset --soft", False),
        ("git reset HEAD@{1}", "git reset HEAD@{1}", True),
        ("sudo pip install", "sudo -H pip install x", True),
        ("sudo pip install", "pip install x", False),
        ("pip install", "python3 -m pip install x", True),
        ("rm -rf", "rm -fr x", True),
        ("rm -rf", "rm -r -f x", True),
        ("rm -r -f", "rm -rfv x", True),
        ("rm -rf", "rm -r x", False),
        ("find -d", "find . -delete", False),
        ("kubectl delete --namespace", "kubectl delete pod --namespace=prod", True),
        ("fly deploy *prod*", "fly deploy -a shop-production", True),
        ("fly deploy *prod*", "fly deploy -a staging", False),
        ("python3.* setup.py", "python3.12 setup.py install", True),
        ("DEBUG=1 make", "DEBUG=1 make all", True),
    ],
)
def test_command_guards(guard, line, expected):
    assert stops(guard, line) is expected


# For each guard: the lines that it fires on, and those that it leaves alone.
SPELLINGS = {
    "prisma migrate reset": (
        [
            *("npx -y prisma@latest migrate reset", "pnpm prisma migrate reset"),
            *("pnpm --filter api exec prisma migrate reset", "pnpm dlx prisma@6 migrate reset"),
            *("yarn workspace api prisma migrate reset", "npm exec -w api -- prisma migrate reset"),
            *("bun x prisma migrate reset", "dotenv -e .env -- npx prisma migrate reset"),
            "docker compose -f dev.yml exec -T -e A=1 web npx prisma migrate reset",
            "docker-compose run --rm web sh -c 'cd api && yarn prisma migrate reset'",
            "kubectl -n prod exec -it api -c app -- prisma migrate reset",
            "ssh -p 22 box 'cd api; pnpm prisma migrate reset'",
            "docker exec -i web bash <<EOF\nprisma migrate reset\nEOF",
        ],
        [
            *("pnpm add prisma migrate reset", "docker exec web echo prisma migrate reset"),
            *("docker exec prisma migrate reset", "npm run prisma migrate status"),
            *("ssh box grep 'prisma migrate reset' log", "kubectl logs -- prisma migrate reset"),
            *("bash notes.sh <<EOF\nprisma migrate reset\nEOF", "prisma reset migrate"),
        ],
    ),
    "npx prisma migrate reset": (["npx prisma@6 migrate reset"], ["pnpm prisma migrate reset"]),
    "pip install": (
        ["python3.12 -m pip install x", ".venv/bin/python -I -m pip install x", "pip3 install x"],
        ["pip help install", "pipx install x", "uv pip install x", "python -c pip install"],
    ),
    "pytest": (
        ["uv --directory api run --env-file .env pytest", "pdm run pytest"],
        ["uv add pytest"],
    ),
    "python manage.py flush": (
        ["python3 manage.py flush", "python ./manage.py flush", "python3.12 api/manage.py flush"],
        ["python3 manage.py check", "python3 old_manage.py flush"],
    ),
    "manage.py flush": (["uv run python manage.py flush"], ["python lint.py manage.py flush"]),
    "test": (["test -f x"], ["bun run test", "pnpm test", "yarn"]),
    "jest": (["yarn run jest", "bun run jest"], ["yarn add jest"]),
    "python": (["python x.py"], ["python3 x.py"]),
    "python3.8 -m venv": (["python3.8 -m venv v"], ["python3.12 -m venv v", "python -m venv v"]),
    "rm -rf": (
        [
            *("rm -r x -f", "rm -Rf x", "rm --force --recursive x", "rm -rfvi x"),
            r"find . -exec ls {} \; -execdir rm -rf {} +",
            "ls | xargs --max-args 1 rm -rf",
        ],
        ["rm -r -- -x --force", "pnpm rm -rf x", r"find . -exec rm {} \; -exec ls -rf {} +"],
    ),
    "rm -rf build": (["rm ./build/ -fr"], ["rm -fr builds", "rm -f build"]),
    "rm -rf /": (["rm / -rf"], ["rm -rf ./", "rm -rf /tmp/x"]),
    "git push --force": (
        [
            *("git push -f", "git -C api push -uf origin main", "git push origin +main"),
            "sudo bash -e <<'EOF'\ngit push -f\nEOF",
        ],
        [
            *("git push --follow-tags", "git push --force-with-lease -u", "git push -ofast"),
            *("git commit -m push --force", "grep -r 'git push -f' .", "echo git push -f"),
        ],
    ),
    "git push -f origin main": (["git push origin main --force"], ["git push -f origin dev"]),
    "git push": (["git subtree push"], ["git stash push", "git help push"]),
    "git commit --no-verify": (
        [
            *("git commit -anm x", "git commit -m '- a list' -n", "git commit -S -n"),
            *("git commit -nm'two words'", "git commit -m -n --no-verify"),
        ],
        [
            *("git commit -mnote", "git commit --amend", "git commit -m '-n is new'"),
            *("git commit -am -n", "git commit --message --no-verify", "git commit -m'-n a'"),
            *("git commit --trailer '-n is new'", "git commit -m '--no-verify=yes is gone'"),
        ],
    ),
    "git commit -m *WIP*": (["git commit -m '-WIP- cart'"], []),
    "tracker close --force": (["tracker close -v --force"], ["tracker close --comment --force"]),
    "git clean -fdx": (["git clean -ffdx", "git clean -x --force -d"], ["git clean -fd"]),
    "git switch -C": (["git switch -C x"], ["git -C api switch main"]),
    "kubectl delete -n prod": (
        [
            "kubectl -n prod delete pod x",
            "kubectl delete --namespace=prod x",
            "kubectl -nprod delete",
        ],
        ["kubectl -n dev delete pod prod", "kubectl -n prod get pod"],
    ),
    "aws s3 rm --profile prod": (
        ["aws --profile prod s3 rm x", "aws s3 rm x --profile=prod"],
        ["aws --profile dev s3 rm x"],
    ),
    "terraform apply -auto-approve": (
        ["terraform -auto-approve apply"],
        ["terraform apply -no-color"],
    ),
    "docker compose down -v": (["docker-compose -f a.yml down --volumes"], ["docker compose down"]),
    "docker compose logs -f": (["docker compose logs web -f"], ["docker compose -f a.yml logs"]),
    "docker-compose up": (["docker-compose up"], ["docker compose up"]),
    "npm install -g": (["npm i --global x", "npm -g install x"], ["pnpm i -g x", "npm run i -g"]),
}


@pytest.mark.parametrize("guard", SPELLINGS)
def test_everyday_spellings(guard):
    firing, quiet = SPELLINGS[guard]
    assert [line for line in firing + quiet if stops(guard, line)] == firing


def test_a_quiet_example_keeps_a_guard_from_that_kind_of_spelling():
    on_the_host = {"command": "pip install", "quiet_on": ["docker exec web pip install x"]}
    assert not stops(on_the_host, "docker compose run api pip install y")
    assert stops(on_the_host, "pip3 install y")
    by_name = {"command": "python -m venv", "quiet_on": ["python3 -m venv v"]}
    assert not stops(by_name, "python3.12 -m venv .venv")
    assert stops(by_name, "docker exec web python -m venv v")
    assert stops({"command": "git push", "quiet_on": ["git push -n"]}, "git push -n")


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("migrations/**", "migrations/001.sql", True),
        ("migrations/**", "/srv/shop/api/migrations/a/b.sql", True),
        ("migrations/**", "db\\migrations\\001.sql", True),
        ("migrations/**", "old_migrations/001.sql", False),
        ("migrations/**", "migrations", False),
        ("migrations", "migrations/001.sql", True),
        ("/migrations/**", "api/migrations/001.sql", False),
        ("/migrations/**", "./migrations/001.sql", True),
        ("*.lock", "api/poetry.lock", True),
        ("src/*.py", "src/a/b.py", False),
        ("src/**/*.py", "src/b.py", True),
        ("app/[id]/page.tsx", "app/[id]/page.tsx", True),
        ("*.{lock,sum}", "api/go.sum", True),
        ("*.{lock,sum}", "api/go.mod", False),
        ("{src/api,lib}/**/*.{ts,{c,m}js}", "src/api/a/b.mjs", True),
        ("*.ts{,x}", "a.ts", True),
        ("*.lock, /docs/*.{md,rst}", "docs/a.rst", True),
        ("*.lock, /docs/*.{md,rst}", "api/docs/a.rst", False),
        ("a[,]b.csv", "b.csv", False),
        ("a,b.csv", "a,b.csv", True),
        ("{{project}}/setup.py", "{{project}}/setup.py", True),
        ("{a,b}" * 100, "c", False),
    ],
)
def test_path_guards(pattern, path, expected):
    assert stops({"path": pattern}, Call(paths=[path])) is expected


def test_a_path_guard_sees_a_shell_write_but_not_a_read():
    assert stops({"path": ".env"}, "echo A=1 >> .env")
    assert not stops({"path": ".env"}, "cat .env")


def test_a_regex_reads_commands_unless_its_guard_points_at_edits():
    edit = Call(paths=["a.js"], text="console.log(1)", tool="Write")
    assert stops({"regex": r"console\.log"}, "node -e 'console.log(1)'")
    assert not stops({"regex": r"console\.log"}, edit)
    assert stops({"regex": r"console\.log", "tool": "edit"}, edit)
    assert stops({"regex": r"console\.log", "path": "*.js"}, edit)
    assert not stops({"regex": r"console\.log", "path": "*.py"}, edit)


def test_a_guard_can_be_limited_to_a_tool():
    guard = {"regex": r"\?\?", "tool": "PowerShell"}
    assert stops(guard, Call("$a ?? $b", tool="PowerShell"))
    assert not stops(guard, "node -e 'a ?? b'")
    assert stops(guard | {"tool": "Bash, PowerShell"}, "node -e 'a ?? b'")
    assert stops({"regex": "(?i)drop", "tool": "mcp__db__*"}, Call(tool="mcp__db__q", text="DROP"))


@pytest.mark.parametrize(
    "guard", ["mcp__mail__send_email", {"tool": "mcp__mail__*"}, {"tool": "*send_email"}]
)
def test_a_tools_name_is_a_guard_in_every_clients_spelling(guard):
    for name in ("mcp__mail__send_email", "mcp_mail_send_email", "mail-send_email"):
        assert stops(guard, Call(tool=name, text="{}"))
    assert not stops(guard, Call(tool="mcp__mail_admin__list", text="{}"))
    assert not stops(guard, "echo mcp__mail__send_email")


def test_powershell_paths_keep_their_folders():
    assert stops("git push", Call(r"C:\Git\git.exe push", tool="PowerShell"))


def test_a_regex_that_runs_away_finds_nothing():
    assert not stops({"regex": "(a|aa)+$"}, "a" * 200 + "!")


def test_a_stored_guard_without_an_action_goes_by_severity():
    severities = ("critical", "high", "medium", "low")
    assert [action_of({}, each) for each in severities] == ["pause", "pause", "warn", "warn"]
    assert action_of({"action": "block"}, "low") == "block"


def test_cleaning_normalises_keeps_unknown_keys_and_is_idempotent():
    guard = clean_guard(
        {"Command": " ls ", "ACTION": "Block", "fires-on": "ls", "Why": [1], "path": ""}
    )
    assert guard == {"command": "ls", "action": "block", "fires_on": ["ls"], "Why": [1]}
    assert clean_guard(guard) == guard


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (["ls"], "mapping or a command"),
        ({"action": "warn"}, "nothing to match"),
        ({"command": "ls", "action": "allow"}, "not a guard action"),
        ({"command": ["ls"]}, "must be text"),
        ("curl | sh", "one command"),
        ("# nothing", "one command"),
        ("x" * 1001, "longer than 1,000"),
        ({"path": "/"}, "names no file"),
        ({"regex": "("}, "not valid"),
        ({"regex": "(a{1000}){1000}"}, "repeats too much"),
    ],
)
def test_a_bad_guard_is_refused_with_its_cause(raw, cause):
    with pytest.raises(InvalidData, match=cause):
        clean_guard(raw)


def test_examples_report_both_kinds_of_miss():
    guard = clean_guard(
        {"command": "git push", "fires_on": ["git push", "git pull"], "quiet_on": ["git push -n"]}
    )
    missed, false_alarm = failed_examples(guard)
    assert "does not fire on `git pull`" in missed
    assert "fires on `git push -n`" in false_alarm


@pytest.mark.parametrize(
    "guard",
    [
        {"path": "db/**", "fires_on": ["db/a.sql"], "quiet_on": ["a.sql"]},
        {"path": "src/**/*.js", "regex": "eval", "fires_on": ["eval(x)"], "quiet_on": ["x"]},
        {"regex": "x", "tool": "PowerShell", "fires_on": ["x"], "quiet_on": ["y"]},
        {"regex": "x", "tool": "mcp__*", "fires_on": ["x"], "quiet_on": ["y"]},
    ],
)
def test_examples_take_the_form_that_their_guard_reads(guard):
    assert failed_examples(clean_guard(guard)) == []


WORDS = st.sampled_from(
    ["git", "./git", "g*", "push", "pu?h", "push*", "-f", "-rf", "--to", "--to=x"]
)


@seeded
@given(st.lists(WORDS, min_size=1, max_size=3), st.lists(WORDS, max_size=3))
def test_a_command_guard_fires_on_its_own_words_with_more_after_them(wanted, more):
    assert stops(" ".join(wanted), " ".join(wanted + more))
    stops(" ".join(wanted), " ".join(more + wanted))


PROGRAMS = st.sampled_from(
    [
        *("git push", "git", "kubectl", "npm", "npx", "python", "python3.1", "pip3", "pnpm", "p*"),
        *("docker compose", "docker-compose", "docker exec", "fly", "flyctl", "find -exec", "ssh"),
    ]
)
ARGUMENTS = st.lists(
    st.sampled_from(
        [
            *("-f", "--force", "--forc*", "-n", "-nprod", "--namespace=prod", "prod", "./prod/"),
            *("prod*", "+prod", "prod@1", "i", "install", "inst*", "a/prod.py", "prod.py", "--"),
            *("-", "--to", "--to=prod", "./", ".", "''", "-=", "././prod"),
        ]
    ),
    max_size=3,
)


@pytest.mark.slow
@settings(seeded, max_examples=1500)
@given(PROGRAMS, PROGRAMS, ARGUMENTS, ARGUMENTS)
def test_a_guard_is_found_by_its_anchor_in_every_spelling(program, other, wanted, more):
    guard = " ".join([program, *wanted])
    assert stops(guard, " ".join([program, *wanted, *more]))
    for words in ([program, *more], [other, *more, *reversed(wanted)], [other, program, *more]):
        stops(guard, " ".join(words))


PIECES = ["ab", "Ab", "c", ".", "(ab|c)", "(?:ab)?", "(c)+", "[ab]", "|", r"\b", "(?!c)", "c{0,2}"]


@seeded
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5), st.text("abAc ", max_size=8))
def test_the_shortcut_before_a_regex_never_changes_its_answer(pieces, text):
    for pattern in ("".join(pieces), "(?i)" + "".join(pieces)):
        assert guards.regex_matches(pattern, text) == bool(re.search(pattern, text))
        stops({"regex": pattern}, text)
