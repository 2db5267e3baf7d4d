"""What a work asks of the person who owns it, and what they can mend."""

from contextlib import closing

import pytest

from roost.core.errors import Code, RoostError
from roost.core.style import Style
from roost.teamwork.work import api, render, stalls
from tests.teamwork.work.bench import Bench


@pytest.fixture
def bench():
    with closing(Bench()) as it:
        yield it


def begin(bench, *tasks, check=None):
    return bench.do(api.Create("port", list(tasks), check, project="app")).work.id


def refusal(bench, request, who=None):
    with pytest.raises(RoostError) as raised:
        bench.do(request, who)
    return raised.value


def waiting(bench):
    return [(note.kind, note.more) for note in stalls.notes(bench.store)]


def test_a_submission_waits_for_the_owner_while_no_live_member_may_review_it(bench):
    work = begin(bench, api.NewTask("one", reviews=2))
    bench.do(api.Claim(work, session="lead"))
    assert waiting(bench) == []
    bench.do(api.Report(f"{work}-1.1", "done", ["a.py"]))
    assert waiting(bench) == [("review", 0)]
    bench.do(api.Join(work, "reader"))
    assert waiting(bench) == []
    bench.do(api.Judge(f"{work}-1", 1, "accept"), "reader")
    assert waiting(bench) == [("review", 0)]
    bench.do(api.Judge(f"{work}-1", 1, "accept"))
    assert waiting(bench) == []


def test_a_signal_waits_for_the_owner_until_it_is_acknowledged_or_its_work_ends(bench):
    work = begin(bench)
    assert "is one now" in bench.do(api.Send(work, "for a member", to="lead")).notes[0]
    first, _ = (bench.do(api.Send(work, text), "lead").signal for text in ("one", "two"))
    assert waiting(bench) == [("signal", 1)]
    bench.do(api.Acknowledge(first.id))
    assert waiting(bench) == [("signal", 0)]
    bench.do(api.Cancel(work))
    assert waiting(bench) == []


def test_a_work_follows_the_new_name_of_its_session(bench):
    work = begin(bench, api.NewTask("one"))
    bench.do(api.Claim(work, session="lead"))
    bench.do(api.Send(work, "look", to="lead", task="1"))
    bench.store.run("UPDATE sessions SET name = 'boss' WHERE id = 'lead'")
    shown = bench.read(api.ShowTask(f"{work}-1"))
    assert {shown.task.holder, shown.attempt.session_name, shown.signals[0].to_name} == {"boss"}


def test_only_the_owner_changes_a_check_and_a_task_falls_back_on_the_works(bench):
    work = begin(
        bench, api.NewTask("one"), api.NewTask("two", "own", check="mkae"), check="pyteest"
    )
    assert refusal(bench, api.SetCheck(work, "true"), "lead").code == Code.FORBIDDEN
    assert f"{work}-2" in bench.do(api.SetCheck("port", "pytest")).notes[0]
    bench.do(api.SetCheck("port/own", "make"))
    assert [bench.read(api.ShowTask(f"{work}-{n}")).check for n in (1, 2)] == ["pytest", "make"]
    assert bench.do(api.SetCheck(f"{work}-2", "")).check == "pytest"
    changes = [one for one in bench.read(api.Events(work)).events if one.kind == "check_changed"]
    assert [one.text for one in changes] == ["pytest", "make", ""]


def test_a_task_is_never_taken_for_its_work(bench):
    work = begin(bench, api.NewTask("one"), api.NewTask("two"))
    assert f"work drop {work}-2" in refusal(bench, api.Cancel(f"{work}-2")).recover
    assert "an attempt" in refusal(bench, api.Release(f"{work}-2.1")).message
    assert len(bench.do(api.Add(work, "three", after=["1, 2"])).task.after) == 2


def test_a_snapshot_says_what_a_task_waits_for_and_a_retry_what_it_lifts(bench):
    work = begin(bench, api.NewTask("one", deadline="1m"))
    bench.do(api.Add(work, "two", agent="codex", not_before="1h"))
    bench.pass_time(61)
    *_, two, hint = render.snapshot(bench.read(api.TakeSnapshot(work)), Style()).splitlines()
    assert "not before" in two and "for agent codex" in two
    assert hint == f"roost work retry {work}-1"
    assert "deadline" in bench.do(api.Retry(f"{work}-1")).notes[0]
