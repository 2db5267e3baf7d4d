"""A page: what may be in one, and how it is stored and shown."""

import hashlib
import re
import unicodedata

import msgspec
from msgspec import Struct

from roost.core.errors import Code, RoostError
from roost.teamwork.memory import api

MAX_BODY = 64 << 10  # bytes
MAX_LINE = {"key": 200, "title": 200, "summary": 500, "reason": 500}  # characters
LEAD = 120  # characters of the body that stand in for a summary

_HEADING = re.compile(r"\s*#{1,6}[ \t]+(.*)")


class PageRow(Struct, gc=False):
    key: str
    title: str
    summary: str
    record: bytes = b""
    sharer: str | None = None
    lane: int = 0
    version: int | None = None
    entry: int | None = None
    body: str = ""

    def texts(self) -> tuple[str, str, str, str]:
        return self.key, self.title, self.summary, self.body

    def size(self) -> int:
        return len("".join(self.texts()).encode())

    def digest(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self.texts())).hexdigest()[:24]

    def recorded(self) -> api.Record:
        return msgspec.json.decode(self.record, type=api.Record)


def drafted(key: str, title: str, summary: str, body: str) -> PageRow:
    """A checked page that is in no lane yet."""
    key = normal(key)
    if not key.isprintable() or not one_line("key", key):
        why = f"{key[:40]!r} cannot be a key"
        raise RoostError(Code.INVALID_INPUT, why, "Use one line of printable characters.")
    if not body.strip():
        raise RoostError(Code.INVALID_INPUT, "the body is empty", "`memory forget` deletes a page.")
    if len(body.encode()) > MAX_BODY:
        why = f"the body is over the limit of {MAX_BODY >> 10} KiB"
        raise RoostError(Code.INVALID_INPUT, why, "Split it into several pages.")
    heading, rest = "", body
    if found := _HEADING.match(body):
        heading, rest = found[1][: MAX_LINE["title"]].strip(), body[found.end() :]
    lead = " ".join(rest.split(maxsplit=LEAD))
    title = title.strip() or heading or key
    summary = summary.strip() or (lead if len(lead) <= LEAD else f"{lead[:LEAD]}…")
    return PageRow(key, one_line("title", title), one_line("summary", summary), body=body)


def normal(key: str) -> str:
    """An accent is the same however a keyboard or a file system spells it."""
    return unicodedata.normalize("NFC", key)


def one_line(name: str, text: str) -> str:
    if len(text) > MAX_LINE[name]:
        why = f"the {name} is over the limit of {MAX_LINE[name]} characters"
        raise RoostError(Code.INVALID_INPUT, why, "Shorten it.")
    return " ".join(text.split())
