"""Terminals, for people. An emulator's cells hold no control characters, but raw output does."""

import re

from roost.core.style import Style, count, indent, line, safe
from roost.terminals import api

CONTEXT = 12  # lines of a region that `detection` shows


def lines(reply: api.Screen | api.Lines, style: Style) -> str:
    return "\n".join(reply.lines).rstrip("\n")


def output(reply: api.Output, style: Style) -> tuple[str, str]:
    """A pipe gets the text as it is, with nothing added."""
    notes = [f"{count(reply.gap, 'byte')} before this are no longer kept"] if reply.gap else []
    if reply.more or style.terminal:
        where = f"--generation {reply.generation} --offset {reply.next_offset}"
        notes += [f"{'there is more' if reply.more else 'read on'}: {where}"]
    shown = safe(reply.text.replace("\r\n", "\n")).removesuffix("\n") + "\n"
    return shown if style.terminal else reply.text, "".join(f"[{note}]\n" for note in notes)


def nothing(reply: api.Typed, style: Style) -> str:
    return ""


def size(reply: api.Size, style: Style) -> str:
    return f"{reply.cols}x{reply.rows}"


def detection(reply: api.Detection, style: Style) -> str:
    state = reply.state.replace("_", " ") + (f": {line(reply.reason, 200)}" if reply.reason else "")
    if not reply.rules:
        return f"{state}\nIts profile has no screen rules."
    rows = [
        (
            "" if rule.match is None else "✓" if rule.name == reply.rule else "(✓)",
            safe(rule.name),
            rule.state,
            rule.region,
            rule.pattern if rule.match is None else f"matched: {_plain(rule.match)}",
        )
        for rule in reply.rules
    ]
    regions = {rule.region: _plain(rule.text).rstrip() for rule in reply.rules}
    shown = (
        f"{style.dim(region)}\n" + indent(safe("\n".join(text.split("\n")[-CONTEXT:])), "  │")
        for region, text in sorted(regions.items())
    )
    table = style.table(("", "RULE", "STATE", "REGION", "PATTERN"), rows)
    return "\n\n".join([state, table, *shown])


def _plain(text: str) -> str:
    """Without the colours that some rules look at; --json has them."""
    return re.sub(r"\x1b\[[\d;:]*m", "", text)
