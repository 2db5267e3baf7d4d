"""Replies, for people."""

import shlex
import time
from datetime import datetime, tzinfo
from typing import Any

from roost.core.operations import Command
from roost.core.style import Style, age, count, indent, line, safe, span
from roost.history import api
from roost.projects.api import Change

_COLOURS = {"done": "green", "running": "cyan", "failed": "red"}
_OUTCOMES = {False: ("green", "✓"), True: ("red", "✗"), None: ("dim", "?")}


def found(reply: api.Found, style: Style) -> str:
    if not reply.hits:
        return "No matches. A message must have all the words, and those in quotes side by side."
    zone = style.timezone()
    blocks = [_hit(hit, style, zone) for hit in reply.hits]
    more = "There are older matches: add a word, or use --session or --limit."
    return "\n\n".join(blocks + [style.dim(more)] * reply.more)


def _hit(hit: api.Hit, style: Style, zone: tzinfo) -> str:
    turn = [f"turn {hit.turn}"] if hit.turn else []
    head = [style.bold(hit.session_name), *turn, line(hit.who, 40), _when(hit.at, zone)]
    text, at = "", 0
    for start, end in hit.matches:
        match = safe(hit.snippet[start:end])
        text += safe(hit.snippet[at:start])
        text += style.paint("yellow", match) if style.colour else f"«{match}»"
        at = end
    return f"{'  '.join(head)}  {style.dim(hit.open)}\n  {text}{safe(hit.snippet[at:])}"


def turns(reply: api.TurnRecords, style: Style) -> str:
    match reply.turns:
        case []:
            return f"{reply.session_name} has had no turns."
        case [turn]:
            return _turn(turn, style)
    zone = style.timezone()
    rows = [
        (
            str(turn.number),
            _when(turn.started_at, zone),
            span(turn.duration),
            _status(turn, style),
            f"{tokens:,}" if (tokens := turn.input_tokens + turn.output_tokens) else "",
            _cost(turn),
            str(len(turn.files) or ""),
            _commands(turn),
            turn.prompt,
        )
        for turn in reply.turns
    ]
    header = ("TURN", "BEGAN", "TOOK", "STATUS", "TOKENS", "COST", "FILES", "COMMANDS", "MESSAGE")
    hint = f"roost session turns {shlex.quote(reply.session_name)} --turn N  lists them in full"
    return f"{style.table(header, rows)}\n{style.dim(hint)}"


def _turn(turn: api.TurnRecord, style: Style) -> str:
    tokens = f"{turn.input_tokens:,} in, {turn.cached_tokens:,} cached, {turn.output_tokens:,} out"
    facts = {
        "turn": turn.number,
        "message": line(turn.prompt, max(style.columns - 10, 20)),
        "status": _status(turn, style) + (f": {safe(turn.error)}" if turn.error else ""),
        "began": _when(turn.started_at, style.timezone()),
        "took": span(turn.duration),
        "tokens": tokens if turn.input_tokens or turn.output_tokens else "",
        "cost": _cost(turn),
    }
    ran = [
        f"  {style.paint(*_OUTCOMES[one.failed])} {indent(safe(one.command), '    ')[4:]}"
        for one in turn.commands
    ]
    title = "Files changed during the turn" if turn.files_from == "git" else "Files edited"
    lists = {title: [_file(change, style) for change in turn.files], "Commands": ran}
    shown = ["\n".join([style.bold(title), *rows]) for title, rows in lists.items() if rows]
    return "\n\n".join([style.facts(facts), *shown])


def _file(change: Change, style: Style) -> str:
    path = style.path(change.path).replace("\n", "\\n")
    lines = "" if change.added is None else style.dim(f"  +{change.added} -{change.removed}")
    return f"  {change.status:8}  {path}{lines}"


def _status(turn: api.TurnRecord, style: Style) -> str:
    return style.paint(_COLOURS.get(turn.status, "dim"), turn.status) + ", undone" * turn.undone


def _cost(turn: api.TurnRecord) -> str:
    return "" if turn.cost is None else f"${turn.cost:.{2 if turn.cost >= 0.1 else 4}f}"


def _commands(turn: api.TurnRecord) -> str:
    failed = sum(bool(one.failed) for one in turn.commands)
    return f"{len(turn.commands) or ''}" + f", {failed} failed" * bool(failed)


def pruned(reply: api.Pruned, style: Style) -> str:
    now, gone = time.time(), count(len(reply.removed), "session")
    rows = [
        (
            style.bold(old.name),
            age(now - old.updated_at),
            "" if old.why else _size(old.bytes),
            f"kept: {old.why}" if old.why else "would go" if reply.dry_run else "removed",
        )
        for old in reply.removed + reply.kept
    ]
    before, after = _size(reply.size_before), _size(reply.size_after)
    if reply.dry_run:
        events = _size(sum(old.bytes for old in reply.removed))
        total = f"Would remove {gone}, with {events} of events. The store is {before}."
    else:
        total = f"Removed {gone}. The store went from {before} to {after}."
    return f"{style.table(('NAME', 'UNUSED', 'SIZE', ''), rows)}\n{total}" if rows else total


def _size(size: float) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


def _when(at: float, zone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M}"


COMMANDS: dict[type[Command], Any] = {
    api.Search: found,
    api.Prune: pruned,
    api.ListTurns: turns,
    api.Export: None,
}
