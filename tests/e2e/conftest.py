import pytest

from tests.support.world import World


@pytest.fixture
def world(rig):
    world = World(rig)
    yield world
    assert "Traceback" not in world.close()
