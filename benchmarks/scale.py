"""400 live sessions: memory, idling, and coming back after `kill -9`."""

import os
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from benchmarks.stage import medians, ms
from roost.core.api import Describe

SESSIONS = 400
IDLE_SECONDS = 30


def many_sessions(stage):
    with ThreadPoolExecutor(4) as pool:
        argv = ("new", "-a", "demo", "say: hello", "--wait")
        list(pool.map(lambda _: stage.roost(*argv), range(SESSIONS)))
    sessions = stage.sdk.sessions()
    keepers = [psutil.Process(session.runtime.keeper_pid) for session in sessions]
    described = stage.sdk.call(Describe())
    daemon, supervisor = psutil.Process(described.pid), psutil.Process(described.supervisor_pid)

    used = pss(daemon) + pss(supervisor)
    yield (
        f"Daemon and supervisor, {SESSIONS} sessions",
        "",
        f"{used:.1f} MB PSS",
        "",
        "50 MB",
        used <= 50,
    )
    used = statistics.median(map(pss, keepers))
    yield "Each keeper", "", f"{used:.1f} MB PSS", "", "4 MB", used <= 4

    everyone = [daemon, supervisor, *keepers]
    before = cpu(everyone)
    time.sleep(IDLE_SECONDS)
    share = (cpu(everyone) - before) / IDLE_SECONDS
    yield "Idle, keepers included", "", f"{share:.2%} of a core", "", "under 0.5%", share < 0.005

    [listing] = medians(20, lambda: stage.roost("ls"))
    yield f"`roost ls`, {SESSIONS} sessions", "", ms(listing), "", "", None

    def recover():
        os.kill(stage.sdk.call(Describe()).pid, signal.SIGKILL)
        assert stage.sdk.session(sessions[-1].id).ask("say: back").text == "back"

    [took] = medians(10, recover)
    assert [now.runtime for now in stage.sdk.sessions()] == [then.runtime for then in sessions]
    work = f"From `kill -9` to a finished turn, {SESSIONS} sessions"
    yield work, "", ms(took), "", "under 1 s", took < 1000


def pss(process):
    return process.memory_full_info().pss / 1e6


def cpu(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)
