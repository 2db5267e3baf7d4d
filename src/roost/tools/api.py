"""What the shim asks of the daemon, and the command that runs a shim."""

from typing import Any

from msgspec import Struct

from roost.core.operations import Access, Command, Operation

Json = dict[str, Any]


class Listed(Struct):
    result: Json  # as MCP has it
    version: str  # changes when a tool comes or goes, and is empty while there is none


class ListTools(Operation[Listed]):
    """The tools that the caller has. With `unless`, it waits for another version than that."""

    verb = "tools.list"
    access = Access.ANYONE
    waits = True

    unless: str | None = None


class Called(Struct):
    result: Json  # as MCP has it


class CallTool(Operation[Called]):
    """Call a tool. Its failure is in the result, for the model to read."""

    verb = "tools.call"
    access = Access.ANYONE
    mutates = launches = waits = True

    name: str
    arguments: Json = {}
    elapsed: float = 0  # seconds since the call was first sent, which count against a wait


class Serve(Command):
    """Serve Roost's tools to any MCP client, on stdin and stdout.

    Give this command to the client, as in `claude mcp add roost -- roost mcp`. What calls through
    it is treated as an agent. Roost's own sessions have these tools already.

    Example: roost mcp
    """

    names = ("mcp",)
