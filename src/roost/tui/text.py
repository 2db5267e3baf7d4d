"""Text that stays text. Textual reads a `str` as markup, and a `Content` as it is."""

from textual.content import Content

from roost.core.errors import RoostError
from roost.core.style import safe
from roost.overview.api import Size
from roost.ui.triage import Tone

MUTED, KEY = "$muted", "bold $primary"
DOT = Content.styled(" · ", MUTED)
# Shapes differ too, so that nothing is said by colour alone.
MARKS: dict[Tone, str] = {"needs": "◆", "working": "●", "done": "✓", "failed": "✗", "quiet": "○"}
_KEYS = {"escape": "esc", "left": "←", "right": "→", "up": "↑", "down": "↓"}


def inert(text: str, style: str = "") -> Content:
    return Content.styled(safe(text).expandtabs(4), style)


def flat(text: str, style: str = "") -> Content:
    """On one line."""
    return inert(" ".join(text.split()), style)


def muted(text: str) -> Content:
    return inert(text, MUTED)


def toned(text: str, tone: Tone) -> Content:
    return flat(text, f"$tone-{tone}")


def spelled(key: str) -> str:
    return _KEYS.get(key) or key.replace("ctrl+", "^")


def keyed(key: str, label: str) -> Content:
    return Content.assemble(inert(spelled(key), KEY), " ", flat(label, MUTED))


def size(diff: Size) -> Content:
    return Content.assemble((f"+{diff.added}", "$added"), " ", (f"−{diff.removed}", "$removed"))


def failure(error: RoostError) -> Content:
    message = toned(error.message, "failed")
    return Content.assemble(message, "\n", muted(error.recover)) if error.recover else message
