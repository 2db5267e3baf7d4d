"""What work promises, as plainly as it can be said: which requests are granted, and what follows.

It shares nothing with the daemon but the requests. An actor is a session's name; None is the owner.
"""

from dataclasses import dataclass, field

from roost.teamwork.work import api

LIVE = ("working", "checking", "submitted", "uncertain")


@dataclass(frozen=True)
class Role:
    agent: str = "claude"
    parent: str | None = None
    project: str = "app"
    read_only: bool = False


CAST = {
    "lead": Role(),
    "ann": Role(parent="lead"),
    "bob": Role("codex"),
    "kid": Role(parent="ann"),
    "reader": Role(read_only=True),
    "far": Role(project="other"),
}


@dataclass(frozen=True)
class Session:
    """What is the sessions' to say, and not work's."""

    going: bool
    busy: bool  # in a turn, or about to be
    in_doubt: bool  # of a message, so that it takes no other
    can_check: bool  # it has its environment, and no other check is running


@dataclass
class Attempt:
    id: str
    task: str
    holder: str
    lease: float
    expires: float
    state: str = "working"
    dispatched: bool = False


@dataclass
class Task:
    id: str
    asked: api.NewTask
    after: list[str]
    not_before: float
    deadline: float | None
    ended: str | None = None
    attempt: Attempt | None = None  # the latest
    fence: int = 0
    failures: int = 0
    revision: int = 0
    acceptors: set = field(default_factory=set)

    @property
    def live(self):
        return self.attempt if self.attempt and self.attempt.state in LIVE else None


class Refused(Exception):
    pass


def need(*conditions):
    if not all(conditions):
        raise Refused


@dataclass
class Work:
    id: str
    coordinator: str | None
    now: float
    members: set
    state: str = "open"
    sessions: dict[str, Session] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    attempts: dict[str, Attempt] = field(default_factory=dict)
    signals: dict[str, str | None] = field(default_factory=dict)  # to whom
    acknowledged: set = field(default_factory=set)

    def state_of(self, task):
        if task.ended or task.live:
            submitted = task.attempt and task.attempt.state in ("checking", "submitted")
            return task.ended or ("submitted" if submitted else "claimed")
        met = all(self.tasks[id].ended == "accepted" for id in task.after)
        return "ready" if met and task.not_before <= self.now else "waiting"

    def ready_for(self, session):
        ready = [task for task in self.tasks.values() if self.state_of(task) == "ready"]
        return [task for task in ready if task.asked.agent in (None, CAST[session].agent)]

    def may_review(self, who, task):
        """Not its holder, nor one whom its holder started, and nobody twice."""
        line = [who]
        while line[-1] in self.sessions:
            line.append(CAST[line[-1]].parent)
        pending = task.live and task.live.state == "submitted"
        return pending and task.live.holder not in line and who not in task.acceptors

    def grant(self, who, request):
        """Make the change, or raise `Refused` and be thrown away."""
        member, coordinator = who is None or who in self.members, who in (None, self.coordinator)
        need(self.state != "released", member or CAST[who].project == "app")
        need(self.state == "open" or isinstance(request, api.Release | api.Acknowledge))
        task = self.tasks.get(getattr(request, "task", None))
        if attempt := self.attempts.get(getattr(request, "attempt", None)):
            need(attempt.state in LIVE)
            holder, working = who in (None, attempt.holder), attempt.state == "working"
        match request:
            case api.AddBatch():
                need(coordinator)
                self.add(who, request.tasks)
            case api.Join(session=session):
                need((session := session or who) in self.sessions)
                need(session == who or (coordinator and who in (None, CAST[session].parent)))
                self.members.add(session)
            case api.Claiming(session=session):
                need(member, (session := session or who) in self.sessions)
                need(who in (None, session) or (coordinator and session in self.members))
                need(self.sessions[session].going)
                first = [one.id for one in self.ready_for(session)[:1]]
                for id in [task.id] if task else getattr(request, "ids", first):
                    self._claim(who, self.tasks[id], session, request)
            case api.Dispatch():
                need(coordinator, working, request.session == attempt.holder)
                self._dispatch(who, attempt)
            case api.Renew():
                need(holder or coordinator, working)
                attempt.lease = request.lease or attempt.lease
                self.resume(attempt)
            case api.Unclaim():
                need(holder or coordinator, attempt.state != "uncertain")
                self.end(attempt, "released")
            case api.Reconcile(outcome=outcome):
                need(coordinator, attempt.state == "uncertain")
                if outcome == "resume":
                    self.resume(attempt)
                else:
                    self.end(attempt, "failed" if outcome == "fail" else "released")
            case api.Report():
                need(holder, working)
                self._report(attempt, request)
            case api.Judge():
                need(member, self.may_review(who, task), request.revision == task.revision)
                self._review(who, task, request)
            case api.Retry():
                need(coordinator, task.ended == "failed")
                task.ended, task.failures = None, 0
                task.deadline = task.deadline if (task.deadline or 0) > self.now else None
            case api.Drop():
                needing = [one for one in self.tasks.values() if task.id in one.after]
                need(coordinator, task.ended in (None, "failed"))
                need(all(one.ended == "cancelled" for one in needing))
                self._end_task(task, "cancelled")
            case api.Send(to=to):
                need(member, to is None or to in self.sessions)
                to = to or (self.coordinator if self.coordinator in self.sessions else None)
                need(to != who, to is None or who is None or to in self.members)
                self.members |= {to} - {None}
                self._signal(to)
            case api.Acknowledge():
                need(who in (None, self.signals[request.signal]))
                self.acknowledged.add(request.signal)
            case api.Ending():
                done = all(one.ended in ("accepted", "cancelled") for one in self.tasks.values())
                self.state = {api.Complete: "completed", api.Fail: "failed"}.get(
                    type(request), "cancelled"
                )
                need(coordinator, done or self.state != "completed")
                for one in self.tasks.values():
                    self._end_task(one, one.ended or "cancelled")
            case api.Release():
                need(coordinator, self.state != "open", request.acknowledge_data_loss)
                self.state = "released"

    def add(self, who, batch):
        """Times are in seconds, such as 60s, and `after` has numbers."""
        for asked in batch:
            id = f"{self.id}-{len(self.tasks) + 1}"
            times = (asked.not_before, asked.deadline)
            begins, deadline = (given and self.now + int(given[:-1]) for given in times)
            need(not (who and asked.check), not deadline or deadline > (begins or 0))
            after = [f"{self.id}-{number}" for number in asked.after]
            self.tasks[id] = Task(id, asked, after, begins or 0, deadline)
        sound = set()  # which no task in a cycle, or after an unknown one, ever becomes
        for _ in self.tasks:
            sound |= {id for id, task in self.tasks.items() if sound >= set(task.after)}
        need(sound == set(self.tasks))
        for task in list(self.tasks.values())[-len(batch) :]:
            need(all(self.tasks[id].ended != "cancelled" for id in task.after))

    def _claim(self, who, task, session, request):
        need(task in self.ready_for(session))
        task.fence += 1
        id, lease = f"{task.id}.{task.fence}", request.lease
        task.attempt = self.attempts[id] = Attempt(id, task.id, session, lease, self.now + lease)
        self.members.add(session)
        if request.dispatch:
            self._dispatch(who, task.attempt)

    def _dispatch(self, who, attempt):
        session = self.sessions[attempt.holder]
        laxer = who and CAST[who].read_only and not CAST[attempt.holder].read_only
        need(not attempt.dispatched, session.going, not session.in_doubt, not laxer)
        attempt.dispatched = True

    def _report(self, attempt, request):
        task, session = self.tasks[attempt.task], self.sessions[attempt.holder]
        if request.outcome == "progress":
            self.resume(attempt)
        elif request.outcome == "failed":
            self.end(attempt, "failed")
        else:
            need(request.evidence, session.can_check or not task.asked.check)
            attempt.state = "checking" if task.asked.check else "submitted"
            task.revision, task.acceptors = task.revision + 1, set()

    def _review(self, who, task, request):
        need(request.decision == "accept" or request.notes)
        if request.decision == "revise":
            self.send_back(task.attempt)
            if task.live and task.live.dispatched:
                self._signal(task.live.holder)
        elif request.decision == "reject":
            self.end(task.attempt, "rejected")
        else:
            task.acceptors.add(who)
            if who is None or len(task.acceptors) == task.asked.reviews:
                task.ended = task.attempt.state = "accepted"

    def _signal(self, to):
        self.signals[f"{self.id}-s{len(self.signals) + 1}"] = to

    def resume(self, attempt):
        attempt.state, attempt.expires = "working", self.now + attempt.lease

    def send_back(self, attempt):
        self.resume(attempt)
        if not (attempt.holder in self.sessions and self.sessions[attempt.holder].going):
            self.end(attempt, "expired")

    def end(self, attempt, how):
        task, attempt.state = self.tasks[attempt.task], how
        task.failures += how in ("failed", "rejected")
        task.ended = "failed" if task.failures == task.asked.attempts else None

    def _end_task(self, task, how):
        if task.live:
            task.live.state = how
        task.ended = how

    def held(self, session, *states):
        return [a for a in self.attempts.values() if a.holder == session and a.state in states]

    def catch_up(self):
        """Deadlines and leases."""
        for task in self.tasks.values():
            late = task.deadline and task.deadline <= self.now
            if late and self.state_of(task) in ("waiting", "ready", "claimed"):
                self._end_task(task, "failed")
        for attempt in self.attempts.values():
            if attempt.state == "working" and attempt.expires <= self.now:
                self.resume(attempt)
                if not self.sessions[attempt.holder].busy:
                    self.end(attempt, "expired")
