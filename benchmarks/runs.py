"""What a run costs: to start, for each step and turn, and to resume, show and trace a long one."""

import json
import time

from benchmarks.stage import medians, ms

STEPS = 5000
TURNS = 300
FLOW = """
import time
from typing import NamedTuple
from roost import Agent, GaveUp, flow, step

class Team(NamedTuple):
    agent: Agent

@flow
def run(agents: Team, task: str, steps: int = 0, turns: int = 0) -> float:
    talk = agents.agent.new()
    if turns:
        talk("say: ready")
    began = time.perf_counter()
    for number in range(steps):
        step(abs, number)
    for number in range(turns):
        talk(f"say: {number}")
    if task:
        raise GaveUp("so that it can be resumed")
    return (time.perf_counter() - began) * 1000
"""


def costs(stage):
    (stage.rig.work / "timed.py").write_text(FLOW)

    def run(*argv):
        printed = stage.roost("run", "timed.py", "-a", "demo", "--json", *argv)
        return json.loads(printed)["data"]["run"]

    def row(work, milliseconds):
        return work, "", ms(milliseconds), "", "", None

    yield row("`roost run` of a flow that does nothing", *medians(10, run))
    yield row("Each `step` of a flow", run("-p", f"steps={STEPS}")["result"] / STEPS)
    yield row("Each turn of demo in a flow", run("-p", f"turns={TURNS}")["result"] / TURNS)

    long = stage.sdk.run(run("fail", "-p", f"steps={STEPS}", "--detach")["name"])

    def finish():
        for _ in long.records(follow=True):
            pass
        time.sleep(0.1)  # for its process to go

    finish()
    for verb, *flags in (["resume", "--detach"], ["show"], ["trace"]):
        argv = ["runs", verb, long.name, *flags]
        [took] = medians(5, lambda argv=argv: stage.roost(*argv), between=finish)
        yield row(f"`roost runs {verb}`, {STEPS:,} steps", took)
