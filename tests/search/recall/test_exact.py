"""An exact match merges and counts, so only what changes from run to run may be masked."""

import pytest

from kb.diagnose.compare import compare
from kb.diagnose.diagnosis import diagnose
from tests.support import kb

OTHER_ERRORS = [
    ("error: unknown option '{}'", "--no-minify", "--no-headless"),
    ("error: unknown option '{}'", "--force", "--force-with-lease"),
    ("error: the argument '{}' cannot be used twice", "--test", "--tests"),
    ("error: option {} requires a value", "-o", "-O"),
    ("grep: invalid option -- '{}'", "P", "p"),
    ("{}: invalid option -- 'P'", "grep", "sed"),
    ("{}: error: unrecognized arguments: --fast", "pytest", "mypy"),
    ("{}: error: invalid configuration", "frob", "quux"),
    ("error: could not bundle {} for the browser", "@angular/core", "@nestjs/core"),
    ("error: checksum mismatch for {}", "github.com/a/log", "github.com/b/log"),
    ("Error: Cannot find module '{}'", "chart.js", "three.js"),
    ("error: the device rejected the firmware with code {}", "12", "31"),
    ("RPC error {}: request rejected by server", "-32601", "-32602"),
    ("curl: ({}) transfer broke off early", "18", "56"),
]
NOT_EXACT = [
    ("cc1: error: invalid value in '{}'", "-std=c++20", "-std=c++23"),
    ("ERROR: No matching distribution found for torch=={}", "1.4.0", "2.9"),
    ("error: invalid target release: {}", "17", "21"),
    ("version `GLIBC_{}' not found (required by ./a)", "2.34", "2.28"),
    ("error: encoder {} is broken in this build", "libx264", "libx265"),
    ("error: checksum mismatch for {}", "symfony/console", "symfony/yaml"),
    ("error: unexpected syntax in /a/node_modules/{}/index.js", "chalk", "nanoid"),
    ("error: could not parse /a/{}", "package.json", "tsconfig.json"),
    ("npm ERR! 404 Not Found - GET https://registry.npmjs.org/{} - Not found", "frob", "quux"),
    ("manifest for {} not found: manifest unknown", "node:99", "python:4"),
    ("Error: connect ECONNREFUSED 127.0.0.1:{}", "8080", "3000"),
    ("Error: listen EADDRINUSE: address already in use :::{}", "3000", "5432"),
    ("dial tcp 10.0.0.1:{}: i/o timeout", "5432", "6379"),
    ('Error: request refused: {{"code":"{}"}}', "InvalidToken", "Throttled"),
    ("Error: environment variable {} is not set", "DATABASE_URL", "API_KEY"),
    ("E       fixture '{}' not found", "mocker", "benchmark"),
    ("Error: getaddrinfo ENOTFOUND {}", "db", "registry.npmjs.org"),
    ("error: the schema is outdated. Run `{}` first", "prisma generate", "rails db:migrate"),
    ("error: " + "cannot open the next part: " * 60 + "{}", "it is sealed", "it is empty"),
]
VOLATILE = [
    ("Error: connect ECONNREFUSED {}:5432", "127.0.0.1", "10.0.3.4"),
    ("read tcp 10.0.0.1:{}->10.0.0.2:443: read: connection reset by peer", "51234", "40021"),
    ("error: lock held by pid {} for too long", "123", "99812"),
    ("error: upload stalled after {}s", "1.25", "30.5"),
    ("error: token expired at {}", "2026-01-01 10:00:00", "2026-03-01T11:22:33Z"),
    ("error: token expired on {}", "01.02.2026", "03.04.2026"),
    ("Error: ENOENT: no such file or directory, open '{}/package.json'", "/a/v1.2.3", "/c"),
    ("error: pod {} is unschedulable", "web-7d9f8b6c5-x2k9p", "web-5c6b7d8e9-q8w2z"),
    ("error: cannot reach https://api.example.com/v1/orders/{}", "12?x=1", "977"),
]
REFUSAL = "error: unknown option '--watch'"


def diagnoses(template, *fillings):
    return [diagnose(template.format(filling)) for filling in fillings]


@pytest.mark.parametrize("row", OTHER_ERRORS + NOT_EXACT)
def test_what_may_change_the_fix_changes_the_fingerprint(row):
    assert len({each.fingerprint for each in diagnoses(*row)} - {""}) == 2


@pytest.mark.parametrize("row", OTHER_ERRORS)
def test_another_option_package_program_or_code_is_not_even_similar(row):
    assert not compare(*diagnoses(*row)).same


@pytest.mark.parametrize("row", VOLATILE)
def test_what_changes_with_each_run_is_masked(row):
    one, other = diagnoses(*row)
    assert one.fingerprint == other.fingerprint != ""


@pytest.mark.parametrize(
    ("command", "match"),
    [
        ("cd web && npx playwright test --watch | tail", "pattern"),
        ("pnpm exec vite preview --watch", "exact"),
        ("npm run build", "exact"),
        ("", "exact"),
    ],
)
def test_the_command_tells_whose_error_it_is(base, command, match):
    base.capture("No watch", error=REFUSAL, commands=["cd web && npx vite --watch | tail"])
    assert base.recall(REFUSAL, command=command).hits[0].match == match


def test_a_specific_error_is_exact_whichever_program_met_it(base):
    error = "ModuleNotFoundError: No module named 'yaml'"
    base.capture("No yaml", error=error, commands=["pytest"])
    assert base.recall(error, command="mkdocs build").hits[0].match == "exact"


def test_two_programs_with_one_message_stay_two_entries(base):
    for title, program in (("First", "vite"), ("Second", "playwright"), ("Third", "playwright")):
        base.capture(title, error=REFUSAL, commands=[f"{program} --watch"])
    kb("sweep", "--fix-safe")
    assert {entry.title: entry.xN for entry in base.entries()} == {"First": 1, "Second": 2}
