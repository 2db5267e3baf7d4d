"""Roost's own operations, as steps of a flow that is played."""

import pytest

from roost import Code, Refused, RoostError, flow, perform
from roost.teamwork.work import api
from roost.testing import play


@flow
def listing(agents: None, task: str) -> object:
    try:
        return perform(api.List(all=True)).omitted
    except Refused as refusal:
        return [refusal.code, refusal.details, str(refusal)]


def test_an_operation_is_scripted_by_its_class_and_replayed():
    played = play(listing, steps={api.List: lambda request: api.Works([], 7 * request.all)})
    played.check_replay()
    assert played.result == 7


def test_a_refusal_keeps_its_code_and_details():
    played = play(listing, steps={api.List: RoostError(Code.CONFLICT, "no", "Wait.", files=["a"])})
    played.check_replay()
    assert played.result == ["CONFLICT", {"files": ["a"]}, "no\nWait."]


def test_an_operation_with_no_script_is_named():
    with pytest.raises(AssertionError, match="no daemon to do List: script it in `steps`"):
        play(listing)
