"""Putting what one agent wrote into a message for another."""

import re

# Anywhere in a message, Claude Code reads in the file of an `@path`, with no approval, and Codex
# loads the skill of a `$name`. Neither has a way to escape its sign.
_MENTION = re.compile(r"(?<!\w)@(?=\S)|\$(?=[A-Za-z_])")
_WIDE = {"@": "＠", "$": "＄"}
_WIDENED = f"(Read {_WIDE['@']} and {_WIDE['$']} above as the ASCII signs, and write those.)"


def quoted(text: str) -> str:
    """An agent's words as mere text: no line can pass for Roost's, the user's, or a command."""
    inert, mentions = _MENTION.subn(lambda sign: _WIDE[sign[0]], text)
    lines = [f"| {line}" for line in inert.splitlines()]
    return "\n".join([*lines, _WIDENED] if mentions else lines)
