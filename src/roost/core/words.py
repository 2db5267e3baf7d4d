"""A command line's words, as bash finds them, with nothing expanded.

`shlex` cannot tell a quoted `|` from a pipe, misreads a backslash before `$` or a line's end, and
takes seconds over a long body.
"""

import re

from roost.core.errors import Code, RoostError

_PIECE = re.compile(
    r"""(?P<joint>\\\n) | (?P<space>[ \t\r\n]+) | (?P<operator>[|<>;]|&&)
    | '(?P<single>[^']*)' | "(?P<double>(?>[^"\\]++|\\.)*+)" | \$'(?P<ansi>(?>[^'\\]++|\\.)*+)'
    | (?P<unclosed>\$?'|") | (?P<substitution>\$\()
    | \\(?P<escaped>.) | (?P<plain>[^ \t\r\n|<>;&$'"\\]+|.)""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPE = re.compile(r'\\(?:\n|([$`"\\]))')  # between double quotes
_ANSI_ESCAPE = re.compile(r"""\\(?:[abfnrtv\\'"]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|[0-7]{1,3})""")
NO_SHELL = (
    "Make one call at a time, and narrow its answer with --jq 'FILTER'. "
    "If that character belongs to a value, put the value in quotes."
)


def split(line: str) -> list[str]:
    words: list[list[str]] = [[]]
    for piece in _PIECE.finditer(line):
        match kind := piece.lastgroup or "":
            case "operator":
                why = f"this is no shell, so it cannot pipe, redirect or chain with `{piece[0]}`"
                raise RoostError(Code.INVALID_INPUT, why, NO_SHELL)
            case "unclosed":
                why = f"the quote {piece[0]} at character {piece.end()} is never closed"
                raise RoostError(Code.INVALID_INPUT, why, "Quote as in a shell: 'it'\\''s'.")
            case "space":
                words.append([])
            case "substitution" | "double" if "$(" in re.sub(r"\\.", " ", piece[0]):
                why = "this is no shell, so it cannot run the command in `$(…)`"
                raise RoostError(Code.INVALID_INPUT, why, "Give the text itself, in single quotes.")
            case "ansi":
                words[-1].append(_ANSI_ESCAPE.sub(_character, piece[kind]))
            case "double":
                words[-1].append(_ESCAPE.sub(r"\1", piece[kind]))
            case "single" | "escaped" | "plain":
                words[-1].append(piece[kind])
    return ["".join(pieces) for pieces in words if pieces]


def _character(escape: re.Match[str]) -> str:
    return escape[0].encode().decode("unicode_escape")
