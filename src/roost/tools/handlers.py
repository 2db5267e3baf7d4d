"""The daemon's side of the tools."""

import asyncio

from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.sessions import rows
from roost.tools import api
from roost.tools.offered import Api, Means, Tool, text

# Claude Code would hide the tool behind a search, which costs more than its description.
META = {"anthropic/alwaysLoad": True}
GEMINIS = "wait_for_previous"  # Gemini CLI adds it to every tool, for itself, and then passes it on
API = Api()

Offered = dict[Tool, str]  # with their descriptions


class Tools:
    def __init__(self, means: Means) -> None:
        self._engine, self._means = means.engine, means
        self._known: Offered | None = None  # to everyone
        self._stale = asyncio.Event()
        self._watching = asyncio.Lock()
        means.relay.listeners.append(self._doubt)

    @handles(api.ListTools)
    async def list_tools(self, request: api.ListTools, call: Call) -> api.Listed:
        if request.unless is None:
            self._doubt()  # services.json may have been edited by hand
        while True:
            offered, id = await self._offered(), call.caller.session
            session = rows.get(self._engine.store, id) if id else None
            planning = session if session and session.planning() else None
            listed = _listed(offered | _of_sessions(call), reads=bool(planning))
            if listed.version != request.unless:
                return listed
            await (self._engine.log.changed([planning.id]) if planning else self._change(offered))

    def _doubt(self) -> None:
        self._stale.set()
        self._stale, self._known = asyncio.Event(), None

    async def _offered(self) -> Offered:
        if self._known is not None:
            return self._known
        stale = self._stale
        words = await API.description(self._means)
        offered: Offered = {API: words} if words else {}
        self._known = None if stale.is_set() else offered
        return offered

    async def _change(self, offered: Offered) -> None:
        """Until a tool comes or goes. Hundreds of shims may wait, and only the first is woken."""
        async with self._watching:
            stale = self._stale
            while (await self._offered()).keys() == offered.keys():
                await stale.wait()
                stale = self._stale

    @handles(api.CallTool)
    async def call_tool(self, request: api.CallTool, call: Call) -> api.Called:
        call.finished = True  # what tools say stays out of the store
        tools: dict[str, Tool] = {tool.name: tool for tool in (API, *_of_sessions(call))}
        if not (tool := tools.get(request.name)):
            raise RoostError(Code.NOT_FOUND, f"Roost has no tool {request.name!r}")
        arguments = {name: one for name, one in request.arguments.items() if name != GEMINIS}
        try:
            content = await tool.run(arguments, self._means, call, request.elapsed)
            return api.Called({"content": content})
        except RoostError as error:
            return api.Called({"content": [text(tool.refusal(error))], "isError": True})


def _of_sessions(call: Call) -> Offered:
    """Any other caller would act as the owner. Codex never lists again, so these never change."""
    if not call.caller.session:
        return {}
    from roost.tools.teamwork import TOOLS

    return {tool: tool.description for tool in TOOLS}


def _listed(offered: Offered, reads: bool) -> api.Listed:
    """In plan mode, agents ask about any tool that may write, and Roost's then cannot."""
    hints = {"annotations": {"readOnlyHint": reads}, "_meta": META}
    tools = [
        {"name": tool.name, "description": words, "inputSchema": tool.schema, **hints}
        for tool, words in offered.items()
    ]
    # A mere change of wording is not announced: it would empty every model's prompt cache.
    return api.Listed({"tools": tools}, " ".join(tool.name + "?" * reads for tool in offered))
