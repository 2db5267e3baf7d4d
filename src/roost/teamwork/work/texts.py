"""Checking the words that a caller wants stored."""

from typing import TypeVar

import msgspec

from roost.core.errors import Code, RoostError
from roost.teamwork.work import api

T = TypeVar("T")


def title(given: str, whose: str) -> str:
    if not (words := " ".join(given.split())):
        raise RoostError(Code.INVALID_INPUT, f"the title of {whose} is empty")
    if len(words) > api.MAX_TITLE:
        why = f"the title of {whose} is over {api.MAX_TITLE} characters"
        raise RoostError(Code.INVALID_INPUT, why, "Put the rest in a task's body.")
    return words


def bounded(value: T, what: str, limit: int = api.MAX_NOTE) -> T:
    """It is measured as JSON, since that is what bounds a reply."""
    if len(msgspec.json.encode(value)) > limit + len('""'):
        why = f"{what} is over the limit of {limit >> 10:,} KiB"
        raise RoostError(Code.INVALID_INPUT, why, "Put it in a file, and name that.")
    return value


def command(given: str | None) -> str | None:
    if given and "\0" in given:
        raise RoostError(Code.INVALID_INPUT, "a check cannot hold a NUL character")
    return bounded(given, "the check")


def require_shallow(result: object) -> None:
    """Whatever reads it later does so by recursion."""
    level = [result]
    for _ in range(api.MAX_DEPTH + 1):
        opened = (list(one.values()) if isinstance(one, dict) else one for one in level)
        level = [inner for one in opened if isinstance(one, list) for inner in one]
    if level:
        raise RoostError(Code.INVALID_INPUT, f"the result is nested over {api.MAX_DEPTH} deep")


def required(text: str, what: str, limit: int = api.MAX_NOTE) -> str:
    if not text.strip():
        raise RoostError(Code.INVALID_INPUT, f"{what} is empty")
    return bounded(text, what, limit)
