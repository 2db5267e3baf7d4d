"""Sorting what an attached terminal sends: keys, the detach key, and its answers to queries.

The program's queries reach every attached terminal, but the keeper has answered them already. A
second answer would appear as typed text, so these are dropped.
"""

import re

from roost.core.viewing import DETACH

Colours = dict[str, tuple[int, ...]]

# Ctrl-], also in kitty's protocol (with either lock on) and in xterm's.
_DETACH = DETACH + rb"|\x1b\[93(?::\d*)*;(?:5|69|133|197)(?::1)?u|\x1b\[27;5;93~"
_INTERRUPT = rb"\x03|\x1b\[99(?::\d*)*;(?:5|69|133|197)(?::1)?u|\x1b\[27;5;99~"
_END = rb"(?:\x07|\x1b\\)"
_ANSWER = re.compile(
    rb"\x1b\[(?:[?>][\d;]*c|0n|\d+;\d+R|\??\d+;\d\$y|\?\d+u|(?:4|6|8|48);[\d;:]+t)"
    rb"|\x1b\](?:4;\d+|1[012]);rgba?:[\da-fA-F/]+%s|\x1bP(?:[01][$+]r|[>!]\|)[^\x1b]*\x1b\\"
    rb"|\x1b_G[^\x1b]*\x1b\\" % _END
)
# The start of a sequence that no key ends like, so more of it is on the way.
_UNFINISHED = re.compile(rb"\x1b(?:\[[?>\d][\d;:$]*|(?:\]\d|P[01>!]|_G)[^\x07\x1b]{0,4096}\x1b?)\Z")
_COLOUR = re.compile(rb"\x1b\](1[01]);rgba?:(\w\w)\w*/(\w\w)\w*/(\w\w)")
_WHICH = {b"10": "foreground", b"11": "background"}


class Keystrokes:
    def __init__(self, read_only: bool) -> None:
        self._leave = re.compile(_DETACH + b"|" + _INTERRUPT if read_only else _DETACH)
        self._held = b""

    def feed(self, data: bytes) -> tuple[bytes, Colours, bool]:
        """The program's keys, the terminal's own colours if it told them, and whether to leave."""
        data, self._held = self._held + data, b""
        if leave := self._leave.search(data):
            data = data[: leave.start()]
        colours: Colours = {}
        if b"\x1b" in data:
            if unfinished := _UNFINISHED.search(data):
                data, self._held = data[: unfinished.start()], unfinished[0]
            for found in filter(None, map(_COLOUR.match, _ANSWER.findall(data))):
                colours[_WHICH[found[1]]] = tuple(int(part, 16) for part in found.groups()[1:])
            data = _ANSWER.sub(b"", data)
        return data, colours, leave is not None
