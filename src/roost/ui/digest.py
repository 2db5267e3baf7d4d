"""What happened while you were away."""

from collections.abc import AsyncIterator
from datetime import tzinfo

from msgspec import Struct

from roost.overview.api import BAD, SINCE, Decided, Digest, Outcome, ShowDigest
from roost.overview.render import how
from roost.ui.desk import Desk
from roost.ui.lookback import Figure, Periods, paced, periods, when
from roost.ui.places import Place
from roost.ui.triage import EMPHASIS, Tone
from roost.usage.render import cost

PERIODS = {"1h": "1 hour", "12h": "12 hours", SINCE: "24 hours", "3d": "3 days", "7d": "7 days"}
NOTHING = "Nothing ended in this time. Choose a longer one, or start a session."


class Entry(Struct, frozen=True):
    place: Place
    name: str
    state: str
    tone: Tone
    when: str
    text: str


class Story(Struct, frozen=True):
    """`sections` are by their titles, and none is empty."""

    periods: Periods
    figures: list[Figure]
    sections: dict[str, list[Entry]]
    note: str


async def followed(desk: Desk, place: Place) -> AsyncIterator[Story]:
    since = place.query.get("since", SINCE)
    async for _ in paced(desk):
        reply, zone = await desk.call(ShowDigest(since)), desk.style.timezone()
        digest = reply.digest
        ended = [_ended(one, zone) for one in digest.outcomes]
        sections = {
            "Failed": [one for one in ended if one.tone == "failed"],
            "Ended": [one for one in ended if one.tone != "failed"],
            "Decided without you": [_decided(desk, one, zone) for one in reply.decisions],
        }
        yield Story(
            periods(place, PERIODS, since),
            _figures(digest),
            {title: entries for title, entries in sections.items() if entries},
            f"{digest.more:,} more ended earlier." if digest.more else "",
        )


def _figures(digest: Digest) -> list[Figure]:
    failed = digest.failed_turns
    found = [Figure(f"{digest.turns:,}", "turn ended" if digest.turns == 1 else "turns ended")]
    found.append(Figure(f"{failed:,}", "failed", "failed" if failed else None))
    others = {"allowed": digest.allowed + digest.consents, "denied": digest.denied}
    others["by schedules"] = digest.schedules_fired
    found += (Figure(f"{number:,}", label) for label, number in others.items() if number)
    return [*found, Figure(cost(digest.usage) or "$0.00", "spent")]


def _ended(outcome: Outcome, zone: tzinfo) -> Entry:
    place = Place("run" if outcome.kind == "run" else "session", outcome.id)
    tone: Tone = (
        "failed" if outcome.state in BAD else "done" if "done" in outcome.state else "quiet"
    )
    prose = EMPHASIS.sub("", outcome.text.partition("```")[0] or outcome.text)
    return Entry(place, outcome.name, how(outcome), tone, when(outcome.at, zone), prose)


def _decided(desk: Desk, decided: Decided, zone: tzinfo) -> Entry:
    latest, denied = decided.latest, decided.latest.decision == "deny"
    state = ("denied" if denied else "allowed") + f" ×{decided.times:,}" * (decided.times > 1)
    what = latest.summary
    if session := desk.sessions.get(latest.session):
        what = what.replace(f" {session.cwd}/", " ")
    others = f" and {decided.times - 1:,} more" * (decided.times > 1 and not denied)
    why = latest.why or f"by the mode `{latest.policy}`"
    text = f"{what}{others} ({why})"
    place = Place("session", latest.session)
    tone: Tone = "needs" if denied else "quiet"
    return Entry(place, latest.session_name, state, tone, when(latest.at, zone), text)
