"""What the daemon can ask of a terminal on a client's behalf. Each `do` is a method here."""

from __future__ import annotations

from roost.keeper.loop import Peer
from roost.keeper.terminal.emulator import Emulator
from roost.keeper.terminal.keyboard import Refused

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from roost.keeper.terminal.holder import Terminal

    Json = dict[str, Any]

REMEMBERED = 1000  # idempotency keys of `input`
PAUSE = 0.15  # seconds before each key, or a TUI takes it for part of a paste


def screen(emulator: Emulator, ansi: bool = False) -> Json:
    row, col = emulator.cursor
    return {
        "lines": emulator.lines(ansi),
        "cursor": {"row": row, "col": col, "visible": emulator.mode(25)},
        "alternate_screen": emulator.alternate,
        "size": {"cols": emulator.cols, "rows": emulator.rows},
        "title": emulator.title,
    }


def read(emulator: Emulator, lines: int | None, ansi: bool, unwrap: bool) -> Json:
    """The last lines. Only as much of the scrollback is looked at as they take."""
    reach = lines or -emulator.top
    while True:
        text = emulator.text(-reach, emulator.rows - 1, ansi, unwrap)
        found = text.split("\n") if text else []
        if lines is None or len(found) > lines or -reach <= emulator.top:
            break
        reach *= 4
    kept = found[-lines:] if lines else found
    return {"lines": kept, "more": kept != found, "alternate_screen": emulator.alternate}


class Questions:
    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._emulator = terminal.emulator
        self._typed: dict[str, None] = {}

    def answer(self, peer: Peer, question: Json) -> None:
        """A reply with `error` is a refusal. Fields that a newer daemon adds are passed over."""
        peer.on_frame = lambda *_: None
        fields = {name: value for name, value in question.items() if name not in ("role", "do")}
        try:
            if (method := getattr(self, f"do_{question['do']}", None)) is None:
                raise Refused(f"its keeper is older than the daemon, and cannot {question['do']}")
            if (reply := method(peer, **fields)) is not None:
                peer.tell(reply)
        except Refused as refusal:
            peer.tell({"error": str(refusal)})

    def do_screen(self, peer: Peer, ansi: bool, **_: object) -> Json:
        return screen(self._emulator, ansi)

    def do_read(self, peer: Peer, lines: int | None, ansi: bool, unwrap: bool, **_: object) -> Json:
        self._terminal.stir()
        return read(self._emulator, lines, ansi, unwrap)

    def do_detect(self, peer: Peer, **_: object) -> Json:
        return {"rules": self._terminal.rules.explain()}

    def do_resize(self, peer: Peer, cols: int, rows: int, **_: object) -> Json:
        self._terminal.resize(cols, rows)
        return {"cols": cols, "rows": rows}

    def do_ticket(self, peer: Peer, read_only: bool, **_: object) -> Json:
        return {"ticket": self._terminal.viewers.ticket(read_only)}

    def do_input(
        self,
        peer: Peer,
        key: str,
        text: str,
        keys: list[str],
        paste: bool,
        **_: object,
    ) -> Json:
        """Typed once for each key, so that the daemon may die and be asked again."""
        keyboard = self._terminal.keyboard
        if key in self._typed or peer.has_left():  # then its caller was told that it failed
            return {}
        data = keyboard.encode(text, paste, "\r")
        self._typed[key] = None
        keyboard.touch(data + "".join(keys).encode())
        if len(self._typed) > REMEMBERED:
            del self._typed[next(iter(self._typed))]
        keyboard.start(keyboard.type(data, keys, PAUSE), keys)
        return {}

    def do_follow(self, peer: Peer, **_: object) -> None:
        """Reply with the screen, and to each further frame with all that was on it since."""
        terminal, emulator = self._terminal, self._emulator
        mark, offset = emulator.mark(0), -1

        def tell() -> None:
            nonlocal mark, offset
            if offset == terminal.ring.size:
                terminal.followers[peer] = tell
                return
            offset = terminal.ring.size
            peer.tell({"text": emulator.since(mark), "offset": offset})
            emulator.forget(mark)
            mark = emulator.mark(0)

        def leave() -> None:
            terminal.followers.pop(peer, None)
            emulator.forget(mark)

        peer.on_frame, peer.on_closed = lambda *_: tell(), leave
        tell()
