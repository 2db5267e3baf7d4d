"""The installed command, driving the real CLIs against the scripted model."""

import json
import os
import shutil

import pytest

from tests.support import scripted_model
from tests.support.rig import REAL_AGENTS
from tests.support.world import alive, kill


@pytest.fixture(params=REAL_AGENTS)
def agent(request, rig):
    rig.install(request.param)
    return request.param


def test_approval_survives_daemon_kill(world, agent):
    before = world.new("fix", "run: echo written >> proof.txt", agent=agent)
    world.fails(6, "INTERACTION_REQUIRED", "wait", "fix")
    [item] = world.ok("inbox")["items"]
    assert "echo written >> proof.txt" in item["text"]
    assert "echo written >> proof.txt" in world.out("inbox")
    assert not (world.work / "proof.txt").exists()

    world.kill_daemon()
    world.ok("approve", item["id"])
    world.kill_daemon()
    [after] = world.ok("wait", "fix")["sessions"]
    assert (world.work / "proof.txt").read_text() == "written\n"
    assert (after["state"], after["runtime"]) == ("done", before["runtime"])
    assert after["usage"]["output_tokens"] > 0
    kinds = ["turn_started", "user", "tool_call", "asked", "answered", "tool_result", "turn_ended"]
    assert sorted(event.kind for event in world.events("fix", *kinds)) == sorted(kinds)

    world.ok("send", "fix", "run: touch refused.txt")
    world.ok("deny", world.item("fix").id, "--reason", "not that file")
    world.ok("wait", "fix")
    assert not (world.work / "refused.txt").exists()
    assert not world.events("fix", "raw")


def test_a_question_is_answered_from_the_inbox(world, agent):
    world.new("q", "ask: Which colour?", agent=agent)
    if agent == "opencode":  # ACP gives it no way to ask, so it must not be offered the tool
        assert "no tool for ask" in world.ok("wait", "q")["sessions"][0]["last_turn"]["text"]
        return
    item = world.item("q")
    assert (item.kind, item.options) == ("question", ["Red", "Blue"])
    assert world.inspect("q").session.state == "needs_answer"
    world.fails(2, "INVALID_INPUT", "approve", "q")
    world.ok("answer", "q", "2")
    assert "Blue" in world.ok("wait", "q")["sessions"][0]["last_turn"]["text"]


@pytest.mark.thorough("opencode")
def test_steering_joins_the_turn_and_interrupt_ends_it(world, agent):
    world.new("s", "run: touch first\nslow: 10", agent=agent)
    item = world.item("s")
    steered = world.ok("send", "s", "say: steered", "--steer")["turn"]
    world.ok("approve", item.id)
    [session] = world.ok("wait", "s")["sessions"]
    assert session["last_turn"]["text"] == "steered"
    assert [user.steered for user in world.events("s", "user")] == [False, True]
    assert len(world.events("s", "turn_started")) == 1
    assert steered["id"] != session["last_turn"]["id"]

    cursor = world.ok("send", "s", "slow: 600")["cursor"]
    world.next("s", "text", cursor)
    world.ok("interrupt", "s")
    [session] = world.ok("wait", "s")["sessions"]
    assert (session["state"], session["last_turn"]["status"]) == ("aborted", "interrupted")
    assert world.answer("s", "say: onward") == "onward"


@pytest.mark.thorough("opencode")
def test_a_lost_session_resumes_with_its_history_and_queue(world, agent):
    runtime = world.new("r", "say: alpha", "--wait", agent=agent)["runtime"]
    world.ok("send", "r", "run: touch never")
    world.item("r")
    world.ok("send", "r", "recall:")
    kill(runtime["keeper_pid"])
    lost = world.lost("r")
    assert (lost.last_turn.status, lost.queued) == ("interrupted", 1)
    assert not alive(runtime["agent_pid"])
    assert world.ok("inbox")["items"] == []

    assert world.ok("resume", "r")["session"]["runtime"]["generation"] == 2
    assert "alpha" in world.ok("wait", "r")["sessions"][0]["last_turn"]["text"]
    world.ok("fork", "r", "--name", "copy")
    world.answer("copy", "say: beta")
    assert "alpha" in world.answer("copy", "recall:")
    assert "beta" not in world.answer("r", "recall:")

    for name in ("r", "copy"):
        world.ok("stop", name)
    rig = world.rig
    for store in (rig.claude_home / "projects", rig.codex_home / "sessions", rig.home / ".local"):
        shutil.rmtree(store, ignore_errors=True)
    if agent == "opencode":  # its conversations are rows in a database, which only it can look for
        assert "could not resume" in world.fails(1, "FAILED", "resume", "r")["message"]
        assert world.inspect("r").session.runtime.state == "lost"
    else:
        assert "its transcript" in world.fails(4, "NOT_FOUND", "resume", "r")["message"]
        assert world.inspect("r").session.runtime.state == "ended"


@pytest.mark.thorough("opencode")
def test_a_rate_limit_is_reported(world, agent):
    world.new("limited", "fail: 429", agent=agent)
    if agent == "opencode":  # it goes on trying
        assert "429" in world.next("limited", "notice").text
        world.ok("interrupt", "limited")
    else:
        assert "429" in world.fails(1, "FAILED", "wait", "limited")["message"]
        assert [one["name"] for one in world.ok("inbox")["sessions"]] == ["limited"]
    assert world.answer("limited", "say: recovered") == "recovered"


def test_approvals_all_answers_by_itself_but_cannot_defeat_read_only(world, agent):
    world.new("free", "run: touch made", "--approvals", "all", "--wait", agent=agent)
    assert (world.work / "made").exists()
    assert [answered.by for answered in world.events("free", "answered")] == ["policy:all"]
    world.new("look", "run: touch no", "--approvals", "all", "--read-only", "--wait", agent=agent)
    assert not (world.work / "no").exists()


def test_an_answer_by_schema_is_checked(world, agent):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    (world.work / "schema.json").write_text(json.dumps(schema))
    if agent == "opencode":
        error = world.fails(2, "INVALID_INPUT", "new", "-a", agent, "--schema", "schema.json")
        assert "opencode does not support" in error["message"]
        return
    world.new("typed", None, "--schema", "schema.json", agent=agent)
    script = 'tool: StructuredOutput {"n": 4}' if agent == "claude" else 'say: {"n": 4}'
    assert world.ok("send", "typed", script, "--wait")["turn"]["output"] == {"n": 4}
    error = world.fails(1, "FAILED", "send", "typed", "say: four", "--wait")
    assert "does not fit the schema" in error["message"]


def test_wait_outlasts_a_background_subagent(world, rig):
    rig.install("claude")
    task = {"description": "Count", "prompt": "slow: 15", "run_in_background": True}
    world.new("boss", f"tool: Agent {json.dumps(task)}\nsay: delegated", agent="claude")
    [session] = world.ok("wait", "boss")["sessions"]
    assert [event.status for event in world.events("boss", "subagent")] == ["running", "done"]
    assert (session["last_turn"]["number"], session["last_turn"]["status"]) == (2, "done")


def test_cost_adds_up_across_kills_and_clean_stops(world, rig):
    rig.install("claude")
    first = world.new("paid", "say: one", "--wait", agent="claude")
    kill(first["runtime"]["agent_pid"])
    world.lost("paid")
    for _ in range(2):
        world.ok("resume", "paid")
        world.answer("paid", "say: again")
        world.ok("stop", "paid")
    world.kill_daemon()
    assert world.inspect("paid").session.usage.cost == pytest.approx(3 * first["usage"]["cost"])


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_logged_out_agent_says_so_and_keeps_the_message(world, rig, name):
    rig.install(name)
    config = rig.codex_home / "config.toml"
    config.rename(hidden := config.with_name("hidden"))
    key = world.env.pop("ANTHROPIC_API_KEY")
    error = world.fails(1, "FAILED", "new", "-a", name, "--name", "out", "say: kept")
    assert "logged" in error["message"]
    assert "login" in error["recover"]
    hidden.rename(config)
    world.ok("resume", "out", env={"ANTHROPIC_API_KEY": key})
    assert world.ok("wait", "out")["sessions"][0]["last_turn"]["text"] == "kept"


def test_a_known_agent_under_another_name_still_asks(world, rig):
    world.ok("config", "set", "agents.mine.command", f"{rig.install('opencode')} acp")
    world.new("s", "run: touch made", agent="mine/scripted/other")
    assert world.item("s").text == "touch made"
    assert world.inspect("s").session.model == "scripted/other"


@pytest.mark.thorough("opencode")
def test_a_message_may_begin_with_a_path(world, rig, agent):
    world.new("s", text := "/etc/hosts is wrong\nsay: seen", "--wait", agent=agent)
    assert (world.text("s"), text in rig.heard(), "\u2060" in rig.heard()) == ("seen", True, False)


def test_overwriting_a_file_shows_what_would_be_lost_and_shows_it_once(world, rig):
    rig.install("claude")
    (file := world.work / "f.txt").write_text("kept\nprecious\n")
    calls = {"Read": {}, "Write": {"content": "kept\nnew\n"}}
    script = [
        f"tool: {name} {json.dumps({'file_path': str(file), **rest})}"
        for name, rest in calls.items()
    ]
    world.new("s", "\n".join(script), agent="claude")
    assert world.item("s").text.endswith("@@ -1,2 +1,2 @@\n kept\n-precious\n+new\n")
    world.ok("approve", "s")
    world.ok("wait", "s")
    assert (file.read_text(), world.out("show", "s").count("+new")) == ("kept\nnew\n", 1)


def test_a_patch_that_adds_a_file_or_moves_one_onto_another_shows_what_would_be_lost(world, rig):
    rig.install("codex")
    for name, content in {"a": b"precious\n", "b": b"moved\n", "c": b"\xff"}.items():
        (world.work / name).write_bytes(content)
    patch = "*** Add File: a\n+new\n*** Update File: b\n*** Move to: c\n@@\n-moved\n+on\n"
    command = f"apply_patch <<'END'\n*** Begin Patch\n{patch}*** End Patch\nEND"
    world.new("s", f"tool: exec_command {json.dumps({'cmd': command})}", agent="codex")
    item = world.item("s")
    assert "\n-precious\n" in item.text and f"Replaces all of {world.work}/c" in item.note
    assert world.inspect("s").session.reason == "Edit a, b, c"


def test_a_model_chosen_in_the_conversation_outlasts_its_process(world, rig):
    rig.install("claude")
    world.new("s", "say: hi", "--wait", agent="claude/sonnet")
    world.answer("s", "/model haiku")
    world.ok("stop", "s")
    world.ok("resume", "s")
    world.answer("s", "say: again")
    assert "haiku" in rig.requests()[-1]["model"]


def test_a_plan_waits_through_a_kill_and_interrupting_one_frees_the_queue(world, rig):
    def decide(body):
        planning = list(scripted_model.history(body))[-1][1] == "think"
        plan = "<proposed_plan>\n1. Build\n</proposed_plan>\n"
        return scripted_model.Reply((plan if planning else "built",))

    rig.install("codex")
    rig.model.decide = decide
    world.new("s", "think", "--plan", agent="codex")
    first = world.item("s")
    world.ok("send", "s", "think")
    world.ok("interrupt", "s")
    second = world.item("s")
    assert (second.id != first.id, second.text) == (True, "1. Build\n")
    world.kill_daemon()
    world.ok("approve", second.id)
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "built"
    assert [ended.status for ended in world.events("s", "turn_ended")] == ["interrupted", "done"]


def test_a_permission_grant_waits_through_a_kill(world, rig):
    rig.install("codex")
    wanted = {"reason": "to publish", "permissions": {"file_system": {"write": [str(rig.home)]}}}
    script = f"tool: request_permissions {json.dumps(wanted)}"
    world.new("s", script, "--arg=--enable=request_permissions_tool", agent="codex")
    assert world.item("s").text == f"write {rig.home}"
    world.kill_daemon()
    world.ok("approve", "s", "--always")
    assert str(rig.home) in world.ok("wait", "s")["sessions"][0]["last_turn"]["text"]
    assert len(world.events("s", "answered")) == 1


@pytest.mark.parametrize("mode", [(), ("--terminal",)])
def test_an_approval_says_where_and_always_holds_only_there(world, rig, mode):
    rig.install("opencode")
    calls = [{"command": "touch x", "workdir": str(world.work / name)} for name in "ab"]
    for call in calls:
        os.mkdir(call["workdir"])
    script = "\n".join(f"tool: bash {json.dumps(call | {'description': 'd'})}" for call in calls)
    world.new("s", script, *mode, agent="opencode")
    for call in calls:
        item = world.item("s")
        assert f"In {call['workdir']}." in item.note
        world.ok("approve", item.id, *["--always"] * item.always)
