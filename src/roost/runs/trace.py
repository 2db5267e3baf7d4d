"""A run as a timeline, from the store and its profiles. This blocks, so clients do it."""

import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import msgspec

from roost.agents.api import Json, Subagent, ToolCall, ToolResult
from roost.core.events import Event
from roost.core.store import Reader
from roost.core.style import line
from roost.inbox.api import Answered, Asked, Withdrawn
from roost.runs import budgets, lanes, protocol, rows
from roost.runs.api import Span, Usage
from roost.runs.budgets import Tally
from roost.runs.lanes import TITLE
from roost.runs.rows import MemberRow, RunRow, StepRow
from roost.runs.timeline import Ancestry, Slice, Timeline
from roost.sessions import api as sessions
from roost.usage import prices

EXCERPT = 200  # cells of a prompt or a command
RIVALS = 256  # how far back among a role's turns the one that handed over is looked for
PROFILES = {"flow": "flow's code", "programs": "programs"}

_span = msgspec.json.Decoder(Span).decode


def trace(store: Reader, run: RunRow, directory: str) -> bytes:
    timeline, members = Timeline(run.created), rows.members(store, run.id)
    until = lanes.until(run)
    _Flow(timeline, store, run, until).draw()
    for member in members:
        _Session(timeline, member).draw(store, until)
    by_id = {member.id: member for member in members}
    for kind, group in PROFILES.items():
        for path in sorted(Path(directory).glob(f"{kind}-*.jsonl")):
            _profile(timeline, group, path, by_id)
    return timeline.encode()


class _Flow:
    """The run, its subflows and its steps, with the handovers and the spending among those."""

    def __init__(self, timeline: Timeline, store: Reader, run: RunRow, until: float) -> None:
        self._timeline = timeline
        self._store = store
        self._run = run
        self._until = until
        # The daemon may still be looking one up, even after the run's end.
        late = {model: prices.look_up(model) for model in budgets.unknown_models(store, run)}
        self._rates = run.rates() | late
        self._turns: dict[str, list[tuple[str, Slice]]] = defaultdict(list)  # by role, with keys

    def draw(self) -> None:
        store, run = self._store, self._run
        about: Json = {"task": line(run.task, EXCERPT), "state": run.how or run.state}
        about["roles"] = {
            role: {"agent": agent} | self._used(budgets.tallies(store, run.id, role=role))
            for role, agent in run.agreed().agents.items()
        }
        about |= self._used(budgets.tallies(store, run.id))
        self._add("", run.flow, "run", run.created, self._until, about)
        for call in rows.calls(store, run.id):
            facts = {"ref": call.ref} | self._used(budgets.tallies(store, run.id, call.key))
            self._add(call.key, call.name, "call", call.began, call.ended, facts)
        spent, ends = self._spending(), {}
        for values in store.run("SELECT * FROM steps WHERE run = ? ORDER BY id", run.id):
            step = StepRow(*values)
            ends[step.key] = self._step(step, spent.get(step.key, [])).ended
        # What a forgotten step spent still counts.
        self._count([(ends.get(key, self._until), tallies) for key, tallies in spent.items()])

    def _add(
        self, key: str, name: str, kind: str, began: float, ended: float | None, facts: Json
    ) -> Slice:
        facts |= ({"key": key} if key else {}) | ({} if ended else {"unfinished": True})
        path = tuple(key.split("/")) if key else ()
        slice = Slice(name, kind, path, began, ended or self._until, facts)
        return self._timeline.add(f"run {self._run.name}", lanes.branch(key), slice)

    def _step(self, step: StepRow, spent: list[Tally]) -> Slice:
        role = step.role if step.kind in ("turn", "decide") else None
        name, facts = role or line(step.about, TITLE), _facts(step) | self._used(spent)
        slice = self._add(step.key, name, step.kind, step.began, step.ended, facts)
        if role:
            for giver in msgspec.json.decode(step.after) if step.kind == "turn" else ():
                earlier = reversed(self._turns[giver][-RIVALS:] if giver != role else [])
                led = (turn for key, turn in earlier if protocol.following([key])(step.key))
                if tail := next(led, None):
                    self._timeline.arrow("handover", tail, slice)
            self._turns[role].append((step.key, slice))
        return slice

    def _spending(self) -> dict[str, list[Tally]]:
        """By step."""
        spent = defaultdict(list)
        sql = """SELECT step, model, input_tokens, cached_tokens, output_tokens, cost
            FROM spending WHERE run = ?"""
        for step, *figures in self._store.run(sql, self._run.id):
            spent[step].append(Tally(*figures))
        return spent

    def _used(self, tallies: list[Tally]) -> Json:
        if not tallies:
            return {}
        used = budgets.total(tallies, self._rates)
        facts: Json = {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens}
        unpriced = {"unpriced": ", ".join(used.unpriced)} if used.unpriced else {}
        estimated = {"estimated": used.estimated} if used.estimated else {}
        return facts | {"cost": used.cost} | estimated | unpriced

    def _count(self, spent: list[tuple[float, list[Tally]]]) -> None:
        so_far = Usage()
        for at, tallies in [(self._run.created, []), *sorted(spent, key=lambda one: one[0])]:
            used = budgets.total(tallies, self._rates)
            so_far.cost += used.cost
            so_far.input_tokens += used.input_tokens
            so_far.output_tokens += used.output_tokens
            self._timeline.count("cost", at, {"USD": round(so_far.cost, 9)})
            tokens = {"input": so_far.input_tokens, "output": so_far.output_tokens}
            self._timeline.count("tokens", at, tokens)


def _facts(step: StepRow) -> Json:
    facts: Json = {"role": step.role} if step.role else {}
    match step.wants() if step.wanted else None:
        case protocol.Turn(text=text) | protocol.Steer(text=text):
            facts["prompt"] = line(text, EXCERPT)
        case protocol.Ask(request=request):
            facts["question"] = line(request.text, EXCERPT)
    if failure := lanes.failure(step.outcome):
        facts["failure"] = line(failure.message, EXCERPT)
    return facts


class _Session:
    """A member's turns, subagents, tool calls and waits, on the track of its role."""

    def __init__(self, timeline: Timeline, member: MemberRow) -> None:
        self._timeline = timeline
        self._member = member
        self._open: dict[tuple[str, str | None], Slice] = {}  # by kind and id
        self._now = 0.0

    def draw(self, store: Reader, until: float) -> None:
        sql = """SELECT body FROM events WHERE session = ?
            AND kind NOT IN ('text', 'reasoning', 'raw', 'usage') ORDER BY seq"""
        for (body,) in store.run(sql, self._member.id):
            self._hear(sessions.parse_event(body))
        # A turn goes on when its run is interrupted.
        live = store.value("SELECT 1 FROM generations WHERE session = ?", self._member.id)
        self._now = time.time() if live else until
        self._end_all()

    def _hear(self, event: Event) -> None:
        self._now = event.at
        match event:
            case sessions.TurnStarted():
                self._begin("agent", event.turn, self._member.key, None, turn=event.number)
            case sessions.User() if turn := self._open.get(("agent", event.turn)):
                turn.facts.setdefault("prompt", line(event.text, EXCERPT))
            case sessions.TurnEnded() if ("agent", event.turn) in self._open:
                self._end("agent", event.turn, status=event.status)
                # A tool that was interrupted gives no result. A subagent may outlast the turn.
                if not any(kind == "subagent" for kind, _ in self._open):
                    self._end_all()
            case ToolCall():
                caller = self._open.get(("subagent", event.subagent))
                self._begin("tool", event.call, event.name, caller, on=line(event.summary, EXCERPT))
            case ToolResult():
                self._end("tool", event.call, failed=event.failed)
            case Subagent(status="running"):
                caller = self._tool_for(event.title)
                self._begin("subagent", event.id, event.title or "subagent", caller)
            case Subagent():
                self._end("subagent", event.id, status=event.status)
            case Asked(request=request):
                name, text = f"waiting: {request.kind}", line(request.text, EXCERPT)
                self._begin("wait", event.item, name, self._tool_for(request.text), on=text)
            case Answered():
                self._end("wait", event.item, decision=event.answer.decision, by=event.by)
            case Withdrawn():
                self._end("wait", event.item, withdrawn=event.why)

    def _tool_for(self, text: str) -> Slice | None:
        """A subagent or an item names no call. It is the one with its text, or else the latest."""
        tools = (one for one in reversed(self._open.values()) if one.kind == "tool")
        return max(tools, key=lambda one: one.facts["on"] == line(text, EXCERPT), default=None)

    def _begin(
        self, kind: str, id: str | None, name: str, parent: Slice | None, **facts: object
    ) -> None:
        if (kind, id) not in self._open:
            path = parent.path if parent else (self._member.id,)
            path += () if kind == "agent" else (id,)
            slice = Slice(line(name, TITLE), kind, path, self._now, self._now, facts)
            self._open[kind, id] = self._timeline.add("agents", self._member.role, slice)

    def _end(self, kind: str, id: str | None, **facts: object) -> None:
        if slice := self._open.pop((kind, id), None):
            slice.ended, slice.facts = self._now, slice.facts | facts

    def _end_all(self) -> None:
        for kind, id in list(self._open):
            self._end(kind, id, unfinished=True)


def _profile(timeline: Timeline, group: str, file: Path, members: dict[str, MemberRow]) -> None:
    spans = {}
    for row in file.read_bytes().splitlines():
        with suppress(msgspec.DecodeError):  # a kill may have cut the last one short
            span = _span(row)
            spans[span.id] = span
    touched = file.stat().st_mtime
    paths: dict[int | None, Ancestry] = {}
    for id, span in sorted(spans.items()):
        paths[id] = (*paths.get(span.parent, (file.name,)), id)
        slice = Slice(
            span.name, "profile", paths[id], span.began, span.ended or touched, span.facts
        )
        if member := members.get(span.owner):
            track, slice.facts["session"] = member.role, member.key
        elif span.owner.startswith("branch ") or span.owner == "MainThread":
            track = lanes.branch(span.owner)
        else:
            track = span.owner
        timeline.add(group, track, slice)
