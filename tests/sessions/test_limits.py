"""When a session that is at a usage limit goes on, with what, and what is kept of the readings."""

from datetime import datetime

import pytest

from roost.agents import signals
from roost.agents.api import Attachment
from roost.agents.claude import limits as claude
from roost.agents.codex import limits as codex
from roost.agents.signals import Ended, Limit, Window
from roost.sessions import limits, readings, rows
from tests.sessions.test_conversation import Bench


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def bench():
    bench = Bench()
    yield bench
    bench.patch.stop()


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("resets 4:54pm (UTC)", "2026-12-31T16:55Z"),
        ("resets 3am (Europe/Berlin)", "2027-01-01T02:01Z"),
        ("resets 12am (UTC)", "2027-01-01T00:01Z"),
        ("resets 11:30am (UTC)", "2026-12-31T11:31Z"),
        ("resets Jan 2, 12pm (UTC)", "2027-01-02T12:01Z"),
        ("or try again at 9:05 AM.", "2026-12-31T14:06Z"),
        ("or try again at Jul 6th, 2027 11:27 PM.", "2027-07-07T03:28Z"),
        ("or try again later.", None),
        ("resets 4pm (Nowhere/Land)", None),
        ("resets Feb 31, 4:99pm", None),
    ],
)
def test_a_reset_is_read_from_an_agents_words(words, expected):
    found = limits.time_in(words, at("2026-12-31T12:00Z"), "America/New_York")
    assert found == (expected and at(expected))


def refuse(bench, limit):
    """Lift any pause, and have the agent take its next message and meet the limit."""
    with bench.change() as it:
        it.lift(limits.CAUSE)
        it.advance()
        [sent] = it.turns.where("sent")
    bench.hear(signals.Taken(sent.id))
    bench.hear(Ended("failed", error="no credit", limit=limit))
    return rows.session(bench.store, "s"), rows.open_turns(bench.store, "s")


def test_a_limit_that_never_resets_is_tried_ever_less_often_and_then_needs_a_person(bench):
    with bench.change() as it:
        it.turns.add("work", "owner")
    waits = []
    for _ in range(limits.TRIES + 1):
        session, [_continuation] = refuse(bench, Limit())
        [pause] = session.paused()
        waits.append(pause.until and round((pause.until - session.updated) / 60))
    assert waits == [1, 2, 4, 8, 16, 32, *[60] * 10, None]
    assert "no credit" in pause.reason


def test_a_message_that_the_agent_did_not_keep_is_sent_again_whole_and_first(bench):
    files = (Attachment("a.png", "image/png", 1, "/a.png"),)
    with bench.change() as it:
        it.turns.add("look", "owner", schema={"type": "object"}, files=files)
        later = it.turns.add("later", "owner")
    _, [again, last] = refuse(bench, Limit(kept=False))
    assert (rows.message(bench.store, again), again.files(), last) == ("look", files, later)
    _, [brief, _] = refuse(bench, Limit())
    assert (rows.message(bench.store, brief), brief.files()) == (limits.CONTINUE, ())
    assert again.schema == brief.schema == b'{"type":"object"}'


def test_turns_that_nobody_asked_for_share_the_continuation_or_in_a_terminal_replace_it(bench):
    with bench.change() as it:
        it.turns.add("work", "owner")
    _, waiting = refuse(bench, Limit())
    bench.hear(signals.Began())
    bench.hear(Ended("failed", limit=Limit()))
    assert rows.open_turns(bench.store, "s") == waiting

    bench.store.run("UPDATE sessions SET mode = 'terminal'")
    bench.hear(signals.Began("go on"))
    bench.hear(Ended("done", "finished"))
    assert (rows.open_turns(bench.store, "s"), rows.session(bench.store, "s").paused()) == ([], [])
    assert rows.turn(bench.store, rows.turn(bench.store, waiting[0].id).joined).text == "finished"


def test_the_history_keeps_changes_alone_and_only_so_many(bench):
    for number in range(4 * readings.KEPT):
        readings.record(bench.store, None, "codex", [Window("5h", number // 2, number)], "session")
    used = [row[3] for row in readings.of(bench.store, ["default"], earlier=True)]
    assert used == list(range(readings.KEPT, 2 * readings.KEPT))


def test_the_agents_name_their_windows_alike():
    reset = "2027-01-04T16:52:01.000Z"
    answer = {"five_hour": {"utilization": 42, "resets_at": reset}, "seven_day_opus": None}
    assert claude.of_usage({"rate_limits": answer}) == [Window("5h", 42, at(reset))]
    warning = {"rateLimitType": "seven_day_opus", "utilization": 0.9, "resetsAt": 5}
    assert claude.of_event(warning) == [Window("7d opus", 90, 5)]
    weekly = {"usedPercent": 3, "windowDurationMins": 10080, "resetsAt": 5}
    snapshot = {"limitId": "other", "limitName": "Spark", "primary": None, "secondary": weekly}
    assert codex.of_snapshot(snapshot) == [Window("7d Spark", 3, 5)]
