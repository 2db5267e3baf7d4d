"""The adapter that knows a program by its screen alone, under any order of things happening."""

import json

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from roost.agents import signals
from roost.agents.adapter import Interrupt, Launch, Message, begin, step
from roost.agents.api import Unread
from roost.agents.terminal import arguments, records
from roost.agents.terminal.adapter import PRESSES, Terminal
from roost.core.profiles import Rule, TerminalProfile

PROFILE = TerminalProfile(rules=[Rule(name="any", state="idle", pattern="")])
SCREENS = ["idle", "draft", "working", "needs_approval", "needs_action", None]
SETTLING = (signals.Taken, signals.Returned, signals.Rejected)


class Keeper:
    """Carries out orders as a real one does, on a screen that the test changes."""

    def __init__(self):
        first = begin(Terminal, Launch(agent="a", cwd="/", fresh_id="", terminal=PROFILE))
        self.state, self.reports = first.state, first.reports
        self.screen, self.typing, self.timers, self.sent, self.presses = None, [], {}, [], 0
        self.give(records.Started())

    def give(self, given):
        line = msgspec.json.encode(given) if isinstance(given, records.Record) else given
        result = step(Terminal, self.state, line)
        self.state = result.state
        self.reports += result.reports
        for order in map(json.loads, result.send.splitlines()):
            if order["kind"] == "timer":
                self.timers[order["id"]] = order
            else:
                self.typing.append(order)

    def all(self, kind):
        return [report for report in self.reports if isinstance(report, kind)]

    def act(self, action):
        running = len(self.all((signals.Taken, signals.Began))) > len(self.all(signals.Ended))
        if action == "send" and self.all(signals.Activity)[-1].accepts and not running:
            self.sent.append(id := str(len(self.sent)))
            self.give(Message(id, "text"))
        elif action == "interrupt":
            self.give(Interrupt())
        elif action in ("type", "type, cut off") and self.typing:
            order = self.typing.pop(0)
            if self.screen not in order["when"]:
                return self.give(records.Untyped(order["id"]))
            self.presses += order["keys"] == ["\r"]
            assert order["keys"] != ["\r"] or self.screen in ("idle", "draft")
            self.give(records.Typed(order["id"], whole=action == "type"))
        elif action == "ring" and self.timers:
            self.give(records.Timeout(self.timers.pop(next(iter(self.timers)))["id"], ""))
        elif action in SCREENS and action != self.screen:
            self.screen = action
            self.give(records.Screen(action, "rule", ""))


@given(st.lists(st.sampled_from([*SCREENS, "send", "type", "type, cut off", "ring", "interrupt"])))
def test_each_message_is_settled_once_and_each_turn_ends(actions):
    keeper = Keeper()
    for action in ["idle", "send", *actions, "idle", *["type", "ring"] * 10]:
        keeper.act(action)
    assert [report.message for report in keeper.all(SETTLING)] == keeper.sent
    turns = keeper.all((signals.Taken, signals.Began, signals.Ended))
    assert not turns or isinstance(turns[-1], signals.Ended)
    assert keeper.presses <= (PRESSES + 1) * len(keeper.sent)
    assert keeper.all(signals.Activity)[-1] == signals.Activity("idle", "", True)
    assert not keeper.all(Unread)


def test_only_listed_options_are_kept_for_later_launches():
    usage = ["--verbose", "--model M", "--dirs DIR..."]
    for typed, kept in (
        ("--verbose prompt --model m prompt", "--verbose --model m"),
        ("--model=m prompt --resume id", "--model=m"),
        ("prompt --dirs a b --other c -- --verbose", "--dirs a b"),
    ):
        assert arguments.kept(typed.split(), usage) == kept.split()
