"""Attaching to a host and leaving it, on a bare socket."""

import getpass
import json
import re
import socket
import subprocess
import sys

from tests.support.frontend import SNAPSHOTS, Socket, control

SLOT = "chat:0123456789ab"
NOTHING_TO_STOP = "no flow is running, so there is nothing to stop"


def test_hello_makes_a_host_and_says_how_it_stands(world, hosts):
    (world.work.parent / "link").symlink_to(world.work)
    ada = hosts.connect()
    spelt = f"{world.work.parent}/link/."
    ada.ok("hello", workspace=spelt, name="ada", kind="tui", origin="elsewhere", novelty=[1])
    me = {"client": "c1", "name": "ada", "kind": "tui"}
    where = {"workspace": hosts.workspace, "slot": "", "pid": world.daemon().pid}
    assert ada.seen == [
        {"type": "welcome", **me, **where, "protocol": 2},
        {"type": "clients", "clients": [me]},
        {"type": "claims", "claims": {}},
        {"type": "away", "all": False, "of": {}},
        {"type": "run", "state": "idle", "run": 0, "stopping": None, "epic": "", "slot": ""},
        {"type": "sessions", "run": 0, "open": [], "working": []},
        {"type": "calls", "calls": []},
        {"type": "waiting", "queued": [], "given": []},
        {"type": "pending", "pending": []},
        {"type": "usage", "run": 0, "usage": None, "budget": None},
        {"type": "board", "items": None},
        {"type": "live", "seq": 0, "elided": 0},
        {"type": "reply", "to": "r1", "ok": True, "client": "c1"},
    ]
    assert ada.ok("status") == {
        "attached": 1,
        "clients": [me],
        "slot": "",
        "state": "idle",
        "run": 0,
        "flow": "",
        "epic": "",
        "task": "",
        "pending": [],
        "ended": None,
        "budget": None,
        "usage": None,
        "flows": [],
        "calls": [],
    }


def test_names_are_told_apart_and_ids_are_never_used_again(world, hosts):
    first, second, third = (hosts.attach("ada\x1b[1m") for _ in range(3))
    names = [one.now["welcome"]["name"] for one in (first, second, third)]
    assert names == ["ada\x1b[1m", "ada\x1b[1m#2", "ada\x1b[1m#3"]
    second.close()
    first.until(lambda: [one["client"] for one in first.now["clients"]["clients"]] == ["c1", "c3"])
    nameless = hosts.attach("", origin=hosts.origin).now["welcome"]
    assert (nameless["client"], nameless["name"]) == ("c4", f"{getpass.getuser()}@sdk")
    world.kill_daemon()
    assert (hosts.attach().client, hosts.attach(slot=SLOT).client) == ("c5", "c1")


def test_a_client_that_says_nothing_of_itself_is_known_by_its_process(world, hosts):
    flow = hosts.flow("where", "print(os.getcwd(), os.environ['ROOST_NAME'])")
    source = f"""
from frontend import Frontend
bare = Frontend({hosts.socket!r})
bare.ok("hello", kind="web")
bare.ok("start", flow={flow!r})
print(bare.next("started")["by"], bare.next("printed")["text"])"""
    support = sys.modules[Socket.__module__].__file__.removesuffix("frontend.py")
    how = {"env": world.env | {"ROOST_NAME": "bo", "PYTHONPATH": support}, "cwd": world.work}
    said = subprocess.check_output([sys.executable, "-Bc", source], text=True, **how)
    assert said == f"bo@web {world.work} bo\n"


def test_a_host_with_no_run_refuses_in_the_protocols_words(hosts):
    ada = hosts.connect()
    assert ada.why("status", **hosts.place()) == ada.why("dance") == "a frontend says hello first"
    ada.ok("hello", **hosts.place(name="ada"))
    for do, fields, why in [
        ("hello", {}, "this frontend has already said hello"),
        ("dance", {}, "no such request: 'dance'"),
        ("start", {}, "a flow to start is named"),
        ("start", {"flow": 7}, "a flow to start is named"),
        ("say", {}, "a line says something"),
        ("say", {"text": ""}, "a line says something"),
        ("say", {"text": "hi"}, "no flow is running to say it to"),
        ("answer", {"question": "q1"}, "an answer says something"),
        ("answer", {"question": "q1", "text": "a"}, "no question q1 is waiting"),
        ("stop", {}, NOTHING_TO_STOP),
        ("force", {}, NOTHING_TO_STOP),
        ("afk", {}, "afk is on or off"),
        ("afk", {"on": "yes"}, "afk is on or off"),
        ("claim", {}, "a role to claim is named"),
        ("release", {"role": "human"}, "human is not yours to release"),
        ("board", {"key": "k", "value": "v"}, "this run has no board"),
        ("aside", {}, "an aside is about a conversation, or asks an agent"),
        ("aside", {"key": "a/1"}, "a/1 has no conversation to ask"),
        ("aside", {"runs": "nobody/x"}, "nobody/x is not an agent that can be made here"),
        ("aside", {"side": "s1", "prompt": "why?"}, "no aside s1 is open"),
        ("aside", {"side": "s1", "answered": "so"}, "no aside s1 is open"),
        ("unaside", {"side": "s1"}, "no aside s1 is open"),
    ]:
        assert ada.why(do, origin=hosts.origin, **fields) == why
    ada.write(b"M", {"do": "status"})
    assert ada.reply("")["ok"]


def test_no_value_in_any_field_gets_more_than_a_refusal(hosts):
    ada = hosts.attach()
    hosts.echo(ada)
    fields = {
        "start": "flow task agents envs params budget profile_flow resume idempotency_key",
        "answer": "question text",
        "say": "text to idempotency_key",
        "board": "key value",
        "claim": "role take",
        "release": "role",
        "afk": "on role",
        "aside": "key runs side cwd recall fork",
        "unaside": "side",
    }
    fine = {"flow": "echo", "text": "t", "on": False, "role": "r", "key": "k", "runs": "nobody"}
    for odd in (None, 1 << 70, -0.5, [[]], {"a": {}}, "\0", "q" + "9" * 30, "é" * 5000):
        for do, names in fields.items():
            for name in names.split():
                reply = ada.reply(ada.send(do, **fine | {name: odd}, origin=hosts.origin))
                assert "the daemon failed" not in reply.get("why", ""), (do, name, odd)
        for name in ("workspace", "slot", "name", "kind", "replay"):
            other = hosts.connect()
            reply = other.reply(
                other.send("hello", **hosts.place(**{name: odd}), origin=hosts.origin)
            )
            assert reply["ok"] or reply["why"].startswith("no runs are held in ")
            other.close()
    assert ada.ok("status")["state"] == "running"


def test_a_place_that_can_have_no_host_is_refused_and_hung_up_on(hosts):
    for do, place, where in [
        ("hello", {"workspace": "/no/such"}, "/no/such"),
        ("status", {"workspace": "/no/such"}, "/no/such"),
        ("hello", hosts.place(slot="chat:XYZ"), f"{hosts.workspace} for chat:XYZ"),
    ]:
        stray = hosts.connect()
        assert (stray.why(do, **place), stray.read()) == (f"no runs are held in {where}", None)


def test_a_frontend_that_leaves_is_let_go_and_still_gets_its_replies(hosts):
    ada, bo, cy = map(hosts.attach, ("ada", "bo", "cy"))
    requests = [{"do": "detach", "id": "a"}, {"do": "status", "id": "b"}]
    payloads = [json.dumps(request).encode() for request in requests]
    ada.link.sendall(b"".join(b"M" + len(one).to_bytes(4, "big") + one for one in payloads))
    assert (ada.drain(), ada.replies["a"]["ok"]) == ("let go", True)
    assert ada.replies["b"]["why"] == "this frontend is not attached"
    claim = bo.send("claim", role="human")
    bo.link.shutdown(socket.SHUT_WR)
    assert (bo.drain(), bo.replies[claim]["ok"]) == ("let go", True)
    assert [one["name"] for one in cy.ok("status")["clients"]] == ["cy"]
    cy.write(b"?", b"")
    cy.until(lambda: cy.file.peek(1)[:1] == b"X")
    assert cy.frame() == (b"X", b"held for frontends by a newer Humanize; `hmz` of it reads it")
    assert (cy.frame(), hosts.held()) == (None, [])


def test_quit_closes_one_host_for_all_its_frontends(world, hosts):
    ada, bo, beside = hosts.attach("ada"), hosts.attach("bo"), hosts.attach(slot=SLOT)
    hosts.echo(ada)
    hosts.echo(beside)
    asked = bo.next("asked")["question"]
    ada.ok("afk", on=True, role="other")
    bo.ok("quit")
    for one in (ada, bo):
        assert one.drain() == "the host was closed"
        assert one.all("withdrawn", "question", "why") == [(asked, "over")]
        assert one.all("ended", "how") == ["stopped"]
    assert (hosts.held(), beside.ok("status")["state"]) == ([SLOT], "running")
    fresh = hosts.attach()
    assert (fresh.records, fresh.now["run"]["run"], fresh.now["away"]["of"]) == ([], 0, {})
    world.ok("daemon", "stop")
    assert beside.drain() == "the host was closed"


def test_control_requests_list_describe_detach_and_stop_hosts(world, hosts):
    assert control(hosts.socket, do="list") == {"ok": True, "held": []}
    for do in ("dance", "status", "stop"):
        assert control(hosts.socket, do=do) == {"ok": False, "why": f"no such request: '{do}'"}
    assert hosts.control("status") == {"ok": False, "why": f"no runs are held in {world.work}"}

    ada, bo, _ = hosts.attach("ada"), hosts.attach("bo"), hosts.attach(slot=SLOT)
    own, other = control(hosts.socket, do="list")["held"]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", started := own["started"])
    assert own == hosts.place(pid=world.daemon().pid, started=started, slot="")
    assert other == own | {"slot": SLOT}
    assert hosts.control("status") == {"ok": True, "kind": "host", "protocol": 2} | own | ada.ok(
        "status"
    )
    assert hosts.control("list") == {"ok": False, "why": "no such request: 'list'"}

    hosts.echo(ada)
    ada.next("asked")
    assert hosts.control("detach") == {"ok": True, "let go": 2}
    assert (ada.drain(), bo.drain()) == ("let go", "let go")
    status = hosts.control("status")
    assert (status["attached"], status["state"], len(status["pending"])) == (0, "running", 1)

    late = hosts.attach()
    assert hosts.control("stop") == {"ok": True}
    assert (late.drain(), hosts.held()) == ("the host was closed", [SLOT])
    assert world.ok("runs", "show", "echo-1")["run"]["how"] == "stopped"


def test_a_run_that_ends_unseen_keeps_its_host_until_a_frontend_has_come(world, hosts):
    ada = hosts.attach()
    hosts.echo(ada)
    ada.next("asked")
    ada.ok("detach")
    world.ok("away", "on")
    world.out("runs", "watch", "echo-1")
    assert hosts.control("status")["ended"]["how"] == "done"
    late = hosts.attach()
    types = [message["type"] for message in late.seen]
    assert types == [
        "welcome",
        "started",
        "asked",
        "withdrawn",
        "ended",
        *SNAPSHOTS,
        "live",
        "reply",
    ]
    assert late.now["live"] == {"type": "live", "seq": 4, "elided": 0}
    late.ok("detach")
    assert hosts.held() == []


def test_neither_an_agent_nor_a_flow_can_be_a_frontend_or_close_a_host(world, hosts):
    support = sys.modules[Socket.__module__].__file__.removesuffix("frontend.py")
    (script := world.work / "intrude.py").write_text(f"""
import sys
sys.path.insert(0, {support!r})
from frontend import Frontend, control
print(Frontend({hosts.socket!r}).why("hello"))
print(control({hosts.socket!r}, do="stop", workspace={hosts.workspace!r})["why"])""")
    refusals = [f"an agent or a flow cannot {what}" for what in ("be a frontend", "stop a host")]
    ada = hosts.attach()
    world.new("s")
    assert world.answer("s", f"shell {sys.executable} -B {script}").splitlines() == refusals
    hosts.start(ada, hosts.flow("intrude", f"exec(open({str(script)!r}).read(), {{}})"))
    assert (ada.next("ended")["how"], ada.all("printed", "text")) == ("done", refusals)
