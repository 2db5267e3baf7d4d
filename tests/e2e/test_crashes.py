"""The promise: kill the daemon at any instant, and nothing is lost or happens twice."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from roost.core.log import SLICE
from roost.core.store import Reader
from roost.review.api import ListComments, SendComments, SetComment, Spot
from roost.sessions import api
from tests.support.killing import Killer
from tests.support.scripted_model import history
from tests.support.world import kill

QUICK = ["session.send", "item.approve", "item.deny", "item.answer", "config.set", "config.unset"]
QUICK += ["session.withdraw", "comment.set", "comment.send"]
SLOW = ["session.new", "session.fork", "session.interrupt", "session.stop"]
SLOW += ["session.resume", "session.recover", "session.remove"]
COMMITS = [
    *(QUICK + SLOW + [f"{verb}.finish" for verb in SLOW]),
    *("keeper.greet", "queue.advance", "spool.read", "generation.end", "search.index"),
    "session.see",
]
POINTS = [
    *(f"{commit}.{side}-commit" for commit in COMMITS for side in ("before", "after")),
    *(f"{verb}.before-reply" for verb in QUICK + SLOW),
    *("keeper.before-spawn", "keeper.after-spawn", "outbox.before-send", "outbox.after-send"),
    *("store.after-sync", "spool.after-free", "sweep.before", "sweep.after"),
]
STRIDE = 7
BIG = 1_200_000  # over a spool segment, so that one is freed
FORM = 'form {"properties": {"name": {"type": "string"}}}'


def live_through(world, before_each=lambda: None):
    """Use every mutation once, and check the outcome against the agent's own account."""

    def do(*argv):
        before_each()
        return world.ok(*argv)

    def call(request):
        before_each()
        return world.sdk.call(request)

    first = f"count a 3\nask one\nask two\n{FORM}\nbig {BIG}"
    runtime = do("new", "-a", "puppet", "--name", "s", first)["session"]["runtime"]
    call(SetComment("s", Spot("a.txt", 1, False, "one", ""), "Why?"))
    [comment] = call(ListComments("s")).comments
    call(SendComments("s", [comment.id], comment.text))
    do("send", "s", "say queued\nhold")
    do("send", "s", "say never")
    assert do("session", "withdraw", "s")["text"] == "say never"
    do("approve", world.item("s").id)
    do("deny", world.item("s").id)
    do("answer", world.item("s").id, "Ada")
    world.until("s", lambda now: now.session.last_turn.number == 3)
    assert do("interrupt", "s")["session"]["runtime"] == runtime
    do("fork", "s", "--name", "copy")
    do("rm", "copy")
    do("config", "set", "approvals", "all")
    do("config", "unset", "approvals")

    arrived, swallowed = world.gate("arrived"), "gate arrived\nhold"
    do("send", "s", swallowed)
    arrived()
    kill(runtime["agent_pid"])
    world.lost("s")
    do("session", "recover", "s", "--abandon")
    do("resume", "s")
    do("send", "s", "say last", "--wait")
    assert len(do("search", "last")["hits"]) == 2
    assert do("stop", "s")["session"]["runtime"]["generation"] == 2

    assert world.prompts() == [first, "Why?", "say queued\nhold", swallowed, "say last"]
    methods = [line.get("method") for line in world.received()]
    assert [methods.count(method) for method in ("initialize", "session/cancel", None)] == [3, 1, 3]
    filled = '{"action": "accept", "content": {"name": "Ada"}}'
    assert world.text("s") == f"a.0 a.1 a.2 [allow_once][reject_once]{filled}{'x' * BIG}queuedlast"
    ends = [ended.status for ended in world.events("s", "turn_ended")]
    assert ends == ["interrupted", "done", "done", "interrupted", "interrupted", "done"]
    assert [len(world.events("s", kind)) for kind in ("user", "asked", "answered")] == [4, 3, 3]
    assert not world.sdk.call(ListComments("s")).comments
    assert [session["name"] for session in world.ok("ls", "--all")["sessions"]] == ["s"]
    daemon = world.daemon()
    assert {process.pid for process in world.processes()} == {daemon.pid, daemon.supervisor_pid}


def test_the_list_of_points_is_whole_and_nothing_leaves_before_its_commit_is_synced(world):
    """Kills cannot show the second, because the kernel keeps what a dead process wrote."""
    live_through(world)
    reached = (world.points / "reached").read_text().split()
    assert set(reached) == set(POINTS)
    for commit, effect in (
        *((verb, f"{verb}.before-reply") for verb in QUICK + SLOW),
        ("session.new", "keeper.before-spawn"),
        ("item.approve", "outbox.before-send"),
    ):
        start = reached.index(f"{commit}.after-commit")
        assert "store.after-sync" in reached[start : reached.index(effect, start)], effect


@pytest.mark.parametrize("first", range(STRIDE))
def test_a_crash_at(world, first):
    """A life has a few of the points, which belong to different steps."""
    armed = [world.points / point for point in POINTS[first::STRIDE]]
    for point in armed:
        point.touch()
    live_through(world)
    assert [point.name for point in armed if point.exists()] == [], "the daemon never got there"


def test_a_crash_at_every_point_of_every_step(world):
    def arm():
        for point in POINTS:
            (world.points / point).touch()

    live_through(world, arm)
    assert Path(world.home.log).read_text().count("started") > len(POINTS)


@pytest.mark.parametrize("point", ["log.shred.before-commit", "log.shred.after-commit"])
def test_a_long_history_is_deleted_in_slices_through_a_crash(world, point):
    world.new("kept", "say hi", "--wait")
    world.new("s", "raw noise\n" * (3 * SLICE), "--wait")
    (world.points / point).touch()
    world.ok("rm", "s")
    store = Reader(world.home.database)
    while store.value("SELECT 1 FROM discarded"):
        world.daemon()
    assert not (world.points / point).exists()
    assert store.value("SELECT count(*) FROM events") == len(world.events("kept"))


def arm_commit(world, name):
    """Arm both sides of a commit. The result says whether both were reached."""
    points = [world.points / f"{name}.{side}-commit" for side in ("before", "after")]
    for point in points:
        point.touch()
    return lambda: not any(point.exists() for point in points)


def test_a_secret_answer_arrives_through_a_crash_and_is_kept_nowhere(world):
    world.new("s", "password")
    world.item("s")
    (world.points / "outbox.before-send").touch()
    assert "hunter2" not in world.out("answer", "s", "-", stdin="hunter2\n")
    assert world.ok("wait", "s")["sessions"][0]["last_turn"]["text"] == "7"
    assert (world.stage / "received").read_text().count("hunter2") == 1
    world.ok("stop", "s")
    assert not world.files_with("hunter2")


def test_a_secret_that_vanishes_on_its_way_ends_the_turn_and_says_so(world):
    keeper = world.new("s", "password")["runtime"]["keeper_pid"]
    world.item("s")
    os.kill(keeper, signal.SIGSTOP)
    noted, lost = arm_commit(world, "runtime.note"), arm_commit(world, "secret.lost")
    world.kill_daemon()
    world.until("s", lambda now: now.session.runtime.state == "reconnecting")
    world.ok("answer", "s", "hunter2")
    [secret] = Path(world.home.runtime).rglob("secret-*")
    secret.unlink()
    os.kill(keeper, signal.SIGCONT)
    assert "secret answer was deleted" in world.lost("s").reason
    assert [event.state for event in world.events("s", "runtime")].count("reconnecting") == 1
    assert (noted(), lost()) == (True, True)


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.thorough(2)
def test_random_kills_lose_and_repeat_nothing(world, seed):
    names = ["a", "b", "c"]
    runtimes = [world.new(name)["runtime"] for name in names]
    follower = world.start("watch", "a", "--jsonl", stdout=(world.stage / "watched").open("w"))

    def converse(name):
        session, sent, expected = world.sdk.session(name), [], ""
        while killer.kills < 60:
            label = f"{name}{len(sent)}"
            sent += [f"count {label} 20\nask {label}", f"say <{label}>"]
            session.send(sent[-2])
            world.ok("send", name, sent[-1])
            session.wait(on_item=world.sdk.approve)
            expected += "".join(f"{label}.{n} " for n in range(20)) + f"[allow_once]<{label}>"
        return sent, expected

    with Killer(world, seed) as killer, ThreadPoolExecutor() as pool:
        outcomes = list(pool.map(converse, names))

    for name, runtime, (sent, expected) in zip(names, runtimes, outcomes, strict=True):
        assert [prompt for prompt in world.prompts() if prompt in sent] == sent
        assert [user.text for user in world.events(name, "user")] == sent
        assert world.text(name) == expected
        assert len(world.events(name, "answered")) == len(sent) // 2
        assert world.ok("session", "inspect", name)["session"]["runtime"] == runtime
    world.ok("stop", "a")
    assert follower.wait() == 0
    lines = (world.stage / "watched").read_bytes().splitlines()
    watched = [api.parse_event(line) for line in lines if b'"checkpoint"' not in line]
    assert watched == world.events("a")


@pytest.mark.parametrize("agent", ["claude", "codex", "opencode"])
@pytest.mark.thorough("opencode")
def test_random_kills_under_a_real_agent(world, rig, agent):
    rig.install(agent)
    runtime = world.new("real", agent=agent)["runtime"]
    session, sent = world.sdk.session("real"), []
    with Killer(world, agent) as killer:
        while killer.kills < 25:
            sent.append(f"run: echo {len(sent)} >> proof.txt\nslow: 5")
            assert session.ask(sent[-1], on_item=world.sdk.approve).text.strip() == "0 1 2 3 4"

    assert (world.work / "proof.txt").read_text().split() == [str(n) for n in range(len(sent))]
    assert world.text("real") == "0 1 2 3 4 " * len(sent)
    assert [user.text for user in world.events("real", "user")] == sent
    last = max((list(history(body)) for body in rig.requests()), key=len)
    assert [text.strip() for role, text in last if role == "user" and "run: echo" in text] == sent
    assert world.ok("session", "inspect", "real")["session"]["runtime"] == runtime
