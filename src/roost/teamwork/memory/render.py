"""How memory is shown."""

import shlex
from typing import Any

import msgspec

from roost.core.errors import Code, RoostError
from roost.core.style import Style, indent, line, safe
from roost.teamwork.memory import api

SHOWN = 2000  # characters of each side of a conflict


def conflict(session: str, shared: api.Page, working: api.Page) -> RoostError:
    why = f"{shared.key!r} is already shared, and differs from yours"
    for page, command in ((shared, "memory get --shared"), (working, "memory get")):
        body = page.body or ""
        page.body = body if len(body) <= SHOWN else f"{body[:SHOWN]}… (`{command}` has the rest)"
        why += f"\n\n{_explained(page, Style())}\n{indent(page.body, '  | ')}"
    which, version = shlex.join([session, shared.key]), shared.version
    recover = (
        f"\nTo keep both, remember a merged page, then `roost memory share {which} --replaces "
        f"{version} --reason …` (tool: kind share, replaces {version}).\n"
        f"To drop yours, `roost memory forget {which}` (tool: kind forget)."
    )
    details = msgspec.to_builtins({"shared": shared, "working": working})
    return RoostError(Code.CONFLICT, why, recover, **details)


def saved(reply: api.One, style: Style) -> str:
    return f"{style.bold(safe(reply.memory.key))}: {_place(reply.memory)}"


def got(reply: api.One, style: Style) -> tuple[str, str]:
    """The body alone goes to stdout, so that it can be edited and remembered again."""
    page = reply.memory
    head = f"{_heading(page, style)}\n" if style.terminal or page.beneath else ""
    return f"{safe(page.body or '')}\n", head


def listed(reply: api.Pages, style: Style) -> str:
    if not reply.pages:
        return f"No pages. The project is {safe(reply.project)}."
    rows = [
        (safe(page.key), _place(page), page.summary if page.title == page.key else page.title)
        for page in reply.pages
    ]
    more = style.dim(f"\nThere are more: --cursor {shlex.quote(reply.next)}") if reply.next else ""
    return style.table(("KEY", "LANE", "ABOUT"), rows) + more


def found(reply: api.Pages, style: Style) -> str:
    blocks = (f"{_heading(page, style)}\n  {safe(page.snippet or '')}" for page in reply.pages)
    return "\n\n".join(blocks) or "No page has any of those words."


def explained(reply: api.Pages, style: Style) -> str:
    return "\n\n".join(_explained(page, style) for page in reply.pages)


def usage(reply: api.Usage, style: Style) -> str:
    facts: dict[str, object] = {"project": reply.project}
    for lane, use in reply.lanes.items():
        size = f"{use.bytes / (1 << 20):,.2f} of {use.max_bytes >> 20:,} MiB"
        expiry = f"; expires {style.time(use.expires_at)} if idle" if use.expires_at else ""
        facts[lane] = f"{use.pages:,} of {use.max_pages:,} pages, {size}{expiry}"
    return style.facts(facts)


def tallied(reply: api.Tally, style: Style) -> str:
    counts = msgspec.structs.asdict(reply).items()
    return ", ".join(f"{number:,} {what}" for what, number in counts if number) or "No pages."


def _explained(page: api.Page, style: Style) -> str:
    record = page.record
    assert record
    rows = [page.summary, f"written by {record.written_by}, {style.time(record.written_at)}"]
    if record.shared_at:
        why = f": {record.reason}" if record.reason else ""
        rows.append(f"shared by {record.shared_by}, {style.time(record.shared_at)}{why}")
    return _heading(page, style) + "\n" + indent(safe("\n".join(rows)), "  ")


def _heading(page: api.Page, style: Style) -> str:
    title = "" if page.title == page.key else f"  {line(page.title, 80)}"
    return f"{style.bold(safe(page.key))}{title}  {style.dim(f'({_place(page)})')}"


def _place(page: api.Page) -> str:
    if page.version:
        return f"shared, version {page.version}"
    return f"working, hides shared version {page.beneath}" if page.beneath else "working"


COMMANDS: dict[Any, Any] = {
    api.Remember: saved,
    api.Get: got,
    api.List: listed,
    api.Search: found,
    api.Explain: explained,
    api.Share: saved,
    api.Status: usage,
    api.Forget: tallied,
    api.Export: tallied,
    api.Import: tallied,
}
