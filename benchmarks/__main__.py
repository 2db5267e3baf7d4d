"""Prints a Markdown table: each row beside its peer, from the same run. See scripts/bench."""

import os
import platform
import sys

from benchmarks import (
    commands,
    frontends,
    gateway,
    history,
    memory,
    mission_control,
    runs,
    scale,
    terminals,
    turns,
    unattended,
    work,
    worktrees,
)
from benchmarks.stage import Stage

BENCHMARKS = {
    "one-shot": commands.one_shot,
    "cold-start": commands.cold_start,
    "round-trip": commands.round_trip,
    "turn": turns.added_time,
    "stream": turns.streaming,
    "frontends": frontends.printing,
    "runs": runs.costs,
    "scale": scale.many_sessions,
    "mission-control": mission_control.frontends,
    "history": history.large_store,
    "memory": memory.large_lane,
    "worktrees": worktrees.costs,
    "unattended": unattended.costs,
    "work": work.costs,
    "openapi": gateway.openapi,
    "mcp": gateway.mcp,
    "drain": terminals.drain,
    "echo": terminals.echo,
    "screen": terminals.commands,
    "terminals": terminals.memory,
}

hmz_python, *chosen = sys.argv[1:]
print(f"Python {platform.python_version()}, {platform.platform()}, {os.cpu_count()} cores\n")
print("| Work | Peer | Roost | Result | Target | Met |\n|---|---|---|---|---|---|")
for name in chosen or BENCHMARKS:
    with Stage(hmz_python) as stage:
        for *cells, met in BENCHMARKS[name](stage):
            verdict = {True: "yes", False: "no", None: ""}[met]
            print(f"| {' | '.join(cells)} | {verdict} |", flush=True)
