"""`session set` and `session switch`: one conversation, with other settings or another agent."""

import json

import pytest

from roost.sessions import handover
from tests.e2e.test_crashes import arm_commit
from tests.support.world import kill

OPENING = "<conversation_summary>"
# Two models, of which the second has a fast mode; and a request's effort, and whether it is fast.
ASKED = {
    "claude": (
        ("sonnet", "claude-opus-5-5"),
        lambda body: (body.get("output_config", {}).get("effort"), body.get("speed") == "fast"),
    ),
    "codex": (
        ("scripted", "gpt-6.3-astra"),
        lambda body: (body["reasoning"].get("effort"), body.get("service_tier") == "priority"),
    ),
}


@pytest.fixture
def two(world):
    world.puppet("other")
    return world


def test_a_change_during_a_turn_counts_from_the_next_and_survives_crashes(world):
    (place := world.work / "a place").mkdir()
    finish = world.gate("finish")
    world.new("s", "gate finish\nshell pwd")
    world.ok("send", "s", "shell pwd")
    reached = [arm_commit(world, one) for one in ("session.set", "session.set.finish")]
    assert "from its next turn" in world.out("session", "set", "s", "--cwd", "a place")
    reached += [arm_commit(world, one) for one in ("generation.end", "session.rouse")]
    finish()
    [session] = world.ok("wait", "s")["sessions"]
    assert (session["cwd"], session["runtime"]["generation"]) == (str(place), 2)
    assert world.text("s") == f"{world.work}\n{place}\n"
    assert all(one() for one in reached)


def test_a_session_without_a_process_is_changed_without_getting_one(world):
    world.new("s", "say one", "--wait")
    world.ok("stop", "s")
    session = world.ok("session", "set", "s", "--cwd", "..")["session"]
    assert (session["cwd"], session["runtime"]["state"]) == (str(world.work.parent), "ended")


def test_a_change_that_cannot_work_is_refused_and_changes_nothing(two):
    world = two
    world.puppet("forgetful", "--forgetful")
    world.new("s", "shell sleep 600 >/dev/null 2>&1 &", "--wait")
    world.new("f", "say one", "--wait", agent="forgetful")
    world.new("busy", "hold")
    world.program("p", "cat")
    world.until("busy", lambda now: now.session.last_turn.delivery != "waiting")
    before = world.ok("session", "inspect", "s")["session"]
    for cause, *argv in (
        ("give --model", "set", "s"),
        ("does not exist", "set", "s", "--cwd", "nowhere"),
        ("fast", "set", "s", "--fast"),
        ("still running", "set", "s", "--cwd", ".."),
        ("cannot resume", "set", "f", "--cwd", ".."),
        ("plain program", "set", "p", "--model", "m"),
        ("has no accounts", "switch", "s", "other@work"),
        ("no agent named", "switch", "s", "nobody"),
        ("not on your PATH", "switch", "s", "claude"),
        ("is working", "switch", "busy", "other"),
    ):
        assert cause in world.run("session", *argv).stderr, argv
    assert world.ok("session", "inspect", "s")["session"] == before
    assert world.ok("session", "set", "s", "--cwd", "..", "--force")["session"]["state"] == "done"


def test_a_change_during_a_turn_spares_a_server_that_an_earlier_turn_started(world):
    serve = "shell sleep 600 >/dev/null 2>&1 &\nsay up"
    world.new("first", f"{serve}\nhold")
    world.new("second", serve, "--wait")
    world.ok("send", "second", "hold")
    world.next("first", "text")
    assert world.ok("session", "set", "first", "--cwd", "..")["pending"]
    refusal = world.fails(1, "CONFLICT", "session", "set", "second", "--cwd", "..")
    assert "still running" in refusal["message"]


def test_a_model_that_the_agent_turns_down_is_the_commands_error_and_can_be_taken_back(world):
    world.new("s", "say one", "--wait")
    assert "model" in world.fails(1, "FAILED", "session", "set", "s", "--model", "m")["message"]
    world.ok("session", "set", "s", "--model", "")
    world.ok("resume", "s")
    assert world.answer("s", "say two") == "two"


def test_a_new_agent_gets_one_summary_through_crashes_and_a_lost_process(two):
    world = two
    before = world.new("s", "say one", "--wait")
    commits = ("session.switch", "session.switch.finish", "generation.end", "session.rouse")
    reached = [arm_commit(world, one) for one in commits]
    after = world.ok("session", "switch", "s", "other")["session"]
    assert all(one() for one in reached)
    assert (after["id"], after["agent"], after["state"]) == (before["id"], "other", "done")
    kill(after["runtime"]["agent_pid"])
    world.lost("s")
    world.ok("resume", "s")
    world.kill_daemon()
    assert [world.answer("s", f"say {word}") for word in ("two", "three")] == ["two", "three"]

    _, told, last = world.prompts()
    assert told.startswith(OPENING)
    assert told.endswith("| User: say one\n| Agent: one\n</conversation_summary>\n\nsay two")
    assert last == "say three"
    assert [user.text for user in world.events("s", "user")] == ["say one", "say two", "say three"]
    assert world.out("show", "s", "--all").count("— switched from puppet to other") == 1


def test_the_queue_of_a_lost_session_goes_to_its_new_agent(two):
    world = two
    agent = world.new("s", "say one\nhold")["runtime"]["agent_pid"]
    world.next("s", "text")
    world.ok("send", "s", "say two")
    world.ok("send", "s", "say three")
    kill(agent)
    world.lost("s")
    world.ok("session", "switch", "s", "other")
    world.ok("wait", "s")
    assert world.text("s") == "onetwothree"
    assert [prompt.count(OPENING) for prompt in world.prompts()] == [0, 1, 0]
    assert "The turn ended: interrupted" in world.prompts()[1]


def test_a_switch_that_fails_is_taken_back_with_the_conversation_whole(world):
    world.puppet("broken", "--fail")
    world.new("s", "say one", "--wait")
    assert "badly wrong" in world.fails(1, "FAILED", "session", "switch", "s", "broken")["message"]
    world.ok("session", "switch", "s", "puppet")
    world.answer("s", "say two")
    assert world.prompts() == ["say one", "say two"]
    assert [line.get("method") for line in world.received()].count("session/load") == 1


def test_the_summary_of_a_fork_begins_with_what_it_was_forked_from(two):
    world = two
    world.new("s", "say shared", "--wait")
    for name in ("copy", "orphan"):
        world.ok("fork", "s", "--name", name)
    world.answer("s", "say later")
    world.answer("copy", "say own")
    world.ok("session", "switch", "copy", "other")
    world.answer("copy", "say next")
    assert "\n\n| User: say shared\n| Agent: shared\n| User: say own\n" in world.prompts()[-1]
    world.ok("rm", "s")
    world.ok("session", "switch", "orphan", "other")
    world.answer("orphan", "say next")
    assert "before it was forked" in world.prompts()[-1]


def test_a_summary_takes_no_credential_to_another_agent(two):
    world = two
    world.new("s", "shell echo $DEPLOY_TOKEN", "--wait", env={"DEPLOY_TOKEN": "plain words 123"})
    world.ok("session", "switch", "s", "other")
    world.answer("s", "say next")
    assert "| Agent: " in world.prompts()[-1] and "plain words" not in world.prompts()[-1]


def test_a_long_summary_keeps_both_ends_and_says_what_it_left_out(two):
    world = two
    world.new("s", "say the task", "--wait")
    session = world.sdk.session("s")
    for number in range(20):
        session.ask(f"big 9000\nsay end of {number}.")
    session.switch("other")
    session.ask("say next")
    told = world.prompts()[-1]
    assert len(told) < handover.BUDGET + 1000
    kept = [number for number in range(20) if f"xend of {number}." in told]
    assert kept == list(range(20 - len(kept), 20))
    assert "| User: say the task" in told
    assert f"for lack of room, {21 - told.count('| User:')} user messages and 0 tool calls" in told


@pytest.mark.parametrize("agent", ASKED)
def test_a_real_agent_goes_on_with_another_model_effort_speed_and_directory(world, rig, agent):
    rig.install(agent)
    (place := world.work / "moved").mkdir()
    (before, model), asked = ASKED[agent]
    world.new("s", "say: alpha", "--wait", "--approvals", "all", agent=f"{agent}/{before}:low")
    assert before in rig.requests()[-1]["model"]
    changes = ("--model", model, "--effort", "high", "--fast", "--cwd", "moved")
    world.ok("session", "set", "s", *changes)
    assert str(place) in world.answer("s", "run: pwd")
    body = rig.requests()[-1]
    assert (body["model"], asked(body)) == (model, ("high", True))
    world.ok("session", "set", "s", "--no-fast")
    assert "alpha" in world.answer("s", "recall:")
    assert asked(rig.requests()[-1]) == ("high", False)


def test_a_summary_that_a_slash_command_passed_over_goes_to_a_fork_too(world, rig):
    rig.install("claude")
    world.new("s", "say pear", "--wait")
    world.ok("session", "switch", "s", "claude")
    world.answer("s", "/context")
    world.ok("fork", "s", "--name", "copy")
    world.answer("copy", "say: on")
    assert json.dumps(rig.requests()[-1]).count("Agent: pear") == 1


def test_a_conversation_goes_from_claude_to_codex_and_back(world, rig):
    rig.install("claude")
    rig.install("codex")
    script = 'run: echo pear\ntool: CronCreate {"cron": "0 0 1 6 *", "prompt": "say: tick"}'
    first = world.new("s", script, "--wait", "--approvals", "all", agent="claude")
    assert "scheduled" in world.fails(1, "CONFLICT", "session", "switch", "s", "codex")["message"]
    world.ok("session", "switch", "s", "codex", "--force")
    world.answer("s", "say: two")
    world.answer("s", "say: three")
    heard = json.dumps(rig.requests()[-1])
    assert heard.count(OPENING) == 1
    assert "Tool call: Bash echo pear\\n| Tool result: pear" in heard
    world.ok("session", "switch", "s", "claude")
    last = world.ok("send", "s", "say: four", "--wait")["session"]
    assert json.dumps(rig.requests()[-1]).count("Agent: three") == 1
    assert last["usage"]["output_tokens"] == 10 * len(rig.requests())
    assert last["usage"]["cost"] == pytest.approx(first["usage"]["cost"] * 4 / 3)
