"""The socket, as a client written from docs/protocol.md finds it."""

import json
import socket

import pytest

from roost.core import wire


class Wire:
    def __init__(self, world):
        self.link = socket.socket(socket.AF_UNIX)
        self.link.connect(world.ok("daemon", "start")["socket"])
        self.file = self.link.makefile("rb")

    def send(self, kind, payload):
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.link.sendall(kind + len(data).to_bytes(4, "big") + data)
        return self

    def read(self):
        if not (header := self.file.read(5)):
            return None
        return header[:1], self.file.read(int.from_bytes(header[1:], "big"))

    def json(self):
        return json.loads(self.read()[1])


def test_requests_are_answered_by_id_and_a_wait_holds_up_no_other(world):
    world.new("s", "hold")
    link = Wire(world).send(b"M", {"do": "session.wait", "id": "r1", "sessions": ["s"]})
    reply = link.send(b"M", {"do": "session.list", "id": "r2", "unknown": 1}).json()
    assert (reply["type"], reply["to"], reply["ok"]) == ("reply", "r2", True)
    assert reply["sessions"][0]["name"] == "s"
    world.ok("interrupt", "s")
    assert link.json()["to"] == "r1"


def test_a_client_that_has_stopped_sending_still_gets_its_reply(world):
    link = Wire(world).send(b"M", {"do": "config.set", "key": "approvals", "value": "all"})
    link.link.shutdown(socket.SHUT_WR)
    assert (link.json()["ok"], link.read()) == (True, None)


@pytest.mark.parametrize(
    ("payload", "why"),
    [
        (b"{not json", "malformed"),
        (b"[1]", "malformed"),
        (b"", "malformed"),
        (b'{"do": "\xff"}', "malformed"),
        (b'{"do": ' + b"[" * 100_000, "malformed"),
        ({"do": "dance"}, "no such request: 'dance'"),
        ({}, "no such request: None"),
        ({"do": "session.send", "session": 7}, "session"),
        ({"do": "session.new"}, "needs `origin`"),
        ({"do": "hello", "workspace": "/w"}, "no runs are held in /w"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_request_is_refused_and_the_connection_goes_on(world, payload, why):
    link = Wire(world)
    reply = link.send(b"M", payload).json()
    assert (reply["ok"], reply["to"]) == (False, "")
    assert why in reply["why"]
    assert link.send(b"M", {"do": "session.list"}).json()["ok"]


def test_a_bad_frame_costs_only_its_own_connection(world):
    world.new("s")
    daemon, bystander, oversize = world.daemon(), Wire(world), Wire(world)
    oversize.link.sendall(b"M" + (wire.MAX_PAYLOAD + 1).to_bytes(4, "big"))
    for link, why in ((oversize, b"over the limit"), (Wire(world).send(b"?", b"x"), b"kind")):
        kind, said = link.read()
        assert (kind, why in said, link.read()) == (b"X", True, None)
    largest = json.dumps({"do": "session.list"}).encode().ljust(wire.MAX_PAYLOAD)
    assert bystander.send(b"M", largest).json()["ok"]
    assert (world.answer("s", "say fine"), world.daemon()) == ("fine", daemon)


def test_control_requests_get_one_answer_each(world):
    def control(**request):
        link = Wire(world).send(b"C", request)
        (kind, answer), end = link.read(), link.read()
        assert (kind, end) == (b"C", None)
        return json.loads(answer)

    assert control(do="list") == {"ok": True, "held": []}
    assert control(do="dance") == {"ok": False, "why": "no such request: 'dance'"}
    assert control(do="status", workspace="/w") == {"ok": False, "why": "no runs are held in /w"}
    frontend = Wire(world)
    pid = frontend.send(b"M", {"do": "daemon.status"}).json()["pid"]
    assert control(do="status").items() >= {"pid": pid, "protocol": 2, "kind": "daemon"}.items()
    assert control(do="detach")["let go"] >= 1
    assert frontend.read() == (b"X", b"let go")
    assert control(do="stop") == {"ok": True}
    world.fails(5, "UNAVAILABLE", "daemon", "status")
