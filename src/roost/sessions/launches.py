"""Working out what to start for a session. This reads the disk, so it runs in a thread."""

import secrets
import uuid
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from roost.agents import accounts, catalog, choice
from roost.agents.adapter import Launch, Step, ToolServer, begin
from roost.agents.api import Mode, shim
from roost.agents.terminal import arguments
from roost.core import config
from roost.core.calls import Origin
from roost.core.config import Config
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.profiles import TerminalProfile
from roost.projects.locating import Location, locate, require_directory
from roost.sessions import remains, resuming, rules
from roost.sessions.keepers import Child, Place
from roost.sessions.rows import SessionRow

# Set in an agent's environment: one tells the daemon who calls, the other marks what to sweep.
SESSION = "ROOST_SESSION"
GENERATION = "ROOST_GENERATION"
SSH_AGENT = "SSH_AUTH_SOCK"

# The program's terminal is the keeper, whichever one the session was started from.
TERMINAL = {"TERM": "xterm-256color", "COLORTERM": "truecolor"}
OTHER_TERMINALS = (
    *(
        "COLUMNS=",
        "LINES=",
        "TERMCAP=",
        "TERM_",
        "TMUX=",
        "TMUX_PANE=",
        "STY=",
        "WINDOW=",
        "ZELLIJ",
    ),
    *("KITTY_", "GHOSTTY_", "WEZTERM_", "ITERM_", "LC_TERMINAL", "VTE_VERSION=", "SSH_TTY="),
)

# How the variables begin that an agent itself may sign in with, though a service uses them too.
OWN_KEYS = {
    "claude": ("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_"),
    "codex": ("OPENAI_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "qwen": ("OPENAI_API_KEY", "DASHSCOPE_API_KEY"),
    "opencode": ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"),
}


class Plan(Struct):
    generation: str
    child: Child
    first: Step
    columns: dict[str, object] = {}  # of the session, which hold from this launch on
    terminal: dict[str, Any] | None = None
    ssh_agent: str | None = None
    origin: Origin | None = None
    location: Location | None = None


class Successor(Struct):
    """What a switch of modes launches, once the generation before it has ended."""

    mode: Mode
    origin: Origin


def launch(session: SessionRow, profile: TerminalProfile | None = None) -> Launch:
    profile = profile or msgspec.json.decode(session.terminal, type=TerminalProfile)
    options, conversation = session.chosen(), session.conversation or session.fork_of
    first = session.generation == 0 and not conversation
    typed = options.typed if first else arguments.kept(options.typed, profile.keep)
    return Launch(
        agent=session.kind if session.kind in catalog.BUILT_IN else session.agent,
        cwd=session.cwd,
        options=replace(options, arguments=(*options.arguments, *typed)),
        conversation=conversation,
        fork=session.conversation is None and session.fork_of is not None,
        fresh_id=str(uuid.uuid4()),
        carried=msgspec.json.decode(session.carried),
        clean_exit=bool(session.clean_exit),
        terminal=profile,
    )


def agent_of(settings: Config, session: SessionRow) -> choice.Agent:
    if session.is_program:
        return choice.program(session.agent)
    agent = choice.named(settings, session.agent)
    if agent.kind != session.kind:
        raise RoostError(
            Code.CONFLICT,
            f"{session.name} began on an agent like {session.kind}, "
            f"but config.toml now makes {agent.name} like {agent.kind}",
        )
    return agent


def plan(home: Home, settings: Config, session: SessionRow, origin: Origin) -> Plan:
    """Raises, naming the cause, when the session's agent could not start."""
    require_directory(session.cwd)
    agent, client, on_terminal = (
        agent_of(settings, session),
        origin.variables(),
        session.mode == "terminal",
    )
    place = Place(home, generation := secrets.token_hex(8))
    given = (
        client
        if session.is_program and not session.parent
        else less_tokens(home, session.kind, client)
    )
    environment = agent.environment(_for_terminal(given) if on_terminal else given)
    environment = accounts.environment(home, session.kind, session.account, environment)
    if session.moved_from and (conversation := session.conversation or session.fork_of):
        files = accounts.files(session.kind, environment, session.cwd)
        accounts.carry(session.kind, conversation, Path(session.moved_from), files)
    environment = marked(environment, home, session, generation)
    if on_terminal and not session.is_program:
        environment["ROOST_HOOK"] = place.hook
    if ssh_agent := environment.get(SSH_AGENT):
        environment[SSH_AGENT] = place.ssh_agent
    needed = on_terminal or session.conversation or session.fork_of
    profile = agent.terminal() if needed else TerminalProfile()
    adapter, wanted = catalog.adapter(session.kind, session.mode), launch(session, profile)
    location = locate(session.cwd)
    if session.kind in catalog.TAKES_DENIALS:
        wanted.denied = rules.denied(home, session, location)
    if not session.hidden and catalog.takes_tools(session.kind):
        program, *words = shim(home.socket)
        # Some agents strip their servers' environment, and these say whose the server is.
        wanted.tools = ToolServer(program, words, {SESSION: session.id, GENERATION: generation})
    command = wanted.options.command or agent.command(session.mode)
    process = adapter.process(wanted, agent.locate(client, command, session.cwd), environment)
    environment |= process.environment
    resuming.require_transcript(session, profile.transcript, environment)
    columns: dict[str, object] = {
        "mode": session.mode,
        "moved_from": None,
        "checkpoints": settings.checkpoints and not (session.hidden or session.chosen().read_only),
        "settings": resuming.digests(session, agent.settings),
        "terminal": msgspec.json.encode(replace(profile, rules=[])) if on_terminal else b"{}",
    }
    child = Child(process.argv, session.cwd, environment, origin.umask)
    terminal = _terminal(home, session, profile) if on_terminal else None
    first = begin(adapter, wanted)
    return Plan(generation, child, first, columns, terminal, ssh_agent, origin, location)


def replan(
    home: Home, session: SessionRow, origin: Origin, rivals: tuple[str, ...], changed: bool = False
) -> Plan:
    """For a session that may have run before. `changed` accepts other settings than it had."""
    resuming.require_no_other_process(session, rivals)
    made = plan(home, config.load(home.config), session, origin)
    if session.conversation and session.kind in catalog.BOTH_MODES:
        from roost.agents import holders

        files = accounts.files(session.kind, made.child.environment, session.cwd)
        holders.require_free(session.kind, files, session.conversation, session.id)
    if not changed:
        resuming.require_same_settings(session, made.columns["settings"])
    return made


def marked(
    environment: dict[str, str], home: Home, session: SessionRow, generation: str
) -> dict[str, str]:
    """With what tells a generation's processes where they are, and the daemon whose they are."""
    own = environment | {"PWD": session.cwd, SESSION: session.id, GENERATION: generation}
    own.pop("ROOST_HOOK", None)  # it would report to the session that this was started from
    return own | ({"ROOST_HOME": home.root} if home.root else {})


def successor(home: Home, session: SessionRow, ended: Place) -> Plan:
    try:
        wanted = msgspec.json.decode(ended.successor.read_bytes(), type=Successor)
    except (OSError, msgspec.DecodeError):
        raise RoostError(Code.FAILED, "the environment to start it in is gone") from None
    clean_exit = ended.exit().clean if session.ready else session.clean_exit
    moved = replace(session, mode=wanted.mode, clean_exit=clean_exit)
    return plan(home, config.load(home.config), moved, wanted.origin)


def _terminal(home: Home, session: SessionRow, profile: TerminalProfile) -> dict[str, Any]:
    cols, rows = session.chosen().size
    return {
        "cols": cols,
        "rows": rows,
        "rules": msgspec.to_builtins(profile.rules),
        "library": remains.library(),
        "directory": remains.directory(home, session.id, session.generation + 1),
    }


def less_tokens(home: Home, kind: str, client: dict[str, str]) -> dict[str, str]:
    """An agent reaches services through the gateway, which alone has their tokens."""
    from roost.services import file

    own = OWN_KEYS.get(kind, ()) + accounts.OUTRANKING.get(kind, ())
    tokens = {name for name in file.secret_variables(file.load(home)) if not name.startswith(own)}
    return {name: value for name, value in client.items() if name not in tokens}


def _for_terminal(client: dict[str, str]) -> dict[str, str]:
    own = {
        name: value for name, value in client.items() if not f"{name}=".startswith(OTHER_TERMINALS)
    }
    return own | TERMINAL
