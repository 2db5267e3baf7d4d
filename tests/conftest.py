import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support import thrift
from tests.support.rig import Rig

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture
def rig(tmp_path):
    rig = Rig(tmp_path.resolve())
    thrift.spare(rig)
    yield rig
    rig.close()


def pytest_addoption(parser):
    parser.addoption("--usual", action="store_true", help="leave out what is marked `thorough`")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--usual"):
        items[:] = [item for item in items if not is_thorough(item)]


def pytest_collection_finish():
    gc.freeze()  # or each full collection would go through every module and test


def is_thorough(item):
    if not (mark := item.get_closest_marker("thorough")):
        return False
    return not mark.args or any(case in mark.args for case in item.callspec.params.values())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI everything must be installed, so a skip is a failure."""
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"skipped under CI=true: {report.longrepr[2]}"
    return report
