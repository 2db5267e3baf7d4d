"""A run's trace, and the profiles that go into it."""

from typing import Annotated

from msgspec import Struct

from roost.core.operations import Command, Option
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
