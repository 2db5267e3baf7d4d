"""The socket, as a client written from docs/protocol.md finds it."""

import json
import socket
import subprocess
import sys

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
        ({"do": "session.dance"}, "no such request: 'session.dance'"),
        ({}, "a frontend says hello first"),
        ({"do": "session.send", "session": 7}, "session"),
        ({"do": "session.new"}, "needs `origin`"),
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
    daemon, bystander = world.daemon(), Wire(world)
    assert bystander.send(b"M", {"do": "session.list"}).json()["ok"]  # or it is soon dropped
    oversize = Wire(world)
    oversize.link.sendall(b"M" + (wire.MAX_PAYLOAD + 1).to_bytes(4, "big"))
    assert oversize.read() is None
    unknown = Wire(world).send(b"?", b"x")
    assert (unknown.read()[0], unknown.read()) == (b"X", None)
    largest = json.dumps({"do": "session.list"}).encode().ljust(wire.MAX_PAYLOAD)
    assert bystander.send(b"M", largest).json()["ok"]
    assert (world.answer("s", "say fine"), world.daemon()) == ("fine", daemon)


def test_the_environment_names_a_caller_of_the_command_or_the_sdk(world):
    world.new("s")
    named = {"ROOST_NAME": "ada"}
    world.ok("send", "s", "say thin", env=named)
    world.ok("send", "s", "-", "--wait", stdin="say full", env=named)
    source = "from roost import Roost; Roost().session('s').ask('say sdk')"
    subprocess.run([sys.executable, "-c", source], env=world.env | named, check=True)
    assert [event.by for event in world.events("s", "user")] == ["ada@cli", "ada@cli", "ada@sdk"]
