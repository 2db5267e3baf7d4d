"""Causes and their notices in a real store, with a clock and a sender that the test plays."""

import asyncio
from types import SimpleNamespace

import pytest

from roost.agents import signals
from roost.agents.api import Request
from roost.core import clock
from roost.notify import causes, notices, targets
from roost.notify.sending import Report
from roost.sessions.api import Pause
from tests.sessions.test_conversation import Bench


@pytest.fixture
def bench(monkeypatch):
    bench = Bench()
    bench.now, bench.engine.home.config = 1000, f"{bench.scratch.name}/config.toml"
    monkeypatch.setattr(clock, "now", lambda: bench.now)
    bench.store.insert("targets", targets.TargetRow("t", "t", "ntfy"))
    bench.notices = notices.Notices(
        bench.engine, SimpleNamespace(create_task=lambda it: it.close())
    )
    bench.hear(signals.Began("go"))
    yield bench
    bench.teardown()


def ask(bench, key):
    bench.hear(signals.Ask(key, Request(kind="approval", title="", text="")))


def deliver(bench, outcome):
    """At the time that is due. Returns how many notices went."""
    bench.now = bench.notices._due()
    asyncio.run(bench.notices._ring())
    went = bench.store.value("SELECT count(*) FROM notices WHERE state = 'sending'")
    with bench.store.transaction("test"):
        bench.notices._end(targets.get(bench.store, "t"), Report(outcome))
    return went


def test_a_burst_is_one_message_and_an_endless_one_is_not_put_off_for_ever(bench):
    for bench.now in range(1000, 1090, 20):
        ask(bench, str(bench.now))
    assert (deliver(bench, "sent"), bench.now) == (4, 1090)  # the fifth has not had its 30 seconds
    bench.hear(signals.Withdraw("1080"))
    assert bench.notices._due() is None


@pytest.mark.parametrize(("outcome", "times"), [("failed", [30, 90, 390, 2190]), ("unknown", [30])])
def test_only_a_certain_failure_is_tried_again_and_only_a_few_times(bench, outcome, times):
    ask(bench, "k")
    for time in times:
        assert (deliver(bench, outcome), bench.now) == (1, 1000 + time)
    assert bench.notices._due() is None


def test_a_failure_is_told_but_a_pause_at_a_limit_only_on_request(bench):
    bench.hear(signals.Ended("failed", error="boom"))
    assert [(one.what, one.quote) for one in causes.of(bench.store, "s")] == [
        ("has failed", "boom")
    ]
    assert bench.notices._due() == 1030
    with bench.change() as it:
        it.pause(Pause("limit", "until five", until=5000))
    assert [one.topic for one in causes.of(bench.store, "s")] == ["limits"]
    assert bench.notices._due() is None


def test_a_dialog_in_a_terminal_is_told_each_time_that_it_comes(bench):
    for _ in range(2):
        bench.hear(signals.Activity("needs_action", "a dialog", False))
        assert deliver(bench, "sent") == 1
        bench.hear(signals.Activity("working", "", False))
