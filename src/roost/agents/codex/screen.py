"""What the TUI's screen says while it shows the composer."""

import re

from roost.agents.codex.dialogs import squeezed
from roost.agents.signals import Ended

LONG_PASTE = 1000  # characters; the composer shows only the length of a longer one

_MARK = re.compile(r"^[›»!]", re.MULTILINE)
_LINE = re.compile(r"^─+$", re.MULTILINE)
_BLOCK = re.compile(r"^\S.*(?:\n+  .*)*", re.MULTILINE)
_UNRECOGNIZED = re.compile(r"Unrecognized command '(/[^']+)'")
_TRIMMINGS = re.compile(r"\n+  (Worked for |└ Tip: |\d+ background terminal).*")


def _parts(screen: str) -> tuple[str, str]:
    """The conversation, and the composer with its footer."""
    start = max((found.start() for found in _MARK.finditer(screen)), default=0)
    return screen[:start], screen[start:].rstrip()


def bottom(screen: str) -> str:
    return _parts(screen)[1]


def composer(screen: str) -> str:
    """Its text, squeezed. A blank line or a drawn one sets the footer apart."""
    return squeezed(_LINE.sub("", bottom(screen)).rsplit("\n\n", 1)[0])[1:]


def composed(pasted: str) -> str:
    """What `composer` gives after this paste."""
    length = len(pasted.replace("\r\n", "\n"))
    return squeezed(f"[Pasted Content {length} chars]" if length > LONG_PASTE else pasted)


def planning(screen: str) -> bool:
    return "Plan mode" in bottom(screen).rpartition("\n")[2]


def last_words(screen: str) -> tuple[str, str]:
    """The mark of the last entry (› a prompt, • an answer, ■ an error), and its text."""
    blocks = _BLOCK.findall(_LINE.sub("", _parts(screen)[0])) or [""]
    return blocks[-1][:1], _TRIMMINGS.sub("", blocks[-1][2:]).replace("\n  ", "\n").strip()


def unrecognized(screen: str, composed: str) -> str:
    """The last entry, if it says that Codex has no such command."""
    said = last_words(screen)[1]
    found = _UNRECOGNIZED.match(said)
    return said if found and composed.startswith(found[1]) else ""


def outcome(screen: str) -> Ended:
    mark, text = last_words(screen)
    if mark != "■":
        return Ended("done", text if mark == "•" else "")
    if text.startswith("Conversation interrupted"):
        return Ended("interrupted")
    return Ended("failed", error=" ".join(text.split()))
