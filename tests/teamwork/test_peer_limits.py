"""Chains, rates, room and excess, on sessions that have no process."""

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.agents.api import Answer, Options, Request
from roost.agents.signals import Ask, Ended
from roost.core import clock, quoting
from roost.core.calls import Call, Caller
from roost.core.log import Log
from roost.core.paths import Home
from roost.core.store import Store
from roost.inbox import items
from roost.sessions import authority, rows
from roost.sessions.engine import Engine
from roost.sessions.rows import GenerationRow, SessionRow
from roost.sessions.rules import RuleRow
from roost.sessions.turns import Turns
from roost.teamwork import messaging
from roost.teamwork.peers import api, sending
from roost.teamwork.peers import rows as records
from roost.teamwork.peers.handlers import Peers
from tests.support.world import refusal


class Project:
    def __init__(self, home):
        self.home, self.now, self.store = home, 1e9, Store(home.database)
        self.store.run("PRAGMA foreign_keys = OFF")  # so that a project is only a word
        self.engine = Engine(home, self.store, Log(self.store), None)
        self.engine.parking.rouse = lambda session: None
        self.peers = Peers(self.engine, None)

    def add(self, name, options=None, **columns):
        row = SessionRow(
            *(name, name, name, "claude", "claude", "structured", "/"),
            *(msgspec.json.encode(options or Options()), "ask", None, 0, 0),
        )
        columns = {"runtime": "parked", "project": "p", "peers": "coordinate"} | columns
        self.store.insert("sessions", row := msgspec.structs.replace(row, **columns))
        return row

    def call(self, handler, request, session=None):
        call = Call(self.store, request, Caller("owner", session))
        return call.commit(lambda: handler(request, call))

    def send(self, sender, target, text="hello", mode="queue"):
        return self.call(self.peers.message, api.Send(target, text, mode), sender).message

    def refused(self, *what):
        before = self.store.value("SELECT count(*) FROM turns"), self.records()
        error = refusal(lambda: self.send(*what))
        assert before == (self.store.value("SELECT count(*) FROM turns"), self.records())
        return f"{error.message}. {error.recover}"

    def records(self):
        return self.store.value("SELECT count(*) FROM peer_messages")

    def states(self):
        return [state for (state,) in self.store.run("SELECT state FROM peer_messages ORDER BY id")]

    def turns(self, name):
        return Turns(self.store, self.engine.log, rows.session(self.store, name))

    def take(self, name):
        turns = self.turns(name)
        turns.send(turn := turns.where("queued")[0], 1)
        turns.take(turn)

    def finish(self, name):
        turns = self.turns(name)
        turns.finish(turns.running, Ended("interrupted"))

    def approve(self, item, decision="allow"):
        def approve(request, call):
            self.engine.inbox.answer(items.get(self.store, item), Answer(decision), "owner", call)

        self.call(approve, api.Log())


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("ROOST_HOME", str(tmp_path))
    project = Project(Home())
    monkeypatch.setattr(clock, "now", lambda: project.now)
    for number in range(18):
        project.add(f"s{number}")
    return project


def test_a_chain_has_no_cycle_and_no_ninth_hop_and_ends_with_its_turn(project):
    for hop in range(1, 9):
        assert project.send(f"s{hop - 1}", f"s{hop}").hop == hop
        project.take(f"s{hop}")
        assert "cycle" in project.refused(f"s{hop}", "s0")
    assert "at most 8 hops" in project.refused("s8", "s9")
    project.finish("s8")
    assert project.send("s8", "s0").hop == 1


def test_a_chain_follows_steering_and_a_turn_that_is_continued(project):
    project.send(None, "s1")
    project.take("s1")
    project.send("s0", "s1", "hello", "steer")
    assert project.send("s1", "s0").hop == 1  # it has yet to hear of it
    project.take("s1")
    assert "cycle" in project.refused("s1", "s0")
    turns = project.turns("s1")
    turns.finish(cut := turns.running, Ended("interrupted"))
    turns.continue_later(cut, "go on")
    project.take("s1")
    assert "cycle" in project.refused("s1", "s0")


def test_a_turn_that_may_have_taken_a_peers_message_sends_none(project):
    project.send(None, "s1")
    project.take("s1")
    project.send("s0", "s1", "hello", "steer")
    turns = project.turns("s1")
    turns.send(doubtful := turns.where("queued")[0], 2)
    turns.lose(doubtful, "its terminal never told")
    assert "chain is unknown" in project.refused("s1", "s2")
    turns.drop(doubtful, "abandoned")
    assert "chain is unknown" in project.refused("s1", "s2")
    project.finish("s1")
    project.send(None, "s1")
    project.take("s1")
    project.send("s1", "s2")


def test_each_rate_says_when_it_lifts_and_lifts_then(project):
    for number in range(1, 17):
        project.send("s0", f"s{number}")
        project.now += 60
    assert "16 peers an hour. This lifts in 44m" in project.refused("s0", "s17")
    for number in range(104):
        project.send("s0", f"s{number % 16 + 1}")
    assert "an agent may send 120 messages an hour" in project.refused("s0", "s1")
    assert "project's agents may send 120 messages an hour" in project.refused("s1", "s2")
    project.send(None, "s2")
    project.now += 44 * 60
    project.send("s1", "s2")
    assert "lifts in 1m" in project.refused("s1", "s2")


def test_a_queue_has_room_for_64_messages_or_a_mebibyte_from_agents(project):
    def deliver(target, text):
        with project.store.transaction("test"):
            messaging.deliver(project.engine, rows.session(project.store, target), text, "work:w")

    for _ in range(32):
        project.send("s0", "s1")
        deliver("s1", "hello")
    assert "64 messages" in project.refused("s0", "s1")
    project.send(None, "s1")
    project.take("s1")
    project.send("s0", "s1")
    deliver("s2", "é" * (1 << 19))
    assert "1 MiB" in project.refused("s0", "s2")


def test_records_go_after_seven_days_unless_they_still_matter(project, monkeypatch):
    project.add("lax", approvals="all")
    for target in ("s1", "s2", "s3", "lax"):
        project.send("s0", target)
    for name in ("s1", "s2"):
        project.take(name)
    project.finish("s1")
    monkeypatch.setattr(records, "MAX_RECORDS", 4)
    project.now += records.KEPT
    assert "none can be spared" in project.refused("s0", "s4")
    project.now += 1
    project.send("s0", "s4")
    kept = project.store.run("SELECT target FROM peer_messages ORDER BY id")
    assert [target for (target,) in kept] == ["s2", "s3", "lax", "s4"]


def test_an_approval_covers_only_the_excess_and_the_turn_that_it_was_asked_for(project):
    lax = project.add("lax", approvals="edits")
    project.send(None, "lax")
    project.take("lax")
    item = project.send("s0", "lax", "hello", "steer").item
    project.store.update("sessions", lax, approvals="all")
    project.approve(item)
    [again] = items.pending(project.store)
    assert "set to all" in again.asks().note and not project.turns("lax").where("queued")
    project.finish("lax")
    project.approve(again.id)
    assert not project.turns("lax").open and project.states() == ["sent", "dropped"]
    for _ in range(sending.MAX_HELD):
        project.send("s0", "lax")
    assert "8 already wait" in project.refused("s0", "lax")


def test_a_steer_that_was_given_back_begins_no_turn(project):
    project.send(None, "s1")
    project.take("s1")
    project.send("s0", "s1", "hello", "steer")
    target, steer = rows.session(project.store, "s1"), project.turns("s1").open[-1]
    assert project.engine.objection(target, steer) == ""
    project.finish("s1")
    assert project.engine.objection(target, steer) == sending.TOO_LATE


def test_a_lasting_consent_is_not_lent_to_the_session_behind_its_holder(project):
    project.add("lax", approvals="all")
    project.approve(project.send("s1", "lax").item, "always")
    assert project.send("s1", "lax").state == "pending"
    project.send("s0", "s1", "have lax do it")
    project.take("s1")
    assert project.send("s1", "lax").state == "held"


def test_a_message_that_is_dropped_leaves_its_target_as_it_stood(project):
    project.send(None, "s1")
    project.take("s1")
    project.finish("s1")
    before = rows.session(project.store, "s1").last_turn
    project.send("s0", "s1")
    project.call(project.peers.policy, api.Policy("s0", "inspect"))
    assert rows.session(project.store, "s1").last_turn == before


def test_only_agents_of_one_project_whose_prompts_can_be_seen_are_peers(project):
    project.add("far", project="q")
    project.add("gone", runtime="ended")
    project.add("blind", mode="terminal", kind="gemini")
    project.add("aside", hidden=True)
    for pair in (("s0", "far"), ("s0", "blind"), ("blind", "s0"), ("aside", "s0")):
        assert "is no peer" in project.refused(*pair)
    assert "roost resume gone" in project.refused("s0", "gone")


@pytest.mark.parametrize(
    ("strict", "lax", "excess"),
    [
        ({"options": Options(read_only=True)}, {}, "can write files"),
        ({"options": Options(plan=True)}, {}, "is not in plan mode"),
        ({"carried": b'{"planning": true}'}, {}, "is not in plan mode"),
        ({"approvals": "edits"}, {"approvals": "all"}, "has approvals set to all"),
        ({"follows": True, "approvals": "all"}, {"approvals": "all"}, "has approvals set to all"),
        ({"cap": 1.0}, {"cap": 2.0}, "may spend $2.00"),
        ({"parent": "payer"}, {}, "may spend without a cap"),
    ],
)
def test_an_excess_goes_one_way_and_never_between_equals(project, strict, lax, excess):
    project.add("payer", cap=5.0)
    one, twin, other = (
        project.add("a", **strict),
        project.add("b", **strict),
        project.add("c", **lax),
    )
    assert messaging.excess(project.engine, one, other) == excess
    assert messaging.excess(project.engine, other, one) is None
    assert messaging.excess(project.engine, one, twin) is None


def test_rules_grants_arguments_and_accounts_are_each_an_excess(project):
    store, one = project.store, project.add("a")
    other = project.add("b", Options(arguments=("--add-dir", "/srv")), account="work")
    store.insert("rules", RuleRow(None, "allow", "make", None, "b"))
    store.insert("rules", RuleRow(None, "deny", "rm", None, "a"))
    store.insert("rules", RuleRow(None, "allow", "ls", "p"))
    store.insert("generations", GenerationRow("g", "b", pinned="always"))
    project.engine.inbox._deliver = lambda session, reply, secret: None
    request = Request(kind="approval", title="Run", text="npm test", format="command")
    item = project.engine.inbox.ask("b", None, Ask("key", request))
    project.engine.inbox.answer(item, Answer("always"), "owner")
    assert list(messaging.excesses(project.engine, one, other)) == [
        "may run `make` unasked",
        "was always allowed “Run: npm test”",
        "is not denied `rm`",
        "runs with other arguments: --add-dir /srv",
        "uses the account work",
    ]


@given(st.text(st.sampled_from("a/| \n\r\v\f\x1c\x85\u2028"), min_size=1))
def test_every_line_of_a_message_is_quoted(text):
    lines = quoting.quoted(text).splitlines()
    assert [line.removeprefix("| ") for line in lines] == text.splitlines()
    assert all(line.startswith("| ") for line in lines)


def test_an_agent_in_plan_mode_starts_only_sessions_that_cannot_write(project):
    project.add("planner", Options(plan=True))
    caller = Caller("agent:planner", "planner")

    def start(name, **options):
        authority.require_no_more(
            project.store, caller, project.add(name, Options(**options)), False
        )

    start("reader", read_only=True)
    start("another planner", plan=True)
    assert "plan mode" in refusal(lambda: start("writer")).message
