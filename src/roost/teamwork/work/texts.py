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


def required(text: str, what: str, limit: int = api.MAX_NOTE) -> str:
    if not text.strip():
        raise RoostError(Code.INVALID_INPUT, f"{what} is empty")
    return bounded(text, what, limit)
