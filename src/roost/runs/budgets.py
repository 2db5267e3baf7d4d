"""What a run has spent, and what it and its subflows may."""

import math
from collections.abc import Iterable
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from roost.agents.api import Spent
from roost.core import durations
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.core.style import span
from roost.runs.api import Notice, Usage
from roost.runs.protocol import Budget, places
from roost.runs.rows import CallRow, MemberRow, RunRow
from roost.sessions import rows as sessions
from roost.sessions.rows import SessionRow
from roost.usage.prices import Rates

if TYPE_CHECKING:
    from roost.runs.scene import Scene

_NO_LIMIT = ("none", "inf", "infinity")


class Tally(Struct):
    model: str
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    cost: float | None  # None where the agent reports none, and the model's rates have to say


class Over(Struct):
    why: str
    graceful: bool


def parse(given: dict[str, Any], earlier: Budget) -> Budget:
    """Limits as they are typed or sent as JSON, laid over the earlier ones."""
    fields = msgspec.structs.asdict(earlier)
    for name, value in given.items():
        if (name := name.replace("-", "_")) not in fields:
            known = "Set cost, duration, output_tokens or graceful."
            raise RoostError(Code.INVALID_INPUT, f"a budget has no {name}", known)
        try:
            fields[name] = _limit(name, value)
            msgspec.convert(fields, Budget)
        except (msgspec.ValidationError, ValueError, OverflowError):
            hint = "Write such as cost=2.50, duration=1h30m, output_tokens=90000 or graceful=false."
            raise RoostError(Code.INVALID_INPUT, f"{name} cannot be {value!r}", hint) from None
    return Budget(**fields)


def _limit(name: str, value: Any) -> Any:
    if name == "graceful":
        flags = value.values() if isinstance(value, dict) else [value]
        return all(msgspec.convert(flag, bool, strict=False) for flag in flags)
    if value is None or (text := str(value).strip()).lower() in _NO_LIMIT:
        return None
    if name == "cost":
        return None if (cost := float(text.removeprefix("$"))) == math.inf else cost
    if name == "output_tokens":
        return msgspec.convert(text, int, strict=False)
    iso = text.upper().startswith("P")
    return msgspec.convert(text, timedelta) if iso else timedelta(seconds=durations.parse(text))


def spend(scene: "Scene", member: MemberRow, session: SessionRow, spent: Spent) -> None:
    """Charge it to the member's latest step. What a person does there afterwards is their own."""
    store, run = scene.store, scene.run
    held = sessions.generation(store, member.id)
    afterwards = run.state == "ended" and held and not held.ending and not member.closing
    if afterwards or not (spent.input_tokens or spent.output_tokens or spent.cost):
        return
    sql = "SELECT key, call FROM steps WHERE session = ? ORDER BY id DESC LIMIT 1"
    step, call = store.run(sql, member.id).fetchone() or ("", "")
    model = session.model_name or session.agent
    store.run(
        """INSERT INTO spending VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
        ON CONFLICT DO UPDATE SET input_tokens = input_tokens + ?6,
            cached_tokens = cached_tokens + ?7, output_tokens = output_tokens + ?8,
            cost = coalesce(cost + ?9, cost, ?9)""",
        *(run.id, member.id, step, model, member.role),
        *(spent.input_tokens, spent.cached_tokens, spent.output_tokens, spent.cost),
    )
    unpriced = spent.cost is None and session.kind != "claude" and model not in run.rates()
    if unpriced or not all(budget.graceful for _, budget in _limited(scene, call)):
        scene.wake()


def tallies(store: Reader, run: str, call: str = "", role: str | None = None) -> list[Tally]:
    sql = """SELECT model, sum(input_tokens), sum(cached_tokens), sum(output_tokens), sum(cost)
        FROM spending WHERE run = ? AND step >= ? AND step < ? AND role = coalesce(?, role)
        GROUP BY model, cost IS NULL"""
    return store.all(Tally, sql, run, *((f"{call}/", f"{call}0") if call else ("", "~")), role)


def total(found: Iterable[Tally], rates: dict[str, Rates | None], seconds: float = 0) -> Usage:
    used = Usage(duration=timedelta(seconds=round(seconds, 3)))
    for tally in found:
        used.input_tokens += tally.input_tokens
        used.output_tokens += tally.output_tokens
        if tally.cost is not None:
            used.cost += tally.cost
        elif rate := rates.get(tally.model):
            used.estimated += rate.cost(
                tally.input_tokens, tally.cached_tokens, tally.output_tokens
            )
        elif tally.model not in used.unpriced:
            used.unpriced.append(tally.model)
    used.cost, used.estimated = round(used.cost + used.estimated, 9), round(used.estimated, 9)
    return used


def usage(store: Reader, run: RunRow) -> Usage:
    return total(tallies(store, run.id), run.rates(), run.clock())


def unknown_models(store: Reader, run: RunRow) -> list[str]:
    """Those that have been used, and whose price has yet to be looked up."""
    return [model for model in usage(store, run).unpriced if model not in run.rates()]


def note_prices(scene: "Scene", found: dict[str, Rates | None]) -> None:
    scene.store.update("runs", scene.run, prices=msgspec.json.encode(scene.run.rates() | found))
    scene.runs.log.touch(scene.run.id)
    unlisted = ", ".join(model for model, rates in found.items() if rates is None)
    limits = [scene.terms.budget, *(budget for _, budget in _limited(scene))]
    cost = next((budget.cost for budget in limits if budget.cost is not None), None)
    if unlisted and cost is not None and scene.admitted:
        text = f"nobody lists a price for {unlisted}, so cost={cost:g} cannot stop what it spends"
        scene.history.add(Notice(text))


def unsettled(scene: "Scene", call: str) -> bool:
    """Whether a limit on cost cannot be checked until a price has been looked up."""
    limits = [scene.terms.budget, *(budget for _, budget in _limited(scene, call))]
    costed = any(budget.cost is not None for budget in limits)
    if waits := costed and bool(unknown_models(scene.store, scene.run)):
        scene.wake()
    return waits


def of_run(scene: "Scene", spending: bool = True) -> Over | None:
    return _over(scene, scene.terms.budget, None, spending)


def of_calls(scene: "Scene", call: str) -> Over | None:
    """The first limit reached among the subflows that a step is inside, a hard one before any."""
    found = filter(None, (_over(scene, budget, row) for row, budget in _limited(scene, call)))
    return min(found, key=lambda over: over.graceful, default=None)


def time_left(scene: "Scene") -> list[float]:
    """The seconds until each limit on duration that has not been reached."""
    limits = [(0.0, scene.terms.budget), *((row.clock, one) for row, one in _limited(scene))]
    ends = (began + one.duration.total_seconds() for began, one in limits if one.duration)
    return [left for end in ends if (left := end - scene.run.clock()) > 0]


def _limited(scene: "Scene", call: str | None = None) -> list[tuple[CallRow, Budget]]:
    """The subflows under way that have a budget: all, or those that `call` is or is inside."""
    sql = "SELECT * FROM calls {} WHERE run = ? AND ended IS NULL AND budget NOT NULL {}"
    if call == "":
        return []
    if call is None:
        found = scene.store.all(CallRow, sql.format("INDEXED BY calls_open", ""), scene.run.id)
    else:
        keys = [call, *(outer for outer, _ in places(call))]
        among = f"AND key IN ({','.join('?' * len(keys))})"
        found = scene.store.all(CallRow, sql.format("", among), scene.run.id, *keys)
    return [(row, msgspec.json.decode(row.budget or b"", type=Budget)) for row in found]


def reached(why: str) -> str:
    """The name of the limit in the words of an `Over`."""
    return why.rpartition("=")[0].rpartition(" ")[2]


def _over(
    scene: "Scene", budget: Budget, call: CallRow | None, spending: bool = True
) -> Over | None:
    whose, seconds = "", scene.run.clock()
    if call:
        whose, seconds = f" of {call.name}", seconds - call.clock
    if budget.duration is not None and seconds >= (limit := budget.duration.total_seconds()):
        return Over(f"the budget{whose} is spent: duration={span(limit)}", budget.graceful)
    if not spending or (budget.cost is None and budget.output_tokens is None):
        return None
    used = total(tallies(scene.store, scene.run.id, call.key if call else ""), scene.run.rates())
    if budget.cost is not None and used.cost >= budget.cost:
        why = f"cost={budget.cost:g}, with {'~' * bool(used.estimated)}${used.cost:.4g} used"
    elif budget.output_tokens is not None and used.output_tokens >= budget.output_tokens:
        why = f"output_tokens={budget.output_tokens}, with {used.output_tokens} used"
    else:
        return None
    return Over(f"the budget{whose} is spent: {why}", budget.graceful)
