import sys
from contextlib import nullcontext

import pytest

from tests.support import autopsy, templates
from tests.support.hosts import Hosts
from tests.support.runs import Flows
from tests.support.web import Web
from tests.support.world import World


@pytest.fixture(scope="session")
def template():
    with templates.running() if sys.platform == "linux" else nullcontext() as address:
        yield address


@pytest.fixture
def world(rig, monkeypatch, request):
    world = World(rig)
    if not request.node.get_closest_marker("usual_start"):
        world.fork_from(request.getfixturevalue("template"))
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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when == "call" and (world := item.funcargs.get("world")):
        report.sections.insert(0, ("Sessions", autopsy.describe(world)))
    return report
