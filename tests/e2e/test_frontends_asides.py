"""Side questions, on a bare socket."""

import sqlite3
from contextlib import closing


def sides(world):
    """The sessions of the asides that have not been closed."""
    sql = "SELECT count(*) FROM asides JOIN generations USING (session) WHERE ending IS NULL"
    with closing(sqlite3.connect(f"file:{world.home.database}?mode=ro", uri=True)) as store:
        return store.execute(sql).fetchone()[0]


def test_an_aside_knows_its_conversation_and_leaves_no_trace_there(world, hosts):
    ada, bo = hosts.attach("ada"), hosts.attach("bo")
    hosts.chat(ada, "say: alpha")
    ada.next("asked")
    history, ident = list(ada.records), ada.next("event", kind="result")["ident"]
    earlier = {"runs": "demo", "recall": ident, "kept": "", "cwd": hosts.workspace}
    for number, (about, forked) in enumerate(
        [
            ({"key": "assistant/1", "fork": True}, True),
            ({"key": "assistant/1"}, False),
            (earlier | {"fork": True}, True),
            (earlier | {"recall": "never-kept", "fork": True}, False),
            ({"runs": "demo"}, False),
        ],
        1,
    ):
        side = f"s{number}"
        assert ada.ok("aside", **about, origin=hosts.origin) == {"side": side, "forked": forked}
        answer = "earlier: say alpha" if forked else "earlier:"
        assert ada.ok("aside", side=side, prompt="recall:") == {"answer": answer}
        assert bo.why("unaside", side=side) == f"no aside {side} is open"
        assert ada.ok("unaside", side=side) == {}
        assert ada.why("aside", side=side, prompt="recall:") == f"no aside {side} is open"
    assert ada.why("aside", key="assistant/2") == "assistant/2 has no conversation to ask"
    no_rung = "puppet cannot answer a side question: it has no read-only rung"
    assert ada.why("aside", runs="puppet", origin=hosts.origin) == no_rung
    assert (ada.records, sides(world)) == (history, 0)
    ada.ok("say", text="recall:")
    ada.next("asked", text="earlier: say alpha")


def test_an_aside_holds_up_no_request_and_ends_at_a_start_or_with_its_frontend(world, hosts):
    ada = hosts.attach()
    side = ada.ok("aside", runs="demo", origin=hosts.origin)["side"]
    slow = ada.send("aside", side=side, prompt="slow: 600")
    busy = "the aside is still answering the last question"
    assert (ada.why("aside", side=side, prompt="say: hi"), sides(world)) == (busy, 1)
    hosts.start(ada, hosts.flow("bare", "pass"))
    assert (ada.reply(slow)["why"], sides(world)) == (f"no aside {side} is open", 0)

    ada.ok("aside", runs="demo", origin=hosts.origin)
    opening = ada.send("aside", runs="demo", origin=hosts.origin)
    ada.ok("detach")
    assert ada.reply(opening).get("why") in ("this frontend has gone", None)
    assert sides(world) == 0


def test_an_aside_asks_another_conversation_through_its_frontend(hosts):
    ada = hosts.attach()
    hosts.chat(ada, "say: alpha")
    ada.next("asked")
    epic = ada.ok("aside", runs="demo", asks=True, origin=hosts.origin)["side"]
    assert ada.why("aside", side=epic, answered="what?") == f"aside {epic} asked nothing"
    assert ada.ok("aside", side=epic, prompt="say: roost-ask list") == {
        "ask": {"to": "", "question": ""}
    }
    next_line = "say: roost-ask ask --to assistant/1 --question recall:"
    ask = ada.ok("aside", side=epic, answered=f"assistant/1\n{next_line}")["ask"]
    assert ask == {"to": "assistant/1", "question": "recall:"}
    other = ada.ok("aside", key=ask["to"], fork=True, origin=hosts.origin)["side"]
    answer = ada.ok("aside", side=other, prompt=ask["question"])["answer"]
    assert ada.ok("aside", side=epic, answered=f"say: {answer}") == {"answer": "earlier: say alpha"}
