"""Keys by name, as xterm sends them."""

import re

from roost.core.errors import Code, RoostError

_NAMED = {
    "enter": "\r",
    "return": "\r",
    "tab": "\t",
    "shift-tab": "\x1b[Z",
    "space": " ",
    "escape": "\x1b",
    "esc": "\x1b",
    "backspace": "\x7f",
    "ctrl-space": "\0",
    "up": "\x1b[A",
    "down": "\x1b[B",
    "right": "\x1b[C",
    "left": "\x1b[D",
    "home": "\x1b[H",
    "end": "\x1b[F",
    "insert": "\x1b[2~",
    "delete": "\x1b[3~",
    "pageup": "\x1b[5~",
    "pagedown": "\x1b[6~",
    **{f"f{number}": f"\x1bO{letter}" for number, letter in enumerate("PQRS", 1)},
    **{f"f{number}": f"\x1b[{code}~" for number, code in enumerate((15, 17, 18, 19), 5)},
    **{f"f{number}": f"\x1b[{code}~" for number, code in enumerate((20, 21, 23, 24), 9)},
    **{f"ctrl-{chr(code + 64).lower()}": chr(code) for code in range(32)},
}


def sequence(name: str) -> str:
    if len(name) == 1:
        return name
    name = re.sub("^M-", "alt-", re.sub(r"^(C-|\^)", "ctrl-", name))  # as tmux and stty write them
    spelled = name.lower().replace("+", "-")
    if spelled.startswith("alt-") and len(name) > len("alt-"):
        return "\x1b" + sequence(name[len("alt-") :])
    if spelled not in _NAMED:
        raise RoostError(
            Code.INVALID_INPUT,
            f"there is no key {name!r}",
            "Give one character, or a name such as enter, escape, up, f2, ctrl-c or alt-b.",
        )
    return _NAMED[spelled]
