"""JSON with comments: reading it, and changing a part while the rest stays byte for byte.

A library judges the text and gives its values. It gives no positions, so `outline` finds those, in
text that the library has accepted.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import rapidjson
from msgspec import Struct

Place = tuple[str | int, ...]  # the keys and indexes that lead to a value

_COMMENT = r"//[^\r\n]*+|/\*.*?\*/"
_TOKEN = re.compile(rf'{_COMMENT}|"(?>[^"\\]++|\\.)*+"|[][{{}}:,]|[^][{{}}:,\s/]++', re.DOTALL)
_BLANK = re.compile(rf"(?>\s+|{_COMMENT})*+", re.DOTALL)
REMARK = re.compile(r"//|#|[_$]*comment$", re.IGNORECASE)  # keys that stand in for comments
# What comes along when a block is copied from a page or a chat, or typed as in another language.
_STRAYS = dict.fromkeys("'‘’“”", 'text goes in plain "double quotes"') | {
    "`": "take out the Markdown fence",
    "\xa0": "there is a no-break space",
    "#": "a comment begins with //",
}


class Mistake(Exception):
    """What is wrong, in words that quote no value; and where, as a place or a line."""

    def __init__(self, why: str, place: Place = (), line: int = 0) -> None:
        super().__init__(why)
        self.place, self.line = place, line


class Part(Struct):
    """Where a value is, by offsets into the text."""

    key: str | int
    start: int  # of its key, if it has one
    value: int
    end: int
    comma: int | None = None
    inside: int = 0  # the end of the last thing within its brackets, be that a comment
    parts: list["Part"] = []

    def trail(self, place: Place) -> list["Part"]:
        """The parts on the way to a place, from this one, as far as they exist."""
        inner = (one for one in self.parts if place and one.key == place[0])
        return [self, *(found.trail(place[1:]) if (found := next(inner, None)) else ())]


def parse(text: str) -> Any:
    if _BLANK.fullmatch(text):
        return {}
    if "\0" in text:  # the library would take it for the end
        raise Mistake("it holds a NUL: save it as UTF-8", line=line_at(text, text.index("\0")))
    try:
        return rapidjson.loads(
            text.replace("\r", "\n"),
            parse_mode=rapidjson.PM_COMMENTS | rapidjson.PM_TRAILING_COMMAS,
            allow_nan=False,
        )
    except RecursionError:
        raise Mistake("it is nested too deeply") from None
    except ValueError as error:
        if not (said := re.fullmatch(r"Parse error at offset (\d+): (.*)\.", str(error))):
            raise Mistake("it holds an escape or a number that stands for nothing") from None
        before = text.encode()[: int(said[1])].decode(errors="ignore")
        why = f"not JSON: {said[2][0].lower()}{said[2][1:]}"
        if stray := _STRAYS.get(text[len(before) :][:1]):
            why = f"not JSON: {stray}"
        raise Mistake(why, line=line_at(text, len(before))) from None


def line_at(text: str, offset: int) -> int:
    return len(re.findall(r"\r\n?|\n", text[:offset])) + 1


def outline(text: str) -> Part:
    around = [top := Part("", 0, 0, 0)]
    key: re.Match[str] | None = None
    last = 0
    for token in _TOKEN.finditer(text):
        first, within = token[0][0], around[-1]
        if first in "]}":
            within.inside, within.end = last, token.end()
            around.pop()
        elif first == ",":
            within.parts[-1].comma = token.start()
        elif first in "/:":
            pass
        elif within is not top and text[within.value] == "{" and not key:
            key = token
        else:
            name = json.loads(key[0]) if key else len(within.parts)
            within.parts.append(part := Part(name, (key or token).start(), *token.span()))
            if first in "[{":
                around.append(part)
            key = None
        last = token.end()
    return top.parts[0] if top.parts else top


def repeated(whole: Part) -> Iterator[Part]:
    """Those whose key is not the first of its kind in their object."""
    waiting = [whole]
    while waiting:
        seen = set()
        for part in waiting.pop().parts:
            if part.key in seen and not REMARK.match(str(part.key)):
                yield part
            seen.add(part.key)
            waiting.append(part)


def put(text: str, place: Place, value: Any) -> str:
    """With the value at this place, and the objects that lead to it."""
    if _BLANK.fullmatch(text):
        newline = _newline(text)
        text += newline * bool(text and text[-1] not in "\r\n") + "{}" + newline
    _, *trail = found = outline(text).trail(place)
    missing, last = place[len(trail) :], found[-1]
    for key in reversed(missing[1:]):
        value = {key: value}
    if missing and text[last.value] == "{":
        return _append(text, last, f"{json.dumps(missing[0], ensure_ascii=False)}: ", [value])
    value = {missing[0]: value} if missing else value  # in place of a null
    written = _written(text, value, _indent(text, last.start))
    return text[: last.value] + written + text[last.end :]


def extend(text: str, place: Place, values: list[Any]) -> str:
    """With these at the end of the array at this place, which is made if need be."""
    _, *trail = outline(text).trail(place)
    if len(trail) < len(place) or text[trail[-1].value] != "[":
        return put(text, place, values)
    return _append(text, trail[-1], "", values)


def remove(text: str, place: Place) -> str:
    """Comments within the value go with it, and those around it stay."""
    *_, within, part = outline(text).trail(place)
    if part.comma is not None:
        text = text[: part.comma] + text[part.comma + 1 :]
    before, after = text[: part.start], text[part.end :]
    if part.comma is None and len(within.parts) > 1 and (comma := within.parts[-2].comma):
        before = before[:comma] + before[comma + 1 :]
    bare = before.rstrip(" \t")
    if bare[-1] not in "\r\n":
        return bare + after if part.comma is None else before + after.lstrip(" \t")
    rest_of_line = re.match(r"[ \t]*(?:\r\n?|\n)", after)
    return bare + after[rest_of_line.end() :] if rest_of_line else before + after.lstrip(" \t")


def _append(text: str, within: Part, label: str, values: list[Any]) -> str:
    """On lines of their own if the last member has one, or if they begin an object."""
    newline, at = _newline(text), within.inside
    last = within.parts[-1] if within.parts else None
    if not last and label:
        outer = _indent(text, within.start)
        inner = outer + _step(text)
        closing = "" if set("\r\n") & set(text[at : within.end]) else newline + outer
        new = newline + inner + label + _written(text, values[0], inner) + closing
    elif last and text[: last.start].rstrip(" \t")[-1] in "\r\n":
        inner = _indent(text, last.start)
        new = ",".join(newline + inner + label + _written(text, one, inner) for one in values)
        if last.comma is None:
            return f"{text[: last.end]},{text[last.end : at]}{new}{text[at:]}"
        new += ","
    else:
        at = last.end if last else within.value + 1
        members = (label + json.dumps(one, ensure_ascii=False) for one in values)
        new = ", " * bool(last) + ", ".join(members)
    return text[:at] + new + text[at:]


def _written(text: str, value: Any, indent: str) -> str:
    lines = json.dumps(value, ensure_ascii=False, indent=_step(text))
    return lines.replace("\n", _newline(text) + indent)


def _indent(text: str, offset: int) -> str:
    line = text[max(text.rfind("\n", 0, offset), text.rfind("\r", 0, offset)) + 1 : offset]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _step(text: str) -> str:
    return found[1] if (found := re.search(r'[\r\n]([ \t]+)"', text)) else "  "


def _newline(text: str) -> str:
    return found[0] if (found := re.search(r"\r\n?|\n", text)) else "\n"
