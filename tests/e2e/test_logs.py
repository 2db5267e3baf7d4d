"""The daemon's log: what it holds, what it never holds, and how it is read."""

import json
import os
import resource
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from roost.daemon.logs import FILE_BYTES
from tests.support.world import alive, relax

MARKER = "planted-marker"
PRELUDE = """
import asyncio, gc, logging, os, resource, sys, threading, warnings
from roost.core.paths import Home
from roost.daemon import logs
secret = os.environ["SECRET"]
home, logger = Home(), logging.getLogger("roost.test")
logs.start(home)
def fail(*_):
    raise ValueError(f"one {secret}\\n  two {secret}")
"""


def as_daemon(world, code):
    """Run code in a process that logs as the daemon does."""
    script = world.stage / "script.py"
    script.write_text(PRELUDE + textwrap.dedent(code))
    done = subprocess.run([sys.executable, script], env=world.env | {"SECRET": MARKER})
    return done.returncode


def written(world):
    """Every entry on disk. The files are removed, since they may hold tracebacks on purpose."""
    entries = []
    for path in filter(Path.exists, map(Path, (f"{world.home.log}.1", world.home.log))):
        entries += map(json.loads, path.read_text().splitlines())
        path.unlink()
    return entries


def shown(world, *flags):
    return [entry["message"] for entry in world.ok("daemon", "logs", *flags)["entries"]]


def test_no_way_of_reporting_a_failure_quotes_data(world):
    status = as_daemon(
        world,
        """
        import subprocess
        async def failing():
            fail()
        async def main():
            asyncio.get_running_loop().call_soon(fail, secret)
            asyncio.create_task(failing(), name=secret)
            await asyncio.sleep(0)
            gc.collect()
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(failing())
        try:
            open(secret)
        except OSError as error:
            try:
                error.add_note(secret)
                {}[secret]
            except KeyError as chained:
                logger.exception("caught %s", chained, extra={"session": "abc", "row": [secret]})
        logger.info("%d does not fit", secret)
        logging.getLogger("library").warning(f"{secret} %s", secret)
        warnings.warn(secret)
        (thread := threading.Thread(target=fail)).start()
        thread.join()
        type("Doomed", (), {"__del__": fail, "__repr__": lambda _: secret})()
        child = "import os; raise ValueError('a\\\\n ' + os.environ['SECRET'])"
        subprocess.run([sys.executable, "-c", child])
        asyncio.run(main())
        """,
    )
    assert (status, Path(world.home.stderr).read_text()) == (1, "")
    entries = written(world)
    assert MARKER not in json.dumps(entries)
    caught, *_, last = entries
    assert [entry["message"].split(" at ")[0] for entry in entries] == [
        "caught KeyError",
        "%d does not fit",
        "a report from library,",
        "UserWarning",
        "a thread failed",
        "a finalizer failed",
        "written to stderr",
        "asyncio: Exception in callback fail",
        "asyncio: Task exception was never retrieved",
        "the daemon failed",
    ]
    assert (caught["level"], caught["session"], caught["row"]) == ("error", "abc", "list")
    assert "FileNotFoundError: No such file or directory\nTraceback" in caught["traceback"]
    assert entries[6]["stderr"].endswith("\nValueError")
    assert last["level"] == "critical"
    assert "in fail\n" in last["traceback"]


def test_a_session_leaves_none_of_its_words_in_the_log(world):
    # Each daemon imports this, and then fails on one piece of the agent's output, quoting it.
    (world.stage / "sitecustomize.py").write_text(
        "import sys\n"
        "if 'roost.daemon' in sys.orig_argv:\n"
        "    from roost.core.log import Log\n"
        "    append = Log.append\n"
        "    def faulty(log, session, turn, *events):\n"
        "        [int(one.text) for one in events if getattr(one, 'text', '')[:3] == 'bad']\n"
        "        return append(log, session, turn, *events)\n"
        "    Log.append = faulty\n"
    )
    env = {"SECRET": MARKER, "PYTHONPATH": str(world.stage)}
    world.new("other", f"shell echo $SECRET\nraw {MARKER}\nask {MARKER}", env=env)
    world.ok("deny", world.item("other").id, "--reason", MARKER)
    id = world.new("s", f"say bad {MARKER}\nhold", env=env)["id"]
    assert MARKER in world.lost("s").runtime.reason
    about = world.out("daemon", "logs", "--session", "s")
    assert (id in about, "    ValueError" in about, "started" in about) == (True, True, False)
    assert id not in world.out("daemon", "logs", "--session", "other")
    world.ok("rm", "s", "--force")
    assert "ValueError" in world.out("daemon", "logs", "--session", id)
    world.fails(4, "NOT_FOUND", "daemon", "logs", "--session", "s")
    assert MARKER not in json.dumps(written(world))


def test_the_log_is_rotated_while_it_is_written_and_read_across_both_files(world):
    as_daemon(world, "for n in range(1000): logger.info('%s', n, extra={'pad': 'x' * 10_000})")
    files = sorted(world.state.glob("daemon.log*"))
    assert [file.name for file in files] == ["daemon.log", "daemon.log.1"]
    assert all(file.stat().st_size <= FILE_BYTES for file in files)
    assert len(files[0].read_text().splitlines()) < 400
    assert shown(world, "-n", "400") == [str(n) for n in range(600, 1000)]
    assert shown(world, "-n", "0") == []


def test_a_log_that_was_full_or_deleted_goes_on_and_counts_what_it_missed(world):
    as_daemon(
        world,
        """
        logger.info("deleted")
        os.unlink(home.log)
        logger.info("before")
        room = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize(home.log) + 10, room[1]))
        for _ in range(3):
            logger.info("lost")
        resource.setrlimit(resource.RLIMIT_FSIZE, room)
        logger.info("after")
        """,
    )
    entries = [(entry["message"], entry.get("dropped")) for entry in written(world)]
    assert entries == [("before", None), ("after", 3)]


@pytest.mark.skipif(sys.platform != "linux", reason="it takes prlimit and /proc")
def test_a_fatal_error_and_the_stderr_of_an_old_keeper_reach_the_log(world):
    keeper, daemon = world.new("s")["runtime"]["keeper_pid"], world.daemon()
    psutil.Process(daemon.pid).rlimit(resource.RLIMIT_CORE, (0, 0))
    os.kill(daemon.pid, signal.SIGSEGV)
    while alive(daemon.pid):
        relax()
    world.daemon()
    assert "Fatal Python error: Segmentation fault" in Path(world.home.log).read_text()
    with open(f"/proc/{keeper}/fd/2", "a") as stderr:
        stderr.write("stray \x1b[2J" + "x" * FILE_BYTES)
    assert "    stray \\x1b[2J" in world.out("daemon", "logs", "-n", "1")
    world.ok("daemon", "restart")
    assert Path(world.home.stderr).read_text() == ""
    assert Path(world.home.log).stat().st_size < 1 << 16
    assert [entry["stderr"][:5] for entry in written(world) if "bytes" in entry][-1] == "stray"


def test_the_failures_of_hooks_are_shown_even_from_a_damaged_trace(world):
    assert world.out("daemon", "logs", "--hooks") == ""
    id = world.new("s")["id"]
    older = {"time": 86400.5, "session": id, "message": "no keeper"}
    newer = {"time": "2030-01-02T03:04:05Z", "session": "another", "message": "late"}
    Path(f"{world.home.hook_log}.1").write_text(json.dumps(older) + "\n")
    Path(world.home.hook_log).write_bytes(b'{"torn\xff\n[]\n' + json.dumps(newer).encode())
    assert world.out("daemon", "logs", "--hooks", env={"TZ": "UTC-1"}).splitlines() == [
        f"1970-01-02 01:00:00 no keeper session={id}",
        '{"torn\ufffd',
        "[]",
        "2030-01-02 04:04:05 late session=another",
    ]
    assert shown(world, "--hooks", "--session", "s") == ["no keeper"]
