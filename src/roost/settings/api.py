"""Operations on config.toml. They are the owner's, since it sets policy and may hold secrets."""

from typing import Annotated, Any

from msgspec import Struct

from roost.core.operations import Argument, Operation


class Setting(Struct):
    path: str
    key: str | None
    value: Any = None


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
