"""Any program on a terminal, observed and driven without attaching."""

import base64
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import roost
from roost.keeper import SEGMENT_BYTES
from roost.keeper.terminal.ring import SEGMENTS
from tests.support.viewer import Viewer
from tests.support.world import alive, freeze, kill, relax

SHELL = ("env", "PS1=$ ", "bash", "--norc")


def test_a_shell_is_driven_and_read(world):
    outside = {"TERM": "dumb", "TMUX": "x", "COLUMNS": "7"}
    session = world.program("s", *SHELL, size="30x6", env=outside)
    assert (session["mode"], session["agent"], session["state"]) == ("terminal", "env", "unknown")
    assert world.answer("s", "echo $TERM$TMUX; stty size").splitlines()[1:3] == [
        "xterm-256color",
        "6 30",
    ]
    long = "世界" * 20
    world.ok("session", "input", "s", f"clear; seq 20; printf '\\e[31m{long}\\e[0m\\n'", "--enter")
    world.ok("wait", "s", "--pattern", f"^{long}\\n\\$")
    screen = world.ok("session", "screen", "s")
    assert screen["lines"] == ["19", "20", long[:15], long[15:30], long[30:], "$"]
    assert (screen["cursor"]["row"], screen["cursor"]["col"]) == (5, 2)
    assert world.out("session", "read", "s").split() == [*map(str, range(1, 21)), long, "$"]
    assert world.ok("session", "read", "s", "-n", "2") == {
        "lines": [long, "$"],
        "more": True,
        "alternate_screen": False,
    }
    assert "\x1b[38;5;1m世界" in world.out("session", "read", "s", "--ansi")
    assert long not in world.out("session", "read", "s", "--wrapped")
    assert world.out("session", "resize", "s", "100x9") == "100x9\n"
    assert "9 100" in world.answer("s", "stty size")
    assert not any(world.ok("inbox").values())


def test_a_turn_of_a_shell_lasts_as_long_as_its_command_and_can_be_interrupted(world):
    go_on = world.gate("go")
    world.program("s", *SHELL)
    world.ok("send", "s", f"cat {world.stage}/go; echo first")
    world.ok("send", "s", "echo started; sleep 600")
    world.fails(1, "TIMEOUT", "wait", "s", "--timeout", "600ms")
    go_on()
    world.shows("s", "^first\\n.*\\nstarted")
    assert world.ok("interrupt", "s")["session"]["last_turn"]["status"] == "interrupted"


def test_a_shell_behind_a_wrapper_has_turns_and_an_interrupt_gets_past_unread_input(world):
    world.program("s", "sh", "-c", "PS1='$ ' bash --norc; echo bye")
    assert "\ntwo" in world.answer("s", "echo two")
    world.program("deaf", "sh", "-c", "echo ready; exec sleep 600")
    world.shows("deaf", "ready")
    world.ok("send", "deaf", "-", stdin="a line\n" * 30_000)
    world.ok("interrupt", "deaf")
    assert (
        world.until("deaf", lambda now: now.session.runtime.exit_status).runtime.exit_status == -2
    )


def test_a_message_reaches_a_repl_and_never_runs_on_from_a_half_typed_line(world):
    world.program("s", *SHELL)
    world.ok("send", "s", f"{sys.executable} -q")
    world.shows("s", ">>>")
    assert "48" in world.answer("s", "print(6*8)")
    world.ok("session", "input", "s", "half")
    world.shows("s", "half$")
    assert "part of a line" in world.fails(1, "FAILED", "send", "s", "1", "--wait")["message"]
    world.ok("session", "input", "s", "--key", "C-u", "--key", "C-d")
    world.shows("s", r"^\$$")
    for text in ("sleep 600", "echo out of context"):
        world.ok("send", "s", text)
    world.ok("stop", "s")
    assert world.ok("resume", "s")["session"]["queued"] == 0
    assert world.inspect("s").queue == []


def test_a_program_that_suspends_itself_is_continued(world):
    script = "trap 'echo continued' CONT; stty raw; echo ready; head -c 1; kill -STOP 0; cat"
    world.program("s", "sh", "-c", script)
    world.shows("s", "ready")
    world.ok("session", "input", "s", "--key", "ctrl-z")
    world.shows("s", "continued")


def test_input_that_failed_is_not_typed_later(world):
    keeper = world.program("s", "sh", "-c", "head -n 1 > typed")["runtime"]["keeper_pid"]
    freeze(keeper)
    error = world.fails(5, "UNAVAILABLE", "session", "input", "s", "first", "--enter")
    assert f"kill -CONT {keeper}" in error["recover"]
    os.kill(keeper, signal.SIGCONT)
    world.ok("session", "input", "s", "second", "--enter")
    world.ok("wait", "s")
    assert (world.work / "typed").read_text() == "second\n"


def test_keys_have_names_and_what_is_typed_is_not_recorded(world):
    world.program("s", "sh", "-c", "stty raw -echo; printf '\\033[?1hready'; head -c 13 > keys")
    world.shows("s", "ready")
    keys = ("--key", "up", "--key", "Ctrl+C", "--key", "alt-B")
    world.ok("session", "input", "s", "-", *keys, "--enter", stdin="hunter\n")
    world.ok("wait", "s")
    assert (world.work / "keys").read_bytes() == b"hunter\x1bOA\x03\x1bB\r"
    assert not world.files_with("hunter", world.state)


def test_input_is_typed_once_through_a_crash_at_each_step(world):
    world.program("s", "sh", "-c", "head -n 4 > typed")
    steps = ("input.before-commit", "input.after-commit", "after-input", "input.before-reply")
    for step in steps:
        (point := world.points / f"terminal.{step}").touch()
        world.ok("session", "input", "s", step, "--enter")
        assert not point.exists()
    world.ok("wait", "s")
    assert tuple((world.work / "typed").read_text().split()) == steps


def test_a_program_that_exits_keeps_its_screen_and_output_until_it_is_removed(world):
    world.program("good", "echo", "--json", "fine")
    session = world.ok("wait", "good")["sessions"][0]
    assert (session["state"], session["runtime"]["state"]) == ("done", "ended")
    assert world.ok("session", "output", "good")["text"] == "--json fine\r\n"
    assert world.run("new", "--wait", "--name", "bad", "--", "false").returncode == 1
    world.ok("rm", "bad")
    world.program("bad", "sh", "-c", "seq 100; exit 3")
    assert world.fails(1, "FAILED", "wait", "bad")["details"]["exit_status"] == 3
    world.ok("daemon", "restart")
    assert world.out("session", "read", "bad").split() == [str(n) for n in range(1, 101)]
    world.ok("wait", "bad", "--pattern", "^100$")
    assert "without showing" in world.fails(1, "FAILED", "wait", "bad", "--pattern", "x")["message"]
    assert "resume" in world.fails(1, "CONFLICT", "session", "input", "bad", "x")["recover"]
    world.ok("resume", "good")
    assert world.ok("wait", "good")["sessions"][0]["runtime"]["generation"] == 2
    stale = world.fails(1, "CONFLICT", "session", "output", "good", "--generation", "1")
    assert stale["details"] == {"generation": 2}
    for name in ("good", "bad"):
        world.ok("rm", name)
    assert list(world.state.glob("terminals/*")) == []


def test_output_is_bounded_and_a_cursor_that_fell_out_gets_a_gap(world):
    line, total = "é" * 49, 12 * SEGMENT_BYTES // 100
    world.program("s", "sh", "-c", f"yes {line} | head -n {total}; printf end; exec cat")
    world.shows("s", "^end")
    kept = sum(path.stat().st_size for path in world.state.glob("terminals/*/*/output-*"))
    assert SEGMENTS * SEGMENT_BYTES <= kept <= (SEGMENTS + 2) * SEGMENT_BYTES
    page = world.ok("session", "output", "s", "--offset", "0", "--max-bytes", "100001")
    assert page["gap"] == page["offset"] == total * 100 + 3 - kept
    written = f"{line}\r\n".encode() * total
    assert base64.b64decode(page["data"]) == written[page["offset"] : page["next_offset"]]
    following = world.ok("session", "output", "s", "--offset", str(page["next_offset"]))
    assert (following["gap"], "\ufffd" in following["text"]) == (0, False)

    end = world.ok("session", "output", "s")["next_offset"]
    waiter = world.start("session", "output", "s", "--offset", str(end), "--wait", "1m")
    world.ok("session", "input", "s", "x")
    assert waiter.communicate() == ("x", "")


def test_a_pattern_is_seen_as_it_scrolls_past_and_through_a_daemons_death(world):
    for name in "ab":
        world.program(name, *SHELL)
    world.ok("stop", "a")
    waiter = world.start("wait", "a", "b", "--any", "--pattern", "^found it$")
    world.kill_daemon()
    while waiter.poll() is None:  # nothing says when it has begun to look
        world.ok("send", "b", "echo found it; seq 500", "--wait")
    assert waiter.communicate()[0] == "b: found it\n"
    world.fails(1, "TIMEOUT", "wait", "b", "--pattern", "never", "--timeout", "50ms")


def test_mistakes_are_named(world):
    world.program("s", "sh", "-c", f"echo {'a' * 70}b; cat")
    world.new("chat")
    world.shows("s", "ab")
    for status, argv, words in (
        (2, ["new", "--"], "no command"),
        (2, ["new", "-a", "puppet", "--", "cat"], "not both"),
        (2, ["new", "-a", "puppet", "--terminal"], "terminal.command"),
        (2, ["new", "--read-only", "--", "cat"], "--read-only"),
        (2, ["new", "--size", "0x9", "--", "cat"], "COLSxROWS"),
        (2, ["new", "-a", "puppet", "--size", "80x24"], "--terminal"),
        (4, ["new", "--", "./missing"], "not an executable"),
        (2, ["send", "s", "a\x1b[201~b"], "control character"),
        (1, ["send", "s", "x" * 5000, "--wait"], "4095 bytes"),
        (1, ["session", "input", "s", "x" * 5000], "4095 bytes"),
        (2, ["session", "input", "s"], "give TEXT"),
        (2, ["session", "input", "s", "--key", "hyper"], "no key"),
        (2, ["session", "output", "s", "--offset", "999"], "ends at offset 73"),
        (2, ["session", "read", "s", "-n", "0"], ">= 1"),
        (2, ["session", "mode", "s", "structured"], "does not support"),
        (2, ["fork", "s"], "does not support"),
        (2, ["wait", "s", "--pattern", "("], "not a regular expression"),
        (2, ["wait", "s", "--pattern", "(a+)+$"], "simpler"),
        (1, ["session", "screen", "chat"], "has no terminal"),
    ):
        done = world.run(*argv)
        assert (done.returncode, words in done.stderr) == (status, True), done


def test_a_shell_is_the_owner_and_an_agent_gets_no_terminal(world):
    shell = world.program("sh", *SHELL)["id"]
    world.new("agent", "ask something")
    world.item("agent")
    assert "error" not in world.answer("sh", "roost approve agent")
    assert world.inspect("agent").items == []
    tries = ("new -- bash", "session input sh ls", "session screen sh", "send sh ls", "attach sh")
    for argv in tries:
        said = world.answer("agent", f"shell ROOST_SESSION={shell} roost {argv} 2>&1")
        assert "an agent cannot" in said, argv


def test_stop_ends_a_shells_jobs_and_resume_all_runs_no_command_twice(world):
    world.program("s", *SHELL)
    said = world.answer("s", "nohup sleep 600 & setsid sleep 600 & sleep .1; pgrep -P $PPID,$$")
    jobs = [int(line) for line in said.splitlines() if line.isdigit()]
    assert len(jobs) == 3
    world.ok("stop", "s")
    assert not any(map(alive, jobs))

    keeper = world.program("job", "sh", "-c", "echo ran | tee -a runs; cat")["runtime"][
        "keeper_pid"
    ]
    world.shows("job", "ran")
    kill(keeper)
    world.lost("job")
    assert world.ok("resume", "--all")["skipped"] == ["job"]
    assert (world.work / "runs").read_text() == "ran\n"


DRAW = r"""
print("\x1b[2J\x1b[Htop\x1b[3;8r\x1b[8H", end="")
for number in range(12): print(f"{number} 世界 ｶﾅ 한글 e\u0301 " * (number % 9 + 1))
print("\x1b[3H\x1bM\x1bMup\x1b[2L\x1b[r\x1b[20;99H世界\x1b[22H\ta\tb\x1b[3D\x1b[2@done", end="")
input()
"""
PROGRAMS = {
    "vim": (["vim", "-Nu", "NONE", "-n", "text"], "40G\x05\x05ddOnew 世界\x1b:vs|set nu\r", "new"),
    "less": (["less", "-N", "text"], " /line 77\r", "line 85"),
    # On a narrower screen they differ: top fills a row and then erases to its end, which takes the
    # last character in xterm and Ghostty, but not in tmux.
    "top": (["top", "-d", "600", "-p", "1"], "", "PID"),
    "regions": ([sys.executable, "-c", DRAW], "", "done"),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_the_screen_agrees_with_tmux(world, name):
    """tmux is given the very bytes that the program wrote; then it shows `roost attach` too."""
    command, keys, done = PROGRAMS[name]
    if not all(map(shutil.which, ("tmux", command[0]))):
        pytest.skip(f"needs tmux and {command[0]}")
    (world.work / "text").write_text("".join(f"line {n} {'語' * (n % 60)}\n" for n in range(200)))
    world.program("s", *command, size="100x24")
    world.shows("s", r"\S")
    if keys:
        world.ok("session", "input", "s", keys)
    world.shows("s", done)

    def tmux(*argv):
        argv = ["tmux", "-u", "-f", "/dev/null", "-S", f"{world.home.runtime}/tmux", *argv]
        return subprocess.check_output(argv, env=world.env, cwd=world.work, text=True)

    def seen(pane):
        facts = tmux("display", "-pt", pane, "#{cursor_y} #{cursor_x} #{alternate_on}")
        ours = world.screen("s")
        lines = [line.rstrip() for line in tmux("capture-pane", "-pt", pane).splitlines()]
        cursor = [ours.cursor.row, ours.cursor.col, ours.alternate_screen]
        return [*lines, *map(int, facts.split())], [*ours.lines, *cursor]

    [output] = world.state.glob("terminals/*/*/output-0")
    replay = f"stty raw -echo; tail -c +1 -f {shlex.quote(str(output))}"
    tmux("start", ";", "set", "-g", "status", "off", ";", "new", "-dx100", "-y24", "-sraw", replay)
    tmux("new", "-dx100", "-y24", "-sattached", "roost attach s")
    for pane in ("raw", "attached"):
        deadline = time.monotonic() + 30
        while (both := seen(pane))[0] != both[1] and time.monotonic() < deadline:
            relax()
        assert both[0] == both[1], pane


def test_a_reinstall_disturbs_no_terminal(world):
    installed = world.stage / "site"
    shutil.copytree(Path(roost.__file__).parent, installed / "roost")
    env = {"PYTHONPATH": str(installed)}
    runtime = world.program("s", *SHELL, env=env)["runtime"]
    viewer = Viewer(world, "s", env=env).sees("$")
    shutil.rmtree(installed)
    viewer.resize(70, 20)
    viewer.type("echo $((6*7))\r")
    viewer.sees("42")
    world.ok("daemon", "restart")
    assert "43" in world.answer("s", "echo $((6*7+1))")
    assert "42" in world.out("session", "read", "s", "--ansi")
    Viewer(world, "s", "--read-only", size=(30, 9)).sees("43").detach()
    viewer.sees("43").detach()
    assert world.ok("session", "inspect", "s")["session"]["runtime"] == runtime
