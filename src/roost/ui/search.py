"""Searching as you type. The place's query has `q`, and may have `role`, `project` and `limit`."""

import re
from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from roost.core.errors import RoostError
from roost.core.style import count
from roost.history.api import MAX_HITS, Hit, Search
from roost.projects import api as projects
from roost.ui.actions import Control, Option, filled
from roost.ui.desk import Desk
from roost.ui.lookback import when
from roost.ui.places import Link, Place
from roost.ui.triage import EMPHASIS

FIRST, GROWTH = 40, 5  # hits at first, and how many times as many on asking for more
HINT = "Search every conversation"
INVITATION = (
    "Type to search what you said, what agents wrote, and the commands and paths of their tools."
    ' Put "a phrase" in quotes.'
)
NOTHING = "No matches. A message must have all the words, and those in quotes side by side."
_ROLES = {"": "Anyone", "user": "People", "agent": "Agents", "tool": "Tools"}
_TERM = re.compile(r'"([^"]*)"?|([^\s"]+)')
_UNFINISHED = re.compile(r"\w{3}$")  # fewer letters begin too many words


class Match(Struct, frozen=True):
    """Every other one of its `stretches` is what was looked for, from the second on."""

    place: Place
    who: str
    when: str
    stretches: list[str]


class Group(Struct, frozen=True):
    name: str
    matches: list[Match]


class Results(Struct, frozen=True):
    """With no groups, `summary` says what to do."""

    summary: str
    groups: list[Group] = []
    more: Link | None = None


async def filters(desk: Desk, place: Place) -> list[Control]:
    def menu(name: str, label: str, labels: dict[str, str]) -> Control:
        chosen = place.query.get(name, "")  # which an address can have made up
        options = tuple(Option(value, labels.get(value, value)) for value in labels | {chosen: ""})
        return Control(name, label, "menu", options, default=chosen)

    known = {one.name: one.name for one in (await desk.call(projects.List())).projects}
    within = {"": "All projects"} | known
    return [menu("role", "Said by", _ROLES), menu("project", "Project", within)]


def request(place: Place) -> Search | None:
    """None while there is nothing to look for. A quote that is still open ends with the text."""
    typed = place.query.get("q", "")
    words = [term for pair in _TERM.findall(typed) if (term := "".join(pair)).strip()]
    if not words:
        return None
    narrowed = {name: place.query.get(name, "") for name in ("role", "project", "limit")}
    search = filled(Search(words, limit=FIRST), narrowed)
    assert isinstance(search, Search)
    return search


async def results(desk: Desk, place: Place) -> Results:
    """A refusal is their summary, so that the words and filters stay to be corrected."""
    try:
        if (search := request(place)) is None:
            return Results(INVITATION)
        found = await desk.call(search)
        if not found.hits and _UNFINISHED.search(place.query["q"]):
            found = await desk.call(replace(search, unfinished=True))
    except RoostError as error:
        return Results(error.message)
    if not found.hits:
        return Results(NOTHING)
    zone = desk.style.timezone()
    groups: dict[str, Group] = {}
    for hit in found.hits:
        there = Place("session", hit.session, {"seq": str(hit.seq)})
        match = Match(there, hit.who, when(hit.at, zone), stretches(hit))
        groups.setdefault(hit.session, Group(hit.session_name, [])).matches.append(match)
    summary = f"{count(len(found.hits), 'message')} in {count(len(groups), 'session')}"
    more = None
    if found.more and search.limit < MAX_HITS:
        more = Link("Show older matches", place.having(limit=min(search.limit * GROWTH, MAX_HITS)))
    return Results(f"The newest {summary}" if found.more else summary, [*groups.values()], more)


def stretches(hit: Hit) -> list[str]:
    edges = [0, *(edge for match in hit.matches for edge in match), len(hit.snippet)]
    found = [hit.snippet[start:end] for start, end in pairwise(edges)]
    return [EMPHASIS.sub("", one) for one in found] if hit.role == "agent" else found
