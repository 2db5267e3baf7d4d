"""What sessions have spent, and caps on it."""

import json
from datetime import UTC, datetime

import pytest

from roost.usage.caps import GO_ON
from tests.e2e.test_adoption import adopt, begun
from tests.e2e.test_authority import as_agent
from tests.e2e.test_crashes import arm_commit
from tests.support.world import kill

LONG = "run: true\nrun: true\nslow: 600"  # two requests to the model, and one of a minute


def update(**fields):
    params = {"sessionId": "puppet", "update": fields}
    return "raw " + json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params})


def has_cost(total):
    """A puppet's line that reports what its conversation has cost so far."""
    cost = {"amount": total, "currency": "USD"}
    return update(sessionUpdate="usage_update", used=1, size=9, cost=cost)


def uses(tokens):
    meta = {"usage": {"inputTokens": tokens, "outputTokens": 1}}
    content = {"type": "text", "text": ""}
    return update(sessionUpdate="agent_message_chunk", content=content, _meta=meta)


def paused(world, name="s"):
    return world.until(name, lambda now: now.session.pauses and now.session.state != "working")


def shares(world, by, *flags, **how):
    found = world.ok("usage", "--by", by, *flags, **how)["by"][by]
    return {share["name"]: share["cost"] for share in found}


def test_usage_falls_on_the_users_own_days_and_outlives_its_session(world):
    assert "No usage" in world.out("usage")
    world.move_clock(to=datetime(2037, 3, 1, 18, 5, tzinfo=UTC))
    world.new("s", f"{uses(1000)}\n{has_cost(1)}", "--wait")
    world.move_clock(by=15 * 60)  # past midnight in Nepal
    crashed = arm_commit(world, "spool.read")
    world.answer("s", f"{has_cost(3)}\n{uses(500)}")
    world.ok("session", "rename", "s", "old")
    world.ok("rm", "old")
    world.new("free", uses(70), "--wait", cwd=world.rig.home)

    assert crashed() and shares(world, "day", env={"TZ": "UTC"}) == {"2037-03-01": 3}
    nepal = shares(world, "day", env={"TZ": "Asia/Kathmandu"})
    assert nepal == {"2037-03-01": 1, "2037-03-02": 2}
    assert shares(world, "session") == {"old": 3, "free": None}
    assert shares(world, "project", "--project", "WORK", "--since", "1m") == {"work": 2}
    assert shares(world, "session", "free", "--since", "yesterday") == {"free": None}
    overview = world.out("usage")
    assert overview.startswith("$3.00+?, 1.6k tokens in, 3 out")
    assert "old (removed)" in overview and "█" in overview and "$0" not in overview
    assert " ? " in world.out("ls")
    for flags in (("--since", "soon"), ("--since", "2037-02-30"), ("--timezone", "Mars")):
        assert flags[1] in world.fails(2, "INVALID_INPUT", "usage", *flags)["message"]


def test_a_cap_interrupts_keeps_the_queue_and_goes_on_when_raised_through_crashes(world):
    go = world.gate("go")
    first = f"say busy\ngate go\n{has_cost(2.5)}\nhold"
    world.new("s", first, "--cap", "$2")
    world.ok("send", "s", "say queued")
    world.next("s", "text")
    crashed = [arm_commit(world, name) for name in ("spool.read", "session.cap")]
    go()
    session = paused(world)
    assert (session.state, session.reason) == ("needs_action", "its cap of $2.00 is reached")
    assert (world.next("s", "turn_ended").status, session.queued) == ("interrupted", 2)
    world.kill_daemon()
    assert "roost session cap s " in world.fails(6, "INTERACTION_REQUIRED", "wait", "s")["recover"]
    assert world.ok("session", "cap", "s", "2.25")["session"]["pauses"]
    assert not world.ok("session", "cap", "s", "3")["session"]["pauses"]
    world.ok("wait", "s")
    assert world.prompts() == [first, GO_ON, "say queued"]
    assert all(reached() for reached in crashed)

    # The report that reaches the cap and the turn's end may be read together.
    world.ok("send", "s", f"say busy\ngate go\n{has_cost(3)}")
    world.ok("send", "s", "say held")
    go()
    assert paused(world).queued and "say held" not in world.prompts()
    assert "no cap, and has spent $3.00" in world.out("session", "cap", "s", "off")


def test_work_that_a_cap_cut_off_outlasts_a_reboot_but_not_a_persons_giving_it_up(world):
    for name in ("interrupt", "stop", "s"):
        world.new(name, f"say busy\n{has_cost(2)}\nhold", "--cap", "1")
        world.fails(6, "INTERACTION_REQUIRED", "wait", name)
    for command in ("interrupt", "stop"):
        world.ok(command, command)
    world.ok("resume", "stop")
    for name in ("interrupt", "stop"):
        world.ok("session", "cap", name, "9")
        world.ok("wait", name)
    assert GO_ON not in world.prompts()
    world.reboot()
    world.ok("session", "cap", "s", "9")
    world.ok("resume", "s")
    world.ok("wait", "s")
    assert world.prompts()[3:] == [GO_ON]


def test_an_agent_cannot_spend_past_its_cap_through_other_sessions(world):
    world.ok("config", "set", "cap", "5")
    world.new("s", has_cost(1), "--wait")
    for command in ("session cap s 9", "new -a puppet --cap 6", "new -a puppet --cap off"):
        assert as_agent(world, "s", command)["error"]["code"] == "FORBIDDEN"
    assert as_agent(world, "s", "new -a puppet --name a")["data"]["session"]["cap"] == 5
    as_agent(world, "s", "fork s --name b")
    world.answer("a", has_cost(3))
    as_agent(world, "s", "rm a")
    world.ok("send", "b", f"say busy\n{has_cost(2.5)}\nhold")
    assert paused(world, "b").reason == "s's cap of $5.00 is reached"
    assert paused(world).usage.cost == 1
    assert "s's cap" in world.fails(6, "INTERACTION_REQUIRED", "wait", "b")["message"]
    world.ok("session", "cap", "s", "20")
    assert world.ok("wait", "b")["sessions"][0]["pauses"] == []

    world.ok("session", "cap", "s", "5")
    world.ok("send", "b", "say held")
    world.ok("rm", "s")
    assert "session cap b " in world.fails(6, "INTERACTION_REQUIRED", "wait", "b")["recover"]
    world.ok("session", "cap", "b", "5")
    assert world.ok("wait", "b")["sessions"][0]["last_turn"]["text"] == "held"


def test_a_cap_that_cannot_be_enforced_is_refused_or_pauses_the_session(world):
    for cap in ("0", "-1", "nan", "inf", "five", ""):
        assert (
            "cannot be"
            in world.fails(2, "INVALID_INPUT", "new", "-a", "puppet", f"--cap={cap}")["message"]
        )
    refused = world.fails(2, "INVALID_INPUT", "new", "--cap", "1", "--", "cat")
    assert "terminal" in refused["message"]
    world.ok("config", "set", "cap", "off")
    assert world.new("free")["cap"] is None
    world.new("mute", "say hi", "--cap", "1")
    assert paused(world, "mute").reason.endswith("cannot be enforced: puppet reports no usage")
    world.ok("session", "cap", "mute", "off")
    assert "no usage" in world.fails(2, "INVALID_INPUT", "session", "cap", "mute", "1")["message"]
    world.new("s", f"{uses(9)}\nhold", "--cap", "1")
    assert "no price is known" in paused(world).reason


def test_codex_is_stopped_by_an_estimate_and_not_begun_without_a_price(world):
    world.rig.install("codex")
    crashed = arm_commit(world, "usage.price")
    world.new("s", LONG, "--cap", "0.0004", "--approvals", "all", agent="codex")
    assert paused(world).reason.endswith("no price is known for scripted")
    assert crashed() and not world.rig.requests()
    world.ok("session", "set", "s", "--model", "gpt-5")
    ended = world.next("s", "turn_ended")
    used = paused(world).usage
    assert ended.status == "interrupted"
    assert used.cost == used.estimated == pytest.approx(2 * (100 * 1.25e-6 + 10 * 1e-5))
    for command in (["ls"], ["session", "inspect", "s"], ["usage"], ["session", "cap", "s"]):
        assert "~$0.000" in world.out(*command)


def test_claude_is_stopped_within_a_turn_and_each_token_is_counted_once(world):
    found = begun(world, "claude")
    adopt(world, found)
    history = world.ok("usage")["total"]
    assert (history["input_tokens"], history["unpriced"]) == (100, False) and history["cost"]
    world.ok("session", "cap", "s", str(2.5 * history["cost"]))
    world.ok("send", "s", LONG)
    session = paused(world)
    ended = world.events("s", "turn_ended")[-1]
    assert (ended.status, session.usage.estimated) == ("interrupted", 0)
    assert world.ok("usage")["total"]["cost"] == session.usage.cost >= session.cap

    # Killed in mid-turn, it never reports what that turn used.
    world.ok("session", "cap", "s", "1")
    world.ok("interrupt", "s")
    world.ok("send", "s", LONG)
    kill(world.until("s", lambda now: now.session.usage.estimated).runtime.agent_pid)
    world.lost("s")
    total = world.ok("usage")["total"]
    assert total["estimated"] and total["cost"] > session.usage.cost
    world.ok("rm", "s", "--force")
    adopt(world, found)
    assert world.ok("usage")["total"] == total


def test_a_capped_turn_that_waits_for_claudes_prices_begins_through_crashes(world):
    world.rig.install("claude")
    crashed = arm_commit(world, "usage.prices")
    world.new("s", "run: true\n" * 25, "--cap", "0.0001", "--approvals", "all", agent="claude")
    assert paused(world).reason.endswith("is reached") and crashed()


def test_claudes_background_subagents_are_stopped_too_and_taken_up_again(world):
    world.rig.install("claude")
    script = f"run: cat {world.stage}/go\n" + "run: true\n" * 20 + "slow: 600"
    task = {"description": "d", "prompt": script, "subagent_type": "general-purpose"}
    go = world.gate("go")
    world.new(
        "s",
        f"tool: Agent {json.dumps(task)}",
        "--cap",
        "0.003",
        "--approvals",
        "all",
        agent="claude",
    )
    assert world.next("s", "turn_ended").status == "done"
    go()
    assert paused(world).usage.cost >= 0.003
    assert world.events("s", "subagent")[-1].status == "interrupted"
    cursor = world.inspect("s").cursor
    world.ok("session", "cap", "s", "off")
    assert world.next("s", "user", cursor).text == GO_ON


def test_a_flow_waits_while_its_agent_is_at_a_cap(world, flows):
    world.ok("config", "set", "cap", "1")
    script = f"say busy\n{has_cost(2)}\nhold"
    flows.start(f"talk = a.new()\ntalk({script!r})\nreturn talk('say after')")
    flows.until(lambda now: now.sessions)
    assert paused(world, "f-1.a").reason == "its cap of $1.00 is reached"
    assert "f-1.a" in world.out("inbox")
    world.ok("session", "cap", "f-1.a", "5")
    assert flows.result() == "after"
    assert world.prompts() == [script, GO_ON, "say after"]
