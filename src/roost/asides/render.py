"""An aside's answer, for a person."""

from roost.asides import api
from roost.core.style import Style, safe

UNFORKED = "Answered by a fresh copy of the agent, from the end of the session's transcript."


def answered(reply: api.Answered, style: Style) -> tuple[str, str]:
    note = f"{style.dim(UNFORKED)}\n" if style.terminal and not reply.forked else ""
    return f"{safe(reply.answer)}\n", note
