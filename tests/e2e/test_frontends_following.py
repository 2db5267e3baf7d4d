"""Following a host through floods, stalls and the daemon's death; and the SDK's `Link`."""

import json
import queue

import psutil
import pytest

from roost import Link
from tests.support.frontend import has
from tests.support.world import refusal

FLOOD = """
    count, width = map(int, task.split())
    for number in range(count):
        print(number, "x" * width)
    """


def numbers(records):
    return [int(one["text"].split()[0]) for one in records if one["type"] == "printed"]


def test_frontends_that_join_a_flood_at_any_point_miss_and_repeat_nothing(hosts):
    ada, late = hosts.attach(), []
    hosts.start(ada, hosts.flow("flood", FLOOD), "30000 10")
    for seen in (1, 3000, 12_000):
        ada.until(lambda seen=seen: len(ada.records) >= seen)
        late += [hosts.attach("bo"), hosts.attach("cy", replay=False)]
    ada.next("ended")
    assert numbers(ada.records) == list(range(30_000))
    for one, replayed in zip(late, [True, False] * 3, strict=True):
        one.shows("run", state="idle")
        live = one.now["live"]
        assert one.records == ada.records[0 if replayed else live["seq"] :]
        assert one.seen.index(live) == 11 + replayed * live["seq"]


def test_a_frontend_that_does_not_read_costs_no_memory_and_delays_nobody(world, hosts):
    flow, daemon = hosts.flow("flood", FLOOD), psutil.Process(world.daemon().pid)
    ada = hosts.attach()
    hosts.start(ada, flow, "300 100000")
    ada.next("ended")
    before = daemon.memory_info().rss
    stalled = [hosts.attach(f"stalled{number}", replay=False) for number in range(8)]
    hosts.start(ada, flow, "400 100000")
    ada.next("ended")
    assert daemon.memory_info().rss - before < 30 << 20  # of the 320 MB that they are owed
    stalled[0].send("claim", role="human")
    ada.shows("claims", claims={"human": stalled[0].client})
    stalled[1].next("ended")
    assert numbers(stalled[1].records) == list(range(400))

    late = hosts.attach("late")
    size = sum(len(json.dumps(record, separators=(",", ":"))) for record in late.records)
    assert 0 <= (32 << 20) - size < 101_000
    assert late.records == stalled[1].records[late.now["live"]["elided"] :]

    hosts.start(ada, flow, "300 100000")
    ada.next("ended")
    assert numbers(ada.records) == [*range(300), *range(400), *range(300)]
    ada.shows("claims", claims={})
    assert stalled[2].drain() == "too far behind; attach again"
    assert numbers(stalled[2].records) == list(range(len(numbers(stalled[2].records))))


def test_a_frontend_loses_and_doubles_nothing_through_kills_of_the_daemon(world, hosts):
    body = """
        conversation = agents.worker.new()
        for round in range(6):
            for number in range(round * 500, round * 500 + 500):
                print(number)
            agents.human(conversation(f"say: {round}"))
        """
    link = world.sdk.link(world.work, "ada")
    flow = hosts.flow("rounds", body, ["worker"], ["human"])
    link.start(flow, agents={"worker": "demo"}, origin=hosts.origin)
    records = []
    for round in range(6):
        link.claim("human")
        for message in link.messages(timeout=60):
            if "seq" in message and message["type"] != "live":
                if message["seq"] <= len(records):
                    assert message == records[message["seq"] - 1]
                    continue
                records.append(message)
            if has(message, type="pending") and [
                one for one in message["pending"] if one["text"] == str(round)
            ]:
                link.answer(f"q{round + 1}", "go on")
                break
        for _ in range(round * 10):  # so that each kill falls at another point of the next round
            link.status()
        world.kill_daemon()
        assert list(link)[-1] == {"type": "gone", "why": "the host went away"}
        assert refusal(link.status).message == "the host went away"
        link = world.sdk.link(world.work, "ada")
    link.close()
    (whole := hosts.attach()).next("ended", how="done")
    assert records == whole.records[: len(records)]
    assert [record["seq"] for record in whole.records] == list(range(1, len(whole.records) + 1))
    assert (numbers(whole.records), whole.now["claims"]["claims"]) == (list(range(3000)), {})
    assert whole.all("asked", "text") == list("012345") and len(whole.all("answered", "by")) == 6


def test_a_start_or_a_line_that_is_sent_again_with_its_key_happens_once(world, hosts):
    flow = hosts.flow("wait", "agents.human('Well?')", people=["human"])
    for _ in range(2):
        ada = hosts.attach()
        assert hosts.start(ada, flow, idempotency_key="start") == 1
        ada.ok("say", text="once", to="nobody", idempotency_key="say")
        world.kill_daemon()
        assert ada.drain() is None
    assert len(hosts.attach().now["waiting"]["queued"]) == 1


def test_a_link_has_every_verb(world, hosts):
    def until(type):
        return next(one for one in link.messages(timeout=60) if one["type"] == type)

    with world.sdk.link(world.work, kind="bot", slot="chat:1") as link:
        assert isinstance(link, Link)
        assert has(until("welcome"), client=link.client, name="test", kind="bot", slot="chat:1")
        assert refusal(lambda: link.say("hi")).message == "no flow is running to say it to"
        started = link.start("chat", "say: a", agents={"assistant": "demo"}, origin=hosts.origin)
        assert started == {"ok": True, "run": 1}
        link.claim("human", take=True)
        link.answer(until("asked")["question"], "say: b")
        assert until("asked")["text"] == "b"
        link.release("human")
        link.say("say: c", to="assistant")
        assert until("asked")["text"] == "c"
        link.board("note", "hello")
        assert until("board")["items"][0]["value"] == "hello"
        side = link.aside(key="assistant/1", fork=True, origin=hosts.origin)["side"]
        assert link.aside(side=side, prompt="recall:")["answer"] == "earlier: say a | say b | say c"
        with pytest.raises(TimeoutError, match=r"no answer to 'aside' in 0\.01s"):
            link.aside(side=side, prompt="slow: 600", timeout=0.01)
        link.unaside(side)
        link.afk(True, role="guest")
        assert until("away")["of"] == {"guest": True}
        link.stop()
        assert (until("ended")["how"], link.status()["state"]) == ("stopped", "idle")
        assert "nothing to stop" in refusal(link.force).message
        link.quit()
        assert list(link)[-1] == {"type": "gone", "why": "the host was closed"}
        assert refusal(link.status).message == link.gone == "the host was closed"


def test_a_link_gives_its_messages_to_one_listener_and_ends_when_closed(world):
    link, heard = world.sdk.link(world.work), queue.SimpleQueue()
    link.heard(lambda message: (heard.put(message["type"]), 1 / 0))
    for second in (lambda: link.heard(print), lambda: iter(link)):
        with pytest.raises(RuntimeError):
            second()
    link.detach()
    assert list(iter(lambda: heard.get(timeout=60), "gone"))[-1] == "live"

    other = world.sdk.link(world.work)
    other.close()
    other.close()
    assert "gone" not in [message["type"] for message in other]
    assert refusal(lambda: world.sdk.link("/no/such")).message == "no runs are held in /no/such"
