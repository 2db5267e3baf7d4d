"""Names, notes, the archive and presets."""

import tomllib

from tests.e2e.test_authority import as_agent
from tests.e2e.test_crashes import arm_commit
from tests.support.world import alive


def listed(world, *flags):
    return [session["name"] for session in world.ok("ls", *flags)["sessions"]]


def test_a_session_is_renamed_noted_and_archived_through_crashes(world):
    session = world.new("s", "say quince", "--wait")
    verbs = ("rename", "note", "archive", "archive.finish", "unarchive")
    reached = [arm_commit(world, f"session.{verb}") for verb in verbs]
    assert world.ok("session", "rename", "s", "Café")["session"]["id"] == session["id"]
    world.fails(4, "NOT_FOUND", "show", "s")
    world.out("session", "note", "café", "-", stdin="first\n\x1b[2Jsecond\n")
    assert world.out("session", "note", "café") == "first\n\\x1b[2Jsecond\n"
    assert "first \\x1b[2Jsecond" in world.out("session", "inspect", "café")

    assert world.out("session", "archive", "café") == "Café: archived\n"
    assert not alive(session["runtime"]["agent_pid"])
    assert [listed(world, *flags) for flags in ([], ["--all"], ["--archived"])] == [
        [],
        [],
        ["Café"],
    ]
    assert world.ok("search", "quince")["hits"]
    world.ok("session", "unarchive", "café")
    assert [listed(world, *flags) for flags in ([], ["--all"], ["--archived"])] == [
        [],
        ["Café"],
        [],
    ]
    assert all(one() for one in reached)

    world.ok("session", "archive", "café")
    world.ok("resume", "café")
    assert listed(world) == ["Café"]
    world.ok("session", "note", "café", "--clear")
    assert world.ok("session", "note", "café")["note"] == ""


def test_bad_labels_are_refused_with_their_cause(world):
    world.new("other")
    world.new("s", "hold")
    world.fails(1, "CONFLICT", "session", "rename", "s", "OTHER")
    world.fails(2, "INVALID_INPUT", "session", "rename", "s", "a/b")
    assert world.ok("session", "rename", "s", "S")["session"]["name"] == "S"
    world.fails(2, "INVALID_INPUT", "session", "note", "s", "x", "--clear")
    assert (
        "limit" in world.fails(2, "INVALID_INPUT", "session", "note", "s", "x" * 10_001)["message"]
    )
    assert "working" in world.fails(1, "CONFLICT", "session", "archive", "s")["message"]
    for command in ("rename s mine", "note s mine", "archive s", "set s --cwd /", "switch s demo"):
        assert as_agent(world, "other", f"session {command}")["error"]["code"] == "FORBIDDEN"


def test_a_preset_stands_wherever_an_agent_does(world, flows):
    world.ok("config", "set", "presets.bold.agent", "puppet")
    world.ok("config", "set", "presets.bold.approvals", "all")
    assert world.new("s", "ask this", "--wait", agent="bold")["agent"] == "puppet"
    assert world.new("shy", None, "--approvals", "ask", agent="bold")["approvals"] == "ask"
    assert flows.run("return a('say flowed')", agent="bold")["result"] == "flowed"
    world.ok("config", "set", "agent", "bold")
    assert world.ok("new")["session"]["approvals"] == "all"
    words = {"_ROOST_COMPLETE": "bash_complete", "COMP_WORDS": "roost new -a bo", "COMP_CWORD": "3"}
    assert "bold" in world.out(env=words)

    for command in ("new -a bold", "new"):
        assert as_agent(world, "shy", command)["error"]["code"] == "FORBIDDEN"
    assert world.ok("session", "switch", "shy", "bold")["session"]["approvals"] == "all"


def test_a_bad_preset_is_refused_with_its_name(world):
    def refused(key, value):
        done = world.run("config", "set", f"presets.{key}", value)
        assert done.returncode
        return done.stderr

    assert "missing: `agent` - at `presets.p`" in refused("p.model", "m")
    assert "no agent named nobody" in refused("p.agent", "nobody")
    assert "names the preset p" in refused("p.agent", "p")
    assert "a name that no agent has" in refused("claude.agent", "codex")
    world.ok("config", "set", "presets.p.agent", "demo")
    assert "presets.p.fast" in refused("p.fast", "yes")
    assert "one of ask, edits, limited, all" in refused("p.approvals", "some")
    world.ok("config", "set", "presets.p.read_only", "true")
    presets = tomllib.loads(world.config.read_text())["presets"]
    assert presets == {"p": {"agent": "demo", "read_only": True}}
