"""Usage and caps."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Struct

from roost.core.operations import Access, Argument, Operation, Option
from roost.sessions.api import Session

By = Literal["day", "project", "agent", "account", "model", "session"]


class Amount(Struct):
    """`estimated` is the part of `cost` that no agent reported.

    `unpriced` says that some of the tokens have no known price, and are missing from `cost`.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    estimated: float = 0
    unpriced: bool = False

    def add(self, more: "Amount") -> None:
        self.input_tokens += more.input_tokens
        self.output_tokens += more.output_tokens
        self.cached_tokens += more.cached_tokens
        self.unpriced |= more.unpriced
        if more.cost is not None:
            self.cost = round((self.cost or 0) + more.cost, 9)
        if more.estimated:
            self.estimated = round(self.estimated + more.estimated, 9)


class Share(Amount, kw_only=True):
    """`name` is a date or a name. A session also has its `id`."""

    name: str
    id: str | None = None
    removed: bool = False


class Report(Struct):
    """Days are in order. Other groups have the dearest first."""

    since: datetime | None
    timezone: str | None
    total: Amount
    by: dict[By, list[Share]]
    unpriced_models: list[str]


class ShowUsage(Operation[Report]):
    """Show the tokens and dollars that agents have used, removed sessions included; or S alone.

    A cost with ~ is estimated from list prices, and ? stands for tokens of an unknown price.

    Example: roost usage --by project --since 30d
    """

    verb = "usage.show"
    names = ("usage",)
    access = Access.ANYONE
    endless = True
    launches = True  # for the client's time zone

    session: Annotated[str | None, Argument("S", "session")] = None
    by: Annotated[By | None, Option("List all of one grouping, instead of an overview.")] = None
    since: Annotated[
        str | None,
        Option("A duration, a date, `today`, `yesterday` or `all`. By default, 7 days.", "WHEN"),
    ] = None
    project: Annotated[str | None, Option("Only this project's.", "PROJECT", "project")] = None
    timezone: Annotated[str | None, Option("Count days in this time zone.", "ZONE")] = None


class Capped(Struct):
    """`spent` is what counts against the cap: the session's own, and that of those it started."""

    session: Session
    cap: float | None
    spent: Amount


class Cap(Operation[Capped]):
    """Show, set or remove the dollars that a session may spend.

    The cap covers the sessions that its agent starts. On reaching it, the turn is interrupted and
    messages wait. Raise it, and the session goes on.

    Example: roost session cap fix 10
    """

    verb = "session.cap"
    names = ("session cap",)
    access = Access.ANYONE
    mutates = True

    session: Annotated[str, Argument("S", "session")]
    dollars: Annotated[str | float | None, Argument("DOLLARS|off")] = None
