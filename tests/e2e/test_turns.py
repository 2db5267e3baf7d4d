"""`roost session turns`."""

import json
import subprocess

import pytest

from tests.e2e.test_search import update
from tests.support.scripted_model import TOKENS_OUT

PATCH = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: new é.txt\n+hi\n*** End Patch\nEND"


def edit(id, path, status):
    change = {"type": "diff", "path": path, "oldText": "-- a\n", "newText": "++ b\n"}
    return update("tool_call", toolCallId=id, kind="edit", status=status, content=[change])


def files(turn):
    return [change["path"] for change in turn["files"]]


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
@pytest.mark.thorough("opencode")
def test_a_real_agents_commands_and_edits_are_listed_and_found(world, rig, agent):
    rig.install(agent)
    path = str(world.work / "new é.txt")
    tool, arguments = {
        "claude": ("Write", {"file_path": path, "content": "hi"}),
        "codex": ("exec_command", {"cmd": PATCH}),
        "opencode": ("write", {"filePath": path, "content": "hi"}),
    }[agent]
    script = f"run: echo fine\nrun: exit 3\ntool: {tool} {json.dumps(arguments)}\nsay: over"
    world.new("s", script, "--wait", "--approvals", "all", agent=agent)
    [turn] = world.ok("session", "turns", "s")["turns"]
    ran = [(one["command"], one["failed"]) for one in turn["commands"]]
    assert (ran, files(turn)) == ([("echo fine", False), ("exit 3", True)], ["new é.txt"])
    usage = world.inspect("s").session.usage
    assert (turn["output_tokens"], turn["cost"]) == (usage.output_tokens, usage.cost)
    assert turn["output_tokens"] >= TOKENS_OUT
    for words in ("echo fine", "new e.txt"):
        assert len(world.ok("search", words, "--role", "tool")["hits"]) == 1


def test_each_turn_has_its_own_time_files_and_commands(world):
    world.new("s")
    assert world.out("session", "turns", "s") == "s has had no turns.\n"
    twice = [edit(id, f"{world.work}/a.py", "completed") for id in "12"]
    world.answer("s", "\n".join([*twice, edit("3", "/refused.py", "failed")]))
    world.ok("send", "s", "ask rm\x1b[0m")
    world.item("s")
    first, second = world.ok("session", "turns", "s")["turns"]
    assert (first["status"], files(first), first["commands"]) == ("done", ["a.py"], [])
    assert first["duration"] == pytest.approx(first["ended_at"] - first["started_at"], abs=0.001)
    assert (second["status"], second["ended_at"], second["files"]) == ("running", None, [])
    assert world.ok("session", "turns", "s", "--turn", "1")["turns"] == [first]
    assert "? rm\\x1b[0m" in world.out("session", "turns", "s", "--turn", "2")
    assert len(world.out("session", "turns", "s").splitlines()) == 4
    error = world.fails(4, "NOT_FOUND", "session", "turns", "s", "--turn", "3")
    assert "it has had 2 turns" in error["message"]


def test_in_a_repository_the_files_come_from_git_and_search_knows_the_project(world):
    world.new("elsewhere", "a quokka", "--wait", cwd=world.stage)
    subprocess.run(["git", "init", "-q"], cwd=world.work, env=world.env, check=True)
    world.ok("new", "-a", "puppet", "--name", "s", "shell echo quokka > made", "--wait")
    [turn] = world.ok("session", "turns", "s")["turns"]
    assert (turn["files_from"], files(turn)) == ("git", ["made"])
    assert "added     made  +1 -0" in world.out("session", "turns", "s")
    hits = world.ok("search", "quokka", "--project", "work")["hits"]
    assert [hit["session_name"] for hit in hits] == ["s"]
    world.ok("session", "set", "elsewhere", "--project", "work")
    hits = world.ok("search", "quokka", "--project", "work")["hits"]
    assert [hit["session_name"] for hit in hits] == ["s", "elsewhere"]
    assert world.ok("search", "quokka", "--project", "stage")["hits"] == []
    world.fails(4, "NOT_FOUND", "search", "quokka", "--project", "none")
