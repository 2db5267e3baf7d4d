"""A scratch user who types the installed `roost` command."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import psutil

from roost import Roost, RoostError
from roost.core.api import Describe
from roost.core.paths import Home
from roost.sessions import api
from roost.terminals.api import ShowScreen

ROOST = str(Path(sys.executable).with_name("roost"))
PUPPET = str(Path(__file__).with_name("puppet.py"))
SITE = str(Path(__file__).with_name("site"))


class World:
    """Sessions are always started by the command, so agents get the rig's environment alone.

    The SDK is for looking and waiting, which it does by events.
    """

    def __init__(self, rig, state=None):
        self.rig, self.work = rig, rig.work
        self.state = state or rig.root / "roost"
        self.stage, self.points = rig.root / "stage", rig.root / "points"
        for directory in (self.state, self.stage, self.points):
            directory.mkdir(exist_ok=True)
        self.home = Home(str(self.state))
        self.env = rig.env | {"ROOST_HOME": str(self.state), "ROOST_CRASH_POINTS": str(self.points)}
        self.clock = rig.root / "clock"
        self.clock.write_text("0")
        self.env["ROOST_CLOCK"] = str(self.clock)
        self.env["PYTHONPATH"] = SITE
        self.command = ROOST
        (rig.bin / "roost").symlink_to(ROOST)
        self.config = self.state / "config.toml"
        self.puppet("puppet")
        self.sdk = Roost(self.state, name="test")

    def fork_from(self, template):
        """Give it a ticket, as site/forking.py has it."""
        if template:
            self.clock.with_suffix(".ticket").symlink_to(template)

    def puppet(self, name, *flags):
        command = json.dumps([sys.executable, "-IS", PUPPET, str(self.stage), *flags])
        with self.config.open("a") as config:
            config.write(f"[agents.{name}]\ncommand = {command}\n")

    def start(self, *argv, env=None, **how):
        how = {"stdin": subprocess.DEVNULL, "cwd": self.work, "text": True} | how
        how = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | how
        return subprocess.Popen([self.command, *argv], env=self.env | (env or {}), **how)

    def run(self, *argv, stdin=None, **how):
        with self.start(*argv, stdin=subprocess.PIPE, text=False, **how) as process:
            data = stdin.encode() if isinstance(stdin, str) else stdin
            try:
                out, err = process.communicate(data)
            finally:
                process.kill()  # or a test that timed out would wait for it
        return subprocess.CompletedProcess(argv, process.returncode, out.decode(), err.decode())

    def out(self, *argv, **how):
        done = self.run(*argv, **how)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def ok(self, *argv, **how):
        envelope = json.loads((done := self.run(*with_json(argv), **how)).stdout)
        assert (done.returncode, envelope["ok"], envelope["version"]) == (0, True, 1), envelope
        return envelope["data"]

    def fails(self, status, code, *argv, **how):
        envelope = json.loads((done := self.run(*with_json(argv), **how)).stdout)
        assert (done.returncode, envelope.get("error", {}).get("code")) == (status, code), envelope
        return envelope["error"]

    def terminal(self, *argv, env=None, **how):
        env = self.env | {"TERM": "xterm-256color", "PROMPT_TOOLKIT_NO_CPR": "1"} | (env or {})
        how = {"encoding": "utf-8", "timeout": 60, "dimensions": (40, 100)} | how
        child = pexpect.spawn(self.command, list(argv), cwd=self.work, env=env, **how)
        child.delaybeforesend = None
        return child

    def new(self, name, text=None, *flags, agent="puppet", **how):
        texts = [] if text is None else [text]
        return self.ok("new", "-a", agent, "--name", name, *texts, *flags, **how)["session"]

    def program(self, name, *command, size="80x24", **how):
        return self.ok("new", "--name", name, "--size", size, "--", *command, **how)["session"]

    def shows(self, name, pattern):
        """The terminal's screen, once the pattern has been on it."""
        try:
            self.sdk.call(api.Wait([name], pattern=pattern, timeout=60))
        except RoostError as error:
            raise AssertionError("\n".join([error.message, *self.screen(name).lines])) from None
        return self.screen(name)

    def screen(self, name):
        return self.sdk.call(ShowScreen(name))

    def inspect(self, name):
        return self.sdk.call(api.Inspect(name))

    def until(self, name, holds):
        """The session, once `holds` is true of its inspection."""
        while not holds(now := self.inspect(name)):
            self.sdk.call(api.Events(name, now.cursor, wait=60))
        return now.session

    def item(self, name):
        self.until(name, lambda now: now.items)
        return self.inspect(name).items[0]

    def lost(self, name):
        return self.until(name, lambda now: now.session.runtime.state == "lost")

    def parked(self, name):
        return self.until(name, lambda now: now.session.runtime.state == "parked")

    def next(self, name, kind, cursor=None):
        events = self.sdk.session(name).events(cursor, follow=True)
        return next(event for event in events if event.kind == kind)

    def events(self, name, *kinds):
        events = list(self.sdk.session(name).events())
        assert [event.seq for event in events] == list(range(1, len(events) + 1))
        return [event for event in events if not kinds or event.kind in kinds]

    def text(self, name):
        return "".join(event.text for event in self.events(name, "text"))

    def answer(self, name, text, *flags):
        return self.ok("send", name, text, "--wait", *flags)["turn"]["text"]

    def received(self):
        path = self.stage / "received"
        return [json.loads(line) for line in path.read_bytes().splitlines()]

    def prompts(self):
        """What the puppets were told, by their own account."""
        prompts = (line for line in self.received() if line.get("method") == "session/prompt")
        return [line["params"]["prompt"][0]["text"] for line in prompts]

    def gate(self, name):
        """Make a gate for the puppet to wait at. The result opens it, once the puppet is there."""
        os.mkfifo(self.stage / name)
        return lambda: (self.stage / name).write_text("")

    def daemon(self):
        return self.sdk.call(Describe())

    def now(self):
        return time.time() + float(self.clock.read_text())

    def move_clock(self, *, by=0, to=None, ring=True):
        """Put Roost's clock forward `by` seconds, or `to` a datetime. It runs on from there."""
        ahead = to.timestamp() - time.time() if to else float(self.clock.read_text()) + by
        (draft := self.clock.with_suffix(".new")).write_text(str(ahead))
        draft.replace(self.clock)
        if ring:
            os.kill(self.daemon().pid, signal.SIGALRM)

    def kill_daemon(self):
        kill(self.daemon().pid)

    def reboot(self):
        self.sdk.close()
        while processes := self.processes():
            kill(*(process.pid for process in processes))
        shutil.rmtree(self.home.runtime, ignore_errors=True)

    def processes(self):
        """Every process that has this world's ROOST_HOME, but for the test's own."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("ROOST_HOME") == self.home.root:
                    found.append(process)
        return found

    def files_with(self, text, *roots):
        """Those under `roots`, or else among Roost's own. Files may come and go meanwhile."""
        found = []
        for root in roots or (self.state, self.home.runtime):
            for directory, _, names in os.walk(root):
                for path in (Path(directory, name) for name in names):
                    with contextlib.suppress(FileNotFoundError):
                        if path.is_file() and text.encode() in path.read_bytes():
                            found.append(path)
        return found

    def close(self):
        self.sdk.close()
        while processes := self.processes():
            for process in processes:
                with contextlib.suppress(psutil.Error):
                    process.kill()
        shutil.rmtree(self.home.runtime, ignore_errors=True)
        logs = map(Path, (f"{self.home.log}.1", self.home.log, self.home.stderr))
        return "".join(log.read_text() for log in logs if log.exists())


def with_json(argv):
    end = argv.index("--") if "--" in argv else len(argv)
    return [*argv[:end], "--json", *argv[end:]]


def relax():
    """Between two looks at something that sends no event. Spinning would take a core."""
    time.sleep(0.001)


def kill(*pids):
    """`kill -9`, returning once they are dead."""
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    while any(map(alive, pids)):
        relax()


def freeze(pid):
    os.kill(pid, signal.SIGSTOP)
    while psutil.Process(pid).status() != psutil.STATUS_STOPPED:
        relax()


def alive(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def refusal(action):
    try:
        action()
    except RoostError as error:
        return error
    raise AssertionError("it was not refused")
