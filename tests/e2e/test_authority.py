"""The daemon knows whether the owner or an agent is calling."""

import json
import sys

import pytest


def as_agent(world, session, command, disguise=""):
    """Run a roost command from inside a session, and return its envelope."""
    return json.loads(world.answer(session, f"shell {disguise} roost {command} --json"))


def test_an_agent_can_look_but_not_answer_or_change_policy(world):
    world.new("asking", "ask deploy")
    item = world.item("asking")
    world.new("s")
    assert len(as_agent(world, "s", "ls")["data"]["sessions"]) == 2
    for command in (
        f"approve {item.id}",
        f"deny {item.id}",
        f"answer {item.id} yes",
        "config set approvals all",
        "config get",
        "config edit",
        "daemon stop",
        "send asking hello",
        "stop asking",
        "rm asking --force",
        "resume --all",
        "new -a puppet --approvals all",
        "new -a puppet --arg=--dangerous",
    ):
        assert as_agent(world, "s", command)["error"]["code"] == "FORBIDDEN", command
    assert "an agent cannot" in world.answer("s", "shell roost attach asking 2>&1")
    assert world.item("asking") == item


@pytest.mark.parametrize("detached", [False, True])
def test_an_agent_is_known_without_its_environment(world, detached):
    if detached and sys.platform != "linux":
        pytest.skip("only Linux has subreapers")
    world.new("asking", "ask deploy")
    world.new("s")
    disguise = f"{'setsid -f' if detached else ''} env -u ROOST_SESSION -u ROOST_GENERATION"
    envelope = as_agent(world, "s", f"approve {world.item('asking').id}", disguise)
    assert envelope["error"]["code"] == "FORBIDDEN"


def test_an_agent_commands_the_sessions_that_it_starts(world):
    world.ok("config", "set", "approvals", "all")
    parent = world.new("s", None, "--approvals", "ask")
    child = as_agent(world, "s", "new -a puppet --name child")["data"]["session"]
    assert (child["parent"], child["approvals"]) == (parent["id"], "ask")
    assert as_agent(world, "s", "send child 'say hi' --wait")["data"]["turn"]["text"] == "hi"
    assert world.events("child", "user")[0].by == f"agent:{parent['id']}"
    world.ok("stop", "s")
    assert world.answer("child", "say alive") == "alive"


def test_an_agent_can_restart_the_daemon_and_lives(world):
    runtime, before = world.new("s")["runtime"], world.daemon()
    assert as_agent(world, "s", "daemon restart")["data"]["pid"] == world.daemon().pid != before.pid
    assert world.ok("session", "inspect", "s")["session"]["runtime"] == runtime


def test_a_daemon_started_by_an_agent_is_not_swept_with_it(world):
    go_on = world.gate("go")
    started = world.gate("started")
    world.new("s", "say a\ngate go\nshell roost daemon start\ngate started")
    world.next("s", "text")
    world.ok("daemon", "stop")
    go_on()
    started()
    daemon = world.daemon()
    world.new("later", "ask deploy")
    world.ok("stop", "s")
    assert world.daemon() == daemon
    world.ok("approve", world.item("later").id)
    assert world.ok("wait", "later")["sessions"][0]["last_turn"]["text"] == "[allow_once]"
