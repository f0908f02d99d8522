"""Secrets that only their value gives away, and personal data."""

import os

import pytest

from kb.core.environment import Environment
from kb.redact import redact
from kb.redact.known import without_personal_data
from tests.agent import Agent, records
from tests.support import capture, git, kb, snapshot, write_entry

PHRASE = "purple monkey dishwasher"


def redacted_with(text, **variables):
    Environment(variables={"LANG": "C", **variables})
    return redact(text)


@pytest.mark.parametrize(
    ("name", "value", "written"),
    [
        ("VERCEL_TOKEN", "zq8fk2mnx7lpr4tw", None),
        ("BACKUP_PASSPHRASE", "correcthorsebattery", None),
        ("GPG_PASSPHRASE", "the cat is on the mat", None),
        ("DB_PASSWORD", "hunter2", None),
        ("DB_PASSWORD", "p@ss w0rd!", "p%40ss%20w0rd%21"),
        ("DB_PASSWORD", "p@ss w0rd!", r"p@ss\ w0rd\!"),
        ("DATABASE_URL", "postgres://app:blue-otter-9@db/shop", "blue-otter-9"),
        ("ANYTHING", "Zq8fK2mNx7LpR4tWv9Ys1Lq", None),
    ],
)
def test_a_variables_secret_is_masked_wherever_it_stands(name, value, written):
    text = f"tool -t {written or value} failed"
    assert redact(text) == text
    assert redacted_with(text, **{name: value}) == "tool -t [REDACTED] failed"


def test_values_that_are_ordinary_text_stay(tmp_path):
    variables = {
        "DB_PASSWORD": "postgres",
        "APP_SECRET": "development",
        "POSTGRES_PASSWORD": "shop_dev",
        "POSTGRES_DB": "shop_dev",
        "PWD": str(tmp_path),
        "API_TOKEN": "your-token-here",
        "TOKEN_ISSUER": "login.acme.example",
        "DOOR_PASSCODE": "202611",
        "TOKEN_TTL": "360000",
        "COMMIT": "9fceb02d0ae598e95dc970b74767f19372d61af8",
    }
    text = " ".join(variables.values()).replace("202611", "20261102")
    assert redacted_with(text, **variables) == text


def test_the_projects_env_files_are_read_but_not_their_examples(project):
    (project / "apps/api").mkdir(parents=True)
    (project / ".env").write_text(f"export MAIL_PASSWORD='{PHRASE}' # mine\nREGION=eu-west-1\n")
    (project / "apps/api/.env.local").write_text("RPC_ID=9f3c7a1e5b2d48e6a0c4f7b1\r\n")
    (project / ".env.example").write_text("MAIL_PASSWORD=pick-a-phrase\n")
    if hasattr(os, "mkfifo"):
        os.mkfifo(project / ".env.mounted")
    text = f"{PHRASE} /v3/9f3c7a1e5b2d48e6a0c4f7b1 eu-west-1 pick-a-phrase"
    assert redacted_with(text) == "[REDACTED] /v3/[REDACTED] eu-west-1 pick-a-phrase"


def test_no_write_holds_a_known_value(project, home):
    (project / ".env").write_text(f'VAULT_PASSWORD="{PHRASE}"\n')
    id_ = capture(f"Unlocking with {PHRASE} failed", "--error", f"Error: {PHRASE} was refused")
    kb("feedback", id_, "--failed", f"typing {PHRASE}")
    kb("done", f"unlock with {PHRASE}")
    Agent().fails(f"unlock '{PHRASE}'", f"Error: no vault opens with {PHRASE}")
    assert "dishwasher" not in kb("learn", "--worksheet").out
    assert records()[0].command == "unlock '[REDACTED]'"
    assert "dishwasher" not in id_ + git(project, "log", "-p")
    assert not [path for path, data in snapshot(home).items() if b"dishwasher" in data]


def test_a_retry_with_the_same_secret_is_no_workaround(project, monkeypatch):
    monkeypatch.setenv("SHIP_TOKEN", "zq8fk2mnx7lpr4tw")
    for session in ("one", "two"):
        Agent(session).fails("ship it zq8fk2mnx7lpr4tw", "Error: the registry is unavailable")
        Agent(session).passes("ship it zq8fk2mnx7lpr4tw")
    assert kb("learn", "--json").json["accepted"] == []


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("for Jane Roe <j.roe@example.com> is", "for <[REDACTED]> is"),
        ("Invalid Recipient <ann@163.com>", "Invalid Recipient <[REDACTED]>"),
        ("GET /users?mail=ann%40example.org", "GET /users?mail=[REDACTED]"),
        ("card 4000 0566 5566 5556, 378282246310005.", "card [REDACTED], [REDACTED]."),
        ('File "/home/ann.lee/shop/app.py"', 'File "~/shop/app.py"'),
        ("at file:///Users/ann/shop/a.js:3", "at file://~/shop/a.js:3"),
        (r"C:\Users\Ann Lee\shop\app.py", r"~\shop\app.py"),
        ("cannot write /srv/people/ann/.cache", "cannot write ~/.cache"),
        ("git@github.com:acme/shop.git react@18.2.0-rc.next icon@2x.png", None),
        ("ssh -i key.pem deploy@web.example.com", None),
        ("migration 20240101120000 at 1700000000000, order 4000056655665557", None),
        ("GET /home/feed https://example.com/home/feed src/home/page.tsx", None),
    ],
)
def test_personal_data(text, masked, monkeypatch):
    monkeypatch.setenv("HOME", "/srv/people/ann")
    assert without_personal_data(text) == (masked or text)
    assert without_personal_data(masked or text) == (masked or text)


def test_an_error_with_personal_data_is_recalled_exactly_whenever_it_was_stored(store):
    error = "HTTP 409 Conflict: the order of {} in /home/{}/shop/orders.db is already refunded"
    jane, omar = error.format("jane@example.com", "ann"), error.format("omar@example.org", "bo")
    write_entry(store, "earlier", f"title: Double refund\nerror: '{jane}'")
    for text in (jane, omar):
        (hit,) = kb("recall", text, "--json").json["hits"]
        assert (hit["id"], hit["match"]) == ("earlier", "exact")
    assert capture("Refunded twice", "--error", omar) == "earlier"
    assert "omar" not in git(store, "log", "-p")
