"""Turns, items and usage in a real store, under an agent that reports whatever the test says."""

import tempfile
import uuid
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import msgspec
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from roost.agents import catalog, signals
from roost.agents.adapter import Adapter, Launch, begin, step
from roost.agents.api import Answer, Field, Request, Text
from roost.core import schemas
from roost.core.log import Log
from roost.core.store import Store
from roost.inbox import items
from roost.sessions import api, rows, views
from roost.sessions.engine import Engine
from roost.sessions.keepers import Child, Exit
from roost.sessions.launches import Plan
from roost.sessions.reconcile import Verdict
from roost.sessions.rows import SessionRow

LAUNCH = Launch(agent="echo", cwd="/", fresh_id="")


class Nothing(msgspec.Struct):
    pass


class Echo(Adapter):
    """A line names a report to make. Commands go out as they came."""

    State = Nothing
    process = check = None

    @classmethod
    def initial(cls, launch):
        return Nothing()

    def start(self):
        self.report(signals.Ready())

    def receive(self, line):
        kind = Text if line["report"] == "Text" else getattr(signals, line["report"])
        self.report(msgspec.convert(line["fields"], kind))

    def deliver(self, message):
        self.send({"text": message.text})

    def interrupt(self):
        self.report(signals.Ended("interrupted"))

    def reply(self, reply):
        self.send({"reply": reply.key, "values": reply.answer.values})


class Bench:
    def __init__(self):
        self.scratch = tempfile.TemporaryDirectory()
        self.patch = mock.patch.object(catalog, "adapter", lambda *_: Echo)
        self.patch.start()
        root = self.scratch.name
        self.store = Store(f"{root}/roost.db")
        home = SimpleNamespace(state=f"{root}/state", runtime=f"{root}/runtime")
        self.engine = Engine(home, self.store, Log(self.store), None)
        self.engine.in_touch, self.engine._run = lambda _: True, lambda _: None
        row = SessionRow("s", "s", "s", "echo", "echo", "structured", "/", b"{}", "ask", None, 0, 0)
        self.store.insert("sessions", row)
        self.launch()

    def change(self):
        return self.engine.change("s", "test")

    def launch(self):
        with self.change() as it:
            self.engine.launch(
                it, Plan(uuid.uuid4().hex, Child([], "/", {}, 0), begin(Echo, LAUNCH))
            )
            it.advance()

    def hear(self, report):
        line = msgspec.json.encode({"report": type(report).__name__, "fields": report})
        with self.change() as it:
            it.read([line], 0, False)
            it.advance()

    def events(self, kind):
        events = map(api.parse_event, self.engine.log.page("s", 0, 10_000))
        return [event for event in events if event.kind == kind]

    def teardown(self):
        self.patch.stop()
        self.scratch.cleanup()


class Turns(Bench, RuleBasedStateMachine):
    def __init__(self):
        RuleBasedStateMachine.__init__(self)
        Bench.__init__(self)
        self.texts, self.taken = [], []

    def turns(self, state):
        return [turn for turn in rows.open_turns(self.store, "s") if turn.state == state]

    def alive(self):
        return rows.generation(self.store, "s") is not None

    @rule(steer=st.booleans())
    def send(self, steer):
        self.texts.append(f"{'steer' if steer else 'plain'} {len(self.texts):03}")
        with self.change() as it:
            it.turns.add(self.texts[-1], "me", steer)
            it.advance()

    @precondition(lambda self: self.turns("sent"))
    @rule(how=st.sampled_from(["take", "take", "return", "reject"]))
    def settle(self, how):
        turn = self.turns("sent")[0]
        if how == "take":
            self.taken.append(rows.message(self.store, turn))
            self.hear(signals.Taken(turn.id))
            self.hear(signals.Taken(turn.id))  # said twice, and heard once
        else:
            self.hear(
                signals.Returned(turn.id) if how == "return" else signals.Rejected(turn.id, "no")
            )

    @precondition(alive)
    @rule(
        report=st.sampled_from(
            [
                *(signals.Began(), Text("x"), signals.Withdraw("k"), signals.Taken("unheard of")),
                *(signals.Ended("done"), signals.Ended("failed"), signals.Ended("interrupted")),
                signals.Ask("k", Request(kind="approval", title="", text="")),
            ]
        )
    )
    def anything(self, report):
        self.hear(report)

    @rule()
    def interrupt(self):
        with self.change() as it:
            it.interrupt()

    @precondition(lambda self: items.pending(self.store))
    @rule()
    def approve(self):
        with self.store.transaction("test"):
            self.engine.inbox.answer(items.pending(self.store)[0], Answer("allow"), "me")

    @precondition(alive)
    @rule(taken=st.none() | st.just(0) | st.just(10**6))
    def die(self, taken):
        doubtful = len(self.turns("sent")) if taken != 0 else 0
        before = len(self.turns("unknown"))
        with self.change() as it:
            it.judge(Exit(None, taken), "died", [])
            it.conclude(Verdict("bury", "lost"), "died", None)
        assert len(self.turns("unknown")) == before + doubtful
        assert not (self.turns("running") or self.turns("sent") or items.pending(self.store))

    @precondition(lambda self: not self.alive())
    @rule()
    def resume(self):
        self.launch()
        assert not (self.turns("unknown") and self.turns("sent"))

    @precondition(lambda self: self.turns("unknown"))
    @rule(resend=st.booleans())
    def recover(self, resend):
        with self.change() as it:
            for turn in it.turns.where("unknown"):
                it.turns.repeat(turn) if resend else it.turns.drop(turn, "abandoned")
            it.advance()

    @invariant()
    def each_message_is_logged_once_and_in_order(self):
        heard = [user.text for user in self.events("user")]
        assert heard == self.taken
        assert len(set(heard)) == len(heard)
        plain = [text for text in heard if text.startswith("plain")]
        assert plain == sorted(plain)

    @invariant()
    def one_turn_runs_at_a_time_and_the_queue_never_stalls(self):
        assert len(self.turns("running")) <= 1
        numbers = [started.number for started in self.events("turn_started")]
        assert numbers == list(range(1, len(numbers) + 1))
        if self.alive() and self.turns("queued"):
            assert self.turns("running") or self.turns("sent") or self.turns("unknown")
        assert views.session(self.store, rows.session(self.store, "s")).state

    @invariant()
    def each_item_is_closed_at_most_once(self):
        closed = [event.item for event in self.events("answered") + self.events("withdrawn")]
        waiting = [row.id for row in items.pending(self.store)]
        assert sorted(closed + waiting) == sorted(asked.item for asked in self.events("asked"))


TestTurns = Turns.TestCase
TestTurns.settings = settings(max_examples=60, stateful_step_count=40)


@pytest.fixture
def bench():
    yield (bench := Bench())
    bench.teardown()


def test_a_secret_answer_waits_outside_the_store(bench):
    field = Field(key="token", label="Token", secret=True)
    bench.hear(signals.Ask("k", Request(kind="question", title="", text="", fields=[field])))
    with bench.store.transaction("test"):
        [item] = items.pending(bench.store)
        bench.engine.inbox.answer(item, Answer("answer", values={"token": "hunter2"}), "me")
    files = [path for path in Path(bench.scratch.name).rglob("*") if path.is_file()]
    holders = [path for path in files if b"hunter2" in path.read_bytes()]
    assert {path.is_relative_to(bench.engine.home.runtime) for path in holders} == {True}


@pytest.mark.parametrize(
    ("schema", "answer"),
    [
        ({"type": "array"}, "[" * 3000),
        ({"required": [], "$ref": "#/required"}, "{}"),
        ({"$ref": "https://example.invalid/schema"}, "{}"),
        ({"pattern": r"^(\w+\s?)*$"}, f'"{"a" * 60}!"'),
    ],
    ids=["deep", "odd reference", "remote reference", "endless pattern"],
)
def test_an_answer_that_cannot_be_checked_fails_only_its_turn(bench, schema, answer, monkeypatch):
    monkeypatch.setattr(schemas, "CPU_SECONDS", 0.1)
    with bench.change() as it:
        turn = it.turns.add("go", "me", schema=schema)
        it.advance()
    bench.hear(signals.Taken(turn.id))
    bench.hear(signals.Ended("done", answer))
    assert [ended.status for ended in bench.events("turn_ended")] == ["failed"]


def test_a_line_that_makes_the_adapter_raise_is_kept_and_changes_nothing():
    state = begin(Echo, LAUNCH).state
    result = step(Echo, state, line := b'{"report": "NoSuchThing"}')
    assert (result.state, result.send, result.reports[0].text) == (state, b"", line.decode())


def test_half_a_surrogate_pair_does_not_cost_its_line():
    line = rb'{"report": "Text", "fields": {"text": "cut \ud83d"}}'
    assert step(Echo, begin(Echo, LAUNCH).state, line).reports == [Text("cut ?")]


def test_a_live_sessions_state_crosses_an_upgrade():
    class Counting(msgspec.Struct):
        count: int

    class Newer(Echo):
        State = Counting
        UPGRADES = (lambda old: old | {"count": 7},)

    old = begin(Echo, LAUNCH).state
    assert step(Newer, old, b'{"report": "Began", "fields": {}}').state == b'1:{"count":7}'
