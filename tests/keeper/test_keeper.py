"""A real keeper holding `cat`, with the test in the daemon's place."""

import shutil
import socket
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from roost.core import wire
from roost.core.paths import Home
from roost.keeper import INPUT, spool
from roost.sessions.keepers import Child, Exit, Place, Status
from tests.support.world import kill


class Daemon:
    def __init__(self, path):
        self.link, self.frames = socket.socket(socket.AF_UNIX), wire.Frames()
        self.link.connect(path)
        self.link.sendall(wire.frame(wire.MESSAGE, b'{"role": "daemon"}'))

    def give(self, number, data):
        self.link.sendall(wire.in_parts(INPUT, number.to_bytes(8) + data))

    def until(self, holds):
        while True:
            for _, body in self.frames.feed(self.link.recv(1 << 16)):
                if holds(status := msgspec.json.decode(body, type=Status)):
                    return status


@pytest.fixture
def kept(tmp_path):
    home = Home(str(tmp_path))
    home.prepare()
    place = Place(home, "g")
    place.prepare("s", Child([shutil.which("cat")], "/", {}, 0o022))
    launch = Path(home.runtime, "keepers/g/launch")
    written = launch.read_bytes()
    place.spawn()
    path = f"{home.runtime}/keepers/g/sock"
    first = Daemon(path).until(bool)
    yield SimpleNamespace(
        place=place, connect=lambda: Daemon(path), first=first, launch=launch, written=written
    )
    kill(first.keeper_pid)
    shutil.rmtree(home.runtime)


def test_each_input_is_taken_once_through_daemons_that_die_in_mid_frame(kept):
    daemon = kept.connect()
    for number, data in ((1, b"a"), (1, b"again"), (3, b"early"), (2, b"b")):
        daemon.give(number, data)
    daemon.link.sendall(wire.frame(INPUT, (3).to_bytes(8) + b"torn")[:-2])
    daemon.until(lambda status: status.taken == 2)

    daemon, large = kept.connect(), b"c" * (wire.MAX_PAYLOAD + 5)
    daemon.give(2, b"b")
    daemon.give(3, large)
    daemon.link.sendall(wire.frame(wire.MESSAGE, b'{"close": true, "later": 1}'))
    assert daemon.until(lambda status: status.exit == 0).size == 2 + len(large)
    assert spool.read(kept.place.directory, 0, 1 << 30) == b"ab" + large
    assert kept.place.exit() == Exit(0, 3)


@pytest.mark.parametrize(
    "junk", [b"M\xff\xff\xff\xff", wire.frame(b"M", b"{"), wire.frame(b"M", b"[]")]
)
def test_junk_costs_the_keeper_only_that_connection(kept, junk):
    daemon = kept.connect()
    daemon.link.sendall(junk)
    while daemon.link.recv(1 << 16):
        pass
    assert kept.connect().until(bool) == kept.first


def test_a_generation_is_never_started_twice(kept):
    kept.launch.write_bytes(kept.written)  # as if the keeper had not yet deleted it
    kept.place.spawn()
    assert kept.connect().until(bool) == kept.first
    kill(kept.first.keeper_pid, kept.first.agent_pid)
    kept.place.spawn()
    assert not kept.place.occupied()
