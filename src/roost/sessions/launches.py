"""Working out what to start for a session. This reads the disk, so it runs in a thread."""

import os
import secrets
import uuid

import msgspec
from msgspec import Struct

from roost.agents import catalog, choice
from roost.agents.adapter import Launch, Step, begin
from roost.core.calls import Origin
from roost.core.config import Config
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.sessions.rows import SessionRow

# Set in an agent's environment: one tells the daemon who calls, the other marks what to sweep.
SESSION = "ROOST_SESSION"
GENERATION = "ROOST_GENERATION"


class Plan(Struct):
    generation: str
    argv: list[str]
    environment: dict[str, str]
    umask: int
    first: Step


def directory(origin: Origin, given: str | None) -> str:
    """The absolute directory that `given` means to the client."""
    path = given or "."
    if path.partition("/")[0] == "~":
        path = origin.variables().get("HOME", "~") + path[1:]
    if not origin.cwd and not os.path.isabs(path):
        raise RoostError(Code.INVALID_INPUT, "the current directory has been deleted")
    path = os.path.realpath(os.path.join(os.fsdecode(origin.cwd), path))
    if not path.isprintable():
        raise RoostError(Code.INVALID_INPUT, f"the directory {path!a} has a name that is not text")
    return path


def launch(session: SessionRow) -> Launch:
    return Launch(
        agent=session.agent if session.kind == catalog.PLAIN_ACP else session.kind,
        cwd=session.cwd,
        options=session.chosen(),
        conversation=session.conversation or session.fork_of,
        fork=session.conversation is None and session.fork_of is not None,
        fresh_id=str(uuid.uuid4()),
        carried=msgspec.json.decode(session.carried),
        clean_exit=bool(session.clean_exit),
    )


def plan(home: Home, config: Config, session: SessionRow, origin: Origin) -> Plan:
    """Raises, naming the cause, when the session's agent could not start."""
    _require_directory(session.cwd)
    agent = choice.named(config, session.agent)
    if agent.kind != session.kind:
        raise RoostError(
            Code.CONFLICT,
            f"{session.name} began on an agent like {session.kind}, "
            f"but config.toml now makes {agent.name} like {agent.kind}",
        )
    generation, client = secrets.token_hex(8), origin.variables()
    environment = agent.environment(client)
    environment |= {"PWD": session.cwd, SESSION: session.id, GENERATION: generation}
    if home.root:
        environment["ROOST_HOME"] = home.root
    adapter, wanted = catalog.adapter(session.kind), launch(session)
    process = adapter.process(wanted, agent.locate(client), environment)
    environment |= process.environment
    return Plan(generation, process.argv, environment, origin.umask, begin(adapter, wanted))


def _require_directory(path: str) -> None:
    if not os.path.exists(path):
        why = "does not exist"
    elif not os.path.isdir(path):
        why = "is not a directory"
    elif not os.access(path, os.R_OK | os.X_OK):
        why = "is a directory that you may not enter"
    else:
        return
    raise RoostError(Code.INVALID_INPUT, f"{path} {why}", "An agent needs a directory to work in.")
