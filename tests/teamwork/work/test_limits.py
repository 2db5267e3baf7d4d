"""Input at and past the limits of work."""

import msgspec
import pytest

from roost.core.errors import Code, RoostError
from roost.teamwork.work import api
from roost.teamwork.work.reading import Place
from tests.teamwork.work.bench import Bench


@pytest.fixture
def bench():
    yield (bench := Bench())
    bench.close()


def begun(bench, *tasks):
    return bench.do(api.Create("a work", list(tasks), project="app")).work.id


def test_bad_input_is_named_and_changes_nothing(bench):
    work = begun(bench, api.NewTask("first"))
    attempt, deep = bench.do(api.ClaimNext(work, session="ann")).attempt.id, {}
    for _ in range(600):
        deep = {"in": deep}
    dense = [api.NewTask("a task", after=["1"] * api.MAX_AFTER)] * 51
    far = Place(f"tasks of {work}", 1, 1 << 63).written()
    before = bench.store.db.serialize()
    for request, fault in [
        (api.Add(work, "a task", not_before="9" * 400 + "w"), "is not a time"),
        (api.Add(work, "a task", deadline="9999-12-31"), "is not a time"),
        (api.Add(work, "a task", deadline="2027"), "is not a time"),
        (api.Add(work, "a task", check="make\0"), "NUL"),
        (api.Add(work, "a task", agent="claude/" + "m" * api.MAX_ROUTE), "over the limit"),
        (api.AddBatch(work, dense), "dependencies in all"),
        (api.Report(attempt, "done", ["a.py"], deep), "nested"),
        (api.Events(work, "0" * 5000), "not a cursor"),
        (api.Events(work, "0" * 20 + "999"), "not a cursor"),
        (api.TakeSnapshot(work, page=far), "not one of this listing"),
    ]:
        with pytest.raises(RoostError, match=fault) as refusal:
            bench.do(request)
        assert refusal.value.code == Code.INVALID_INPUT
    assert bench.store.db.serialize() == before


def test_an_id_means_its_own_task_in_any_case(bench):
    work = begun(bench)
    bench.do(api.Add(work, "first", key=f"{work}-2"))
    bench.do(api.Add(work, "second"))
    claimed = bench.do(api.Claim(work, f"{work}-2".upper(), session="ann")).attempt
    assert bench.do(api.Renew(claimed.id.upper())).attempt.task == f"{work}-2"
    signal = bench.do(api.Send(work, "look", "ann")).signal
    assert bench.do(api.Acknowledge(signal.id.upper())).signal.acknowledged_at


def test_an_agent_whose_project_has_gone_sees_no_other(bench):
    work = begun(bench)
    bench.store.run("DELETE FROM projects WHERE id = 'other'")
    assert not bench.read(api.List(), "far").works
    with pytest.raises(RoostError, match="another project's"):
        bench.read(api.TakeSnapshot(work), "far")


def test_the_longest_texts_are_read_in_bounded_pages_with_none_left_out(bench):
    note = "\n" * (api.MAX_NOTE // 2 - 1) + "x"
    first = api.NewTask("\1" * api.MAX_TITLE, body=note * 2, reviews=api.MAX_REVIEWS)
    work = begun(bench, first, *[api.NewTask(first.title)] * 500)
    attempt = bench.do(api.ClaimNext(work, session="kid")).attempt
    bench.do(api.Report(attempt.id, note, outcome="progress"))
    bench.do(api.Report(attempt.id, note, [note[20:]]))
    for who in ("lead", "ann", "bob", "reader"):
        bench.do(api.Join(work), who)
        bench.do(api.Judge(attempt.task, 1, "accept", note), who)
    for _ in range(40):
        bench.do(api.Send(work, note, "ann", "1", "poll"))

    def pages(request):
        while True:
            reply = bench.read(request)
            assert len(msgspec.json.encode(reply)) <= api.MAX_REPLY
            yield reply
            if not getattr(reply, "next", None):
                return
            request.page = reply.next

    (detail,) = pages(api.ShowTask(attempt.task, brief=True))
    assert len(detail.signals) + detail.omitted_signals == 40
    assert sum(len(page.tasks) for page in pages(api.TakeSnapshot(work, 1000))) == 501
    assert sum(len(page.events) for page in pages(api.ShowHistory(attempt.task, 1000))) == 48
    polls = list(pages(api.Poll(work, "ann", limit=1000)))
    assert sum(len(page.ready) for page in polls) == 500
    assert sum(len(page.signals) for page in polls) == 40
