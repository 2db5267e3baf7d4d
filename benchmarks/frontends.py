"""Printed lines on their way to frontends, beside hmz. One client speaks to both."""

import json
import selectors
import socket
import statistics
import time

from roost.core import wire
from tests.support.hosts import origin

LINES = 100_000
ROUNDS = {1: 5, 16: 3}  # by frontends; with 16, each takes hmz half a minute
PRINTING = """
    for number in range(int(task)):
        print(f"line {number} of a flow that has a lot to say")
"""
OURS = f"""
from typing import NamedTuple
from roost import flow

class Nobody(NamedTuple):
    pass

@flow
def run(agents: Nobody, task: str) -> None:{PRINTING}"""
THEIRS = f"""
from hmz.flows import AgentCollection, EnvCollection, FlowContext, FlowParams, flow

class Agents(AgentCollection): pass
class Envs(EnvCollection): pass
class Params(FlowParams): pass

@flow(agents=Agents, envs=Envs, params=Params)
async def theirs(task: str, *, agents: Agents, envs: Envs, params: Params, ctx: FlowContext):
{PRINTING}"""


class Frontend:
    """While the clock runs it only reads. What it got is parsed and checked afterwards."""

    def __init__(self, path, workspace, replay):
        self.link = socket.socket(socket.AF_UNIX)
        self.link.connect(path)
        self.chunks = [b""]
        self.send(do="hello", workspace=workspace, replay=replay)

    def send(self, **request):
        self.link.sendall(wire.frame(wire.MESSAGE, json.dumps(request).encode()))

    def has(self, word):
        """Read once, and look for a word that may have begun in the read before."""
        self.chunks.append(self.link.recv(1 << 20))
        assert self.chunks[-1], "it was let go"
        return word in self.chunks[-2][-len(word) :] + self.chunks[-1]

    def check(self, lines):
        self.link.close()
        frames = wire.Frames()
        messages = [json.loads(body) for chunk in self.chunks for _, body in frames.feed(chunk)]
        numbers = [int(one["text"].split()[1]) for one in messages if one["type"] == "printed"]
        assert numbers == list(range(lines)), messages[-3:]


def until(frontends, word):
    with selectors.DefaultSelector() as selector:
        for frontend in frontends:
            selector.register(frontend.link, selectors.EVENT_READ, frontend)
        while selector.get_map():
            for key, _ in selector.select():
                if key.data.has(word):
                    selector.unregister(key.fileobj)


class Daemon:
    def __init__(self, path, flow, environment):
        self.path, self.flow = str(path), flow
        self.start = {"flow": str(flow), "origin": origin(str(flow.parent), environment)}
        self.staying = None  # hmz closes a host, and forgets its run, once it has no frontends

    def attach(self, replay):
        return Frontend(self.path, str(self.flow.parent), replay)

    def flood(self, count, lines=LINES):
        """Seconds from the request to start until the last frontend has the run's end."""
        frontends = [self.attach(replay=False) for _ in range(count)]
        until(frontends, b'"live"')
        if self.staying:
            self.staying.link.close()
        began = time.perf_counter()
        frontends[0].send(do="start", task=str(lines), budget={"cost": 1}, **self.start)
        until(frontends, b'"ended"')
        took = time.perf_counter() - began
        self.staying = self.attach(replay=False)
        until([self.staying], b'"live"')
        for frontend in frontends:
            frontend.check(lines)
        return took

    def replay(self):
        began = time.perf_counter()
        until([frontend := self.attach(replay=True)], b'"live"')
        took = time.perf_counter() - began
        frontend.check(LINES)
        return took


def printing(stage):
    (ours := stage.rig.work / "ours.py").write_text(OURS)
    (theirs := stage.rig.work / "theirs.py").write_text(THEIRS)
    stage.hmz("Daemons().host()")
    started = json.loads(stage.roost("daemon", "start", "--json"))["data"]
    both = (
        Daemon(next(stage.root.glob("tmp/humanize-*/daemon.sock")), theirs, stage.env),
        Daemon(started["socket"], ours, stage.env),
    )

    def in_turns(rounds, work):
        return map(statistics.median, zip(*(map(work, both) for _ in range(rounds)), strict=True))

    for daemon in both:
        daemon.flood(1, lines=10)
    for count, target in ((1, 2.5), (16, 30)):
        hmz, roost = in_turns(ROUNDS[count], lambda daemon, count=count: daemon.flood(count))
        yield (
            f"A flow prints {LINES:,} lines to {count} frontend{'s' * (count > 1)}",
            f"hmz {LINES / hmz:,.0f} a second",
            f"{LINES / roost:,.0f} a second",
            *beside(hmz / roost, target),
        )
    hmz, roost = in_turns(5, Daemon.replay)
    work = f"A late frontend replays {LINES:,} records"
    yield work, f"hmz {hmz * 1000:,.0f} ms", f"{roost * 1000:,.0f} ms", *beside(hmz / roost, 8)


def beside(ratio, target):
    return f"{ratio:.1f}× hmz", f"{target}× hmz", ratio >= target
