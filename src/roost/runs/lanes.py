"""A run's steps in a lane for each role and branch: a trace that is small enough to draw live."""

import time

import msgspec

from roost.core.store import Reader
from roost.core.style import line
from roost.runs import api, protocol
from roost.runs.rows import RunRow

MAX_LANES = 30
MAX_BARS = 150  # in a lane
TITLE = 60  # cells


class _Failed(msgspec.Struct):
    """An outcome, less its value."""

    failure: protocol.Failure | None = None


_failed = msgspec.json.Decoder(_Failed).decode


def failure(outcome: bytes | None) -> protocol.Failure | None:
    return _failed(outcome).failure if outcome else None


def branch(key: str) -> str:
    """The second branches of a loop's `parallel`s follow one another, so they share a track."""
    places = [place for part in key.split("/") if (place := part.partition(".")[2])]
    return f"branch {'.'.join(places)}" if places else "flow"


def until(run: RunRow) -> float:
    return time.time() if run.going else run.updated


def lanes(store: Reader, run: RunRow) -> api.Lanes:
    found: dict[tuple[str, str], list[api.Bar]] = {}  # by role and branch
    grain = ((end := until(run)) - run.created) / MAX_BARS
    sql = "SELECT key, role, about, began, ended, outcome FROM steps WHERE run = ? ORDER BY id"
    for key, role, about, began, ended, outcome in store.run(sql, run.id):
        bars, failed = found.setdefault((role or "", branch(key)), []), bool(failure(outcome))
        if bars and began < (bar := bars[-1]).began + grain:
            bar.ended = ended and bar.ended and max(ended, bar.ended)
            bar.steps, bar.failed = bar.steps + 1, bar.failed or failed
        else:
            bars.append(api.Bar(began, ended, about, 1, failed))
    # What is going on matters most, and then what went on last.
    recent = sorted(found, key=lambda lane: found[lane][-1].ended or end)[-MAX_LANES:]
    roles = list(dict.fromkeys(role for role, _ in found))
    recent.sort(key=lambda lane: (roles.index(lane[0]), len(lane[1]), lane[1]))  # 9 before 10
    shown = {", ".join(filter(None, lane)).removesuffix(", flow"): found[lane] for lane in recent}
    for bar in (bar for bars in shown.values() for bar in bars):
        bar.about = line(bar.about, TITLE)
    return api.Lanes(run.created, end, shown, len(found) - len(shown))
