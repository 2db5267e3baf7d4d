import pytest

from tests.support.browser import Site, chromium

# Playwright leaves an event loop running in this thread, so it must not outlast a file's tests.
browser = pytest.fixture(chromium, scope="module", name="browser")


@pytest.fixture
def site(browser, world):
    site = Site(browser, world)
    yield site
    site.close()
    assert site.complaints == []
