"""An idle agent's process ends, and nobody notices."""

import json
import random
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from roost.sessions import origins
from tests.e2e.test_crashes import arm_commit
from tests.support import mcp_server
from tests.support.killing import Killer
from tests.support.world import alive, kill


@pytest.fixture
def hasty(world):
    world.ok("config", "set", "park_after", "50ms")
    return world


def state(world, name):
    return world.inspect(name).session.runtime.state


def pass_over(world):
    """Return once every session that is idle now has had its chance to be parked."""
    world.new("witness", "say hi", "--wait")
    world.parked("witness")
    world.ok("rm", "witness")


def test_an_idle_session_parks_and_its_next_message_resumes_it_unnoticed(hasty):
    world = hasty
    agent = world.new("s", "say one", env={"COLOUR": "teal"})["runtime"]["agent_pid"]
    assert world.parked("s").state == "done"
    assert not alive(agent)
    assert " done " in world.out("ls")
    listed = world.ok("inbox")["sessions"]
    assert [(one["state"], one["unseen"]) for one in listed] == [("done", True)]
    assert world.ok("wait", "s")["sessions"][0]["runtime"]["state"] == "parked"

    assert world.answer("s", "shell printf $COLOUR") == "teal"
    world.parked("s")
    assert world.out("send", "s", "say three") == "Sent to s\n"
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "three"
    assert "—" not in world.out("show", "s", "--all")
    assert [line.get("method") for line in world.received()].count("session/load") == 2
    stored = [path.read_bytes() for path in world.state.glob("roost.db*")]
    assert not any(b"COLOUR=teal" in data for data in stored)


def test_every_command_takes_a_parked_session(hasty):
    world = hasty
    id = world.new("s", "say one", "--wait")["id"]
    world.new("blank")
    assert world.parked("blank").state == "idle"
    assert world.answer("blank", "say first") == "first"
    world.parked("s")
    watcher = world.start("watch", "s")
    assert world.out("attach", "s", stdin="say chat\n") == "chat\n"
    world.parked("s")
    assert world.ok("fork", "s", "--name", "copy")["session"]["conversation"]
    assert world.ok("session", "mode", "s", "structured")["session"]["runtime"]["state"] == "parked"
    assert world.ok("resume", "s")["session"]["runtime"]["generation"] == 3
    world.parked("s")
    assert world.ok("stop", "s")["session"]["runtime"]["state"] == "ended"
    assert "chat" in watcher.communicate()[0]
    assert origins.kept(world.home, id) is None
    world.fails(1, "CONFLICT", "send", "s", "say no")
    copy = world.parked("copy")
    assert origins.kept(world.home, copy.id)
    world.ok("rm", "copy")
    assert origins.kept(world.home, copy.id) is None


def test_a_parked_session_gets_the_ssh_agent_of_whoever_attached_last(hasty):
    hasty.new("s", env={"SSH_AUTH_SOCK": "/first"})
    hasty.parked("s")
    line, env = "shell readlink $SSH_AUTH_SOCK\n", {"SSH_AUTH_SOCK": "/second"}
    assert hasty.out("attach", "s", stdin=line, env=env).strip() == "/second"


def test_a_message_that_meets_a_leaving_agent_goes_to_the_next(hasty):
    world = hasty
    world.puppet("slow", "--slow-leaver")
    leaving = world.gate("leaving")
    world.gate("left")
    agent = world.new("s", "say one", agent="slow")["runtime"]["agent_pid"]
    leaving()
    world.ok("send", "s", "say two")
    kill(agent)
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "two"
    assert world.prompts() == ["say one", "say two"]


def test_what_another_process_would_not_have_keeps_a_session_from_parking(hasty):
    world = hasty
    world.new("asking", "ask this")
    world.new("always", "ask that")
    world.ok("approve", world.item("always").id, "--always")
    world.new("serving", "shell sleep 600 >/dev/null 2>&1 & echo $!")
    server = int(world.ok("wait", "serving")["sessions"][0]["last_turn"]["text"])
    world.program("terminal", "cat")
    world.puppet("forgetful", "--forgetful")
    world.new("forgetful", "say hi", "--wait", agent="forgetful")
    world.ok("wait", "always")
    pass_over(world)
    assert {one["runtime"]["state"] for one in world.ok("ls")["sessions"]} == {"live"}
    kill(server)
    world.parked("serving")


def test_parking_can_be_turned_off_and_on_while_an_agent_runs(world):
    assert (
        "park_after"
        in world.fails(2, "INVALID_INPUT", "config", "set", "park_after", "x")["message"]
    )
    world.ok("config", "set", "park_after", "never")
    world.new("s", "say one", "--wait")
    assert state(world, "s") == "live"
    world.ok("config", "set", "park_after", "0s")
    world.parked("s")


def test_a_session_that_cannot_be_launched_again_says_why_and_keeps_the_message(hasty):
    world = hasty
    (place := world.work / "place").mkdir()
    world.new("s", "say one", "--cwd", "place")
    world.parked("s")
    place.rmdir()
    assert "does not exist" in world.fails(1, "FAILED", "send", "s", "say two", "--wait")["message"]
    place.mkdir()
    world.ok("resume", "s")
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "two"


def test_after_a_reboot_resume_all_parks_again_and_starts_no_agent(hasty):
    world = hasty
    world.new("s", "say one")
    world.parked("s")
    world.reboot()
    assert "lost" in world.out("status")
    assert "restart of the machine" in world.lost("s").reason
    [resumed] = world.ok("resume", "--all", env={"COLOUR": "plum"})["sessions"]
    assert (resumed["runtime"]["state"], resumed["runtime"]["generation"]) == ("parked", 1)
    assert world.answer("s", "shell printf $COLOUR") == "plum"


def test_a_cleared_runtime_directory_costs_no_message(hasty):
    world = hasty
    world.new("s", "say one")
    world.parked("s")
    shutil.rmtree(Path(world.home.runtime, "origins"))
    world.fails(1, "FAILED", "send", "s", "say two", "--wait")
    world.ok("resume", "--all")
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "two"


def test_parking_and_resuming_survive_a_crash_at_each_commit(hasty):
    world = hasty
    world.new("s", "ask this")
    world.item("s")
    reached = [
        arm_commit(world, one) for one in ("session.park", "generation.end", "session.rouse")
    ]
    world.ok("approve", "s")
    world.parked("s")
    assert world.answer("s", "say two") == "two"
    assert world.prompts() == ["ask this", "say two"]
    assert all(one() for one in reached)


def test_messages_that_race_with_parking_and_kills_arrive_once(world):
    world.ok("config", "set", "park_after", "0s")

    def converse(name):
        session, sent, chance = world.sdk.session(name), [], random.Random(name)
        while killer.kills < 4 or session.inspect().runtime.generation < 3:
            sent.append(f"say {name}{len(sent)}")
            assert session.ask(sent[-1]).text == sent[-1][4:]
            time.sleep(chance.uniform(0, 0.3))  # to a random moment, and not for an event
        return sent

    names = [world.new(name)["name"] for name in "ab"]
    with Killer(world, 1, longest=0.4) as killer, ThreadPoolExecutor() as pool:
        for sent in pool.map(converse, names):
            assert [prompt for prompt in world.prompts() if prompt in sent] == sent


def test_a_flow_goes_on_with_a_session_that_parked_while_it_waited(hasty, flows):
    flows.start(
        "talk = a.new()\ntalk('say one')\nhuman('On?')\n"
        "two = talk('say two')\nhuman('End?')\nreturn two"
    )
    for _ in range(2):
        item = flows.item()
        hasty.parked("f-1.a")
        hasty.ok("answer", item.id, "yes")
    assert flows.result() == "two"
    assert (hasty.prompts(), state(hasty, "f-1.a")) == (["say one", "say two"], "ended")


SERVER = {"command": sys.executable, "args": [mcp_server.__file__]}
# The arguments that give each an MCP server, and a prompt that leaves a command running.
REAL = {
    "claude": (
        ["--mcp-config", json.dumps({"mcpServers": {"x": SERVER}})],
        'tool: Bash {"command": "sleep 600", "run_in_background": true}',
    ),
    "codex": (
        [f"--config=mcp_servers.x.{key}={json.dumps(value)}" for key, value in SERVER.items()],
        'tool: exec_command {"cmd": "sleep 600", "yield_time_ms": 250}',
    ),
}


@pytest.mark.parametrize("agent", REAL)
def test_a_real_agent_remembers_across_parking_and_stays_for_its_commands(hasty, rig, agent):
    world = hasty
    rig.install(agent)
    arguments, serve = REAL[agent]
    flags = ["--wait", "--approvals", "all", *(f"--arg={word}" for word in arguments)]
    world.new("s", "run: echo one", *flags, agent=agent)
    world.parked("s")
    world.ok("config", "set", "park_after", "never")  # with an MCP server, Codex is slow to leave
    assert "echo one" in world.ok("aside", "s", "recall:")["answer"]
    assert "echo one" in world.answer("s", "recall:")
    assert world.inspect("s").session.usage.output_tokens == 30
    world.answer("s", serve)
    world.ok("config", "set", "park_after", "50ms")
    pass_over(world)
    assert state(world, "s") == "live"
