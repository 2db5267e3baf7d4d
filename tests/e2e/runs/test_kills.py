"""The promise, for runs: kill the daemon, the flow or both, and nothing is lost or done twice."""

import json
import os
import random
import re
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

from tests.e2e.test_crashes import POINTS as SESSION_POINTS
from tests.e2e.test_crashes import arm_commit
from tests.support import scripted_model
from tests.support.killing import Killer
from tests.support.scripted_model import Reply, history
from tests.support.world import kill

KILLS = int(os.environ.get("ROOST_TEST_KILLS", 10))
QUICK = ["run.say", "run.board", "away"]
SLOW = ["run.start", "run.resume", "run.stop", "run.remove"]
COMMITS = [*QUICK, *SLOW, *(f"{verb}.finish" for verb in SLOW)]
COMMITS += ["run.admit", "run.advance", "run.launch"]
POINTS = [
    *(f"{commit}.{side}-commit" for commit in COMMITS for side in ("before", "after")),
    *(f"{verb}.before-reply" for verb in QUICK + SLOW),
]
LIFE = """
print(step(effect, "before"))
talk = a.new()
first, second = parallel(lambda: talk("ask rm"), lambda: b("say b"))
print(first, second, human("One?"), board.get("todo"))
print(talk.fork()("say copy"), human("Two?"), step(effect, "after"))
"""


def live_through(world, flows, before_each=lambda: None):
    """Use every mutation of a run once, and check the outcome against the agents' own account."""

    def do(*argv):
        before_each()
        return world.ok(*argv)

    flows.write(LIFE)
    do("away", "off")
    do("run", "f", "-a", "puppet", "--detach")
    do("approve", flows.item().id)
    flows.item()
    do("runs", "board", "f-1", "todo", "docs")
    flows.kill()
    do("runs", "resume", "f-1", "--detach")
    flows.until(lambda _: len(flows.records("asked")) == 3)
    do("runs", "say", "f-1", "one")
    flows.item()
    do("runs", "stop", "f-1")
    do("runs", "resume", "f-1", "--detach")
    do("answer", flows.item().id, "two")

    assert (flows.result(), flows.effects()) == (None, ["before", "after"])
    assert flows.printed() == ["before", "[allow_once] b one docs", "copy two after"]
    assert sorted(world.prompts()) == ["ask rm", "say b", "say copy"]
    assert len(flows.records("started")) == len(flows.records("ended")) == 3
    do("runs", "rm", "f-1")
    assert world.ok("runs", "list")["runs"] == world.ok("ls", "--all")["sessions"] == []
    daemon = world.daemon()
    assert {process.pid for process in world.processes()} == {daemon.pid, daemon.supervisor_pid}


def test_the_list_of_crash_points_is_whole(world, flows):
    live_through(world, flows)
    reached = set((world.points / "reached").read_text().split())
    assert reached - set(SESSION_POINTS) == set(POINTS)


def test_a_crash_at_every_point_of_every_step(world, flows):
    def arm():
        for point in POINTS + SESSION_POINTS:
            (world.points / point).touch()

    live_through(world, flows, arm)
    assert Path(world.home.log).read_text().count("started") > len(POINTS)


def test_a_refusal_and_a_price_come_through_a_crash(world, rig, flows):
    rig.install("codex")
    refused, priced = arm_commit(world, "run.refuse"), arm_commit(world, "run.price")
    flows.write("a('say: once')")
    assert "agent for b" in world.fails(2, "INVALID_INPUT", "run", "f", "-a", "a=demo")["message"]
    assert world.ok("run", "f", "-a", "codex/gpt-5")["run"]["usage"]["cost"] > 0
    assert (refused(), priced(), len(rig.requests())) == (True, True, 1)


def harass(world, flows, run, longest, finish):
    """Kill the flow and resume it, while the daemon is being killed too. Then have it finish."""
    chance = random.Random(run)
    with Killer(world, run, longest) as killer:
        for _ in range(KILLS):
            pid = flows.show(run).run.pid
            time.sleep(chance.uniform(0, longest))  # to a random moment, and not for an event
            kill(pid, *[world.daemon().pid] * (chance.random() < 0.3))
            assert flows.over(run).state == "interrupted"
            assert flows.resume("--detach", run=run)["notes"] == []
        finish()
        flows.over(run)
    print(f"{KILLS} kills of the flow, {killer.kills} of the daemon alone")


BUSY = """
def side(name, talk):
    heard = []
    while not heard or not board.get("enough"):
        word = f"{name}{len(heard)}"
        heard.append(calls("word")((a, b), word) + talk(f"say <{word}>"))
        order.append(heard[-1])
        print(len(order), heard[-1])
order = []
parallel(*[lambda name=name: side(name, a.new()) for name in "xyz"])
return order
"""


@pytest.mark.thorough
def test_random_kills_lose_and_repeat_nothing(world, flows):
    flows.write("return b(f'count {task} 5')", "word")
    flows.start(BUSY)
    harass(world, flows, "f-1", 0.4, lambda: world.ok("runs", "board", "f-1", "enough", "yes"))
    order = flows.result()
    assert flows.printed() == [f"{number} {heard}" for number, heard in enumerate(order, 1)]
    words = [re.search("<(.*)>", heard)[1] for heard in order]
    assert order == ["".join(f"{word}.{n} " for n in range(5)) + f"<{word}>" for word in words]
    asked = [prompt for word in words for prompt in (f"count {word} 5", f"say <{word}>")]
    assert sorted(world.prompts()) == sorted(asked)


MIXED = """
a.on_permission(lambda request: step(str, request.text, retry=True) != "no")
def side(name):
    talk, heard = a.new(), []
    for number in range(int(task)):
        word = f"{name}{number}"
        heard += [talk(f"count {word} 4\\nask {word}"), talk.fork()(f"say {word} copy")]
        talk.close()
        heard += [calls("word")((a, b), f"{word}w"), shell(f"echo {word}", retry=True).output]
        print(word)
    return heard
return parallel(*[lambda name=name: side(name) for name in "xy"])
"""


@pytest.mark.parametrize("seed", range(1 + KILLS // 20))
def test_through_any_mishap_only_a_turn_that_was_cut_off_is_sent_again(world, flows, seed):
    chance, rounds = random.Random(seed), 4

    def agents():
        return [one.runtime for one in world.sdk.sessions() if one.runtime.agent_pid]

    def reboot():
        world.sdk.close()
        while processes := world.processes():
            kill(*(process.pid for process in processes))

    mishaps = [
        world.kill_daemon,
        lambda: kill(*filter(None, [flows.show().run.pid])),
        lambda: kill(*(one.agent_pid for one in agents()[:1])),
        lambda: kill(*(one.keeper_pid for one in agents()[-1:])),
        lambda: world.run("runs", "stop", "f-1"),
        lambda: world.run("runs", "stop", "f-1", "--force"),
        reboot,
    ]
    flows.write("return b(f'count {task} 5')", "word")
    flows.start(MIXED, str(rounds))
    for _ in range(12):
        time.sleep(chance.uniform(0, 0.3))  # to a random moment, and not for an event
        chance.choice(mishaps)()
        world.run("runs", "resume", "f-1", "--detach")
    while (run := flows.over()).how != "done":
        assert run.how in (None, "stopped"), run.why
        flows.resume("--detach")

    words = [[f"{name}{number}" for number in range(rounds)] for name in "xy"]
    assert run.result == [[said for word in side for said in answers(word)] for side in words]
    assert sorted(flows.printed()) == words[0] + words[1]
    done = Counter()
    for member in flows.show().sessions:
        sent = {one.turn: one.text for one in world.events(member.id, "user")}
        ends = world.events(member.id, "turn_ended")
        done.update(sent[one.turn] for one in ends if one.status == "done")
    assert list(done.values()) == [1] * 6 * rounds, done


def answers(word):
    return ["[allow_once]", f"{word} copy", "".join(f"{word}w.{n} " for n in range(5)), f"{word}\n"]


def building(number):
    return f"run: echo {number} >> proof.txt\nsay: built {number}"


@pytest.mark.timeout(400)
@pytest.mark.thorough
def test_claude_builds_and_codex_reviews_through_random_kills(world, rig, flows):
    enough, follow = threading.Event(), scripted_model.decide

    def reviewed(body):
        return re.findall(r"The builder's report:\nbuilt (\d+)", list(history(body))[-1][1])

    def decide(body):
        if not (found := reviewed(body)):
            return follow(body)
        verdict = {"approved": enough.is_set(), "notes": building(int(found[0]) + 1)}
        return Reply(tuple(re.findall(".{1,30}", json.dumps(verdict))), delay=0.05)

    rig.model.decide = decide
    for agent in ("claude", "codex"):
        rig.install(agent)
    cast = ["-a", "builder=claude", "-a", "reviewer=codex", "--approvals", "all"]
    world.ok("run", "review", building(1), *cast, "-p", "rounds=500", "--detach")
    harass(world, flows, "review-1", 1.0, enough.set)

    flows.result("review-1")
    rounds = [str(n) for n in range(1, len(flows.printed("review-1")) + 1)]
    print(f"{len(rounds)} rounds")
    assert (world.work / "proof.txt").read_text().split() == rounds
    reviews = [body for body in rig.requests() if reviewed(body)]
    assert [reviewed(body)[0] for body in reviews] == rounds
    assert all(body["text"]["format"]["strict"] for body in reviews)
    # Each turn of the builder is two requests: one that is answered by a command, and one after.
    builds = (str(list(history(body))) for body in rig.requests() if not reviewed(body))
    latest = Counter(re.findall(r"run: echo (\d+)", build)[-1] for build in builds)
    assert latest == dict.fromkeys(rounds, 2)
    assert [role.usage.output_tokens for role in flows.show("review-1").roles] == [
        *(20 * len(rounds), 10 * len(rounds))
    ]
