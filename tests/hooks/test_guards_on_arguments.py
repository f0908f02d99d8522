"""A guard names a tool and an argument, and an earlier kb leaves such a guard alone."""

import json

import pytest

from kb.core.guard_format import NEEDS_NEWER_KB, clean_guard
from kb.core.guards import Call, fires, regex_matches
from kb.store.format import yaml_io
from tests.support import kb, show, write_entry

PRICE = "mcp__shop__update_price"
OUTSIDE = {"argument": "to", "is_not": "*@acme.com"}


@pytest.mark.parametrize(
    ("keys", "firing", "quiet"),
    [
        ({"is": "*.*"}, [19.9, 20.0, "19.90", [5, 1.5]], [1990, "1990", None]),
        ({"is": "> 100"}, [101, "100.5", 1e30], [100, -500, "many", True]),
        ({"is": 0}, [0, 0.0, "0"], [False, 10, None]),
        ({"is": 2**63}, [2**63], [2**63 + 1]),
        ({"is": True}, [True, "True"], [False, 1, None]),
        ({"is": "prod, live*", "is_not": ["live-test"]}, ["Prod", "live1"], ["live-test", "dev"]),
        ({"is_not": True, "missing": True}, [False, None], [True]),
        ({"missing": True}, [None, "", []], [0, False, "x"]),
        ({"regex": '^"\n'}, ['"\nx'], ['x"\n', None]),
        ({}, [0, False, "x"], [None]),
        (
            {"is_not": "*@acme.com"},
            ["a@b.org, c@acme.com", ["c@acme.com", "a@acme.com.org"], [{"email": "a@b.org"}]],
            ["Sales <c@ACME.com>; d@acme.com", [{"name": "Sales", "email": "c@acme.com"}], []],
        ),
    ],
)
def test_values_at_any_depth(keys, firing, quiet):
    guard = clean_guard({"tool": PRICE, "argument": "order.items.it", **keys})
    for value in (*firing, *quiet):
        sent = {"it": 1.5, "order": {"items": [{} if value is None else {"it": value}]}}
        is_firing = any(value is each for each in firing)
        assert fires(guard, Call(tool=PRICE, text=json.dumps(sent))) == is_firing, value


@pytest.mark.parametrize(
    ("tool", "names", "others"),
    [
        ("mcp__mail__send", "mcp__mail__send mcp_mail_send mail-send MCP:send", "MCP:send_all"),
        ("mail_send", "mcp__mail__send mcp__a__mail_send mcp_mail_send MCP:mail_send", "MCP:mail"),
        ("mcp__db__drop_*", "MCP:drop_table", "MCP:query"),
        ("mcp__db__*", "mcp__db__query", "MCP:send"),
        ("mcp__*", "MCP:send", "Bash"),
        ("Read", "Read", "MCP:read mcp_read"),
    ],
)
def test_each_client_spells_a_tool_its_own_way(tool, names, others):
    assert all(Call(tool=name).is_by(tool) for name in names.split())
    assert not any(Call(tool=name).is_by(tool) for name in others.split())


def test_from_capture_to_the_hook_and_through_an_export(store, agent, tmp_path):
    options = ["--guard", PRICE, "--guard-argument", "price", "--guard-is", "*.*"]
    examples = ["--fires-on", "19.99", "--quiet-on", '{"price": 1999, "sku": "a.1"}']
    made = kb("capture", "Prices are in cents", *options, *examples, "--json").json
    assert f"pause on argument `price` is `*.*`, tool `{PRICE}`" in made["guards"][0]["effect"]
    for price, is_denied in ((1999, False), (19.99, True), (19.99, False)):
        agent.send("PreToolUse", tool_name=PRICE, tool_input={"price": price, "sku": "a.1"})
        assert agent.denied == is_denied
    kb("edit", made["id"], "--guard-tool", PRICE, "--guard-argument", "sku", "--guard-missing")
    guards = show(made["id"])["guards"]
    assert guards[1] == {"tool": PRICE, "argument": "sku", "missing": True, "action": "pause"}
    exported = kb("export").out
    text = (store / "mistakes" / f"{made['id']}.md").read_text()
    in_file = yaml_io.load_mapping(yaml_io.split_front_matter(text)[0])
    for written in (*in_file["guards"], *json.loads(exported)["guards"]):
        assert not regex_matches(written["regex"], written["regex"])  # all that an earlier kb tries
        assert "fires_on" not in written
        assert clean_guard(written) in guards
    assert "earlier kb" not in kb("check").out
    kb("edit", made["id"], "--remove-guard", "price")
    assert show(made["id"])["guards"] == guards[1:]


@pytest.mark.parametrize(
    ("guard", "said"),
    [
        (OUTSIDE, "belongs to an MCP tool"),
        ({**OUTSIDE, "tool": "Bash"}, "belongs to an MCP tool"),
        ({"tool": PRICE, "is": 1}, "no `argument`"),
        ({"tool": PRICE, "argument": "items[0].price"}, "plain names"),
        ({"tool": PRICE, "argument": "price", "is": r"\d+\.\d+"}, "regular expression"),
        ({"tool": PRICE, "argument": "price", "is": "> ten"}, "no comparison"),
        ({"tool": PRICE, "argument": "price", "is_not": "*"}, "missing: true"),
        ({"tool": PRICE, "argument": "price", "equals": 1}, "`equals` means nothing"),
        ({"tool": PRICE, "arguments": {"price": 1}}, "`arguments` means nothing"),
        ({**OUTSIDE, "tool": "mail_send", "fires_on": [{"to": "a@acme.com"}]}, "does not fire"),
    ],
)
def test_a_guard_that_cannot_work_is_refused(store, guard, said):
    assert said in kb("capture", "T", "--guard", json.dumps(guard), code=2).err


def test_check_tells_how_to_make_a_hand_written_guard_safe_for_an_earlier_kb(store):
    front = "rule: R\nguards:\n  - command: git push\n    unless_ran: make\n    action: block"
    write_entry(store, "by-hand", front)
    assert f"`regex: {NEEDS_NEWER_KB}`" in kb("check").out
    write_entry(store, "by-hand", f"{front}\n    regex: {NEEDS_NEWER_KB}")
    assert "earlier kb" not in kb("check").out
    assert "regex" not in show("by-hand")["guards"][0]
