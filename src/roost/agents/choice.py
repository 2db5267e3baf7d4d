"""From what the user typed after -a to a program on their PATH."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence

from msgspec import Struct, structs

from roost.agents import accounts
from roost.agents.api import Mode
from roost.agents.catalog import BUILT_IN, PLAIN_ACP, PROGRAM, Profile, profile
from roost.core.config import AgentConfig, Config, Preset
from roost.core.errors import Code, RoostError
from roost.core.profiles import TerminalProfile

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
    account: str | None = None


class Agent(Struct):
    """A built-in profile with the user's settings laid over it."""

    name: str
    kind: str
    profile: Profile
    settings: AgentConfig
    account: str | None = None  # as it was typed after @

    def account_beside(self, other: str | None) -> str | None:
        """The one that was named, or else `other`. An agent without accounts only passes it on."""
        return other if self.account is None else accounts.stored(self.account)

    def terminal(self) -> TerminalProfile:
        """With no command of its own, that is the configured one without the protocol's words."""
        from roost.agents.terminal import profiles

        found = profiles.profile(self.kind, own := self.settings.terminal)
        if self.kind in BUILT_IN and found.command and not (own and own.command):
            protocol = BUILT_IN[self.kind].command[1:]
            given = [word for word in self.settings.argv() if word not in protocol]
            found.command = given or found.command
        return found

    def command(self, mode: Mode | None = None) -> list[str]:
        """With no `mode`, the structured command if it has one."""
        if mode == "terminal" or not (mode or self.profile.command):
            command, key = self.terminal().argv(), "terminal.command"
        else:
            command, key = self.profile.command, "command"
        if not command:
            raise RoostError(
                Code.INVALID_INPUT,
                f"{self.name} has no command for {mode or 'either'} mode",
                f"Run `roost config set agents.{self.name}.{key} 'PROGRAM ARGUMENTS'`.",
            )
        return command

    def environment(self, client: Mapping[str, str]) -> dict[str, str]:
        kept = {name: value for name, value in client.items() if name not in NESTING_MARKERS}
        return kept | self.settings.env

    def locate(
        self, client: Mapping[str, str], command: Sequence[str] = (), cwd: str = ""
    ) -> list[str]:
        """The command, with its program found on the client's PATH rather than the daemon's."""
        program, *arguments = command or self.command()
        path = self.environment(client).get("PATH", os.defpath)
        wanted = os.path.join(cwd, os.path.expanduser(program)) if os.sep in program else program
        searched = os.pathsep.join(os.path.join(cwd, one) for one in path.split(os.pathsep))
        if found := shutil.which(wanted, path=searched):
            return [os.path.abspath(found), *arguments]
        fix = f"Install it with `{self.profile.install}`, or set" if self.profile.install else "Set"
        raise RoostError(
            Code.NOT_FOUND,
            f"{program} is not an executable file"
            if os.sep in program
            else f"{program} is not on your PATH ({path})",
            "For a shell's command line, write `-- sh -c 'COMMAND LINE'`."
            if self.kind == PROGRAM
            else f"{fix} agents.{self.name}.command in config.toml.",
        )


def parse(text: str) -> Spec:
    if not (match := _SPEC.fullmatch(text)):
        raise RoostError(
            Code.INVALID_INPUT, f"{text!r} names no agent", "Write NAME[@ACCOUNT][/MODEL[:EFFORT]]."
        )
    name, account, model, effort = match.groups()
    return Spec(name, model or None, effort, account)


def resolve(config: Config, text: str) -> tuple[Agent, Preset]:
    """An AGENT as users write it, with all that it, its preset and its settings say."""
    spec = parse(text)
    preset = config.presets.get(spec.name) or Preset(agent=spec.name)
    inner = parse(preset.agent)
    if inner.name in config.presets:
        why = f"presets.{spec.name}.agent names the preset {inner.name}, and not an agent"
        raise RoostError(Code.INVALID_INPUT, why, "Mend it with `roost config edit`.")
    agent = named(config, inner.name)
    if account := spec.account or inner.account:
        accounts.require_support(agent.name, agent.kind)
        agent.account = account
    model = spec.model or preset.model or inner.model or agent.settings.model
    effort = spec.effort or preset.effort or inner.effort or agent.settings.effort
    return agent, structs.replace(preset, model=model, effort=effort)


def names(config: Config) -> list[str]:
    return list(BUILT_IN | config.agents)


def named(config: Config, name: str) -> Agent:
    settings = config.agents.get(name, AgentConfig())
    if name not in names(config):
        raise RoostError(
            Code.NOT_FOUND,
            f"there is no agent named {name}",
            f"Choose one of {', '.join([*names(config), *config.presets])}, "
            f"or add [agents.{name}] to config.toml.",
        )
    # A known agent must be treated as such under any name: opencode as plain ACP would never ask.
    command = settings.argv() or (settings.terminal.argv() if settings.terminal else [])
    known = [one for one in (name, os.path.basename("".join(command[:1]))) if one in BUILT_IN]
    kind = settings.like or (known[0] if known else PLAIN_ACP)
    base = profile(kind)
    return Agent(
        name, kind, structs.replace(base, command=settings.argv() or base.command), settings
    )


def program(name: str) -> Agent:
    return Agent(name, PROGRAM, profile(PROGRAM), AgentConfig())


def recognise(config: Config, typed: Sequence[str]) -> tuple[Agent, int]:
    """The agent that a command line starts, and how many of its words are that agent's command."""
    words = [os.path.basename(typed[0]), *typed[1:]]
    found = []
    for agent in (named(config, name) for name in names(config)):
        if command := agent.terminal().argv():
            if [os.path.basename(command[0]), *command[1:]] == words[: len(command)]:
                found.append((agent, len(command)))
            elif agent.name == words[0] and agent.name in BUILT_IN:
                found.append((agent, 1))
    return max(found, key=lambda both: both[1], default=(program(words[0]), len(words)))


def default(config: Config, client: Mapping[str, str]) -> str:
    """The configured agent, or else the first real one that is installed."""
    if config.agent:
        return config.agent
    for name in names(config):
        try:
            named(config, name).locate(client)
        except RoostError:
            continue
        if name != "demo":
            return name
    raise RoostError(
        Code.NOT_FOUND,
        f"no coding agent is on your PATH ({client.get('PATH', os.defpath)})",
        f"Install one, such as with `{BUILT_IN['claude'].install}`, or try Roost with `-a demo`.",
    )
