"""The TUI and the page, with 400 live sessions and a transcript of 100,000 events.

Each is timed from outside, until a text is on the emulated terminal's screen or in Chromium's page.
"""

import json
import os
import select
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pexpect
import psutil
from playwright.sync_api import sync_playwright
from pyghostty import Terminal

from benchmarks.scale import IDLE_SECONDS, SESSIONS, cpu, pss
from benchmarks.stage import ROOST, medians, ms
from roost.inbox.api import Deny
from roost.sessions import api

COLS, ROWS = 160, 45
EVENTS, TURNS = 100_000, 100
PATIENCE = 60  # seconds
REST = 0.3  # seconds before each timing, for what the last one set going
LONG = "long"
TYPED = "qzjxvkqzjxvkqzjxvkqzjxvkqzjxvk"


class Tui:
    name = "TUI"

    def __init__(self, stage):
        self.stage, self.child = stage, None

    def open(self):
        env = self.stage.env | {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
        self.child = pexpect.spawn(ROOST, env=env, cwd=self.stage.rig.work, dimensions=(ROWS, COLS))
        self.process = psutil.Process(self.child.pid)
        self.window = Terminal(COLS, ROWS)
        self.window.on_reply(self.press)

    def close(self):
        if self.child:
            self.child.close(force=True)

    def press(self, key):
        os.write(self.child.child_fd, key.encode() if isinstance(key, str) else key)

    def sees(self, text, there=True):
        self._until(lambda: (text in self.window.text()) == there)

    sees_typed = sees

    def move(self, key):
        def cursor():
            rows = self.window.text().split("\n")
            return next((row[:20] for row in rows if row.startswith("▌")), before)

        before = None
        before = cursor()
        self.press(key)
        self._until(lambda: cursor() != before)

    def rest(self, seconds=REST):
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._read(left)

    def _until(self, holds):
        end = time.monotonic() + PATIENCE
        while not holds():
            assert time.monotonic() < end, self.window.text()
            self._read(1)

    def _read(self, timeout):
        if select.select([self.child.child_fd], [], [], timeout)[0]:
            self.window.feed(os.read(self.child.child_fd, 1 << 16))


class Page:
    name = "Page"

    def __init__(self, stage, browser):
        argv = [ROOST, "web", "--port", "0", "--no-open"]
        how = {"env": stage.env, "cwd": stage.rig.work, "text": True}
        self.process = psutil.Popen(argv, stdout=subprocess.PIPE, **how)
        self.url, self.browser, self.page = self.process.stdout.readline().strip(), browser, None

    def close(self):
        """The next one has nothing in its cache."""
        if self.page:
            self.page.close()
        self.page = self.browser.new_page(viewport={"width": 1440, "height": 900})

    def open(self):
        self.page.goto(self.url, wait_until="commit")

    def press(self, key):
        self.page.keyboard.press(key)

    def sees(self, text, there=True):
        self._until("document.body?.textContent.includes(text) === there", text=text, there=there)

    def sees_typed(self, text):
        self._until("document.activeElement.value.includes(text)", text=text)

    def move(self, key):
        self.press(key)  # which returns once the page has handled it
        self._until("document.activeElement.matches('.row[aria-current]')")

    def rest(self, seconds=REST):
        self.page.wait_for_timeout(1000 * seconds)

    def _until(self, holds, **values):
        """Until the end of the first frame in which it holds."""
        waiting = f"""({{{", ".join(values)}}}) => new Promise((drawn, failed) => {{
            const look = () => ({holds}) ? setTimeout(drawn) : requestAnimationFrame(look);
            requestAnimationFrame(look);
            setTimeout(failed, {1000 * PATIENCE}, "it never came to that");
        }})"""
        self.page.evaluate(waiting, values)


def frontends(stage):
    prepare(stage)
    tui = Tui(stage)
    yield first_paint(tui, "", "under 1 s")
    yield first_paint(tui, " and no daemon", "under 1 s", lambda: stage.roost("daemon", "stop"))
    yield from day(stage, tui)
    tui.close()
    with sync_playwright() as playwright:
        page = Page(stage, playwright.chromium.launch(executable_path=shutil.which("chromium")))
        yield first_paint(page, " and an empty cache", "")
        yield from day(stage, page)


def prepare(stage):
    command = json.dumps([sys.executable, "-IS", str(Path(__file__).with_name("talker.py"))])
    stage.home.mkdir(0o700)
    config = f'park_after = "never"\n[agents.talker]\ncommand = {command}\n'
    (stage.home / "config.toml").write_text(config)

    def start(number):
        stage.roost("new", "-a", "demo", "--name", f"s{number}", "say: hello", "--wait")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(start, range(SESSIONS - 1)))
    stage.roost("dismiss", "--finished")
    stage.roost("new", "-a", "talker", "--name", LONG)
    for _ in range(TURNS):
        stage.sdk.session(LONG).ask(f"work {EVENTS // TURNS} so-far")
    assert sum(1 for _ in stage.sdk.session(LONG).events()) >= EVENTS


def row(frontend, work, figure, target="", met=None):
    return f"{frontend.name}: {work}", "", figure, "", target, met


def first_paint(frontend, when, target, before=lambda: None):
    def paint():
        frontend.open()
        frontend.sees("hello")

    [took] = medians(10, paint, between=lambda: (frontend.close(), before()))
    work = f"first paint, with {SESSIONS} sessions{when}"
    return row(frontend, work, ms(took), target, took < 1000 if target else None)


def day(stage, frontend):
    frontend.rest(2)
    used = cpu([frontend.process])
    frontend.rest(IDLE_SECONDS)
    share = (cpu([frontend.process]) - used) / IDLE_SECONDS
    yield row(frontend, "idle", f"{share:.2%} of a core")
    yield row(frontend, "memory at first", f"{pss(frontend.process):.1f} MB PSS")

    yield from items(stage, frontend)
    [took] = medians(40, lambda: frontend.move("j"), between=frontend.rest)
    yield row(frontend, "a key moves down the list", ms(took))
    yield from long_transcript(stage, frontend)
    yield row(frontend, "memory after all that", f"{pss(frontend.process):.1f} MB PSS")


def items(stage, frontend):
    """From the request, so the daemon's and the agent's time is included."""

    def ask():
        stage.sdk.call(api.Send("s0", "run: true\nsay: hello"))
        frontend.sees("Run a command: true")

    def answer():
        stage.sdk.call(Deny([item.id for item in stage.sdk.call(api.Inspect("s0")).items]))
        frontend.sees("Run a command: true", there=False)

    appears, clears = medians(10, ask, answer, between=lambda: frontend.rest(1))
    stage.roost("dismiss", "--finished")
    yield row(frontend, "an item appears", ms(appears))
    yield row(frontend, "an item that was answered elsewhere clears", ms(clears))


def long_transcript(stage, frontend):
    """It is opened by `n`, which goes to the one session that has finished unseen."""
    times = []
    for label in (f"end-of-{frontend.name}-{number}".lower() for number in range(10)):
        frontend.press("U")
        frontend.sees("All time")
        stage.sdk.call(api.Send(LONG, f"work 20 {label}"))
        while stage.sdk.call(api.Inspect(LONG)).session.state != "done":  # a wait would see it
            frontend.rest()
        frontend.rest(1)
        frontend.sees(label.upper(), there=False)  # or it would time the list
        began = time.perf_counter()
        frontend.press("n")
        frontend.sees(label.upper())
        times.append((time.perf_counter() - began) * 1000)
    yield row(frontend, f"opening {EVENTS:,} events", ms(statistics.median(times)))

    frontend.press("r")
    stage.sdk.call(api.Send(LONG, "stream 10"))
    frontend.rest(2)
    times, used, start = [], cpu([frontend.process]), time.monotonic()
    for end, key in enumerate(TYPED, 1):
        frontend.rest(0.1)
        began = time.perf_counter()
        frontend.press(key)
        frontend.sees_typed(TYPED[:end])
        times.append((time.perf_counter() - began) * 1000)
    share = (cpu([frontend.process]) - used) / (time.monotonic() - start)
    figure = f"{ms(statistics.median(times))}; at worst {ms(max(times))}"
    yield row(frontend, "typing a letter while it streams", figure)
    yield row(frontend, "processor time meanwhile", f"{share:.0%} of a core")
    stage.roost("wait", LONG)
