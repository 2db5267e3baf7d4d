"""Finding and ending every process of a generation, and no other.

A process belongs to a generation if it descends from the keeper, carries the generation's marker
in its environment, or shares the living agent's POSIX session; so do its descendants. The marker
matters once the keeper is dead, and where there are no subreapers. An agent may have started
Roost's own supervisor, which then descends from it, so the search stops at Roost's processes.
"""

import os
from collections import defaultdict
from contextlib import suppress

import psutil

from roost.core import processes
from roost.core.dial import SUPERVISOR
from roost.sessions.launches import GENERATION
from roost.sessions.rows import GenerationRow

KEEPER = os.path.join("roost", "keeper", "__main__.py")


def end_children(generation: GenerationRow, directory: str) -> list[int]:
    """End all but the keeper, which still has their last output to spool. Returns survivors."""
    return [left.pid for left in processes.end(lambda: _children(generation, directory))]


def end_keeper(generation: GenerationRow, directory: str) -> list[int]:
    return [left.pid for left in processes.end(lambda: _keepers(generation, directory))]


def _keepers(generation: GenerationRow, directory: str) -> list[psutil.Process]:
    if generation.keeper_pid:
        found = processes.find(generation.keeper_pid, generation.keeper_started)
        return [found] if found else []
    # It never said who it is, but its arguments name a directory that is its alone.
    return [
        process
        for process in map(_process, psutil.pids())
        if process and _is_roost(argv := _argv(process)) and directory in argv
    ]


def _children(generation: GenerationRow, directory: str) -> list[psutil.Process]:
    agent = processes.find(generation.agent_pid, generation.agent_started)
    children = defaultdict(list)
    members = []
    for process in filter(None, map(_process, psutil.pids())):
        with suppress(psutil.Error, OSError):
            if processes.started(process) < (generation.keeper_started or 0):
                continue
            children[process.ppid()].append(process)
            if (agent and os.getsid(process.pid) == agent.pid) or (
                process.environ().get(GENERATION) == generation.id
            ):
                members.append(process)
    for keeper in _keepers(generation, directory):
        members += children[keeper.pid]
    found = set()
    while members:
        process = members.pop()
        if process not in found and not _is_roost(_argv(process)):
            found.add(process)
            members += children[process.pid]
    return list(filter(processes.alive, found))


def _process(pid: int) -> psutil.Process | None:
    with suppress(psutil.Error):
        return psutil.Process(pid)
    return None


def _argv(process: psutil.Process) -> list[str]:
    with suppress(psutil.Error):
        return process.cmdline()
    return []


def _is_roost(argv: list[str]) -> bool:
    """Whether this is a supervisor or a keeper. Each daemon descends from a supervisor."""
    match argv:
        case [_, "-IS", program, _, _, _]:
            return program.endswith(KEEPER)
    return argv[1:4] == ["-P", "-m", SUPERVISOR]
