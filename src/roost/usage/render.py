"""Usage, for people."""

from datetime import date
from itertools import chain
from typing import Any

from roost.core.operations import Command
from roost.core.style import Style, cells, dollars, line, safe, some
from roost.sessions import render as sessions
from roost.usage import api

TOP = 5  # rows of each grouping in the overview
NAME_CELLS, BAR_CELLS = 32, 30
_EIGHTHS = " ▏▎▍▌▋▊▉"


def tokens(number: int) -> str:
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:  # from there on, it would be rounded up to four digits
            return f"{number / size:,.{int(number < size * 99.95)}f}{unit}"
    return str(number)


def cost(used: api.Amount) -> str:
    return dollars(used.cost, used.estimated, used.unpriced)


def amount(used: api.Amount) -> str:
    counted = f"{tokens(used.input_tokens)} tokens in, {tokens(used.output_tokens)} out"
    parts = (cost(used), counted if used.input_tokens or used.output_tokens else "")
    return ", ".join(filter(None, parts))


def report(reply: api.Report, style: Style) -> str:
    since = reply.since
    when = f"since {since:%a %Y-%m-%d %H:%M}".removesuffix(" 00:00") if since else "in all"
    if not (total := amount(reply.total)):
        return f"No usage {when}. `--since all` looks further back." if since else "No usage yet."
    overview = len(reply.by) > 1
    tables = {
        by: _cells(by, shares, TOP if overview and by != "day" else len(shares))
        for by, shares in reply.by.items()
        if worth_showing(by, reply)
    }
    widths = [max(map(cells, column)) for column in zip(*chain(*tables.values()), strict=True)]
    parts = [f"{style.bold(total)} {when}"]
    for by, (header, *rows) in tables.items():
        sizes = [weight(share, reply.total) for share in reply.by[by]]
        scale = max(min(BAR_CELLS, style.columns - sum(widths) - 9), 0) / (max(sizes) or 1)
        lines = [style.dim(_aligned(header, widths))]
        for row, size in zip(rows, sizes, strict=False):
            lines.append(f"{_aligned(row, widths)}  {style.paint('cyan', _bar(size * scale))}")
        if more := len(sizes) - len(rows):
            lines.append(style.dim(f"and {more:,} more: --by {by}"))
        parts.append("\n".join(map(str.rstrip, lines)))
    return "\n\n".join([*parts, style.dim("\n".join(marks(reply)))]).rstrip()


def weight(used: api.Amount, total: api.Amount) -> float:
    """Where no price is known, tokens are all there is to compare."""
    return (used.cost or 0) if total.cost else used.input_tokens + used.output_tokens


def marks(reply: api.Report) -> list[str]:
    """What the marks on its costs mean."""
    notes = ["~ estimated from list prices"] * bool(reply.total.estimated)
    if reply.total.unpriced:
        notes.append(f"? no price is known for {safe(some(reply.unpriced_models))}")
    return notes


def worth_showing(by: api.By, reply: api.Report) -> bool:
    """The overview leaves out a grouping that would only repeat the agents."""
    if by not in ("account", "model") or "agent" not in reply.by:
        return True
    return len(reply.by[by]) > len(reply.by["agent"])


def _cells(by: api.By, shares: list[api.Share], most: int) -> list[list[str]]:
    rows = [[by.upper(), "COST", "IN", "OUT"]]
    for share in shares[:most]:
        name = line(share.name, NAME_CELLS) + " (removed)" * share.removed
        name = f"{date.fromisoformat(name):%a} {name}" if by == "day" else name
        rows.append(
            [name, cost(share) or "-", tokens(share.input_tokens), tokens(share.output_tokens)]
        )
    return rows


def _aligned(row: list[str], widths: list[int]) -> str:
    name = row[0] + " " * (widths[0] - cells(row[0]))
    return "  ".join([name, *map(str.rjust, row[1:], widths[1:])])


def _bar(length: float) -> str:
    whole, rest = divmod(max(round(length * 8), length > 0), 8)
    return "█" * whole + _EIGHTHS[rest].strip()


def capped(reply: api.Capped, style: Style) -> str:
    session, spent = reply.session, cost(reply.spent) or "nothing"
    cap = f"a cap of {dollars(reply.cap)}" if reply.cap else "no cap"
    lines = [f"{style.bold(session.name)} has {cap}, and has spent {spent}"]
    lines += (f"paused: {safe(pause.reason)}" for pause in session.pauses)
    return "\n".join([*lines, *sessions.warnings(session)])


COMMANDS: dict[type[Command], Any] = {api.ShowUsage: report, api.Cap: capped}
