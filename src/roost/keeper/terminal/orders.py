"""The adapter's side of a terminal: carrying out its orders, and making records for it."""

from __future__ import annotations

from roost.core import barejson, wire
from roost.keeper import MAX_SPOOL
from roost.keeper.loop import Loop, Peer
from roost.keeper.spool import Spool
from roost.keeper.terminal.emulator import Emulator
from roost.keeper.terminal.keyboard import Keyboard, Refused
from roost.keeper.terminal.rules import Rules

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

STEADY = 0.2  # a screen is half drawn now and then, and looks idle between two steps of a turn
# A program says when it is in the middle of a picture. We look again this often, for so long.
SYNCHRONIZED, DRAWING, DRAWING_LOOKS = 2026, 0.005, 200
RECENT = 200  # rows of scrollback that go with a screen


class Orders:
    def __init__(
        self,
        loop: Loop,
        spool: Spool,
        emulator: Emulator,
        keyboard: Keyboard,
        rules: Rules,
        silence: Callable[[], float],
    ) -> None:
        """`silence` gives the seconds for which the program has been waiting quietly."""
        self._loop = loop
        self._spool = spool
        self._emulator = emulator
        self._keyboard = keyboard
        self._rules = rules
        self._silence = silence
        self._told: tuple[str | None, str] = (None, "")
        self._seen: tuple[str | None, str] = self._told
        self._typed_at = emulator.mark(0)
        self._hooks = self._half_drawn = 0
        self._waiting: dict[int, Peer] = {}

    def record(self, kind: str, **fields: object) -> None:
        self._spool.append(barejson.encode({"kind": kind, **fields}) + b"\n")

    def obey(self, order: dict[str, Any]) -> None:
        """A kind of order that a newer Roost brings is passed over."""
        if order["kind"] == "type":
            self._keyboard.start(self._type(order), order["keys"])
        elif order["kind"] == "timer":
            self._loop.later(("timer", order["id"]), order["seconds"], lambda: self._ring(order))
        elif order["kind"] == "answer" and (hook := self._waiting.pop(order["id"], None)):
            hook.send(wire.MESSAGE, order["output"].encode())

    def look(self) -> None:
        """Apply the rules, since the screen has changed."""
        if self._drawing():
            return self._loop.later("drawn", DRAWING, self.look)
        verdict, before = self._rules.verdict(), self._seen
        self._seen = verdict
        if verdict[0] == "working":
            self.tell()
        elif verdict != before:
            self._loop.later("steady", STEADY, self._tell_if_steady)

    def tell(self) -> None:
        if self._seen != self._told:
            state, rule = self._told = self._seen
            self.record("screen", state=state, rule=rule, text=self._recent())

    def exited(self, status: int) -> None:
        self.record("exited", status=status, text=self._emulator.since(self._typed_at))

    def hear_hook(self, peer: Peer, hello: dict[str, Any]) -> None:
        def heard(kind: bytes, payload: bytes) -> None:
            if self._spool.held >= MAX_SPOOL:
                return peer.send(wire.GONE, b"the spool is full")
            id = self._hooks = self._hooks + 1
            text, waits = payload.decode(errors="replace"), bool(hello["waits"])
            at, touched = int(hello["at"]), self._keyboard.touched
            self.record("hook", id=id, at=at, waits=waits, input=text, touched=touched)
            peer.send(wire.MESSAGE, b"")
            if waits:
                self._waiting[id] = peer
                peer.on_closed = lambda: self._lose_hook(id)

        peer.on_frame = heard

    def _lose_hook(self, id: int) -> None:
        if self._waiting.pop(id, None):
            self.record("hook_gone", id=id)

    def _tell_if_steady(self) -> None:
        if self._drawing():
            return self._loop.later("steady", DRAWING, self._tell_if_steady)
        before = self._seen
        self.look()
        if self._seen == before:
            self.tell()

    def _type(self, order: dict[str, Any]) -> Iterator[float]:
        emulator, id, when, blocked = self._emulator, order["id"], order["when"], False

        def may() -> bool:
            nonlocal blocked
            state = self._rules.verdict()[0] or ""
            blocked = when is not None and state.startswith("needs_") and state not in when
            return not blocked

        while self._drawing():
            yield DRAWING
        self._seen = self._rules.verdict()
        if when is not None and self._seen[0] not in when:
            self.tell()
            return self.record("untyped", id=id)
        shown = "".join(order["showing"].split()) in "".join("".join(emulator.lines()).split())
        if not shown or order.get("last_hook") not in (None, self._hooks):
            return self.record("untyped", id=id)
        try:
            if when is None and order["text"] and self._keyboard.in_mid_line():
                raise Refused("someone has typed part of a line there, which it would run on from")
            data = self._keyboard.encode(order["text"], order["paste"], order["newline"])
        except Refused as refusal:
            return self.record("untyped", id=id, why=str(refusal))
        if order["text"]:
            self._keyboard.touched = False
            emulator.forget(self._typed_at)
            self._typed_at = emulator.mark(emulator.cursor[0])
        yield from self._keyboard.type(data, order["keys"], order["pause"], may)
        self.record("typed", id=id, whole=not blocked)

    def _ring(self, timer: dict[str, Any]) -> None:
        if self._drawing():
            self._loop.later(("timer", timer["id"]), DRAWING, lambda: self._ring(timer))
        elif not timer["quiet"]:
            self._seen = self._rules.verdict()
            self.tell()
            touched = self._keyboard.touched
            self.record("timeout", id=timer["id"], text=self._recent(), touched=touched)
        elif (left := timer["seconds"] - self._silence()) > 0:
            self._loop.later(("timer", timer["id"]), left, lambda: self._ring(timer))
        else:
            self.record("timeout", id=timer["id"], text=self._emulator.since(self._typed_at))

    def _drawing(self) -> bool:
        self._half_drawn = self._half_drawn + 1 if self._emulator.mode(SYNCHRONIZED) else 0
        return 0 < self._half_drawn < DRAWING_LOOKS

    def _recent(self) -> str:
        return self._emulator.text(-RECENT, self._emulator.rows - 1, unwrap=True)
