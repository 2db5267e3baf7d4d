import pytest

from tests.support.hosts import Hosts
from tests.support.runs import Flows
from tests.support.web import Web
from tests.support.world import World


@pytest.fixture
def world(rig, monkeypatch):
    world = World(rig)
    for name in ("PYTHONPATH", "ROOST_CLOCK"):  # for a supervisor that the SDK starts
        monkeypatch.setenv(name, world.env[name])
    yield world
    assert "Traceback" not in world.close()


@pytest.fixture
def hosts(world):
    hosts = Hosts(world)
    yield hosts
    hosts.close()


@pytest.fixture
def flows(world):
    return Flows(world)


@pytest.fixture
def web(world):
    web = Web(world)
    yield web
    web.close()
