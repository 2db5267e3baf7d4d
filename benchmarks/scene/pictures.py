"""The README's pictures. See scripts/screenshots."""

import asyncio
import subprocess
from pathlib import Path
from types import SimpleNamespace

from playwright.sync_api import sync_playwright

from benchmarks.scene import play
from benchmarks.stage import ROOST, Stage
from roost.core.paths import Home
from tests.support.browser import PHONE
from tests.support.pilot import CHROMIUM, opened

IMAGES = Path(__file__).parents[2] / "docs" / "images"
TERMINAL = (140, 40)
# For each picture of the page: its browser, its session, and words that show that it is drawn.
PAGES = {
    "web": ({"viewport": {"width": 1440, "height": 940}}, "round-per-line", "ready to merge"),
    "phone": (PHONE | {"color_scheme": "dark"}, "due-dates", "development database"),
}


async def of_tui(stage, ids):
    world = SimpleNamespace(env=stage.env, work=stage.rig.work, home=Home(str(stage.home)))
    async with opened(world, f"/session/{ids['vat-rates']}", TERMINAL, "dark") as tui:
        await tui.sees("no VAT rate is known", "+1 −1", "+3 −0", "+7 −5")
        tui.app.title = "roost"
        await tui.picture(IMAGES / "tui.png")


def of_page(stage, ids):
    argv = [ROOST, "web", "--port", "0", "--no-open"]
    server = subprocess.Popen(argv, env=stage.env, stdout=subprocess.PIPE, text=True)
    base, _, token = server.stdout.readline().strip().partition("/?")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        for name, (how, session, words) in PAGES.items():
            page = browser.new_page(**how)
            page.goto(f"{base}/session/{ids[session]}?{token}")
            page.locator("#view").get_by_text(words).first.wait_for()
            page.wait_for_timeout(1000)  # an item's buttons are dimmed at first
            page.screenshot(path=IMAGES / f"{name}.png", animations="disabled")


with Stage(None, "home/.roost") as stage:
    play(stage)
    IMAGES.mkdir(exist_ok=True)
    ids = {session.name: session.id for session in stage.sdk.sessions()}
    asyncio.run(of_tui(stage, ids))
    of_page(stage, ids)
