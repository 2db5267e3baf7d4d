"""Operations on config.toml. They are the owner's, since it sets policy and may hold secrets."""

from typing import Annotated, Any

from msgspec import Struct

from roost.core.operations import Argument, Operation


class Setting(Struct):
    path: str
    key: str | None
    value: Any = None


class Agent(Struct):
    """`name` is what -a takes: an agent, a preset, or an agent under an account."""

    name: str
    about: str
    installed: bool
    install: str = ""  # the command that installs it, if that is known


class Agents(Struct):
    """`default` is null when none is configured and no real one is installed."""

    agents: list[Agent]
    default: str | None


class ListAgents(Operation[Agents]):
    """List what -a can name: agents, presets and accounts, and which are on your PATH.

    Example: roost agents
    """

    verb = "agent.list"
    names = ("agents",)
    launches = True


class Get(Operation[Setting]):
    """Print a setting, or all of them with their defaults.

    Example: roost config get approvals
    """

    verb = "config.get"
    names = ("config get",)

    key: Annotated[str | None, Argument("KEY")] = None


class Set(Operation[Setting]):
    """Change a setting. VALUE is a word, or a TOML array or table.

    Example: roost config set agents.goose.command "goose acp"
    """

    verb = "config.set"
    names = ("config set",)
    mutates = True

    key: Annotated[str, Argument("KEY")]
    value: Annotated[str, Argument("VALUE", "text")]


class Unset(Operation[Setting]):
    """Put a setting back to its default.

    Example: roost config unset agent
    """

    verb = "config.unset"
    names = ("config unset",)
    mutates = True

    key: Annotated[str, Argument("KEY")]
