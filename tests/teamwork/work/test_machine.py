"""Every operation on work, by anybody, among deaths of agents and of the daemon, against a model.

ROOST_TEST_WORKS=2000 runs it for longer, and `-s` shows how often it reached what.
"""

import copy
import os
import random
import re
from collections import Counter
from unittest import mock

import msgspec
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from msgspec.structs import replace

from roost.agents.signals import Ended
from roost.core.errors import Code, RoostError
from roost.projects.work.kinds import Finished
from roost.sessions import rows
from roost.sessions.jobs import JobRow
from roost.teamwork.work import api, graph, releasing, upkeep
from tests.teamwork.work import model
from tests.teamwork.work.bench import ORIGIN, Bench
from tests.teamwork.work.model import CAST, LIVE

WORKS = int(os.environ.get("ROOST_TEST_WORKS", 14))
MAX_TASKS = 8
LONG = "\n" * (api.MAX_NOTE // 2 - 1) + "x"
REACHED = Counter()
# How often each is done. As rules of their own, most would be left out of any one example.
ACTIONS = Counter(
    review=7, claim=3, report=3, hold=3, end_a_check=1, reconcile=1, signal=2, add=1, shape=1,
    end=1, repeat=2, begin_to_page=1, an_agent_goes_on=2, a_session_dies=1, sessions_come_back=2,
    a_session_is_removed=1, time_passes=3,
)  # fmt: skip


class Works(RuleBasedStateMachine):
    """An action mostly asks what could be granted, after doing what must come first."""

    def __init__(self):
        super().__init__()
        self.bench = Bench()
        self.granted, self.listings = [], []

    def teardown(self):
        self.bench.close()

    @initialize(seed=st.integers())
    def begin(self, seed):
        self.dice = random.Random(seed)
        self.create()

    @rule(
        action=st.sampled_from(list(ACTIONS.elements())),
        death=st.sampled_from([None] * 6 + ["before", "after"]),
    )
    def step(self, action, death):
        """With `death`, the daemon dies on that side of its next commit."""
        self.bench.armed = death
        getattr(self, action)()
        if self.work.state != "open" and self.pick(True, False):
            self.ask(self.chief(), api.Release(self.work.id, self.mostly([True], [False])))
        REACHED[f"death {death} a commit"] += self.bench.armed != death
        self.bench.armed = None

    def pick(self, *choices):
        return self.dice.choice(choices)

    def mostly(self, likely, others):
        return self.pick(*(likely if likely and self.dice.random() < 0.88 else others))

    def actor(self, *likely):
        here = [None, *self.sessions()]
        return self.mostly([who for who in likely if who in here], here)

    def chief(self):
        return self.actor(None, self.work.coordinator)

    def sessions(self):
        found = {}
        for row in rows.sessions(self.bench.store, ended=True):
            turns = {turn.state for turn in rows.open_turns(self.bench.store, row.id)}
            going, doubt = row.runtime == "parked", "unknown" in turns
            busy = going and bool(turns) and not doubt
            found[row.id] = model.Session(
                going, busy, doubt, not row.hold and row.runtime != "ended"
            )
        return found

    def ask(self, who, request):
        """It is granted exactly if the model grants it, and otherwise changes nothing."""
        self.work.sessions = self.sessions()
        work, before = copy.deepcopy(self.work), self.bench.store.db.serialize()
        try:
            work.grant(who, request)
        except model.Refused:
            self.refused(self.bench.send(who, request), before)
            REACHED[f"{request.verb} refused"] += 1
            return
        sent = self.bench.send(who, request)
        assert not sent.reply.done() or sent.reply.result()
        self.work = work
        self.granted.append(sent)
        self.catch_up()
        REACHED[request.verb] += 1

    def refused(self, sent, before):
        error = sent.reply.exception()
        assert isinstance(error, RoostError), sent
        assert error.code != Code.INTERNAL and self.bench.store.db.serialize() == before
        return error

    def catch_up(self):
        self.work.now, self.work.sessions = self.bench.now, self.sessions()
        self.work.catch_up()

    def read(self, request, who=None):
        reply = self.bench.read(request, who)
        assert len(msgspec.json.encode(reply)) <= api.MAX_REPLY
        return reply

    # Shaping

    def new_task(self, after, checks):
        return api.NewTask(
            title="a task",
            body=self.pick("", LONG * 2),
            after=[str(n) for n in self.dice.sample(after, min(len(after), self.pick(0, 1, 2)))],
            agent=self.mostly([None], ["claude", "codex"]),
            not_before=self.mostly([None], ["50s", "500s"]),
            deadline=self.mostly([None], ["100s", "2000s"]),
            check=self.pick(None, "make") if checks else None,
            reviews=self.pick(1, 1, 2),
            attempts=self.pick(1, 2, 3),
        )

    def create(self):
        who = self.pick(None, *sorted({"lead", "reader"} & self.sessions().keys()))
        made = self.bench.do(api.Create("a work", project="app"), who).work
        self.work = model.Work(made.id, who, self.bench.now, {who} - {None})
        self.events, self.accepted, self.briefs, self.taken = [], {}, {}, set()
        self.listings = []
        self.ask(None, api.AddBatch(made.id, [replace(self.new_task([], True), not_before=None)]))
        self.add()
        for session in self.dice.sample(list(CAST), 4):
            self.ask(None, api.Join(made.id, session))

    def add(self):
        """Now and then with a cycle, or an unknown dependency."""
        who, had = self.chief(), len(self.work.tasks)
        numbers = range(had + 1, min(had + self.pick(1, 2, 3), MAX_TASKS) + 1)
        tasks = [
            self.new_task(self.mostly([range(1, n)], [range(had, n + 2)]), not self.actor(who))
            for n in numbers
        ]
        if tasks:
            self.ask(who, api.AddBatch(self.work.id, tasks))

    def task(self, *states):
        tasks = self.work.tasks.values()
        return self.mostly([one for one in tasks if self.work.state_of(one) in states], tasks)

    def shape(self):
        id = self.work.id
        for attempt in self.work.held(self.pick(*CAST), "working"):
            self.ask(None, api.Report(attempt.id, "no", outcome="failed"))
        self.ask(self.chief(), api.Retry(self.task("failed").id))
        if self.pick(True, False, False):
            self.ask(self.chief(), api.Drop(self.task("failed", "waiting").id))
        self.ask(self.actor(), api.Join(id, self.pick(None, None, *CAST)))

    def end(self):
        self.ask(self.chief(), self.pick(api.Complete, api.Fail, api.Cancel)(self.work.id))

    def complete(self):
        self.ask(self.chief(), api.Complete(self.work.id))
        self.ask(self.chief(), api.Release(self.work.id, True))

    # Attempts

    def claim(self):
        if not any(map(self.work.ready_for, CAST)):
            self.pick(self.add, self.add, self.shape, self.complete)()
        going = [name for name, one in self.sessions().items() if one.going]
        id, session = self.work.id, self.mostly(going, CAST)
        who = self.actor(session, None, self.work.coordinator)
        how = {"lease": self.pick(60, 600), "dispatch": self.pick(True, False)}
        how["session"] = None if who == session else session
        ids = list(dict.fromkeys(self.task("ready").id for _ in range(2)))
        claims = api.ClaimNext(id, **how), api.Claim(id, ids[0], **how)
        self.ask(who, self.pick(*claims, api.ClaimBatch(id, ids, **how)))

    def attempt(self, state="working"):
        """Sometimes a stale one. None only if there has never been any."""
        if not any(one.state == state for one in self.work.attempts.values()):
            self.claim()
        attempts = self.work.attempts.values()
        return self.mostly([one for one in attempts if one.state == state], attempts or [None])

    def hold(self):
        if attempt := self.attempt(self.pick("working", "working", "checking", "submitted")):
            id, named = attempt.id, self.mostly([attempt.holder], CAST)
            requests = api.Renew(id, self.pick(None, 90)), api.Unclaim(id), api.Dispatch(id, named)
            self.ask(self.actor(attempt.holder, self.work.coordinator), self.pick(*requests))

    def report(self):
        if attempt := self.attempt():
            request = api.Report(attempt.id, self.pick("done", LONG))
            request.evidence = self.mostly([["a.py"]], [["a.py"], []])
            request.outcome = self.mostly(["done"], ["progress", "failed"])
            self.ask(self.actor(attempt.holder), request)

    def end_a_check(self):
        sql = "SELECT * FROM jobs WHERE outcome IS NULL ORDER BY rowid"
        if job := self.bench.store.first(JobRow, sql):
            error = self.pick(None, None, RoostError(Code.FAILED, "1 failed").to_json())
            self.bench.commit(lambda: self.bench.engine.jobs._end(job, Finished(error=error)))
            self.work.sessions = self.sessions()
            for sent in (one for one in self.granted if one.key == job.key):
                refusal = sent.reply.exception()
                assert isinstance(refusal, RoostError) if error else sent.reply.done()
            for attempt in self.work.held(job.session, "checking"):
                attempt.state = "submitted"
                if error:
                    self.work.send_back(attempt)
            self.catch_up()

    def review(self):
        if not any(one.state == "submitted" for one in self.work.attempts.values()):
            self.report()
            self.end_a_check()
        task = self.task("submitted")
        revision = max(task.revision + self.mostly([0], [-1, 1]), 1)
        decision = self.pick("accept", "accept", "accept", "revise", "reject")
        request = api.Judge(task.id, revision, decision, self.mostly(["why", LONG], ["", "why"]))
        self.ask(self.actor(None, *sorted(self.work.members)), request)

    def reconcile(self):
        if attempt := self.attempt():
            self.ask(None, api.Dispatch(attempt.id, attempt.holder))
            self.move_a_turn(attempt.holder)
            self.lose(attempt.holder)
            outcome = self.pick("resume", "release", "fail", None)
            if outcome:
                self.ask(self.chief(), api.Reconcile(self.attempt("uncertain").id, outcome))
            if self.pick(True, False):
                self.revive(attempt.holder)

    def signal(self):
        request = api.Send(self.work.id, self.pick("look", LONG), self.pick(None, *CAST))
        request.task = self.pick(None, self.task().id)
        request.mode = self.pick("queue", "steer", "poll")
        self.ask(self.actor(), request)
        if self.work.signals and self.pick(True, False):
            id = self.pick(*self.work.signals)
            self.ask(self.actor(self.work.signals[id]), api.Acknowledge(id))

    # Sessions, time and the daemon

    def about(self, turn):
        """The attempt whose brief it is, or the signal that it carries."""
        text = rows.message(self.bench.store, turn)
        return re.search(r'"(?:attempt|signal)": "(.*?)"', text)[1]

    def an_agent_goes_on(self):
        for _ in range(3):
            self.move_a_turn(self.pick(*[n for n, s in self.sessions().items() if s.busy] or CAST))

    def move_a_turn(self, session):
        if not (session in (sessions := self.sessions()) and sessions[session].busy):
            return
        turn = self.bench.turns(session, "queued", "sent", "running")[0]
        moves = {
            "queued": lambda it: it.turns.send(it.turns.open[0], 1),
            "sent": lambda it: it.turns.take(it.turns.open[0]),
            "running": lambda it: it.turns.finish(it.turns.open[0], Ended("interrupted")),
        }
        if turn.state == "sent":
            self.taken.add(self.about(turn))
        self.bench.change(session, moves[turn.state])
        for attempt in self.work.held(session, "working") if turn.state == "running" else ():
            self.work.resume(attempt)

    def lose(self, session):
        def die(it):
            if it.turns.running:
                it.turns.finish(it.turns.running, Ended("interrupted"))
            for turn in it.turns.where("sent"):
                it.turns.lose(turn, "it died") if doubted else it.turns.give_back(turn)
            it.move(how, "it died")

        if session in (sessions := self.sessions()) and sessions[session].going:
            how, sent = self.pick("lost", "ended"), self.bench.turns(session, "sent")
            doubted = self.mostly([list(map(self.about, sent))], [[]])
            self.bench.change(session, die)
            for attempt in self.work.held(session, "working"):
                attempt.state = "uncertain"
                if attempt.id not in doubted:
                    self.work.end(attempt, "expired")
            self.catch_up()

    def revive(self, session):
        def recover(it):
            for turn in it.turns.where("unknown"):
                it.turns.repeat(turn) if resend else it.turns.drop(turn, "abandoned")
            self.bench.engine.park(it, ORIGIN)

        if session in self.sessions():
            resend = self.pick(True, False)
            for id in map(self.about, self.bench.turns(session, "unknown") if resend else ()):
                self.briefs.pop(id, None)  # a person has it sent again
            self.bench.change(session, recover)
            for attempt in self.work.held(session, "uncertain"):
                self.work.resume(attempt) if resend else self.work.end(attempt, "released")
            self.catch_up()

    def a_session_dies(self):
        holders = [one.holder for one in self.work.attempts.values() if one.state in LIVE]
        self.lose(self.mostly(holders, CAST))

    def sessions_come_back(self):
        for session in CAST:
            self.revive(session)

    def a_session_is_removed(self):
        if len(here := self.sessions()) > len(CAST) - 2:
            self.bench.change(session := self.pick(*here), lambda it: it.forget())
            self.work.members.discard(session)
            for attempt in self.work.held(session, "working", "checking", "uncertain"):
                self.work.end(attempt, "expired")
            self.catch_up()

    def time_passes(self):
        """The end of any turn may have put a lease off, but nothing brings one forward."""
        self.attempt()
        for attempt in self.work.attempts.values():
            if attempt.state == "working":
                expires = self.read(api.ShowTask(attempt.task)).attempt.expires_at
                assert attempt.expires <= expires <= self.bench.now + attempt.lease
                attempt.expires = expires
        self.bench.pass_time(self.pick(30, 70, 70, 700))
        self.catch_up()

    def repeat(self):
        here = [None, *self.sessions()]
        answered = [one for one in self.granted if one.reply.done() and not one.reply.exception()]
        if not (answered := [one for one in answered if one.who in here]):
            return
        first, before = self.pick(*answered), self.bench.store.db.serialize()
        again = self.bench.send(first.who, first.request, first.key)
        assert again.reply.result() == first.reply.result()
        other = self.bench.send(first.who, api.Cancel(self.work.id, "another"), first.key)
        assert self.refused(other, before).code == Code.CONFLICT
        stranger = self.pick(*(who for who in here if who != first.who))
        self.refused(self.bench.send(stranger, first.request, first.key), before)

    # What always holds

    def begin_to_page(self):
        for request, items in (
            (api.TakeSnapshot(self.work.id), "tasks"),
            (api.ShowHistory(self.task("claimed").id, limit=1000), "events"),
        ):
            self.listings.append((replace(request, limit=1), items, self.read(request), 0))

    def a_listing_stays_as_it_began(self):
        listings, self.listings = self.listings, []
        for request, items, whole, done in listings:
            page = self.read(request)
            assert getattr(page, items) == getattr(whole, items)[done : done + 1]
            assert getattr(page, "work", None) == getattr(whole, "work", None)
            assert page.remaining == len(getattr(whole, items)) + whole.remaining - done - 1
            assert bool(page.next) == bool(page.remaining)
            if page.next and done + 1 < len(getattr(whole, items)):
                self.listings.append((replace(request, page=page.next), items, whole, done + 1))

    @invariant()
    def all_is_well(self):
        if self.work.state == "released":
            self.nothing_is_left()
            self.create()
        snapshot = self.read(api.TakeSnapshot(self.work.id))
        assert snapshot.work.state == self.work.state
        assert snapshot.work.counts == Counter(task.state for task in snapshot.tasks)
        assert {member.name for member in snapshot.members} == self.work.members
        assert [task.id for task in snapshot.tasks] == list(self.work.tasks)
        for task in self.work.tasks.values():
            self.a_task_is_as_modelled(task, self.read(api.ShowTask(task.id)))
        self.the_events_tell_it_all(snapshot)
        self.a_listing_stays_as_it_began()
        self.a_poll_lists_what_can_be_done(self.pick(*self.work.sessions))
        self.a_brief_is_queued_once()
        for signal in snapshot.signals:
            assert (signal.delivery == "accepted") == (signal.id in self.taken)
            assert bool(signal.acknowledged_at) == (signal.id in self.work.acknowledged)

    def nothing_is_left(self):
        store = self.bench.store
        for table in ("works", "tasks", "attempts", "reviews", "signals", "work_events"):
            assert not store.value(f"SELECT count(*) FROM {table}")
        assert store.value("SELECT 1 FROM tombstones WHERE id = ?", self.work.id)

    def a_task_is_as_modelled(self, task, shown):
        assert shown.task.state == self.work.state_of(task)
        assert shown.attempts_left == task.asked.attempts - task.failures
        sql = "SELECT id, state FROM attempts WHERE task = ? ORDER BY fence"
        attempts = self.bench.store.run(sql, task.id).fetchall()
        assert attempts == [
            (a.id, a.state) for a in self.work.attempts.values() if a.task == task.id
        ]
        assert not [state for _, state in attempts[:-1] if state in (*LIVE, "accepted")]
        if attempt := shown.attempt:
            assert (attempt.fence, attempt.session) == (task.fence, task.attempt.holder)
            assert bool(attempt.dispatch) == task.attempt.dispatched
            assert (attempt.dispatch == "accepted") == (attempt.id in self.taken)
            REACHED[f"an attempt {attempt.state}"] += 1
        if shown.task.state == "accepted":
            submission, reviews = shown.submission, shown.submission.reviews
            assert (submission.attempt, submission.revision) == (attempt.id, task.revision)
            assert {(r.session, r.decision) for r in reviews} == {
                (s, "accept") for s in task.acceptors
            }
            assert attempt.session not in task.acceptors
            assert self.accepted.setdefault(task.id, submission) == submission
            REACHED["accepted after others"] += bool(task.after)
            REACHED["accepted at a later fence"] += task.fence > 1
            REACHED["accepted by two"] += len(reviews) > 1

    def the_events_tell_it_all(self, snapshot):
        while page := self.read(api.Events(self.work.id, str(len(self.events)))).events:
            self.events += page
        assert [event.seq for event in self.events] == list(range(1, snapshot.work.revision + 1))
        folded = {e.task: [e.state, e.reason, e.attempt, e.holder] for e in self.events if e.task}
        for then in folded.values():
            if self.events[-1].kind == "work_ended" and then[0] in ("waiting", "ready"):
                then[0] = "cancelled"
        assert folded == {t.id: [t.state, t.reason, t.attempt, t.holder] for t in snapshot.tasks}

    def a_poll_lists_what_can_be_done(self, session):
        work, request = self.work, api.Poll(self.work.id, session, limit=2)
        pages = [self.read(request)]
        while pages[-1].next:
            pages.append(self.read(replace(request, page=pages[-1].next)))
        to_settle = [a for a in work.attempts.values() if a.state == "uncertain"]
        held = work.held(session, *LIVE) + to_settle * (session == work.coordinator)
        unread = work.signals.keys() - work.acknowledged
        for name, expected in {
            "held": {attempt.id for attempt in held},
            "ready": {task.id for task in work.ready_for(session)},
            "reviews": {id for id, task in work.tasks.items() if work.may_review(session, task)},
            "signals": {id for id in unread if work.signals[id] == session},
        }.items():
            listed = [one for page in pages for one in getattr(page, name)]
            ids = [one.task if name == "reviews" else one.id for one in listed]
            assert sorted(ids) == sorted(expected), name

    def a_brief_is_queued_once(self):
        """And it waits only for as long as its attempt is still to be worked on."""
        for session in self.work.sessions:
            for turn in self.bench.turns(session, "queued", "unknown"):
                if attempt := self.work.attempts.get(self.about(turn)):
                    assert self.briefs.setdefault(attempt.id, turn.id) == turn.id
                    assert attempt.state == ("working" if turn.state == "queued" else "uncertain")


def test_no_task_has_two_live_attempts_and_nothing_accepted_is_lost():
    phases = [Phase.generate]  # shrinking a failure would take minutes
    quick = settings(max_examples=WORKS, stateful_step_count=60, phases=phases)
    with (
        mock.patch.object(graph, "SLICE", 1),
        mock.patch.object(upkeep, "SLICE", 2),
        mock.patch.dict(releasing.SLICES, tasks=3, work_events=20),
    ):
        run_state_machine_as_test(Works, settings=quick)
    print(*(f"{times:6} {what}" for what, times in sorted((+REACHED).items())), sep="\n")
    deep = ("accepted after others", "accepted at a later fence", "death after a commit")
    assert all(REACHED[what] for what in deep)
