"""Starting, stopping and upgrading the daemon, and what it does when it cannot work."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import roost
from roost.usage import prices
from tests.support.site.sitecustomize import UNLISTED
from tests.support.world import World, alive, kill, relax

pytestmark = pytest.mark.usual_start


def test_help_status_and_doctor_start_no_daemon(world):
    for argv in (
        [],
        ["--help"],
        ["ls", "--help"],
        ["session"],
        ["--version"],
        ["status"],
        ["doctor"],
    ):
        assert world.out(*argv)
    assert world.ok("daemon", "stop") == {"stopped": False}
    world.fails(5, "UNAVAILABLE", "daemon", "status")
    assert world.processes() == []


def test_status_reads_the_store_while_the_daemon_is_stopped(world):
    runtime = world.new("s", "ask deploy")["runtime"]
    item, daemon = world.item("s"), world.daemon()
    world.ok("daemon", "stop")
    assert [alive(pid) for pid in (daemon.pid, daemon.supervisor_pid)] == [False, False]
    status = world.ok("status")
    assert (status["daemon"], status["items"][0]["id"]) == (None, item.id)
    assert "1 needs approval" in world.out("status")
    world.fails(5, "UNAVAILABLE", "daemon", "status")
    world.ok("approve", item.id)
    assert world.ok("wait", "s")["sessions"][0]["runtime"] == runtime


def test_many_first_commands_start_one_daemon(world):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: world.ok("ls"), range(8))) == [{"sessions": []}] * 8
    daemon = world.daemon()
    assert {process.pid for process in world.processes()} == {daemon.pid, daemon.supervisor_pid}


def test_the_daemon_goes_with_its_supervisor_and_the_next_command_starts_both(world):
    runtime, old = world.new("s")["runtime"], world.daemon()
    kill(old.supervisor_pid)
    assert world.answer("s", "say fine") == "fine"
    while alive(old.pid):
        relax()
    assert world.ok("session", "inspect", "s")["session"]["runtime"] == runtime


def test_daemon_run_serves_in_the_foreground(world):
    foreground = world.start("daemon", "run")
    while world.run("daemon", "status").returncode:
        assert foreground.poll() is None
    assert world.ok("daemon", "restart")["supervisor_pid"] == foreground.pid
    assert "already running" in world.run("daemon", "run").stderr
    assert "started" in world.out("daemon", "logs", "-n", "1")
    world.ok("daemon", "stop")
    assert (foreground.communicate(), foreground.returncode) == (("", ""), 0)


def test_a_wiped_runtime_directory_is_made_again(world):
    runtime = world.new("s")["runtime"]
    shutil.rmtree(world.home.runtime)
    sent = world.ok("send", "s", "say fine", "--wait")
    assert (sent["turn"]["text"], sent["session"]["runtime"]) == ("fine", runtime)


def test_a_waiter_does_not_undo_a_stop_and_goes_on_with_the_next_daemon(world):
    go_on = world.gate("go")
    world.new("s")
    waiter = world.start("send", "s", "say a\ngate go\nsay b", "--wait")
    world.next("s", "text")
    world.ok("daemon", "stop")
    for _ in range(3):  # each takes about as long as the waiter needs to start one
        world.fails(5, "UNAVAILABLE", "daemon", "status")
    go_on()
    assert world.sdk.session("s").wait().state == "done"
    assert waiter.communicate() == ("ab\n", "")


def test_the_daemon_inherits_nothing_odd_from_its_first_caller(world):
    def odd():
        os.close(0)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGTERM])

    world.ok("ls", preexec_fn=odd)
    supervisor = world.daemon().supervisor_pid
    world.kill_daemon()
    world.new("s")
    assert "status 3" in world.fails(1, "FAILED", "send", "s", "say a\ndie 3", "--wait")["message"]
    assert world.daemon().supervisor_pid == supervisor


def release(world, version, edits=()):
    """The environment in which `roost` is a copy of this code under another version."""
    copy = world.stage / version / "roost"
    shutil.copytree(Path(roost.__file__).parent, copy)
    for name, old, new in (("__init__.py", roost.__version__, version), *edits):
        text = (copy / name).read_text()
        assert old in text
        (copy / name).write_text(text.replace(old, new))
    return {"PYTHONPATH": str(copy.parent)}


def test_a_newer_client_upgrades_the_daemon_under_live_sessions(world):
    link = world.stage / "installed"
    link.symlink_to(release(world, "1.0")["PYTHONPATH"])
    installed = {"PYTHONPATH": str(link)}
    runtime = world.new("s", "ask deploy", env=installed)["runtime"]
    item = world.item("s")
    link.unlink()
    link.symlink_to(release(world, "2.0")["PYTHONPATH"])
    world.ok("approve", item.id, env=installed)
    assert world.daemon().version == "2.0"
    # This client is now the old one.
    assert world.ok("wait", "s")["sessions"][0]["runtime"] == runtime
    assert world.ok("stop", "s")["session"]["runtime"]["state"] == "ended"
    assert world.daemon().version == "2.0"


@pytest.mark.parametrize("replaced", ["__init__.py", "projects/handlers.py"])
def test_a_daemon_restarts_rather_than_import_what_has_been_replaced(world, replaced):
    installed = release(world, "1.0")
    runtime = world.new("s", "say hi", "--wait", env=installed)["runtime"]
    old = world.daemon()
    world.ok("session", "screen", world.program("t", "cat", env=installed)["id"], env=installed)
    assert world.daemon() == old
    with Path(installed["PYTHONPATH"], "roost", replaced).open("a") as file:
        file.write("# the same version, from a later commit\n")
    assert world.ok("project", "add", env=installed)
    assert world.daemon().pid != old.pid
    assert world.ok("session", "inspect", "s")["session"]["runtime"] == runtime


def test_a_daemon_and_a_command_load_only_what_they_need():
    def loaded(code):
        code += "; import sys; print(*sys.modules)"
        return set(subprocess.check_output([sys.executable, "-c", code], text=True).split())

    heavy = {"apprise", "genai_prices", "jsonschema", "psutil", "pydantic", "rich", "tomlkit"}
    unasked = {f"roost.{name}.render" for name in ("projects", "runs", "settings")}
    asked_for = {"roost.runs.starting", "roost.projects.handlers", "roost.terminals.handlers"}
    assert not loaded("import roost.daemon.main") & (heavy | unasked | asked_for)
    parse = "from roost.cli.main import tree; tree.parse(tree.Branch(), ['ls'], True)"
    assert not loaded(parse) & (heavy | unasked | {"asyncio"})


def test_the_models_whose_prices_a_world_does_not_search_for_have_none(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    assert [prices.look_up(model) for model in UNLISTED] == [None] * len(UNLISTED)


def test_the_full_client_lists_everything_too(world):
    assert world.processes() == []  # so the thin client leaves this command to the full one
    assert world.out("session", "list", "--all") == world.out("session", "list", "--all")


def test_a_keeper_from_a_newer_release_is_listed_and_can_be_stopped(world):
    newer = release(world, "9.0", [("keeper/__init__.py", "PROTOCOL = 1", "PROTOCOL = 2")])
    runtime = world.new("s", "say hi", "--wait", env=newer)["runtime"]
    world.ok("daemon", "stop")
    world.ok("daemon", "start")
    session = world.until("s", lambda now: now.session.runtime.state == "incompatible")
    assert "this daemon is the older side" in session.reason
    assert alive(runtime["agent_pid"])
    world.ok("stop", "s")
    world.ok("resume", "s")
    assert world.answer("s", "say again") == "again"


def test_a_fault_in_roost_costs_one_session_and_none_of_its_output(world):
    fault = (
        "sessions/reports.py",
        "case Spent():",
        "case Text(text='bad'):\n                1 / 0\n            case Spent():",
    )
    world.ok("daemon", "start", env=release(world, "9.0", [fault]))
    world.new("other")
    for side in ("before", "after"):
        (world.points / f"spool.skip.{side}-commit").touch()
    world.new("s", "say bad\nhold")
    assert "ZeroDivisionError" in world.lost("s").runtime.reason
    assert len([raw for raw in world.events("s", "raw") if '"bad"' in raw.text]) == 1
    assert world.answer("other", "say fine") == "fine"
    assert not list(world.points.glob("spool.*"))
    Path(world.home.log).unlink()  # it holds the traceback, as it should


def test_a_store_that_cannot_be_opened_is_named_and_left_alone(world):
    database = Path(world.home.database)
    database.write_bytes(damaged := b"not a database" * 100)
    error = world.fails(5, "UNAVAILABLE", "ls")
    assert f"cannot open {database}: file is not a database" in error["message"]
    assert database.read_bytes() == damaged
    assert world.run("doctor").returncode == 1

    database.unlink()
    with sqlite3.connect(database) as newer:
        newer.execute("PRAGMA user_version = 99")
    while world.processes():  # the last supervisor is still telling callers why it gave up
        relax()
    assert "newer Roost" in world.fails(5, "UNAVAILABLE", "ls")["message"]


def test_a_home_that_cannot_be_made_is_named(world):
    error = world.fails(5, "UNAVAILABLE", "ls", env={"ROOST_HOME": f"{world.config}/home"})
    assert "Not a directory" in error["message"]


@pytest.fixture
def cramped(rig):
    """A world whose state is on a small disk of its own."""
    (disk := rig.root / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", disk]
    if not os.environ.get("ROOST_TEST_NAMESPACE") or subprocess.run(mount).returncode:
        pytest.skip("a small disk takes a mount namespace, which scripts/test makes where it can")
    world = World(rig, disk)
    yield world
    world.close()
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_named_and_loses_nothing(cramped):
    world, filler = cramped, cramped.state / "filler"
    go_on, written = world.gate("go"), world.gate("written")
    runtime = world.new("s", "say a\ngate go\nbig 30000\ngate written\nsay z")["runtime"]
    world.next("s", "text")
    with pytest.raises(OSError, match="No space"):
        filler.write_bytes(bytes(8 << 20))
    go_on()
    written()
    for command in (["send", "s", "say refused"], ["new", "-a", "puppet"]):
        assert "is full" in world.fails(5, "UNAVAILABLE", *command)["message"]
    assert [one["name"] for one in world.ok("ls")["sessions"]] == ["s"]
    world.kill_daemon()

    filler.unlink()
    while world.run("ls").returncode:  # a daemon may have given up starting while there was no room
        pass
    assert world.ok("wait", "s")["sessions"][0]["runtime"] == runtime
    assert world.text("s") == f"a{'x' * 30000}z"
    assert len(world.prompts()) == 1
