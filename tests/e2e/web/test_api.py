"""Operations, frontends and uploads over HTTP."""

import json
import os
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2
import jsonschema
import pytest

from roost.ui.places import Place
from tests.support.receivers import Ntfy
from tests.support.world import relax


@contextmanager
def stream(web, workspace, **headers):
    """Its events, as their data."""
    where = {"workspace": workspace}
    with web.http.stream("GET", "/api/held/stream", params=where, headers=headers) as answer:
        assert answer.headers["content-type"].startswith("text/event-stream")
        yield (json.loads(row[6:]) for row in answer.iter_lines() if row.startswith("data: "))


def up_to(events, type):
    found = [next(events)]
    while found[-1]["type"] != type:
        found.append(next(events))
    return found


def test_operations_answer_as_the_command_does_and_as_described(world, web):
    def post(verb, key="", **fields):
        return web.http.post(f"/api/{verb}", json=fields, headers={"Idempotency-Key": key})

    first, again = (post("session.new", "k", agent="puppet", name="s") for _ in range(2))
    assert first.json() == again.json() and first.json()["data"]["session"]["cwd"] == str(
        world.work
    )
    assert post("session.new", "k", agent="puppet", name="t").status_code == 409
    assert post("session.rename", session="s", name="t").status_code == 200
    assert post("session.rename", session="t", name="s").status_code == 200
    missing = post("session.inspect", session="nobody")
    assert missing.status_code == 404
    assert missing.json()["error"] == world.fails(4, "NOT_FOUND", "session", "inspect", "nobody")
    for verb in ("daemon.stop", "session.attach", "client.vouch", "command", "held/daemon.stop"):
        assert post(verb).status_code == 404
    for fields in ({"session": 1}, {"session": "s", "origin": {}}, {}):
        assert post("session.inspect", **fields).status_code == 400
    for body in (b"[", b"[]", b'"\xff"', b'{"a":' * 100_000):
        typed = {"Content-Type": "application/json"}
        assert web.http.post("/api/session.list", content=body, headers=typed).status_code == 400
    assert web.http.get("/api/session.list").status_code == 405

    def upload(name, data):
        return web.http.post("/api/uploads", params={"name": name}, content=data)

    path = upload("notes é.txt", b"hello").json()["data"]["path"]
    assert upload("notes é.txt", b"hello").json()["data"]["path"] == path
    sent = post("session.send", session="s", text="say hi", files=[path])
    assert post("turn.wait", turn=sent.json()["data"]["turn"]["id"]).status_code == 200
    assert "hello" in json.dumps(world.received())
    assert {upload(name, b"x").status_code for name in ("../x", "..", "", "x" * 300)} == {400}
    assert upload("big", b"x" * ((5 << 20) + 1)).status_code == 413
    os.utime(Path(path).parent, (0, 0))
    assert upload("big", b"x" * (5 << 20)).status_code == 200 and not os.path.exists(path)

    document = web.http.get("/api/openapi.json").json()
    described = document["paths"]["/api/session.new"]["post"]["responses"]["200"]
    schema = described["content"]["application/json"]["schema"]
    jsonschema.validate(first.json(), schema | {"components": document["components"]})
    (file := world.stage / "roost.json").write_text(json.dumps(document))
    added = world.ok("services", "add", "own", "--openapi", str(file))
    assert added["service"]["commands"] == len(document["paths"])
    world.ok("services", "login", "own", "--token-stdin", stdin=web.token)
    world.ok("services", "allow", "own", "session.inspect")
    called = world.out(
        "api", "own", "session.inspect", "--session", "s", "--jq", ".data.session.name"
    )
    assert called.strip().strip('"') == "s"


def test_a_caller_s_posts_and_streams_are_one_frontend(world, hosts, web):
    def post(do, **fields):
        return web.http.post(f"/api/held/{do}", json=hosts.place(**fields)).json()

    assert post("stop") == {"ok": False, "why": "no flow is running, so there is nothing to stop"}
    assert post("status", workspace="/nowhere")["why"] == "no runs are held in /nowhere"
    assert post("claim", role="human") == {"ok": True}
    ada = hosts.attach("ada")
    assert ada.reply(ada.send("claim", role="human"))["why"] == "human is browser's"
    hosts.flow("echo", "while True:\n    print(agents.human('Next?'))", people=["human"])
    assert post("start", flow="echo", task="go") == {"ok": True, "run": 1}
    ada.next("asked")
    assert post("status")["state"] == "running"  # whose reply follows the records so far

    with stream(web, hosts.workspace) as events:
        welcome, *replayed, live = up_to(events, "live")
        assert (welcome["name"], welcome["kind"]) == ("browser", "web")
        by_type = {one["type"]: one for one in replayed}
        assert by_type["claims"]["claims"] == {"human": welcome["client"]}
        assert [one["name"] for one in by_type["clients"]["clients"]] == ["browser", "ada"]
        assert by_type["started"]["by"] == "browser" and live["seq"] == by_type["asked"]["seq"]
        assert post("answer", question="q1", text="one\ntwo") == {"ok": True}
        assert up_to(events, "answered")[-1]["by"] == "browser"
        seen = up_to(events, "printed")[-1]
        up_to(events, "asked")
        world.kill_daemon()
        up_to(events, "again")
        assert next(events, None) is None

    with stream(web, hosts.workspace, **{"Last-Event-ID": str(seen["seq"])}) as events:
        _, following, *_ = up_to(events, "live")
        assert (following["seq"], following["text"]) == (seen["seq"] + 1, "two")
        assert post("claim", role="human")["ok"] and post("detach")["ok"]
        assert up_to(events, "gone")[-1]["why"] == "let go"


@pytest.mark.skipif(sys.platform != "linux", reason="it counts by /proc")
def test_a_wait_ends_when_its_caller_hangs_up(world, web):
    def descriptors():
        return len(list(Path(f"/proc/{web.process.pid}/fd").iterdir()))

    world.new("s")
    waiting = {"session": "s", "cursor": world.inspect("s").cursor, "wait": 600}
    web.http.post("/api/session.list", json={})
    before = descriptors()
    for _ in range(8):
        with pytest.raises(httpx2.TimeoutException):
            web.http.post("/api/session.events", json=waiting, timeout=0.03)
    while descriptors() > before + 1:
        relax()


def test_a_notification_links_to_its_item_wherever_the_page_is(world, web):
    world.config.write_text(f'[notify]\ndebounce = "0s"\n{world.config.read_text()}')
    with Ntfy() as ntfy:
        world.ok("notify", "add", ntfy.url("topic"))
        world.new("one", "ask deploy")
        assert (
            ntfy.next("topic")[1].splitlines()[1]
            == web.base + Place("item", world.item("one").id).url
        )
        world.ok("config", "set", "web_url", "https://box.example.invalid/")
        id = world.new("two", "say Which database should I use?")["id"]
        assert f"\nhttps://box.example.invalid{Place('session', id).url}\n" in ntfy.next("topic")[1]
