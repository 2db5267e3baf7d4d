"""The forms that start a session and a flow."""

import ast
import re

from msgspec import Struct

from roost.core.errors import RoostError
from roost.projects import api as projects
from roost.runs import api as runs
from roost.sessions import api as sessions
from roost.settings.api import Agents, ListAgents
from roost.ui.actions import Action, Control, Option
from roost.ui.desk import Desk
from roost.ui.places import Link, Place

_APPROVALS = Control(
    "approvals",
    "Approvals",
    "menu",
    (
        Option("", "As in your settings"),
        Option("ask", "Ask me"),
        Option("edits", "Allow edits in its directory"),
        Option("limited", "Allow all, within a budget"),
        Option("all", "Allow all"),
    ),
    rare=True,
)
_RARE = (
    Control("name", "Name", hint="Made from the prompt", rare=True),
    Control("model", "Model", hint="The agent's own choice", rare=True),
    _APPROVALS,
    Control("cap", "Cap", hint="In dollars, or off", rare=True),
    Control("plan", "Begin in plan mode", "switch", rare=True),
    Control("read_only", "Read only", "switch", rare=True),
    Control("terminal", "In the agent's own TUI, on a terminal", "switch", rare=True),
    Control("command", "Command", hint="Run this on a terminal, instead of an agent", rare=True),
)
_BUDGET = (
    Control("budget.cost", "Most cost", hint="In dollars", rare=True),
    Control("budget.duration", "Most time", hint="Such as 1h30m", rare=True),
    Control("budget.output_tokens", "Most tokens", "number", hint="Of output", rare=True),
)
_WORKTREE = "In a worktree, on a branch of its own"
_CONSTRAINED = re.compile(r"Annotated\[(.+?), Field\(.*\)\]")
_HINTS = {
    "int": "A whole number",
    "float": "A number",
    "list[str]": "Separated by commas",
    "str": "",
    "timedelta": "Such as 1h30m",
}


class Start(Struct, frozen=True):
    title: str
    action: Action
    about: str = ""
    warning: str = ""


class Listed(Struct, frozen=True):
    """A flow to choose. One that cannot be used has `trouble`."""

    link: Link
    source: str
    about: str
    trouble: str


class Library(Struct, frozen=True):
    """`where` chooses the project, as the place's query of that name."""

    where: Control
    flows: list[Listed]
    trouble: str = ""


async def session(desk: Desk, place: Place) -> Start:
    site = await desk.call(sessions.Survey(place.query.get("project")))
    agents = await desk.call(ListAgents())
    # A blank is the default agent, which a plain command can stand in for.
    options = tuple(
        Option("" if one.value == agents.default else one.value, one.value, one.about)
        for one in _agents(agents)
    )
    controls = (
        Control("text", "Prompt", "text", hint="What should it do?"),
        await _where(desk, "cwd", site.directory),
        Control("agent", "Agent", "menu", options, default=options[0].value),
        Control("worktree", _WORKTREE, "switch", default=site.worktree),
        *_RARE,
    )
    action = Action("Start", sessions.New(), controls=controls, tone="primary")
    return Start("New session", action, warning=_lack(agents))


async def library(desk: Desk, place: Place) -> Library:
    directory = await _workspace(desk, place)
    where = await _where(desk, "project", directory)
    try:
        found = (await desk.call(runs.ListFlows(directory))).flows
    except RoostError as error:
        return Library(where, [], error.message)
    return Library(
        where,
        [
            Listed(
                Link(one.name, Place("flow", one.name, place.query)),
                one.source + ", untrusted" * one.untrusted,
                one.about.partition("\n")[0],
                one.error,
            )
            for one in found
        ],
    )


async def flow(desk: Desk, place: Place) -> Start:
    directory = await _workspace(desk, place)
    found = (await desk.call(runs.ShowFlow(place.id, directory))).flow
    agents = await desk.call(ListAgents())
    controls = (
        Control("task", "Task", "text", hint="What should the flow do?"),
        *(_role(*role, agents) for role in found.roles.items() if role[1] != "HumanAgent"),
        *map(_param, found.params),
        Control("worktree", _WORKTREE, "switch"),
        *_BUDGET,
        _APPROVALS,
    )
    request = runs.Start(place.id, workspace=directory)
    return Start(
        f"Run {found.name} in {desk.style.path(directory)}",
        Action("Run", request, controls=controls, tone="primary"),
        re.sub(r"(?<=\S)\n(?=\S)", " ", found.about),
        f"It cannot be used: {found.error}" if found.error else _lack(agents),
    )


async def _workspace(desk: Desk, place: Place) -> str:
    return (await desk.call(sessions.Survey(place.query.get("project")))).directory


async def _where(desk: Desk, name: str, directory: str) -> Control:
    known = {one.path: one.name for one in (await desk.call(projects.List())).projects}
    options = tuple(
        Option(desk.style.path(path), about=known.get(path, ""))
        for path in dict.fromkeys([directory, *known])
    )
    return Control(name, "Project", "line", options, default=options[0].value)


def _agents(agents: Agents) -> list[Option]:
    """The default comes first, even if it is missing: starting it says how to install it."""
    usable = (one for one in agents.agents if one.installed or one.name == agents.default)
    ordered = sorted(usable, key=lambda one: (one.name != agents.default, one.name == "demo"))
    return [Option(one.name, about=one.about) for one in ordered]


def _lack(agents: Agents) -> str:
    if agents.default:
        return ""
    way = next((one.install for one in agents.agents if one.install), "roost init")
    return f"No coding agent is installed. Try Roost with demo, or get one: {way}"


def _role(name: str, type: str, agents: Agents) -> Control:
    options, label = tuple(_agents(agents)), name.replace("_", " ").capitalize()
    if type.startswith("list["):
        first = [options[0].value]
        return Control(f"agents.{name}", label, "many", options, required=True, default=first)
    return Control(f"agents.{name}", label, "menu", options, default=options[0].value)


def _param(param: runs.Param) -> Control:
    """A blank leaves it to its default, which is therefore only hinted at."""
    name, label = f"params.{param.name}", param.name.replace("_", " ").capitalize()
    type = _CONSTRAINED.sub(r"\1", param.type).removesuffix(" | None")
    required = param.default is None
    if param.default in ("True", "False"):
        return Control(name, label, "switch", default=param.default == "True")
    usual = (
        ""
        if param.default is None or param.default in ("None", "''")
        else f"by default {_plain(param.default)}"
    )
    hint = ", ".join(filter(None, [_HINTS.get(type, type), usual])) or "Optional" * (not required)
    if choices := _choices(type):
        blank = [] if required else [Option("", usual or "None")]
        return Control(name, label, "menu", (*blank, *map(Option, choices)))
    if type in ("int", "float"):
        return Control(name, label, "number", required=required, hint=hint)
    return Control(name, label, required=required, hint=hint)


def _plain(default: str) -> str:
    try:
        value = ast.literal_eval(default)
    except (ValueError, SyntaxError, TypeError):
        return re.sub(r"^timedelta\((\w+)=(\d+)\)$", r"\2 \1", default)
    return (", ".join(map(str, value)) or "none") if isinstance(value, list | tuple) else str(value)


def _choices(type: str) -> list[str]:
    if type == "bool":
        return ["false", "true"]
    if not (found := re.fullmatch(r"(?:typing\.)?Literal(\[.+\])", type)):
        return []
    try:
        return list(map(str, ast.literal_eval(found[1])))
    except (ValueError, SyntaxError, TypeError):  # its members are names
        return []
