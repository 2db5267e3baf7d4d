"""The `api` tool, as real agents and the official MCP client reach it."""

import json
import sqlite3
import sys
import threading
from contextlib import closing
from pathlib import Path

import anyio
import psutil
import pytest

from tests.support import mcp_server
from tests.support.http_service import PETS, HttpService
from tests.support.rig import REAL_AGENTS
from tests.support.scripted_model import offered_tools
from tests.support.world import ROOST, alive

OWN_SERVER = {"command": sys.executable, "args": [mcp_server.__file__]}


@pytest.fixture
def pets(world):
    with HttpService() as service:
        service.routes["GET /pets"] = [{"name": "Rex"}]
        entry = {"openapi": service.serve(PETS), "allow": ["deletePet"]}
        Path(world.home.services).write_text(json.dumps({"services": {"pets": entry}}))
        yield service


def api(command):
    return f"tool: api {json.dumps({'command': command})}"


def outcome(world):
    return world.sdk.session("s").wait().last_turn.text


def offered(world):
    return {tool["name"] for body in world.rig.requests() for tool in offered_tools(body)}


def shims(world):
    agent = psutil.Process(world.inspect("s").session.runtime.agent_pid)
    return [one for one in agent.children(recursive=True) if world.home.socket in one.cmdline()]


@pytest.mark.parametrize("agent", REAL_AGENTS)
def test_an_agent_writes_once_across_a_kill_and_asks_for_what_is_not_allowed(world, pets, agent):
    world.rig.install(agent)
    gate = threading.Event()
    pets.routes["DELETE /pets/7"] = lambda seen: gate.wait() and {"removed": "Tom"}
    world.new("s", api("pets deletePet 7 --jq .removed"), agent=agent)
    pets.until("DELETE")
    world.kill_daemon()
    gate.set()
    assert "Tom" in outcome(world)
    assert (len(pets.sent("DELETE")), world.events("s", "asked")) == (1, [])

    world.ok("send", "s", api("pets addPet Ada --ask"))
    item = world.item("s")
    assert "Ada" in item.text
    world.kill_daemon()
    world.ok("approve", item.id)
    assert "Ada" in outcome(world)

    world.ok("send", "s", api("pets addPet Bob --ask"))
    world.ok("deny", world.item("s").id, "--reason", "no more pets")
    assert "no more pets" in outcome(world)

    world.ok("send", "s", api("pets addPet Cy --ask"))
    world.item("s")
    world.ok("interrupt", "s")
    world.until("s", lambda now: not now.items)
    assert [one.json for one in pets.sent("POST")] == [{"name": "Ada"}]
    assert "api  pets addPet Ada --ask\n" in world.out("show", "s", "--all")
    assert not world.events("s", "raw")

    [shim] = shims(world)
    assert world.ok("stop", "s")["session"]["runtime"]["leftovers"] == []
    assert not alive(shim.pid)


def test_claude_cannot_write_until_its_plan_is_approved_and_keeps_its_own_servers(world, pets):
    world.rig.install("claude")
    own = f"--arg=--mcp-config={json.dumps({'mcpServers': {'x': OWN_SERVER}})}"
    script = [api("pets listPets"), api("pets deletePet 1"), "tool: ExitPlanMode {}"]
    world.new("s", "\n".join([*script, api("pets deletePet 2")]), "--plan", own, agent="claude")
    item = world.item("s")
    assert item.title == "Carry out this plan"
    world.ok("approve", item.id)
    outcome(world)
    read, refused, *_ = (event.text for event in world.events("s", "tool_result"))
    assert ("Rex" in read, "planning" in refused) == (True, True)
    assert [one.path for one in pets.sent("DELETE")] == ["/pets/2"]
    assert {"mcp__x__echo", "mcp__roost__api"} <= offered(world)


def test_a_read_only_claude_has_no_other_server_and_only_reads(world, pets):
    world.rig.install("claude")
    servers = dict.fromkeys(("x", "roo", "Roost", "roost_x", "roosts"), OWN_SERVER)
    own = f"--arg=--mcp-config={json.dumps({'mcpServers': servers})}"
    script = "\n".join([api("pets listPets"), api("pets deletePet 1")])
    world.new("s", script, "--read-only", own, agent="claude")
    assert "read-only" in outcome(world)
    assert "Rex" in world.events("s", "tool_result")[0].text
    served = {name for name in offered(world) if name.startswith("mcp")}
    assert served == {f"mcp__roost__{name}" for name in ("api", "memory", "peers", "work")}
    assert not pets.sent("DELETE")


def test_any_client_gets_the_tool_from_roost_mcp_while_there_are_services(world, pets):
    from mcp import Client, StdioServerParameters

    entries = Path(world.home.services)
    entries.unlink()
    heard, news = anyio.create_memory_object_stream(10)

    async def story(client):
        async def call(**arguments):
            result = await client.call_tool("api", arguments)
            return result.is_error, result.content[0].text

        assert (await client.list_tools()).tools == []
        world.ok("services", "add", "pets", "--openapi", pets.serve(PETS))
        assert (await news.receive()).method == "notifications/tools/list_changed"
        [tool] = (await client.list_tools()).tools
        assert "user: pets." in tool.description
        assert await call(command="roost api pets listPets --jq '.[] | .name'") == (False, "Rex")
        assert not (await call(command="help", wait_for_previous=True))[0], "as Gemini CLI calls"
        for arguments, advice in (
            ({"command": "api pets listPets | head"}, "--jq"),
            ({"command": "pets deletePet 1 --ask"}, "Ask the person you work for"),
            ({"line": "help"}, "It takes: command"),
        ):
            failed, said = await call(**arguments)
            assert (failed, advice in said) == (True, True), said
        with closing(sqlite3.connect(world.home.database)) as store:
            assert store.execute("SELECT count(*) FROM requests").fetchone() == (1,)

        piped = {"id": 1, "method": "tools/call", "params": {"name": "api", "arguments": {}}}
        piped["params"]["arguments"]["command"] = "pets listPets"
        assert "Rex" in world.out("mcp", stdin=json.dumps(piped)), "answered after its input ends"

        world.ok("services", "rm", "pets")
        await news.receive()
        assert (await client.list_tools()).tools == []
        world.ok("daemon", "stop")
        assert "Roost is not running" in (await call(command="help"))[1]

    async def main():
        server = StdioServerParameters(command=ROOST, args=["mcp"], env=world.env)
        with heard, news:
            async with Client(server, message_handler=heard.send) as client:
                await story(client)

    anyio.run(main)
