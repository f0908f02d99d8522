"""The messages themselves, in both forms of the protocol. test_tools.py uses the tools."""

import asyncio
import json
import os
import subprocess

import pytest

from tests.support import KB

VERSION = "io.modelcontextprotocol/protocolVersion"


def request(id_, method, **params):
    return json.dumps({"jsonrpc": "2.0", "id": id_, "method": method, "params": params})


def responses(*lines):
    """All that the server writes, given these lines and then the end of its input."""
    output = subprocess.check_output([*KB, "mcp"], input="\n".join(lines), text=True)
    return [json.loads(line) for line in output.splitlines()]


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_the_sdks_client_connects_in_either_form(mode, version):
    from mcp import Client, StdioServerParameters

    async def talk():
        server = StdioServerParameters(command=KB[0], args=[*KB[1:], "mcp"], env=dict(os.environ))
        async with Client(server, mode=mode) as client:
            assert (client.protocol_version, client.server_info.name) == (version, "kb")
            assert "past mistakes" in client.instructions
            tools = {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}
            assert tools["recall"]["required"] == ["text"]
            assert tools["recall"]["properties"]["limit"]["maximum"] == 20
            assert (await client.call_tool("show", {"id": "nothing"})).is_error

    asyncio.run(talk())


def test_each_request_gets_one_response_and_no_bad_line_ends_the_server():
    answered = responses(
        *("not JSON", "", "[]", '{"jsonrpc": "2.0", "method": "notifications/initialized"}'),
        request(0, "initialize", protocolVersion="2024-11-05"),
        request("later", "initialize", protocolVersion="2099-01-01"),
        request(1, "ping"),
        request(2, "resources/list"),
        request(3, "tools/call", name="forget"),
        request(4, "tools/list", _meta={VERSION: "2099-01-01"}),
    )
    assert [each["error"]["code"] for each in answered if each["id"] is None] == [-32700, -32600]
    by_id = {each["id"]: each.get("result", each.get("error")) for each in answered}
    assert (len(answered), by_id[1]) == (8, {})
    assert [by_id[id_]["protocolVersion"] for id_ in (0, "later")] == ["2024-11-05", "2025-11-25"]
    assert [by_id[id_]["code"] for id_ in (2, 3, 4)] == [-32601, -32602, -32022]
    assert by_id[4]["data"] == {"supported": ["2026-07-28"], "requested": "2099-01-01"}


def test_a_write_outlasts_the_input_and_a_cancelled_one_gets_no_response(store):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}}
    (answered,) = responses(
        request(1, "tools/call", name="capture", arguments={"title": "Kept"}),
        request(2, "tools/call", name="capture", arguments={"title": "Called off"}),
        json.dumps(cancel),
    )
    assert (answered["id"], answered["result"]["isError"]) == (1, False)
    assert len(list(store.glob("mistakes/kept-*"))) == 1
