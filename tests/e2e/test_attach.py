"""`roost attach` to a terminal, through a real PTY."""

import json
import os
import signal
import socket
import sys
import termios

from roost.core import wire
from roost.core.viewing import MODES
from roost.terminals.api import Attach
from tests.support.viewer import Viewer
from tests.support.world import freeze, kill, relax

SHELL = ("env", "PS1=$ ", "bash", "--norc")
# Turns on modes, redraws at each resize, and notes what it reads in the file `keys`.
FULL_SCREEN = r"""
import os, signal, tty
tty.setraw(0)
def draw(*_):
    os.write(1, b"\x1b[H\x1b[2Jsize %dx%d\x1b[3;7H" % tuple(os.get_terminal_size()))
os.write(1, b"behind\r\n\x1b[?1049h\x1b[?2004h\x1b[?1002h\x1b[?1006h\x1b[?1h\x1b[>1u\x1b[?25l")
signal.signal(signal.SIGWINCH, draw)
draw()
with open("keys", "ab", 0) as keys:
    while data := os.read(0, 1 << 16):
        keys.write(data)
        if data.endswith(b"?"):
            os.write(1, b"\x1b[6n\x1b]11;?\x07\x1b[c")
        os.write(1, b"\x1b7\x1b[5Hread %d\x1b8" % keys.tell())
"""


def test_typing_goes_on_while_the_daemon_is_killed_and_stopped(world):
    runtime = world.program("s", "sh", "-c", "stty -icanon; echo ready; cat > typed")["runtime"]
    viewer, typed = Viewer(world, "s").sees("ready"), ""
    for number in range(6):
        daemon = world.daemon().pid
        for key in (word := f"word{number} "):
            viewer.type(key)
            if key == "r":
                os.kill(daemon, signal.SIGKILL)
        viewer.sees((typed := typed + word).strip())
    world.ok("daemon", "stop")
    viewer.type("alone")
    viewer.sees("alone").detach()
    while (world.work / "typed").stat().st_size < len(typed + "alone"):
        relax()
    assert (world.work / "typed").read_text() == typed + "alone"
    assert world.ok("session", "inspect", "s")["session"]["runtime"] == runtime


def test_each_attach_has_the_right_size_screen_and_modes_and_leaves_the_terminal_clean(world):
    world.program("s", sys.executable, "-c", FULL_SCREEN, size="100x30")
    world.shows("s", "size 100x30")
    for cols, rows in ((80, 24), (200, 50), (200, 50)):
        viewer = Viewer(world, "s", size=(cols, rows)).sees(f"size {cols}x{rows}")
        window = viewer.window
        viewer.until(lambda window=window: window.mode(2004) and window.cursor == (6, 2))
        assert [window.mode(mode) for mode in (1, 25, 1002, 1006)] == [True, False, True, True]
        assert (window.get("active_screen", "int"), window.get("kitty_keyboard_flags")) == (1, 1)
        viewer.detach(b"\x1b[93;5u")
        assert {mode: window.mode(mode) for mode in MODES} == MODES
        assert (window.get("active_screen", "int"), window.get("kitty_keyboard_flags")) == (0, 0)
        assert "behind" in window.text()
        assert termios.tcgetattr(viewer.child.child_fd)[3] & termios.ECHO
    assert not (world.work / "keys").read_bytes()

    viewer = Viewer(world, "s").sees("size 80x24")
    viewer.resize(90, 20)
    viewer.sees("size 90x20")
    viewer.type(paste := "\x1b[200~" + "a line\r" * 12 + "\x1b[201~")
    viewer.sees(f"read {len(paste)}")
    assert (world.work / "keys").read_bytes() == paste.encode()


def test_a_query_is_answered_once_whoever_is_attached(world):
    world.program("s", sys.executable, "-c", FULL_SCREEN)
    world.shows("s", "size")
    world.ok("session", "input", "s", "?")
    alone = b"?\x1b[3;7R\x1b]11;rgb:0000/0000/0000\x07\x1b[?62;22c"
    world.shows("s", f"read {len(alone)}")
    viewers = [Viewer(world, "s").sees("read") for _ in range(2)]
    viewers[0].type("?")
    for viewer in viewers:
        viewer.sees(f"read {2 * len(alone)}")
    for viewer in viewers:
        viewer.type("!")
    viewers[0].sees(f"read {2 * len(alone) + 2}")
    attached = alone.replace(b"0000/0000/0000", b"fafa/fbfb/fcfc")  # the viewer's own background
    assert (world.work / "keys").read_bytes() == alone + attached + b"!!"


def test_scrollback_comes_back_at_the_new_width(world):
    world.program("s", *SHELL, size="40x10")
    world.ok("send", "s", "for n in $(seq 300); do printf '%060d\\n' $n; done", "--wait")
    viewer = Viewer(world, "s", size=(100, 30)).sees("0300")
    lines = viewer.window.contents().splitlines()
    assert [line for line in lines if line.isdigit()] == [f"{n:060}" for n in range(1, 301)]
    viewer.type("exit 4\r")
    assert viewer.ended() == 0
    assert "[s: it exited with status 4]" in viewer.window.text()
    assert "resume" in world.run("attach", "s").stderr


def test_several_people_attach_and_one_only_watches(world):
    world.program("s", *SHELL)
    wide = Viewer(world, "s", size=(120, 30)).sees("$")
    watcher = Viewer(world, "s", "--read-only", size=(20, 5)).sees("$")
    narrow = Viewer(world, "s", size=(60, 20)).sees("$")
    watcher.type("touch forbidden\r")
    for viewer, size in ((narrow, "20 60"), (wide, "30 120")):
        viewer.type("stty size\r")
        for each in (wide, narrow, watcher):
            each.sees(size)
    wide.detach()
    narrow.type("clear; stty size; echo $((6*7))\r")
    assert "20 60" in watcher.sees("42").window.text()
    watcher.detach(b"\x03")
    assert not (world.work / "forbidden").exists()
    world.ok("stop", "s")
    assert narrow.ended() == 0


def test_a_report_of_focus_does_not_take_the_size(world):
    world.program("s", "sh", "-c", "echo ready; cat")
    narrow = Viewer(world, "s", size=(60, 20)).sees("ready")
    wide = Viewer(world, "s", size=(120, 30)).sees("ready")
    narrow.type("\x1b[I")
    wide.sees("^[[I")
    assert world.screen("s").size.cols == 120


def test_a_stalled_viewer_stalls_nothing_and_then_catches_up(world):
    world.program("s", *SHELL)
    viewer = Viewer(world, "s").sees("$")
    asking = "stty -echo; printf '\\033[6n'; read -dR; echo answered"
    world.ok("session", "input", "s", f"seq 400000; {asking}", "--enter")
    world.shows("s", "^answered")
    viewer.sees("400000\nanswered")
    assert len(viewer.received) < 1_500_000
    tail = [line for line in viewer.window.contents().splitlines() if line.isdigit()][-500:]
    assert tail == [str(number) for number in range(399_501, 400_001)]


def test_a_slow_viewer_sees_how_the_program_ended(world):
    world.program("s", "sh", "-c", "echo ready; read line; seq 30000; echo the end")
    (viewer := Viewer(world, "s").sees("ready")).type("\r")
    world.shows("s", "the end")
    assert viewer.ended() == 0
    assert "30000\nthe end" in viewer.window.text()


def test_a_dead_keeper_leaves_the_terminal_clean(world):
    keeper = world.program("s", sys.executable, "-c", FULL_SCREEN)["runtime"]["keeper_pid"]
    viewer = Viewer(world, "s").sees("size")
    kill(keeper)
    assert viewer.ended() == 5
    assert {mode: viewer.window.mode(mode) for mode in MODES} == MODES
    world.lost("s")
    assert world.screen("s").lines[0] == "size 80x24"


def test_a_signal_detaches_and_so_does_the_key_when_the_keeper_is_frozen(world):
    keeper = world.program("s", sys.executable, "-c", FULL_SCREEN)["runtime"]["keeper_pid"]
    viewer = Viewer(world, "s").sees("size")
    viewer.child.kill(signal.SIGTERM)
    assert (viewer.ended(), viewer.window.mode(1002)) == (0, False)
    viewer = Viewer(world, "s").sees("size")
    freeze(keeper)
    viewer.detach()


def test_the_ssh_agent_follows_whoever_attaches(world):
    world.program("s", *SHELL, env={"SSH_AUTH_SOCK": "/first/agent"})
    show = 'clear; echo "at $(readlink $SSH_AUTH_SOCK)"\r'
    Viewer(world, "s", "--read-only", env={"SSH_AUTH_SOCK": "/guest/agent"}).sees("$")
    (viewer := Viewer(world, "s").sees("$")).type(show)
    viewer.sees("at /first/agent")
    Viewer(world, "s", env={"SSH_AUTH_SOCK": "/second/agent"}).sees("$").type(show)
    viewer.sees("at /second/agent")


def test_attaching_takes_a_terminal_and_a_ticket_that_works_once(world):
    world.program("s", *SHELL)
    done = world.run("attach", "s")
    assert (done.returncode, "session screen" in done.stderr) == (6, True)
    world.ok("session", "input", "s", "roost attach s", "--enter")
    world.shows("s", "own terminal")
    attached = world.sdk.call(Attach("s"))

    window, _other_end = socket.socketpair()

    def first_frame(ticket):
        with socket.socket(socket.AF_UNIX) as link:
            link.connect(attached.socket)
            hello = {"role": "viewer", "ticket": ticket, "cols": 80, "rows": 24}
            frames = wire.frame(wire.MESSAGE, json.dumps(hello).encode()) + wire.frame(b"M", b"{}")
            socket.send_fds(link, [frames], [window.fileno()])
            return link.recv(1)

    tickets = ("guessed", attached.ticket, attached.ticket)
    assert list(map(first_frame, tickets)) == [wire.GONE, wire.MESSAGE, wire.GONE]
