"""Which agent fills which role, and the session that it does so in. All of this reads the disk."""

import re

import msgspec
from msgspec.structs import replace

from roost.agents import choice
from roost.core import config
from roost.core.calls import Origin
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.runs import shapes
from roost.runs.protocol import Role, Turn
from roost.runs.rows import RunRow, Terms
from roost.sessions import api, drafts, launches
from roost.sessions.rows import SessionRow

REPORT_COST = ("claude", "opencode")
NAME_MODEL = ("codex", "gemini", "qwen")
NAME_LENGTH = 32
_NO_ROLES = "Leave out -a, or annotate its `agents` with a NamedTuple of roles."
_NAMED = re.compile(r"(\w+)=(.*)", re.S)


def assign(
    flow: str, roles: list[Role], given: list[str], earlier: dict[str, str], default: str | None
) -> dict[str, str]:
    """Agents without a role fill the others in order, and a single one fills them all. Pure."""
    names = [role.name for role in roles if not role.person]
    named: dict[str, str] = {}
    for role, agent in (found.groups() for one in given if (found := _NAMED.fullmatch(one))):
        if any(one.person and one.name == role for one in roles):
            raise _refusal(f"{role} is you, so it takes no agent", names)
        if role not in names or role in named:
            why = f"{role} is given two agents" if role in named else f"{flow} has no role {role}"
            raise _refusal(why, names)
        named[role] = agent
    bare = [one for one in given if not _NAMED.fullmatch(one)]
    left = [name for name in names if name not in named]
    if len(bare) > len(left):
        raise _refusal(f"{flow} has no role left for {bare[len(left)]}", names)
    cast = earlier | dict(zip(left, bare * len(left) if len(bare) == 1 else bare, strict=False))
    cast |= named
    if default and len(names) == 1:
        cast.setdefault(names[0], default)
    if missing := [name for name in names if name not in cast]:
        raise _refusal(f"{flow} needs an agent for {' and '.join(missing)}", names)
    return {name: cast[name] for name in names}


def grouped(roles: list[Role], terms: Terms, default: str | None) -> tuple[list[Role], Terms]:
    """Spell out a role that is a list. Pure.

    It takes every agent that has no other role, and gives each a role that is named after it. The
    first of them also fills any role that is left.
    """
    if not (many := next((role for role in roles if role.many), None)):
        return roles, replace(terms, group=[])
    roles = [role for role in roles if role is not many]
    given = [one.removeprefix(f"{many.name}=") for one in terms.given]
    listed = [one for one in given if not _NAMED.fullmatch(one)]
    agents, group = dict(terms.agents), terms.group
    named = [one for one in given if _NAMED.fullmatch(one)]
    if listed or not group:
        if not (listed := listed or [*filter(None, [default])]):
            raise _refusal(f"no agent is given for {many.name}", [many.name])
        own: dict[str, str] = {}
        for agent in dict.fromkeys(listed):
            name = "_".join(re.findall(r"\w+", agent.casefold()))[:NAME_LENGTH] or "agent"
            while name in (*own.values(), *(role.name for role in roles)):
                name += "_"
            own[agent], agents[name] = name, agent
        group = [own[agent] for agent in listed]
    agents = {role.name: agents[group[0]] for role in roles} | agents
    members = [Role(name, read_only=many.read_only) for name in dict.fromkeys(group)]
    for name in (one.partition("=")[0] for one in named):
        if name not in (role.name for role in members + roles):
            others = [role.name for role in roles if not role.person]
            raise _refusal(f"there is no role {name}", [many.name, *others])
    return members + roles, replace(terms, given=named, agents=agents, group=group)


def _refusal(why: str, names: list[str]) -> RoostError:
    wanted = " ".join(f"-a {name}=AGENT" for name in names)
    return RoostError(Code.INVALID_INPUT, why, f"Give {wanted}." if names else _NO_ROLES)


def cast(home: Home, run: RunRow, origin: Origin) -> tuple[Terms, list[str]]:
    """Each role's agent, and the models that a price is needed for. Raises if one cannot start."""
    settings = config.load(home.config)
    try:
        default = choice.default(settings, origin.variables())
    except RoostError:
        default = None
    roles, terms = grouped(run.declared(), run.agreed(), default)
    chosen, models = assign(run.flow, roles, terms.given, terms.agents, default), []
    for role in (role for role in roles if not role.person):
        request = api.New(agent=chosen[role.name], cwd=run.workspace, read_only=role.read_only)
        try:
            row = drafts.new(settings, request, origin, None)
            launches.plan(home, settings, row, origin)
        except RoostError as error:
            raise RoostError(error.code, f"{role.name}: {error.message}", error.recover) from None
        # Some name their model only once they run. Others may never report a token at all.
        if row.kind not in REPORT_COST and (row.model_name or row.kind not in NAME_MODEL):
            models.append(row.model_name or row.agent)
    return replace(terms, given=[], agents=chosen), models


def draft(home: Home, run: RunRow, turn: Turn, origin: Origin) -> SessionRow:
    """The session of a conversation that is about to begin."""
    if not (agent := run.agreed().agents.get(turn.role)):
        raise RoostError(Code.INVALID_INPUT, f"{run.flow} has no role {turn.role}")
    request = api.New(agent=agent, cwd=turn.directory or run.workspace, read_only=turn.read_only)
    row = drafts.new(config.load(home.config), request, origin, None)
    if turn.once and (schema := shapes.at_launch(row.kind, turn.schema)):
        row.options = msgspec.json.encode(replace(row.chosen(), schema=schema))
    return row
