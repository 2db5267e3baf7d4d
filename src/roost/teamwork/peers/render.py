"""Peers, for people."""

from typing import Any

from roost.core.operations import Command
from roost.core.style import Style, count, indent, safe
from roost.teamwork.peers import api


def standing(reply: api.Standing, style: Style) -> str:
    dropped = f"; dropped {count(reply.dropped, 'waiting message')}" * bool(reply.dropped)
    return f"{style.bold(reply.session)}: {reply.policy}, revision {reply.revision}{dropped}"


def listed(reply: api.Many, style: Style) -> str:
    rows = [
        (style.bold(one.name), safe(one.agent), one.policy, one.state, one.branch or "")
        for one in reply.peers
    ]
    table = style.table(("NAME", "AGENT", "POLICY", "STATE", "BRANCH"), rows)
    return table + f"\nand {reply.more} more" * bool(reply.more) if rows else "No peers."


def inspected(reply: api.Inspected, style: Style) -> str:
    facts = {name: safe(getattr(reply.peer, name) or "") for name in api.Peer.__struct_fields__}
    blocks = [style.facts({**facts, "queued": reply.queued or None})]
    for one in reply.turns:
        head = style.dim(f"turn {one.turn}, from {safe(one.by or 'itself')}, {one.status}")
        blocks.append(f"{head}\n{style.paint('cyan', f'> {one.message}')}\n{safe(one.answer)}")
    return "\n\n".join(block.rstrip() for block in blocks)


def sent(reply: api.Sent, style: Style) -> str:
    one = reply.message
    if one.state == "held":
        return f"Held for a person as {one.item}: {safe(one.why)}. `peers log` tells the outcome."
    return f"Sent to {style.bold(one.target)}. `peers inspect {one.target} --wait 5m` shows its answer."


def logged(reply: api.Logged, style: Style) -> str:
    blocks = []
    for one in reply.messages:
        outcome = one.state + f" in turn {one.turn}" * bool(one.turn)
        outcome += f" as {one.item}" * (one.state == "held") + f": {one.why}" * bool(one.why)
        route = style.bold(safe(f"{one.sender} → {one.target}"))
        how = style.dim(one.mode + f", hop {one.hop}" * (one.hop > 1))
        blocks += [f"{style.time(one.at)}  {route}  {how}  {safe(outcome)}", indent(one.text, "  ")]
    return "\n".join(blocks) or "No messages."


COMMANDS: dict[type[Command], Any] = {
    api.Policy: standing,
    api.List: listed,
    api.Inspect: inspected,
    api.Send: sent,
    api.Log: logged,
}
