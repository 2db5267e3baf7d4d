"""Before Python 3.11.5, `(?:ab)*+` keeps what its last, failed round took. `(?>ab)*+` does not.

Debian 12 has 3.11.2, and there the first form makes redaction and approval rules go wrong.
"""

import re
from pathlib import Path

import roost

LITERAL = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\n])*\]")  # an escape, or a set of characters
BRACKET = re.compile(r"(\((?:\?:)?)|\)((?:[*+?]|\{[\d,]+\})\+)?")


def misread(source):
    opened = []
    for opening, possessive in BRACKET.findall(LITERAL.sub("_", source)):
        if opening:
            opened.append(opening)
        elif opened and opened.pop() == "(?:" and possessive:
            return True
    return False


def test_every_group_that_is_repeated_possessively_is_atomic():
    assert misread(r"(?:[(]|(a)\)){0,5}+")
    assert not misread(r"(?:(?>ab)*+)*")
    files = [path for end in ("py", "toml") for path in Path(roost.__path__[0]).rglob(f"*.{end}")]
    assert [path for path in files if misread(path.read_text())] == []
