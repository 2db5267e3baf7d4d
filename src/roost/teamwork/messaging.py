"""Giving one session another's words, for peers and for work alike."""

import math
import shlex
from collections.abc import Iterator

from roost.agents import accounts, catalog
from roost.approvals import modes
from roost.core import config
from roost.core.errors import Code, RoostError
from roost.core.redaction import Redactor
from roost.core.store import Reader
from roost.core.style import dollars
from roost.sessions import authority, messages, rules
from roost.sessions.api import RELAYED
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow, TurnRow
from roost.teamwork.api import Delivery

MAX_WAITING, MAX_WAITING_BYTES = 64, 1 << 20  # of agents' messages, for one target

# The states are spelled as in the index of open turns, so that it is used.
_WAITING = """SELECT count(*), total(length(CAST(messages.text AS BLOB)))
    FROM turns JOIN messages ON turn = id
    WHERE session = ? AND state IN ('queued', 'sent', 'running', 'unknown') AND state != 'running'
    AND substr(sender, 1, 5) IN ('peer:', 'work:')"""
# What was approved for always. That lasts as long as the agent's process, which it pins.
_ALWAYS = """SELECT summary FROM items JOIN generations USING (session)
    WHERE session = ? AND pinned != '' AND key NOT GLOB 'roost:*'
    AND CAST(answer AS TEXT) ->> 'decision' = 'always'"""
_CAP = f"{authority.LINE} SELECT min(cap) FROM sessions WHERE id IN line"
_DELIVERY: dict[str, Delivery] = {
    "queued": "pending",
    "sent": "pending",
    "unknown": "unknown",
    "rejected": "failed",
    "dropped": "failed",
}


def excess(engine: Engine, sender: SessionRow, target: SessionRow) -> str | None:
    """What the target may do that the sender may not, as in "can write files"."""
    return "; ".join(excesses(engine, sender, target)) or None


def excesses(engine: Engine, sender: SessionRow, target: SessionRow) -> Iterator[str]:
    store, own, other = engine.store, sender.chosen(), target.chosen()
    if own.read_only and not other.read_only:
        yield "can write files"
    if sender.planning() and not (target.planning() or other.read_only):
        yield "is not in plan mode"
    settings = _settings(engine)
    mode, other_mode = modes.mode(sender, settings), modes.mode(target, settings)
    if not authority.may_start(mode, other_mode):
        yield f"has approvals set to {other_mode}"
    if mode != "all":
        allowed = _rules(store, target, "allow") - _rules(store, sender, "allow")
        yield from (f"may run `{command}` unasked" for command in sorted(allowed))
        granted = set(store.run(_ALWAYS, target.id)) - set(store.run(_ALWAYS, sender.id))
        yield from (f"was always allowed “{summary}”" for (summary,) in sorted(granted))
    denied = _rules(store, sender, "deny") - _rules(store, target, "deny")
    yield from (f"is not denied `{command}`" for command in sorted(denied))
    # Roost cannot tell an argument that widens from one that narrows.
    if (arguments := other.arguments + other.typed) != own.arguments + own.typed:
        yield f"runs with other arguments: {Redactor().text(shlex.join(arguments)) or 'none'}"
    if target.kind in accounts.HOMES and target.account != sender.account:
        yield f"uses the account {target.account or accounts.OWN}"
    cap, other_cap = store.value(_CAP, sender.id), store.value(_CAP, target.id)
    if cap and (other_cap or math.inf) > cap:
        yield f"may spend {dollars(other_cap) or 'without a cap'}"


def _settings(engine: Engine) -> config.Config:
    try:
        return config.load(engine.home.config)
    except RoostError:
        return config.Config()  # while it is broken, the sessions that follow it ask a person


def _rules(store: Reader, session: SessionRow, effect: rules.Effect) -> set[str]:
    applying = rules.applying(store, session.project, session.id)
    return {rule.command for rule in applying if rule.effect == effect}


def unfit(session: SessionRow) -> str | None:
    """Why it can never be given an agent's words."""
    if session.is_program or session.is_flow or session.hidden:
        return "is no agent"
    if session.mode == "terminal" and session.kind not in catalog.HOOKED:
        return "is a terminal whose prompts Roost cannot see, so typing there could answer one"
    return None


def deliver(
    engine: Engine, target: SessionRow, text: str, sender: str, steer: bool = False
) -> TurnRow:
    """Queue a message inside the transaction, or raise before changing anything."""
    if why := unfit(target):
        raise RoostError(Code.INVALID_INPUT, f"{target.name} {why}")
    messages.check(target, text, steer)
    if sender.startswith(RELAYED):
        _require_room(engine.store, target, text)
    with engine.conversation(target) as conversation:
        messages.require_certainty(engine.store, target, conversation.turns.open)
        messages.require_room(target, conversation.turns.open)
        if not conversation.going or target.runtime in ("conflict", "incompatible"):
            raise messages.not_running(target, target.runtime_reason)
        turn = conversation.turns.add(text, sender, steer, target.chosen().schema)
        conversation.advance()
    return turn


def _require_room(store: Reader, target: SessionRow, text: str) -> None:
    waiting, size = store.run(_WAITING, target.id).fetchone()
    if waiting >= MAX_WAITING or size + len(text.encode()) > MAX_WAITING_BYTES:
        limit = f"{MAX_WAITING} messages" if waiting >= MAX_WAITING else "1 MiB of text"
        why = f"no more than {limit} from agents can wait for {target.name}"
        raise RoostError(Code.CONFLICT, why, "There is room again once it has taken some.")


def delivery(store: Reader, turn: str) -> Delivery:
    """Whether the agent has taken that message, also if it had to be sent again."""
    sql = "SELECT state, joined FROM turns WHERE id = ?"
    state, joined = store.run(sql, turn).fetchone() or ("dropped", None)
    if state == "dropped" and joined:
        return delivery(store, joined)
    return _DELIVERY.get(state, "accepted")
