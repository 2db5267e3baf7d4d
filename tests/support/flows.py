"""Teams for flows under test, and a daemon's record that outlasts executions."""

import random
from collections import Counter, deque
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from roost import Agent, HumanAgent
from roost.flows.declaring import Flow
from roost.runs import protocol
from roost.runs.protocol import Brief, Failure, Outcome, Recorded, Turned, following
from roost.testing import play
from roost.testing.performing import Performance


class Team(NamedTuple):
    builder: Agent
    reviewer: Agent
    human: HumanAgent


def playing(body, builder=None, reviewer=None, human=None, **options):
    """Play a function of the team, and check that it replays."""

    def run(agents: Team, task):
        return body(agents)

    scripts = {"builder": builder, "reviewer": reviewer, "human": human}
    played = play(run, agents={k: v for k, v in scripts.items() if v is not None}, **options)
    played.check_replay()
    return played


def echo(begin):
    """Turns that mention failure fail, and nobody answers a question that mentions being away."""
    match wanted := begin.wanted:
        case protocol.Turn() if "fail" in wanted.text:
            return Outcome(failure=Failure("turn", wanted.text))
        case protocol.Turn():
            return Outcome(Turned(f"<{wanted.text}>"))
        case protocol.Ask() if "away" not in wanted.request.text:
            return Outcome({wanted.request.fields[0].key: f"<{wanted.request.text}>"})
    return Outcome()


class Ledger:
    """Keeps what the daemon keeps of a run, and finishes its steps in a seeded order.

    An execution is cut after a number of messages: as with a killed process, nothing more is heard.
    """

    def __init__(self, seed=None, answer=echo):
        self.answer = answer
        self.printed, self.said = [], []
        self.taken = Counter()  # how often each step was begun anew, by its description
        self.open, self.finished = {}, {}
        self._mark = (0, 0)
        self._random = random.Random(seed) if seed is not None else None

    def execute(self, function, cut=-1, **brief):
        """Returns its last word, or None if it was cut."""
        flow = function if isinstance(function, Flow) else Flow(function)
        self._left, self._end, self._joined = cut, None, {}
        self._told, self._worked = deque([protocol.Go()]), {}
        self._reports = SimpleQueue()
        in_flight = [Recorded(key, one.digest, one.about, None) for key, one in self.open.items()]
        record = [*self.finished.values(), *in_flight]
        first = Brief(run="r", path=flow.path, places=[], task="", params={})
        performance = Performance(lambda: flow, first, Path.cwd())
        performance.give(self, quiet=True, record=record, printed=self._mark, **brief)
        return self._end

    def reopen(self, keys):
        """As resuming does for a run that a step's failure ended."""
        self._forget(list(filter(following(keys), [*self.finished, *self.open])))

    def _forget(self, keys):
        for key in keys:
            self.finished.pop(key, None)
            self.open.pop(key, None)
        self._mark = min(self._mark, (len(self.finished), 1 << 62))

    def _passes(self):
        if not self._left:
            return False
        self._left -= 1
        return True

    def send(self, said):
        if isinstance(said, protocol.Worked):
            return self._reports.put(said)
        if not self._passes():
            return
        self.said.append(said)
        match said:
            case protocol.Begin():
                assert said.key not in self.finished, f"{said.key} was asked for again"
                self.taken[said.about] += said.key not in self.open
                self.open[said.key] = self._joined[said.key] = said
                if isinstance(said.wanted, protocol.Work):
                    self._told.append(protocol.Proceed(said.key))
            case protocol.Print():
                self.printed += said.lines
                self._mark = said.mark
            case protocol.Forget():
                self._forget(said.keys)
            case protocol.End():
                self._end = said

    def receive(self):
        if self._told:
            return self._told.popleft()
        if not self._passes():
            return protocol.Halt("interrupted", "cut")
        # The daemon may be ahead of the flow by several results.
        for _ in range(self._random.randint(1, len(self._joined)) if self._random else 1):
            keys = list(self._joined)
            self._finish(self._random.choice(keys) if self._random else keys[0])
        return self._told.popleft()

    def _finish(self, key):
        begin = self.open.pop(key)
        del self._joined[key]
        while isinstance(begin.wanted, protocol.Work) and key not in self._worked:
            report = self._reports.get()
            self._worked[report.key] = report.outcome
        outcome = self._worked.pop(key, None) or self.answer(begin)
        self.finished[key] = Recorded(key, begin.digest, begin.about, outcome)
        self._told.append(protocol.Finished(key, outcome))
