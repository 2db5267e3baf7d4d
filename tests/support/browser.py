"""The page, in a real Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.web import Web

PATIENCE = 60_000  # ms
DESKTOP = {"viewport": {"width": 1440, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
HOSTILE = (
    """"'><img src=//evil.invalid/a onerror=alert(1)><script>alert(2)</script>"""
    "{{7*7}} [b]x[/b] ![i](http://evil.invalid/b) \x1b[31m\u202e"
)
# What Chromium says while a server is down, which some tests bring about.
_DOWN = ("WebSocket connection to", "Failed to load resource: net::ERR_")

expect.set_options(timeout=PATIENCE)


def chromium():
    """A generator, for a fixture."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if not program:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


class Site:
    """`complaints` has errors, dialogs, and requests to any other host."""

    def __init__(self, browser, world):
        self.web = Web(world)
        self.complaints = []
        self._browser = browser
        self._contexts = []

    def open(self, path="/", phone=False, dark=False):
        """A signed-in browser of its own."""
        how = {"color_scheme": "dark" if dark else "light", "base_url": self.web.base}
        self._contexts.append(
            context := self._browser.new_context(**how, **(PHONE if phone else DESKTOP))
        )
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.on("console", self._said)
        page.on("pageerror", self.complaints.append)
        page.on("dialog", lambda dialog: (self.complaints.append(dialog), dialog.dismiss()))
        page.on("request", self._requested)
        page.goto(self.web.at(path))
        return page

    def close(self):
        for context in self._contexts:
            context.close()
        self.web.close()

    def _said(self, message):
        if message.type == "error" and not message.text.startswith(_DOWN):
            self.complaints.append(message.text)

    def _requested(self, request):
        if not request.url.removeprefix("blob:").startswith((f"{self.web.base}/", "data:")):
            self.complaints.append(request.url)


def fits(page):
    """Whether nothing makes the page, or its view, scroll sideways."""
    wide = "[...document.querySelectorAll('html, body, #view, #list, .scroll')]"
    return page.evaluate(f"{wide}.every(node => node.scrollWidth <= node.clientWidth + 1)")
