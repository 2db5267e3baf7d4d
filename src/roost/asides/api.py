"""Asking a side question."""

from typing import Annotated

from msgspec import Struct

from roost.core.operations import Argument, Operation, Option


class Answered(Struct):
    """Unless `forked`, a fresh copy of the agent answered, from an excerpt of the session."""

    answer: str
    forked: bool


class Aside(Operation[Answered]):
    """Ask a side question about a session, without disturbing it.

    A read-only fork of its conversation answers, and is then removed. The session may be busy or
    stopped, and never hears of the question. Ctrl-C gives the question up.

    Example: roost aside fix "why did you change the lexer?"
    """

    verb = "session.aside"
    names = ("aside", "session aside")
    mutates = launches = waits = True

    session: Annotated[str, Argument("S", "session")]
    text: Annotated[str, Argument("TEXT", "text")]
    fresh: Annotated[
        bool, Option("Ask a fresh copy of the agent, which reads only the end of the transcript.")
    ] = False
