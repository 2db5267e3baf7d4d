"""A run's trace, and the profiles that go into it."""

from typing import Annotated

from msgspec import Struct

from roost.core.operations import Access, Command, Operation, Option
from roost.runs.api.operations import RunName


class Trace(Command):
    """Write a run's timeline as a trace, to open at ui.perfetto.dev. Starts no daemon.

    It has the flow's steps, each agent's turns and tool calls, the handovers and the cost, and
    whatever `roost run --profile` recorded.

    Example: roost runs trace review-1 -o review.json
    """

    names = ("runs trace",)

    run: RunName
    output: Annotated[
        str | None,
        Option("Instead of NAME.trace.json; - is stdout.", "FILE", "output", ("-o", "--output")),
    ] = None


class Bar(Struct, array_like=True):
    """A step, or several that began too close together to tell apart. `about` is the first's."""

    began: float
    ended: float | None
    about: str
    steps: int
    failed: bool


class Lanes(Struct):
    """By role and branch. `omitted` counts the lanes that were left out, which ended earliest."""

    began: float
    until: float
    lanes: dict[str, list[Bar]]
    omitted: int


class ShowLanes(Operation[Lanes]):
    """Say when a run took its steps, in a reply whose size does not grow with their number."""

    verb = "run.lanes"
    access = Access.ANYONE

    run: str


class Span(Struct, array_like=True):
    """A line of a profile: a call in a thread, or a process under a session or the flow.

    Each execution writes files of its own, named `KIND-*.jsonl`. A later line replaces one with the
    same `id`. A `parent` has a lower one. A span that never `ended` lasted until the file was last
    touched.
    """

    id: int
    owner: str
    name: str
    parent: int | None
    began: float
    ended: float | None = None
    facts: dict[str, str | float] = {}
