"""What Roost adds to an agent's own time, and how it bears a flood."""

import json
import statistics
import sys
import threading
import time
import uuid
from pathlib import Path

from benchmarks.stage import medians, ms
from roost.agents import catalog
from roost.agents.signals import Ready
from roost.sessions import api
from tests.support.driver import Driver, launch
from tests.support.rig import CLIS

PIECES = 200_000
FLOOD = [sys.executable, str(Path(__file__).with_name("flood.py")), str(PIECES)]

# For each agent: the line that prompts it, and what marks the line that ends its turn.
DIRECT = {
    "demo": lambda id, conversation: (
        {
            "method": "session/prompt",
            "params": {"sessionId": conversation, "prompt": TEXT},
            "id": id,
        },
        b"stopReason",
    ),
    "claude": lambda id, conversation: (
        {"type": "user", "uuid": id, "message": {"role": "user", "content": "say: hi"}},
        b'"type":"result"',
    ),
    "codex": lambda id, conversation: (
        {"method": "turn/start", "params": {"threadId": conversation, "input": TEXT}, "id": id},
        b'"turn/completed"',
    ),
}
TEXT = [{"type": "text", "text": "say: hi"}]


def added_time(stage):
    """The same agent twice: one on bare pipes with no parsing at all, one through the SDK."""
    for agent in DIRECT:
        if agent != "demo" and not (CLIS / agent).exists():
            continue
        direct, through = _both_ways(stage, agent)
        added = through - direct
        peer = f"driven directly {ms(direct)}"
        yield (
            f"A turn of {agent}",
            peer,
            ms(through),
            f"{added:+.1f} ms",
            "under +10 ms",
            added < 10,
        )


def _both_ways(stage, agent):
    if agent != "demo":
        stage.rig.install(agent)
    command, errors = catalog.BUILT_IN[agent].command, stage.root / "stderr"
    bare = Driver(catalog.adapter(agent), launch(agent, stage.rig.work), command, stage.env, errors)
    bare.until(Ready)
    bare.turn("say: hi")
    stage.roost("new", "-a", agent, "--name", agent, "say: hi", "--wait")
    session = stage.sdk.session(agent)

    def direct():
        prompt, end = DIRECT[agent](str(uuid.uuid4()), bare.conversation)
        bare.write(json.dumps(prompt).encode() + b"\n")
        while end not in bare.child.stdout.readline():
            pass

    # The pause lets an agent finish its bookkeeping, which would else be charged to the other.
    times = medians(60, direct, lambda: session.ask("say: hi"), between=lambda: time.sleep(0.05))
    bare.kill()
    return times


def streaming(stage):
    stage.roost("config", "set", "agents.flood.command", json.dumps(FLOOD))
    stage.roost("new", "-a", "flood", "--name", "flood")
    turn = threading.Thread(target=stage.sdk.session("flood").ask, args=["go"])
    began, waits = time.perf_counter(), []
    turn.start()
    while turn.is_alive():
        waits += medians(1, lambda: stage.sdk.call(api.List()))
    rate = PIECES / (time.perf_counter() - began)
    yield f"A turn of {PIECES:,} tiny pieces", "", f"{rate:,.0f} a second", "", "", None
    slowest = statistics.quantiles(waits, n=100, method="inclusive")[-1]
    yield "A list request meanwhile, 99th percentile", "", ms(slowest), "", "", None
