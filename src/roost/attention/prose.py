"""From an answer in Markdown to the sentences in which the agent itself speaks.

Each sentence becomes one line of a plain form, which is what patterns see: lower case, no
emphasis, contractions spelled out, `¤` for inline code and quotations, and a space before each word
and each of `?,:;`. Its start is marked `¶`, after `#` in a heading or `-` in a list item.
"""

import re

from msgspec import Struct

WINDOW = 12_000  # characters read, from the end: several screens, and a few milliseconds
CLOSING = 3  # sentences that count as the close, at least; the items of a list come on top

_FENCE = re.compile(r"^[ \t]*(?:[-*+] |\d{1,3}[.)] )?(`{3,}(?=[^`\n]*$)|~{3,})(.*)", re.MULTILINE)
_MARKER = re.compile(r"\s*(?:(#{1,6} |\*\*(?=[^*]{1,60}\*\*:?$))|([-*+•] |\d{1,3}[.)] |\|))?\s*")
_QUOTED = re.compile(
    r"""``.{1,400}?``|`[^`]{1,400}`|"(?<!\w")[^"]{1,400}"|“[^“”]{1,400}”|«[^«»]{1,400}»"""
    r"""|'(?<!\w')\w(?:[^']|'(?=\w)){0,200}'(?!\w)|‘[^‘]{1,200}?’(?!\w)|https?://\S*[\w/]"""
)
_STOP = re.compile(r"[.!?](?<!e\.g\.)(?<!i\.e\.)(?<! vs\.)[*_)]{0,3}\s+|[。？！](?=.)")
_SELF_ANSWERED = re.compile(r"\?(?=\n (?:- )?¶ (?:(?:yes|no|nope|probably) [,.:;—]|because ))")
_MASK = re.compile("¤+")
_SPELLED = {
    "’": "'", "*": "", "？": "?", "—": " — ", "(": " ", "\t": " ",
    "?": " ?", ", ": " , ", ":": " :", ";": " ;", ".\n": " .\n", "  ": " ",
    "can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not",
    "'ll": " will", "'ve": " have", "'re": " are", "'d": " would", "i'm": "i am",
    "it's": "it is", "that's": "that is", "here's": "here is", "what's": "what is",
}  # fmt: skip


class Prose(Struct):
    sentences: list[str]  # as they were written
    lines: list[str]  # the same, in the plain form
    parts: dict[str, range]  # which of them each part has
    source: str
    whole: bool  # false when the answer's start was not read


def read(answer: str) -> Prose:
    text, whole = answer[-WINDOW:], len(answer) <= WINDOW
    sentences: list[str] = []
    masked: list[str] = []
    starts: list[tuple[int, bool]] = []  # of each line: its first sentence, and whether in a list
    for row in _unfenced(text, whole).split("\n"):
        marker = _MARKER.match(row)
        assert marker
        body = row[marker.end() :].rstrip()
        if not body.strip("-=*_|: ") or body[0] == ">":
            continue
        listed = bool(marker[2]) or row[0] in " \t"
        starts.append((len(sentences), listed))
        hidden = _QUOTED.sub(lambda found: "¤" * len(found[0]), body)
        lead, at = " # ¶ " if marker[1] else " - ¶ " if marker[2] else " ¶ ", 0
        for end in [*(stop.end() for stop in _STOP.finditer(hidden)), len(body)]:
            sentences.append(body[at:end])
            masked.append(lead + hidden[at:end].rstrip())
            lead, at = " - ¶ " if marker[2] else " ¶ ", end
    plain = _plain(_MASK.sub("¤", "\n".join([*masked, ""])))
    lines = _SELF_ANSWERED.sub(".", plain).split("\n")[:-1]
    every = range(len(lines))
    parts = {"prose": every, "closing": every[_closing(starts, len(lines)) :], "last": every[-1:]}
    said = next((n for n in every if not lines[n].startswith(" #")), 0)
    parts["opening"] = every[: said + 1 if whole else 0]
    return Prose(sentences, lines, parts, text, whole)


def words(source: str) -> str:
    """All of a text in the plain form, code and quotations too, with a space before each word."""
    return " " + re.sub(r"[\s`\"(\[=/_;|&]+", " ", _plain(source))


def _plain(text: str) -> str:
    text = text.lower()
    for short, long in _SPELLED.items():
        text = text.replace(short, long)
    return text


def _unfenced(text: str, whole: bool) -> str:
    """Without fenced code. A text whose start is missing is taken to end outside a fence."""
    fences = list(_FENCE.finditer(text)) if "```" in text or "~~~" in text else []
    kept, at = [], 0
    opened = fences[0][1] if not whole and len(fences) % 2 else ""
    for fence in fences:
        if not opened:
            kept.append(text[at : fence.start()])
            opened = fence[1]
        elif fence[1].startswith(opened) and not fence[2].strip():
            opened, at = "", fence.end()
    return "".join(kept if opened else [*kept, text[at:]])


def _closing(starts: list[tuple[int, bool]], end: int) -> int:
    """The first sentence of the close, which is made of whole lines."""
    counted = 0
    for start, listed in reversed(starts):
        counted += 0 if listed else end - start
        if counted >= CLOSING:
            return start
        end = start
    return 0
