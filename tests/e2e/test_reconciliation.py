"""Evidence that is stale, missing or at odds, for structured and terminal sessions alike."""

import ctypes
import fcntl
import json
import os
import shutil
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from tests.support.world import alive, freeze, kill, relax

PR_SET_DUMPABLE, PR_CAPBSET_DROP = 4, 24
# Detaches itself and hides its environment, as ssh-agent does.
HIDING = f"""
import ctypes, os, time
if os.fork() == 0:
    os.setsid()
    ctypes.CDLL(None).prctl({PR_SET_DUMPABLE}, 0)
    print("hidden", os.getpid(), "now", flush=True)
time.sleep(600)
"""


@pytest.fixture(params=["structured", "terminal"])
def runtime(request, world):
    session = world.new("s") if request.param == "structured" else world.program("s", "cat")
    return session["runtime"]


def edit(world, sql, *values):
    """With the daemon stopped."""
    with closing(sqlite3.connect(world.home.database)) as store, store:
        store.execute(sql, values)


def state(world, wanted):
    world.ok("daemon", "start")
    return world.until("s", lambda now: now.session.runtime.state == wanted).runtime


def works(world):
    assert "again" in world.answer("s", "say again")


def warnings(world):
    entries = map(json.loads, Path(world.home.log).read_text().splitlines())
    return [entry["state"] for entry in entries if "state" in entry]


def test_a_look_at_a_keepers_lock_does_not_cost_its_launch(world):
    world.ok("daemon", "start")
    (world.points / "keeper.before-spawn").touch()
    supervisor = world.daemon().supervisor_pid
    freeze(supervisor)
    with world.start("new", "-a", "puppet", "--name", "s") as creating:
        while (world.points / "keeper.before-spawn").exists():
            relax()
        [directory] = world.state.glob("keepers/*")
        fcntl.flock(looking := os.open(directory, os.O_RDONLY), fcntl.LOCK_SH)
        os.kill(supervisor, signal.SIGCONT)
        while "keeper.after-spawn" not in (world.points / "reached").read_text():
            relax()
        os.close(looking)
        assert creating.wait() == 0
    works(world)


def test_a_reused_pid_is_never_signalled(world, runtime):
    world.ok("daemon", "stop")
    with subprocess.Popen(["sleep", "600"], start_new_session=True) as innocent:
        edit(world, "UPDATE generations SET keeper_pid = ?1, agent_pid = ?1", innocent.pid)
        assert "roost stop s" in state(world, "conflict").next
        assert alive(runtime["agent_pid"])
        world.fails(1, "CONFLICT", "send", "s", "say no")
        world.ok("stop", "s")
        assert not any(map(alive, (runtime["agent_pid"], runtime["keeper_pid"])))
        assert innocent.poll() is None
        innocent.kill()
    world.ok("resume", "s")
    works(world)


def test_after_a_reboot_a_matching_pid_and_start_time_prove_nothing(world, runtime):
    other = world.new("other")["runtime"]
    world.ok("daemon", "stop")
    kill(runtime["keeper_pid"], runtime["agent_pid"])
    theirs = "keeper_pid, keeper_started, agent_pid, agent_started"
    edit(
        world,
        f"""UPDATE generations SET boot = 'earlier', ({theirs}) =
        (SELECT {theirs} FROM generations WHERE keeper_pid = ?) WHERE keeper_pid = ?""",
        *(other["keeper_pid"], runtime["keeper_pid"]),
    )
    assert state(world, "lost").reason == "the machine restarted"
    assert world.answer("other", "say fine") == "fine"


def test_a_stale_socket_or_a_deleted_one_is_made_again(world, runtime):
    world.ok("daemon", "stop")
    [path] = Path(world.home.runtime).glob("keepers/*/sock")
    path.unlink()
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(path))
    works(world)
    daemon = world.daemon().pid
    shutil.rmtree(world.home.runtime)
    kill(daemon)  # rather than wait until it notices
    works(world)
    assert world.ok("session", "inspect", "s")["session"]["runtime"] == runtime


def test_a_screen_can_be_read_after_its_socket_was_deleted_under_the_daemon(world):
    world.program("s", "sh", "-c", "echo here; cat")
    world.shows("s", "here")
    shutil.rmtree(f"{world.home.runtime}/keepers")
    assert world.out("session", "screen", "s") == "here\n"


@pytest.mark.thorough("terminal")
def test_a_keeper_that_freezes_is_noticed_and_warned_of_once(world, runtime):
    freeze(runtime["keeper_pid"])
    world.ok("send", "s", "say thawed")
    assert f"kill -CONT {runtime['keeper_pid']}" in state(world, "reconnecting").next
    world.ok("daemon", "restart")
    assert "kill -CONT" in world.out("inbox")
    os.kill(runtime["keeper_pid"], signal.SIGCONT)
    assert "thawed" in world.ok("wait", "s")["sessions"][0]["last_turn"]["text"]
    assert warnings(world) == ["reconnecting"]


def test_a_stop_during_the_sweep_after_a_death_counts(world):
    runtime = world.new("s")["runtime"]
    trapping = f"trap 'echo > {world.stage}/termed' TERM; while :; do sleep 1; done"
    world.answer("s", f"shell ({trapping}) >/dev/null 2>&1 &")
    os.mkfifo(world.stage / "termed")
    kill(runtime["agent_pid"])
    (world.stage / "termed").read_text()
    assert world.ok("stop", "s")["session"]["runtime"]["state"] == "ended"


def test_an_unreadable_journal_harms_no_living_session_and_starts_nothing(world, runtime):
    [journal] = world.state.glob("keepers/*/journal")
    journal.write_bytes(b"\xff\x00 garbage\n")
    world.ok("daemon", "restart")
    works(world)
    kill(runtime["keeper_pid"])
    assert "journal cannot be read" in state(world, "lost").reason
    assert (alive(runtime["agent_pid"]), warnings(world)) == (False, ["lost"])


def test_a_keeper_whose_files_were_deleted_is_left_running_until_it_is_stopped(world, runtime):
    world.ok("daemon", "stop")
    shutil.rmtree(world.state / "keepers")
    assert "files are gone" in state(world, "conflict").reason
    assert alive(runtime["agent_pid"])
    world.ok("rm", "s")
    assert not any(map(alive, (runtime["agent_pid"], runtime["keeper_pid"])))


@pytest.mark.thorough("terminal")
def test_a_restored_store_makes_two_claimants_and_nothing_is_killed_unasked(world, runtime):
    backup = world.stage / "backup.db"

    def copy(source, target):
        with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
            old.backup(new)

    copy(world.home.database, backup)
    world.ok("stop", "s")
    newer = world.ok("resume", "s")["session"]["runtime"]
    unheard_of = world.new("later")["runtime"]
    world.ok("daemon", "stop")
    copy(backup, world.home.database)

    cure = state(world, "conflict").next
    keepers = {one["pid"]: one for one in world.ok("session", "inventory")["keepers"]}
    rival, orphan = keepers[newer["keeper_pid"]], keepers[unheard_of["keeper_pid"]]
    assert [(one["state"], one["session_name"]) for one in (rival, orphan)] == [
        ("stray", "s"),
        ("stray", None),
    ]
    assert "2 without a record" in world.out("doctor")
    assert cure == f"roost session sweep {rival['id']}"
    world.ok("stop", "s")
    assert rival["id"] in world.fails(1, "CONFLICT", "resume", "s")["recover"]
    assert alive(newer["agent_pid"])
    (world.points / "session.sweep.after-commit").touch()
    world.ok(*cure.split()[1:])
    assert (alive(newer["agent_pid"]), alive(unheard_of["agent_pid"])) == (False, True)
    own = world.ok("resume", "s")["session"]["runtime"]["keeper_pid"]
    assert "roost stop" in world.fails(1, "CONFLICT", "session", "sweep", str(own))["recover"]
    assert orphan["id"] in world.out("session", "inventory")
    world.ok("session", "sweep", orphan["id"][:8])
    assert len(list(world.state.glob("keepers/*"))) == 1
    works(world)


@pytest.mark.skipif(sys.platform != "linux", reason="hides a process by prctl")
@pytest.mark.usual_start
def test_what_a_sweep_cannot_confirm_is_listed_and_not_signalled(world):
    def without_privilege():
        for capability in range(64):
            ctypes.CDLL(None).prctl(PR_CAPBSET_DROP, capability, 0, 0, 0)

    world.start = partial(world.start, preexec_fn=without_privilege)
    hidden = {}
    for name in ("held", "s"):
        runtime = world.program(name, sys.executable, "-c", HIDING)["runtime"]
        world.ok("wait", name, "--pattern", "now")
        hidden[name] = int(world.out("session", "screen", name).split()[1])
    world.ok("stop", "held")
    assert not alive(hidden["held"]), "a living keeper knows its descendants"
    try:
        kill(runtime["keeper_pid"])
        world.fails(1, "FAILED", "wait", "s")
        assert f"{hidden['s']} python" in world.out("session", "inspect", "s")
        for verb in ("stop", "rm"):
            error = world.fails(7, "RECOVERY_REQUIRED", verb, "s")
            assert f"{hidden['s']} python" in error["message"]
        assert f"left running: {hidden['s']}" in world.out("rm", "s", "--accept-leftovers")
        assert alive(hidden["s"])
    finally:
        kill(hidden["s"])
