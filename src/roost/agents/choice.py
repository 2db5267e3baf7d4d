"""From what the user typed after -a to a program on their PATH."""

import os
import re
import shutil
from collections.abc import Mapping

from msgspec import Struct, structs

from roost.agents.catalog import BUILT_IN, PLAIN_ACP, Profile, profile
from roost.core.config import AgentConfig, Config
from roost.core.errors import Code, RoostError

# Only these are split off a model's name, since names such as `llama3:8b` hold colons too.
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_SPEC = re.compile(rf"([^@/]+)(?:@([^/]+))?(?:/(.*?)(?::({'|'.join(EFFORTS)}))?)?")

# An agent that finds these believes that it runs inside another, and refuses or behaves otherwise.
NESTING_MARKERS = (
    *("CLAUDECODE", "CLAUDE_CODE_ENTRYPOINT", "CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_SSE_PORT"),
    *("CODEX_THREAD_ID", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED"),
    *("OPENCODE", "OPENCODE_PID", "GEMINI_CLI", "QWEN_CODE"),
)


class Spec(Struct):
    name: str
    model: str | None = None
    effort: str | None = None


class Agent(Struct):
    """A built-in profile with the user's settings laid over it."""

    name: str
    kind: str
    profile: Profile
    settings: AgentConfig

    def environment(self, client: Mapping[str, str]) -> dict[str, str]:
        kept = {name: value for name, value in client.items() if name not in NESTING_MARKERS}
        return kept | self.settings.env

    def locate(self, client: Mapping[str, str]) -> list[str]:
        """The command, with its program found on the client's PATH rather than the daemon's."""
        program, *arguments = self.profile.command
        path = self.environment(client).get("PATH", os.defpath)
        if found := shutil.which(os.path.expanduser(program), path=path):
            return [os.path.abspath(found), *arguments]
        fix = f"Install it with `{self.profile.install}`, or set" if self.profile.install else "Set"
        raise RoostError(
            Code.NOT_FOUND,
            f"{program} is not an executable file"
            if os.sep in program
            else f"{program} is not on your PATH ({path})",
            f"{fix} agents.{self.name}.command in config.toml.",
        )


def parse(text: str) -> Spec:
    if not (match := _SPEC.fullmatch(text)):
        raise RoostError(
            Code.INVALID_INPUT, f"{text!r} names no agent", "Write NAME[/MODEL[:EFFORT]]."
        )
    name, account, model, effort = match.groups()
    if account:
        raise RoostError(
            Code.NOT_FOUND, f"there is no account {account}", f"Write {name} to use your own login."
        )
    return Spec(name, model or None, effort)


def names(config: Config) -> list[str]:
    return list(BUILT_IN | config.agents)


def named(config: Config, name: str) -> Agent:
    settings = config.agents.get(name, AgentConfig())
    if name not in names(config):
        raise RoostError(
            Code.NOT_FOUND,
            f"there is no agent named {name}",
            f"Choose one of {', '.join(names(config))}, or add [agents.{name}] to config.toml.",
        )
    # A known agent must be treated as such under any name: opencode as plain ACP would never ask.
    program = os.path.basename("".join(settings.argv()[:1]))
    known = [one for one in (name, program) if one in BUILT_IN]
    kind = settings.like or (known[0] if known else PLAIN_ACP)
    base = profile(kind)
    if not (command := settings.argv() or base.command):
        raise RoostError(
            Code.INVALID_INPUT,
            f"[agents.{name}] in config.toml has no command",
            f"Run `roost config set agents.{name}.command 'PROGRAM ARGUMENTS'`.",
        )
    return Agent(name, kind, structs.replace(base, command=command), settings)


def default(config: Config, client: Mapping[str, str]) -> Spec:
    """The configured agent, or else the first real one that is installed."""
    if config.agent:
        return parse(config.agent)
    for name in names(config):
        try:
            named(config, name).locate(client)
        except RoostError:
            continue
        if name != "demo":
            return Spec(name)
    raise RoostError(
        Code.NOT_FOUND,
        f"no coding agent is on your PATH ({client.get('PATH', os.defpath)})",
        f"Install one, such as with `{BUILT_IN['claude'].install}`, or try Roost with `-a demo`.",
    )
