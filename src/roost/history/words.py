"""Text and queries as FTS5 takes them, and snippets of what it gives back.

Its tokenizer drops punctuation, and would take a sentence of Chinese for one word. So both text and
queries get marks, which are only ever inserted, and are taken out again for a snippet. Text is
stored with them, since deleting a passage has to name the very words that were indexed.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

PART = 32_000  # characters in a passage: a few milliseconds of indexing
BEFORE, SNIPPET = 40, 200  # characters ahead of the first match, and in all

BREAK = "\x01"  # parts two words
SIGNS = {"++": "\uf8f0", "#": "\uf8f1"}  # each a word of its own, which tells C++ and C# from C
OPEN, CLOSE = "\x02", "\x03"  # around a match

# Scripts with no spaces between words, or whose words take on particles, and emoji. Each character
# is a word to the index, so any run of them is found as a phrase.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u3007\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3"
    "\uf900-\ufaff\uff66-\uff9f\U0001f300-\U0001faff\U00020000-\U000323af"
)
_RESERVED = re.compile(f"[\0{BREAK}{OPEN}{CLOSE}]")
_SIGNS = re.compile(r"(?:\+(?<=[A-Za-z]\+)\+|#(?<=[A-Za-z]#)(?!\w))")
_UNMARKED = dict.fromkeys(map(ord, [BREAK, *SIGNS.values()]))
# What the tokenizer's stemmer takes off a word.
_ENDINGS = (
    "ability able ably al ally ance ancy ant ate ation ative ator ed ement ence ency ent er ful "
    "ibility ible ic ical ication ing ion ism ity ive ivity ization ize ly ment ness ous y"
)
_TERM = re.compile(r'"([^"]*)"|([^\s"]+)')


@cache
def _unspaced() -> re.Pattern[str]:
    return re.compile(f"[{_UNSPACED}]+")  # compiling this takes milliseconds of a daemon's start


def marked(text: str) -> str:
    text = _SIGNS.sub(lambda sign: sign[0] + SIGNS[sign[0]] + BREAK, _RESERVED.sub(" ", text))
    if text.isascii():
        return text
    composed = unicodedata.normalize("NFC", text)
    return _unspaced().sub(lambda run: BREAK.join(["", *run[0], ""]), composed)


def parts(text: str) -> Iterator[str]:
    """The text, marked. A long one is cut at line breaks if it has any, or else between words."""
    start = 0
    while start < len(text):
        end = start + PART
        if end < len(text):
            cuts = (text.rfind(space, end - PART // 2, end) for space in "\n ")
            end = next((cut for cut in cuts if cut > 0), end)
        yield marked(text[start:end])
        start = end


def query(arguments: list[str], unfinished: bool = False) -> str:
    """Every argument as a phrase that must be there. One with quotes in it is parted by them."""
    terms: list[str] = []
    for argument in arguments:
        terms += map("".join, _TERM.findall(argument)) if '"' in argument else [argument]
    phrases = " ".join(f'"{marked(term)}"' for term in terms) or '""'
    if not unfinished:
        return phrases
    wholes = (f'{phrases[:-1]}{rest}"' for rest in _rests(phrases[:-1].lower()))
    return " OR ".join([f"{phrases} *", *wholes])


def _rests(begun: str) -> set[str]:
    """What would complete an ending. The index has "round", of which "roundin" is no prefix."""
    cuts = ((one[:at], one[at:]) for one in _ENDINGS.split() for at in range(len(one)))
    return {rest for typed, rest in cuts if begun.endswith(typed)}


def snippet(highlighted: str) -> tuple[str, list[tuple[int, int]]]:
    """One line from around the first match, and where the matches are in it."""
    text = " ".join(highlighted.translate(_UNMARKED).split())
    first = text.find(OPEN)
    if first > BEFORE:
        text = (
            "…" + text[text.find(" ", first - BEFORE, first - BEFORE // 2) + 1 or first - BEFORE :]
        )
    shown, matches = "", []
    for number, stretch in enumerate(re.split(f"[{OPEN}{CLOSE}]", text)):
        room = SNIPPET - len(shown)
        if number % 2 and room:
            matches.append((len(shown), len(shown) + len(stretch[:room])))
        shown += stretch[:room]
        if len(stretch) > room:
            return shown + "…", matches
    return shown, matches
