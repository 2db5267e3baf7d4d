"""What there is to look at, and how to get there."""

from typing import Literal, Self, get_args
from urllib.parse import parse_qsl, quote, unquote, urlencode, urlsplit

import msgspec
from msgspec import Struct

from roost.core.errors import Code, RoostError

View = Literal[
    "home", "session", "changes", "terminal", "item", "new", "flow", "runs", "run", "work",
    "search", "digest", "usage",
]  # fmt: skip


class Place(Struct, frozen=True):
    """`id` says of what, and `query` holds the rest, such as a turn or the words searched for."""

    view: View = "home"
    id: str = ""
    query: dict[str, str] = {}

    @property
    def url(self) -> str:
        parts = [] if self.view == "home" else [self.view, quote(self.id, "")]
        path = "/".join(filter(None, parts))
        return f"/{path}?{urlencode(self.query)}" if self.query else f"/{path}"

    @property
    def tab(self) -> str:
        """Which of a heading's tabs it is under."""
        return self.query.get("tab", self.view)

    @classmethod
    def at(cls, url: str) -> Self:
        parts = urlsplit(url)
        view, _, id = parts.path.strip("/").partition("/")
        if view and view not in get_args(View):
            raise RoostError(Code.NOT_FOUND, f"there is nothing at {parts.path}")
        fields = {"view": view or "home", "id": unquote(id), "query": dict(parse_qsl(parts.query))}
        return msgspec.convert(fields, cls)

    def having(self, **query: object) -> "Place":
        """The same place with these in its query. None takes one out."""
        merged = self.query | query
        kept = {name: str(value) for name, value in merged.items() if value is not None}
        return Place(self.view, self.id, kept)


class Link(Struct, frozen=True):
    label: str
    place: Place
    key: str = ""


NEXT_KEY = "n"
DESTINATIONS = (
    Link("New session", Place("new"), "c"),
    Link("Run a flow", Place("flow"), "F"),
    Link("Runs and work", Place("runs"), "R"),
    Link("Search", Place("search"), "/"),
    Link("Digest", Place("digest"), "D"),
    Link("Usage", Place("usage"), "U"),
)
