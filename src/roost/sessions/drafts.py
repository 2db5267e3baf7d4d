"""A new session's row, from what was asked for."""

import math
import secrets
from contextlib import suppress

import msgspec

from roost.agents import catalog, choice
from roost.agents.adapter import unsupported
from roost.agents.api import Options
from roost.core import clock
from roost.core.calls import Origin
from roost.core.config import Config, Preset, patience
from roost.core.errors import Code, RoostError
from roost.core.style import dollars
from roost.sessions import api
from roost.sessions.rows import SessionRow


def new(
    settings: Config, request: api.New, origin: Origin, parent: SessionRow | None
) -> SessionRow:
    given, command = request.agent, request.command
    if command and given is not None:
        raise RoostError(Code.INVALID_INPUT, "give -a or a command after --, not both")
    if command:
        agent, words = choice.recognise(settings, command)
        preset = Preset(agent=agent.name, model=agent.settings.model, effort=agent.settings.effort)
    else:
        given = choice.default(settings, origin.variables()) if given is None else given
        (agent, preset), words = choice.resolve(settings, given), 0
        if parent and request.agent is None:  # the configured account is for the owner's sessions
            agent.account = None
    approvals = request.approvals or preset.approvals
    terminal = request.terminal or bool(command) or not agent.profile.command
    if request.size is not None and not terminal:
        raise RoostError(Code.INVALID_INPUT, "--size is for terminals", "Add --terminal.")
    if terminal and approvals not in (None, "ask") and agent.kind not in catalog.HOOKED:
        raise unsupported(
            agent.name, f"--approvals {approvals} in its terminal", "Use its own option."
        )
    deadline = parent.deadline if parent else None
    if request.deadline is not None:
        deadline = patience(request.deadline) or 0
    options = Options(
        model=request.model or preset.model,
        effort=request.effort or preset.effort,
        fast=preset.fast if request.fast is None else request.fast,
        read_only=request.read_only
        or preset.read_only
        or bool(parent and parent.chosen().read_only),
        plan=request.plan or preset.plan,
        schema=request.schema,
        arguments=(*agent.settings.args, *request.arguments),
        command=tuple(command[:words]),
        typed=tuple(command[words:]),
        size=Options().size if request.size is None else api.parse_size(request.size),
    )
    return SessionRow(
        id=secrets.token_hex(6),
        name="",
        folded="",
        agent=agent.name,
        kind=agent.kind,
        account=agent.account_beside(parent.account if parent else None),
        mode="terminal" if terminal else "structured",
        cwd=origin.directory(request.cwd),
        options=msgspec.json.encode(options),
        approvals=approvals or (parent or settings).approvals,
        follows=not approvals and (parent.follows if parent else True),
        peers=request.peers or (parent or settings).peers,
        deadline=deadline,
        cap=_cap(
            request, parse_cap(preset.cap or settings.cap or "off"), parent, agent.kind, terminal
        ),
        parent=parent.id if parent else None,
        created=clock.now(),
        updated=clock.now(),
    )


def _cap(
    request: api.New, usual: float | None, parent: SessionRow | None, kind: str, terminal: bool
) -> float | None:
    """A parent's cap covers the new session anyway. Its own still holds once the parent is gone."""
    usual = (parent and parent.cap) or usual
    if request.cap is None:
        return None if kind == catalog.PROGRAM else usual
    if (cap := parse_cap(request.cap)) and terminal:
        raise no_cap_in_terminal()
    if parent and usual and (cap or math.inf) > usual:
        why = f"an agent cannot start a session that may spend more than {dollars(usual)}"
        raise RoostError(Code.FORBIDDEN, why, "Ask the person you work for.")
    return cap


def parse_cap(given: str | float) -> float | None:
    if (word := str(given).strip().lower()) == "off":
        return None
    with suppress(ValueError):
        if 0 < (cap := float(word.removeprefix("$"))) < math.inf:
            return cap
    hint = "Give dollars above 0, such as 2.50, or off. A shell takes $5 for a variable."
    raise RoostError(Code.INVALID_INPUT, f"a cap cannot be {given!r}", hint)


def no_cap_in_terminal() -> RoostError:
    why = "a cap cannot be enforced in a terminal, where Roost does not control the turns"
    return RoostError(Code.INVALID_INPUT, why, "Use a structured session.")


def copy(source: SessionRow, parent: str | None) -> SessionRow:
    if source.is_program:
        raise unsupported(source.agent, "fork", "Start another with `roost new`.")
    if not (conversation := source.conversation or source.fork_of):
        raise RoostError(
            Code.CONFLICT,
            f"{source.name} has saved no turn yet, so there is nothing to fork",
            "Wait for its first turn, or start another with `roost new`.",
        )
    return SessionRow(
        id=secrets.token_hex(6),
        name=f"{source.name}-fork",
        folded="",
        agent=source.agent,
        kind=source.kind,
        mode=source.mode,
        cwd=source.cwd,
        options=source.options,
        approvals=source.approvals,
        follows=source.follows,
        peers=source.peers,
        deadline=source.deadline,
        account=source.account,
        cap=source.cap,
        parent=parent,
        created=clock.now(),
        updated=clock.now(),
        fork_of=conversation,
        source=source.id,
        handover=source.handover,  # a slash command saves a conversation that has yet to be told
        carried=source.carried,
        clean_exit=source.clean_exit,
    )
