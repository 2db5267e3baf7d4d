"""The box in Claude's TUI that messages are typed into."""

import re

from roost.agents.terminal import records

QUITTING = ("exit", "quit", ":q", ":q!", ":wq", ":wq!")
LONGEST = 800  # characters of a paste that are shown as they are

_COMPOSER = re.compile(r"^─.*\n((?:❯.*\n)?(?:(?: .*)?\n)*)─+$(?:\n(?: .*)?)*\Z", re.MULTILINE)
_PASTE = re.compile(r"\[Pastedtext#\d+(?:\+\d+lines?)?\]")
_PASTE_TAG = re.compile(r'\n{0,2}</?pasted_content id="\w+">\n?')


def escaped(text: str) -> str:
    """A space keeps `!` from running a command, `?` from opening the help, and Enter from
    completing an emoji, a channel or a command's name."""
    before = " " if text.startswith(("!", "?")) else ""
    after = " " if text.rpartition(" ")[2].rpartition("\n")[2].startswith((":", "#", "/")) else ""
    return before + text + after


def unwrapped(prompt: str) -> str:
    """A prompt without the tags that Claude puts around a long paste."""
    return _PASTE_TAG.sub("\n", prompt).strip()


def ending(text: str) -> str:
    """Enough of a text to know it again in the composer, however that wraps it."""
    return "".join(filter(str.isprintable, "".join(text.split())))[-LONGEST - 1 :]


def holding(screen: str, message: str, pasted: bool) -> str:
    """The composer's rows if they hold just the message with this `ending`, and else nothing.

    A long message shows only as a numbered paste, and with `pasted` any of those will do.
    """
    if not (found := _COMPOSER.search(screen.rstrip())):
        return ""
    rows, draft = found[1], ending(found[1].removeprefix("❯"))
    if rows.startswith("❯"):
        same = draft == message or bool(pasted and _PASTE.fullmatch(draft))
    else:  # its first rows have scrolled away
        same = bool(draft) and message.endswith(draft)
    return rows if same else ""


def clear(rows: str) -> records.Type:
    """Empty the composer, unless a person has added to these rows since."""
    return records.Type("clear", keys=["\x03"], when=["draft"], showing=f"─{rows}─")
