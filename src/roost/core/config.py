"""config.toml. It is read when a command needs it, so an edit counts at once."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

import msgspec
from msgspec import Struct

from roost.core import durations, zones
from roost.core.errors import Code, RoostError
from roost.core.hours import Hours
from roost.core.hours import parse as parse_hours
from roost.core.profiles import ScreenState, TerminalProfile

if TYPE_CHECKING:
    from tomlkit import TOMLDocument

Approvals = Literal["ask", "edits", "limited", "all"]
PeerPolicy = Literal["off", "inspect", "coordinate"]  # from the strictest to the laxest
Count = Annotated[int, msgspec.Meta(ge=0)]
Dollars = Annotated[float, msgspec.Meta(gt=0)] | Literal["off"]
Like = Literal["acp", "claude", "codex", "opencode", "gemini", "qwen"]

_SITE = r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?/?"
# What the parsers say, in a user's words.
_PLAINER = {
    "Object contains unknown field": "no such setting:",
    "Invalid enum value": "cannot be",
    "approvals`": f"approvals`, which is one of {', '.join(get_args(Approvals))}",
    "peers`": f"peers`, which is one of {', '.join(get_args(PeerPolicy))}",
    ".like`": f".like`, which is one of {', '.join(get_args(Like))}",
    ".state`": f".state`, which is one of {', '.join(get_args(ScreenState))}",
    "`$.": "`",
    "Object missing required field": "missing:",
    "character: '\\x00'": "end of file",
    "character: '\\xa0'": "no-break space, which looks like a plain one,",
    "Empty key": "something that is not TOML, such as a Markdown fence,",
}


class AgentConfig(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """`[agents.NAME]`: a new agent, or changes to a built-in one."""

    command: str | list[str] = []
    like: Like | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    model: str | None = None
    effort: str | None = None
    terminal: TerminalProfile | None = None

    def __post_init__(self) -> None:
        self.argv()

    def argv(self) -> list[str]:
        return shlex.split(self.command) if isinstance(self.command, str) else self.command


class Preset(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """`[presets.NAME]`: an agent with its options, under one name."""

    agent: str
    model: str | None = None
    effort: str | None = None
    fast: bool | None = None
    read_only: bool = False
    plan: bool = False
    approvals: Approvals | None = None
    cap: Dollars | None = None


class ProjectConfig(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """A project's own .roost/config.toml, or the user's `[projects.NAME]`, which overrules it."""

    setup: str | None = None
    check: str | None = None
    base: str | None = None
    worktree: bool | None = None
    squash: bool | None = None


class NotifyConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    """`[notify]`. The targets are elsewhere, since their URLs hold secrets."""

    hours: str = "always"
    debounce: str = "30s"

    def __post_init__(self) -> None:
        with _checking("hours"):
            self.stretch()
        with _checking("debounce"):
            durations.parse(self.debounce)

    def stretch(self) -> Hours | None:
        return None if self.hours == "always" else parse_hours(self.hours)


class Budget(Struct, kw_only=True, forbid_unknown_fields=True):
    """How many answers may be given for a person: since their last message, and of late."""

    in_a_row: Count = 3
    per_hour: Count = 10
    per_day: Count = 40


class LateBudget(Budget, kw_only=True):
    """`[limited.after_hours]`: the budget outside notification hours."""

    in_a_row: Count = 6
    per_hour: Count = 20
    per_day: Count = 80
    enabled: bool = False


class LimitedConfig(Budget, kw_only=True):
    after_hours: LateBudget = msgspec.field(default_factory=LateBudget)


class ConsentConfig(Struct, kw_only=True, forbid_unknown_fields=True):
    """`[consent]`: an OpenAI-compatible endpoint. `key_variable` names where its key is."""

    url: str | None = None
    model: str | None = None
    key_variable: str | None = None

    def __post_init__(self) -> None:
        if self.url is not None and not self.url.startswith(("https://", "http://")):
            raise ValueError("url has to begin with https:// or http://")
        if self.url and not self.model:
            raise ValueError("set consent.model before consent.url")
        if self.key_variable is not None and not self.key_variable.isidentifier():
            raise ValueError("key_variable is the name of a variable, and not the key itself")


class Config(Struct, kw_only=True, forbid_unknown_fields=True):
    agent: str | None = None
    approvals: Approvals = "ask"
    peers: PeerPolicy = "inspect"
    deadline: str = "never"
    cap: Dollars | None = None
    agents: dict[str, AgentConfig] = {}
    presets: dict[str, Preset] = {}
    fold_chats_after: Annotated[float, msgspec.Meta(ge=0)] = 60  # seconds
    park_after: str = "15m"
    timezone: str | None = None
    worktree: bool = False
    checkpoints: bool = True
    web_url: str | None = None
    projects: dict[str, ProjectConfig] = {}
    limited: LimitedConfig = msgspec.field(default_factory=LimitedConfig)
    consent: ConsentConfig = msgspec.field(default_factory=ConsentConfig)
    notify: NotifyConfig = msgspec.field(default_factory=NotifyConfig)

    def __post_init__(self) -> None:
        for name in self.presets:
            if name in (*self.agents, *get_args(Like), "demo") or set(name) & set("@/"):
                raise ValueError(f"presets.{name} needs a name that no agent has, without @ or /")
        try:
            self.patience()
        except RoostError as error:
            raise ValueError(f'park_after: {error.message}, such as "15m", or "never"') from None
        with _checking("deadline"):
            self.item_patience()
        if self.timezone is not None:
            with _checking("timezone"):
                zones.zone(self.timezone)
        if self.web_url is not None and not re.fullmatch(_SITE, self.web_url, re.ASCII):
            raise ValueError("web_url is an address with no path, such as https://box.example.net")

    def after_hours(self, at: float) -> bool:
        """Whether notification hours are set, and this time is outside them."""
        hours = self.notify.stretch()
        return hours is not None and not hours.contain(at, zones.zone(self.timezone))

    def item_patience(self) -> float | None:
        """The seconds for which an item may wait before it is denied."""
        return patience(self.deadline)

    def patience(self) -> float | None:
        """The seconds for which an agent may be idle before it is parked."""
        return None if self.park_after == "never" else durations.parse(self.park_after)


def patience(deadline: str) -> float | None:
    if deadline == "never":
        return None
    if not (seconds := durations.parse(deadline)):
        why = "a deadline of no time would deny everything; write `never` for none"
        raise RoostError(Code.INVALID_INPUT, why)
    return seconds


@contextmanager
def _checking(key: str) -> Iterator[None]:
    """msgspec reports a ValueError as a mistake in the file."""
    try:
        yield
    except RoostError as error:
        raise ValueError(f"{key}: {error.message}. {error.recover.rstrip('.')}") from None


def load(path: str) -> Config:
    return check(path, _parsed(path)) if os.path.exists(path) else Config()


def load_project(path: str) -> ProjectConfig:
    if not os.path.isfile(path):
        return ProjectConfig()
    try:
        return msgspec.convert(_parsed(path), ProjectConfig)
    except msgspec.ValidationError as error:
        raise RoostError(Code.INVALID_INPUT, _broken(path, error).message) from error
    except RoostError as error:  # whose advice is for the user's own file
        raise RoostError(error.code, error.message) from error


def _parsed(path: str) -> dict[str, Any]:
    """tomlkit is slow to load, and needed only to edit a file or to say what is wrong with it."""
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError):
        return read(path).unwrap()


def read(path: str) -> "TOMLDocument":
    """The file with its comments and layout, or an empty document."""
    import tomlkit

    try:
        return tomlkit.parse(Path(path).read_text("utf-8-sig") if os.path.exists(path) else "")
    except (OSError, UnicodeDecodeError, tomlkit.exceptions.TOMLKitError) as error:
        raise _broken(path, error) from error


def check(path: str, settings: dict[str, Any]) -> Config:
    where = ""
    try:
        for group in ("agents", "presets"):
            tables = settings.get(group)
            for name, table in tables.items() if isinstance(tables, dict) else ():
                where = f".{name}"  # msgspec leaves keys out of its messages
                msgspec.convert({group: {name: table}}, Config)
        return msgspec.convert(settings, Config)
    except msgspec.ValidationError as error:
        raise _broken(path, str(error).replace("[...]", where, 1)) from error


def _broken(path: str, error: object) -> RoostError:
    why = str(error)
    for theirs, ours in _PLAINER.items():
        why = why.replace(theirs, ours)
    return RoostError(Code.INVALID_INPUT, f"{path}: {why}", "Mend it with `roost config edit`.")
