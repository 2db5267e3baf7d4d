"""Real Claude Code and Codex at a subscription's usage limit."""

import json

import pytest

from roost.sessions.limits import CONTINUE, FIRST_TRY, GRACE

HOUR = 3600
SCHEMA = '{"type": "object", "required": ["n"]}'


def subscribe(world, agent, used, resets):
    world.rig.install(agent)
    world.env.pop("ANTHROPIC_API_KEY")
    return world.rig.subscribe(agent, "own", used, resets and int(world.now() + resets))


def paused(world, name, times=1):
    world.until(name, lambda _: len(world.events(name, "paused")) == times)
    [pause] = world.inspect(name).session.pauses
    return pause


def arm(world, *commits):
    points = [world.points / f"{c}.{side}-commit" for c in commits for side in ("before", "after")]
    for point in points:
        point.touch()
    return lambda: [point.name for point in points if point.exists()]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_session_goes_on_once_at_the_reset_though_parked_and_killed(world, agent):
    plan = subscribe(world, agent, 42, HOUR)
    world.new("s", "say: one", "--wait", agent=agent)
    plan.used = 100
    schema = ["--schema", SCHEMA] * (agent == "codex")
    waiter = world.start("send", "s", 'say: {"n": 2}', *schema, "--wait", "--json")
    pause = paused(world, "s")
    assert (pause.cause, pause.until) == ("limit", plan.resets + GRACE)
    world.ok("send", "s", "say: three")
    assert "paused" in world.out("ls")
    usage = world.ok("account", "usage", "--history")
    latest = [(one["window"], one["used_percent"], one["resets_at"]) for one in usage["limits"]]
    assert latest == [("5h", 100, plan.resets), ("7d", 10, plan.resets + 24 * HOUR)]
    assert [one["used_percent"] for one in usage["history"]] == [42, 100, 4, 10]

    world.move_clock(by=HOUR / 2, ring=False)
    world.kill_daemon()
    assert world.parked("s").queued == 2
    plan.used, missed = 1, arm(world, "limit.reset")
    world.move_clock(by=HOUR / 2 + GRACE)
    turn = json.loads(waiter.communicate()[0])["data"]["turn"]
    assert (turn["status"], turn["number"], turn["text"]) == ("done", 3, '{"n": 2}')
    assert turn["output"] == ({"n": 2} if schema else None)
    [session] = world.ok("wait", "s")["sessions"]
    assert (session["last_turn"]["text"], session["pauses"], missed()) == ("three", [], [])
    told = ["say: one", 'say: {"n": 2}', CONTINUE, "say: three"]
    assert [text for _, text in world.rig.asked()] == told
    assert [event.by == "roost" for event in world.events("s", "user")] == [0, 0, 1, 0]
    assert not world.events("s", "raw")


def test_with_no_reset_it_backs_off_and_a_person_can_hurry_or_cancel_it(world):
    plan = subscribe(world, "claude", 100, None)
    world.new("s", "say: one", agent="claude")
    assert paused(world, "s").until == pytest.approx(world.now() + FIRST_TRY, abs=FIRST_TRY / 3)
    world.ok("resume", "s")
    assert paused(world, "s", 2).until > world.now() + 1.5 * FIRST_TRY

    world.ok("send", "s", "say: two")
    session = world.ok("interrupt", "s")["session"]
    assert (session["queued"], len(session["pauses"])) == (1, 1), "its queue still waits"
    world.move_clock(by=2 * FIRST_TRY)
    paused(world, "s", 3)
    session = world.ok("stop", "s")["session"]
    assert (session["queued"], session["pauses"]) == (0, [])
    assert [text for _, text in world.rig.asked()] == ["say: one", CONTINUE, "say: two"]

    plan.used = 0
    del world.rig.model.plans["own"]
    world.ok("resume", "s", env={"CLAUDE_CODE_MAX_RETRIES": "0"})
    world.fails(1, "FAILED", "send", "s", "fail: 429", "--wait")
    assert world.inspect("s").session.pauses == [], "a passing 429 is no usage limit"


FLOW = """
from typing import NamedTuple
from roost import Agent, flow

class Team(NamedTuple):
    worker: Agent

@flow
def run(agents: Team, task: str) -> str:
    return agents.worker(task)
"""


def test_a_step_of_a_flow_waits_and_is_answered_under_the_account_that_a_person_chose(world):
    subscribe(world, "claude", 0, HOUR)
    directory = world.ok("account", "add", "work")["account"]["directory"]
    world.rig.subscribe("claude", "work", 100, int(world.now() + HOUR), f"{directory}/claude")
    (world.work / "one.py").write_text(FLOW)
    run = world.start("run", "./one.py", "say: built", "-a", "claude@work", "--json")
    while not (sessions := world.ok("ls")["sessions"]):
        assert run.poll() is None, run.communicate()
    paused(world, name := sessions[0]["name"])
    world.ok("session", "switch", name, "claude@default")
    assert json.loads(run.communicate()[0])["data"]["run"]["result"] == "built"
    assert world.rig.asked() == [("work", "say: built"), ("own", CONTINUE)]


def closed_a_dialog(activities):
    return "needs_action" in [one.state for one in activities] and activities[-1].state == "idle"


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_a_terminal_pauses_until_the_time_on_its_screen(world, agent):
    plan = subscribe(world, agent, 100, 50 * HOUR)
    world.new("t", "say: one", "--terminal", agent=agent, env={"TZ": "Asia/Kolkata"})
    until = paused(world, "t").until
    assert 0 < until - plan.resets <= 60 + GRACE
    if agent == "claude":  # it opens a menu, which Roost closes
        world.until("t", lambda _: closed_a_dialog(world.events("t", "activity")))
    plan.used = 1
    world.move_clock(by=until - world.now())
    assert world.ok("wait", "t")["sessions"][0]["last_turn"]["text"] == "one"
    assert [event.text for event in world.events("t", "user")] == ["say: one", CONTINUE]
