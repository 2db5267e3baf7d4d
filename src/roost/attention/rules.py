"""Applying rules.toml, whose head says how it is written."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from roost.attention import prose
from roost.core.style import line

REASON_CELLS = 200
GAP = 6  # the most words that `…` stands for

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
    least: int = 1


class _Test(Struct, forbid_unknown_fields=True, kw_only=True):
    when: list[str]
    unless: list[str] = []


class _Rule(_Test):
    state: State
    reason: str = "{0}"


class _Book(Struct, forbid_unknown_fields=True):
    rules: list[_Rule]
    conditions: dict[str, list[_Test]]
    terms: dict[str, str]
    cues: dict[str, _Cue]


def classify(text: str) -> Verdict:
    read, book = prose.read(text), _book()

    def passes(test: _Test) -> bool:
        return all(map(found, test.when)) and not any(map(found, test.unless))

    @cache
    def found(condition: str) -> str:
        """The words that meet it, or none."""
        if condition == "unread":
            return "" if read.whole else condition
        if tests := book.conditions.get(condition):
            return next((found(test.when[0]) for test in tests if passes(test)), "")
        cue, part = condition.split(" in ")
        hits = list(islice(_evidence(read, cue, part), least := book.cues[cue].least))
        return hits[0] if len(hits) == least else ""

    if not (rule := next(filter(passes, book.rules), None)):
        return Verdict("done")
    said, *others = map(found, rule.when)
    reason = rule.reason.format(line(said.replace("**", ""), REASON_CELLS), *others)
    return Verdict(rule.state, line(reason, 2 * REASON_CELLS))


def _evidence(read: prose.Prose, cue: str, name: str) -> Iterator[str]:
    """The sentences that have the cue, the last first. In the source, the words that matched."""
    if name == "source":
        yield from (
            hit[0].strip() for hit in _pattern(cue, "any").finditer(prose.words(read.source))
        )
        return
    for number in reversed(read.parts[name]):
        plain = read.lines[number]
        if _pattern(cue, "any").search(plain) and not _pattern(cue, "but").search(plain):
            yield read.sentences[number]


@cache
def _book() -> _Book:
    return msgspec.toml.decode(Path(__file__).with_name("rules.toml").read_bytes(), type=_Book)


@cache
def _pattern(cue: str, side: Literal["any", "but"]) -> re.Pattern[str]:
    """Each takes a millisecond or two to compile, so none is until a text needs it."""
    patterns: list[str] = getattr(_book().cues[cue], side)
    either = re.sub(r"\n *", "", _expanded("|".join(patterns))) or "(?!)"
    either = re.sub(r"(?<!\[)\^", "¶ ", either).replace(" … ", f" (?:\\S+ ){{0,{GAP}}}?")
    either = re.sub(r"(?<!\\)\((?!\?)", "(?:", either)  # quicker, when they capture nothing
    # The space in front lets the search skip from word to word.
    return re.compile(f" (?:{either})(?:(?![a-z])|(?<= ))")


def _expanded(pattern: str) -> str:
    return re.sub(
        r"(?<!\?P)<(\w+)>", lambda term: f"({_expanded(_book().terms[term[1]])})", pattern
    )
