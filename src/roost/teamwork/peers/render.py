"""Peers, for people."""

from typing import Any

from msgspec.structs import asdict

from roost.core.operations import Command
from roost.core.style import Style, indent, safe
from roost.teamwork.peers import api


def standing(reply: api.Standing, style: Style) -> str:
    return f"{style.bold(reply.session)}: {reply.policy}, revision {reply.revision}"


def listed(reply: api.Many, style: Style) -> str:
    rows = [
        (style.bold(one.name), safe(one.agent), one.policy, one.state, one.branch or "")
        for one in reply.peers
    ]
    table = style.table(("NAME", "AGENT", "POLICY", "STATE", "BRANCH"), rows)
    return table + f"\nand {reply.more} more" * bool(reply.more) if rows else "No peers."


def inspected(reply: api.Inspected, style: Style) -> str:
    facts = asdict(reply.peer)
    blocks = [style.facts({name: safe(str(value)) for name, value in facts.items() if value})]
    for one in reply.turns:
        head = style.dim(f"turn {one.turn}, from {safe(one.by or 'itself')}, {one.status}")
        blocks.append(f"{head}\n{style.paint('cyan', f'> {one.message}')}\n{safe(one.answer)}")
    return "\n\n".join(block.rstrip() for block in blocks)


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
    api.Send: lambda reply, style: logged(api.Logged([reply.message]), style),
    api.Log: logged,
}
