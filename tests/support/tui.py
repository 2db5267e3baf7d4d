"""A small agent with a TUI and no hooks: `tui.py STAGE [--new ID | --resume ID] [FLAG...]`.

It notes its arguments and each submitted message in STAGE. `gate NAME` works, in silence, until
that fifo is written to; `ask` puts up a dialog; `hold` works until Escape.
"""

import json
import os
import sys
import tty
from pathlib import Path

PROFILE = r"""
[agents.tui.terminal]
command = %(command)s
begin = ["--new", "{conversation}"]
resume = ["--resume", "{conversation}"]
model = ["--model={model}"]
keep = ["--keep VALUE"]
transcript = "${STAGE:-/nowhere}/{conversation}.log"
answer = '^said: (.*)$'
input = { interrupt = "\u001b", pause = 0.02 }
rules = [
    { name = "a dialog", state = "needs_approval", region = "last:1", pattern = '^Sure\? y/n' },
    { name = "spinner", state = "working", region = "last:1", pattern = '^busy' },
    { name = "prompt", state = "idle", region = "before_cursor", pattern = '^> \Z' },
    { name = "draft", state = "draft", region = "cursor_line", pattern = '^> .' },
]
"""


def say(text):
    os.write(1, text.encode())


def note(name, value):
    with (stage / name).open("a") as file:
        print(json.dumps(value), file=file)


def dialog():
    say("\r\nSure? y/n")
    note("keys", key := os.read(0, 1).decode())
    return key


def message():
    """An Enter that is read together with a paste counts as a part of it, as in real TUIs."""
    data = b""
    while True:
        piece = os.read(0, 1 << 16)
        if piece == b"\r" and "--deaf" in flags:
            flags.remove("--deaf")
        elif piece == b"\r":
            return data.decode().replace("\x1b[200~", "").replace("\x1b[201~", "")
        else:
            data = b"" if piece == b"\x15" else data + piece
            say("\r\x1b[K> " + (f"[{len(data)} bytes]" if data else ""))


def work(text):
    say("\r\nbusy")
    word, _, rest = text.partition(" ")
    if word == "gate":
        (stage / rest).read_text()
    elif word == "ask":
        return dialog()
    elif word == "hold":
        return "stopped" if os.read(0, 1) == b"\x1b" else "?"
    elif word == "exit":
        sys.exit(int(rest))
    return text.splitlines()[-1]


if __name__ == "__main__":
    stage, flags = Path(sys.argv[1]), sys.argv[2:]
    tty.setraw(0)
    note("arguments", flags)
    say("\x1b[?2004h")
    if "--trust" in flags:
        dialog()
    while True:
        say("\r\n> ")
        note("messages", text := message())
        note(f"{flags[1]}.log", text)
        say(f"\r\x1b[Ksaid: {work(text)}")
