import pytest

from tests.support.hosts import Hosts
from tests.support.runs import Flows
from tests.support.world import SITE, World


@pytest.fixture
def world(rig, monkeypatch):
    world = World(rig)
    monkeypatch.setenv("PYTHONPATH", SITE)  # for a supervisor that the SDK starts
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
