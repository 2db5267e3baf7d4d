"""Terminals beside tmux: draining output, echoing a key, commands, and memory."""

import itertools
import os
import select
import statistics
import subprocess
import threading
import time
from functools import partial

import pexpect
import psutil

from benchmarks.scale import pss
from benchmarks.stage import ROOST, medians, ms
from roost.keeper.terminal.emulator import SCROLLBACK
from roost.keeper.terminal.holder import SETTLE

COLS, ROWS = 120, 40
MEGABYTES = 50
TERMINALS = 50
HISTORY = 2000  # rows; all that tmux keeps by default

_names = (f"t{number}" for number in itertools.count())


class Tmux:
    def __init__(self, stage):
        self.stage, self.argv = stage, ["tmux", "-u", "-f", "/dev/null", "-S", f"{stage.root}/tmux"]

    def new(self, script):
        size, name = ("-x", str(COLS), "-y", str(ROWS)), next(_names)
        self.stage.run(*self.argv, "new", "-d", *size, "-s", name, "sh", "-c", script)
        return [*self.argv, "attach", "-t", name]


class Ours:
    def __init__(self, stage):
        self.stage = stage

    def new(self, script):
        self.stage.roost("new", "--name", name := next(_names), "--", "sh", "-c", script)
        return [ROOST, "attach", name]


def attached(stage, argv):
    env = stage.env | {"TERM": "xterm-256color"}
    how = {"env": env, "dimensions": (ROWS, COLS), "maxread": 1 << 16}
    viewer = pexpect.spawn(argv[0], argv[1:], **how)
    viewer.delayafterread = None
    viewer.expect_exact("ready")
    return viewer


def coloured(lines):
    words = ("compiling", "warning: unused variable", "ok", "test_parser_handles_unicode", "12 ms")
    for number in range(lines):
        painted = (f"\x1b[3{(number + n) % 8}m{word}\x1b[0m" for n, word in enumerate(words))
        yield f"{number:7} {' '.join(painted)}\n"


def drain(stage):
    output = stage.root / "output"
    output.write_text("".join(coloured(MEGABYTES * 10**6 // len(next(coloured(1))))))
    os.mkfifo(gate := stage.root / "gate")

    def rate(peer, watched):
        """From letting `cat` start until it has ended."""
        argv = peer.new(f"echo ready; cat {gate}; cat {output}; : > {gate}")
        viewer = attached(stage, argv) if watched else None
        reader = threading.Thread(target=swallow, args=(viewer,))
        reader.start()
        began = time.perf_counter()
        gate.write_text("")
        gate.read_text()
        took = time.perf_counter() - began
        reader.join()
        return MEGABYTES / took

    for watched in (False, True):
        rates = [[rate(peer, watched) for peer in (Tmux(stage), Ours(stage))] for _ in range(5)]
        tmux, ours = map(statistics.median, zip(*rates, strict=True))
        yield (
            f"A terminal drains {MEGABYTES} MB, {'attached' if watched else 'detached'}",
            f"tmux {tmux:.1f} MB/s",
            f"{ours:.1f} MB/s",
            f"{ours / tmux:.1f}× tmux",
            "2× tmux",
            ours >= 2 * tmux,
        )


def swallow(viewer):
    try:
        while viewer and os.read(viewer.child_fd, 1 << 16):
            pass
    except OSError:
        return


def echo(stage):
    def typist(peer):
        viewer = attached(stage, peer.new("stty raw -echo; echo ready; exec cat"))
        while select.select([viewer.child_fd], [], [], 1.0)[0]:
            os.read(viewer.child_fd, 1 << 16)

        def press():
            os.write(viewer.child_fd, b"z")
            while b"z" not in os.read(viewer.child_fd, 1 << 16):
                pass

        return press

    typists = (typist(Tmux(stage)), typist(Ours(stage)))
    tmux, ours = medians(2000, *typists, between=lambda: time.sleep(0.002))
    result = f"{ours / tmux:.2f}× tmux's time"
    yield "A key's echo", f"tmux {ms(tmux)}", ms(ours), result, "within 1.5×", ours <= 1.5 * tmux


def commands(stage):
    (history := stage.root / "history").write_text("".join(coloured(SCROLLBACK)))
    script = f"cat {history}; echo ready; exec cat"
    theirs, ours = (tmux := Tmux(stage)).new(script), Ours(stage).new(script)
    stage.roost("wait", name := ours[-1], "--pattern", "ready")
    for work, peer, own in (
        ("screen", ("capture-pane", "-p"), ()),
        ("read", ("capture-pane", "-pJ", "-S", "-"), ()),
        ("input", ("send-keys", "x"), ("x",)),
    ):
        peer, own = medians(
            30,
            partial(stage.run, *tmux.argv, *peer),
            partial(stage.roost, "session", work, name, *own),
        )
        yield f"`roost session {work}`, full scrollback", f"tmux {ms(peer)}", ms(own), "", "", None
    viewers = []
    peer, own = medians(
        10,
        *(
            partial(lambda argv: viewers.append(attached(stage, argv)), one)
            for one in (theirs, ours)
        ),
        between=lambda: viewers and viewers.pop().close(),
    )
    yield "`roost attach`, until the screen is back", f"tmux {ms(peer)}", ms(own), "", "", None


def memory(stage):
    (history := stage.root / "history").write_text("".join(coloured(HISTORY)))
    for peer in (tmux := Tmux(stage), Ours(stage)):
        for _ in range(TERMINALS):
            peer.new(f"cat {history}; exec cat")
    time.sleep(2 * SETTLE)
    server = subprocess.check_output([*tmux.argv, "display", "-p", "#{pid}"])
    keepers = [psutil.Process(session.runtime.keeper_pid) for session in stage.sdk.sessions()]
    used = statistics.median(map(pss, keepers))
    yield (
        f"Each terminal's keeper, with {HISTORY:,} rows of history",
        f"tmux {pss(psutil.Process(int(server))) / TERMINALS:.1f} MB",
        f"{used:.1f} MB PSS",
        "",
        "6 MB",
        used <= 6,
    )
