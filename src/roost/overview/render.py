"""The digest, for people."""

from roost.core import clock
from roost.core.style import Style, age, count
from roost.overview.api import BAD, Digest, Outcome
from roost.sessions.api import NEEDS_YOU
from roost.sessions.render import words
from roost.usage.render import amount


def facts(digest: Digest, style: Style) -> dict[str, object]:
    automatic = {"allowed": digest.allowed, "denied": digest.denied}
    automatic["given in prose"] = digest.consents
    answered = ", ".join(f"{number:,} {what}" for what, number in automatic.items() if number)
    failed = f", {digest.failed_turns:,} failed" if digest.failed_turns else ""
    return {
        "since": f"{style.time(digest.since)}, {age(clock.now() - digest.since)} ago"
        if digest.since
        else "the beginning",
        "turns": f"{digest.turns:,} ended{failed}",
        "approvals": answered and f"{answered}, without you",
        "schedules": count(digest.schedules_fired, "firing") if digest.schedules_fired else "",
        "cost": amount(digest.usage),
    }


def how(outcome: Outcome) -> str:
    """Whether it still asks, or works, is for what shows the present to say."""
    if outcome.state in NEEDS_YOU:
        return "asked"
    return "reported" if outcome.state == "working" else words(outcome.state)


def row(outcome: Outcome, style: Style) -> tuple[str, str, str, str]:
    colour = "red" if outcome.state in BAD else "green" if "done" in outcome.state else "dim"
    state = style.paint(colour, how(outcome))
    return style.bold(outcome.name), state, age(clock.now() - outcome.at), outcome.text
