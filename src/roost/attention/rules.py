"""Applying rules.toml, whose head says how it is written."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from roost.attention import prose
from roost.core.style import line

REASON_CELLS = 200

State = Literal[
    "working",
    "needs_approval",
    "needs_answer",
    "needs_action",
    "done",
    "done_followups",
    "done_caveats",
]


class Verdict(Struct, frozen=True):
    state: State
    reason: str = ""


class _Cue(Struct, forbid_unknown_fields=True):
    any: list[str]
    but: list[str] = []


class _Rule(Struct, forbid_unknown_fields=True):
    state: State
    when: list[str]
    unless: list[str] = []
    reason: str = "{0}"


class _Book(Struct, forbid_unknown_fields=True):
    rules: list[_Rule]
    terms: dict[str, str]
    cues: dict[str, _Cue]


def classify(text: str) -> Verdict:
    read = prose.read(text)

    @cache
    def found(condition: str) -> str:
        return next(_evidence(read, *condition.split(" in ")), "")

    for rule in _book().rules:
        if all(map(found, rule.when)) and not any(map(found, rule.unless)):
            reason = rule.reason.format(*map(found, rule.when))
            return Verdict(rule.state, line(reason.replace("**", ""), REASON_CELLS))
    return Verdict("done")


def _evidence(read: prose.Prose, cue: str, name: str = "") -> Iterator[str]:
    """The sentences that have the cue, the last first. In the source, the words that matched."""
    if cue == "unread":
        yield from ["too long to check"] * (not read.whole)
        return
    wanted, excepted = _patterns(cue)
    part = read.parts[name]
    if name == "source":
        yield from (hit[0].strip() for hit in wanted.finditer(prose.words(part.text)))
        return
    lines = part.text.split("\n")
    for number in reversed(range(len(lines))):
        if wanted.search(lines[number]) and not excepted.search(lines[number]):
            yield read.sentences[part.first + number]


@cache
def _book() -> _Book:
    return msgspec.toml.decode(Path(__file__).with_name("rules.toml").read_bytes(), type=_Book)


@cache
def _patterns(name: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    cue = _book().cues[name]
    return _compiled(cue.any), _compiled(cue.but)


def _compiled(patterns: list[str]) -> re.Pattern[str]:
    return re.compile(_expanded("|".join(patterns)) or "(?!)")


def _expanded(pattern: str) -> str:
    return re.sub(r"<(\w+)>", lambda term: f"(?:{_expanded(_book().terms[term[1]])})", pattern)
