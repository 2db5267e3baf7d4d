"""Roles, params, subflows, loading, and how a flow ends."""

import sys
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import pytest
from pydantic import BaseModel, Field

from roost import Agent, Budget, GaveUp, HumanAgent, ReadOnlyAgent, calls, flow, parallel, step
from roost.flows.declaring import Misuse
from roost.runs import protocol
from roost.testing import play
from tests.support.flows import Ledger, Team, playing


class Size(Enum):
    SMALL = "small"


class Point(BaseModel):
    x: int


def taking(kind):
    def run(agents, task, it):
        return it

    run.__annotations__ = {"it": kind}
    return run


@pytest.mark.parametrize(
    ("kind", "typed", "value"),
    [
        (str, "007", "007"),
        (str | None, "none", "none"),
        (int, " 3 ", 3),
        (int | None, "none", None),
        (int | None, "", None),
        (float, "1e3", 1000.0),
        (bool, "yes", True),
        (bool, "False", False),
        (Path, "a/b", Path("a/b")),
        (Size, "small", Size.SMALL),
        (Literal[1, 2], "2", 2),
        (date, "2030-01-02", date(2030, 1, 2)),
        (timedelta, "1h30m", timedelta(minutes=90)),
        (timedelta, "90", timedelta(seconds=90)),
        (list[str], "a, b,", ["a", "b"]),
        (list[str], "5", ["5"]),
        (list[str], "", []),
        (list[str], '["a,b"]', ["a,b"]),
        (list[int] | None, "1,2", [1, 2]),
        (Sequence[str], "a,b", ["a", "b"]),
        (frozenset[int], "1,1", frozenset([1])),
        (tuple[int, str], "1,a", (1, "a")),
        (dict[str, int], '{"a": 1}', {"a": 1}),
        (Point, '{"x": 1}', Point(x=1)),
        (Point, {"x": 1}, Point(x=1)),
    ],
)
def test_a_param_is_read_as_people_type_it(kind, typed, value):
    result = play(taking(kind), params={"it": typed}).result
    assert (result, type(result)) == (value, type(value))


@pytest.mark.parametrize(
    ("kind", "typed", "why"),
    [
        (int, "many", "valid integer"),
        (int, "true", "valid integer"),
        (int, "1.5", "valid integer"),
        (bool, "perhaps", "valid boolean"),
        (Annotated[int, Field(ge=1)], "0", "greater than or equal to 1"),
        (Size, "huge", "'small'"),
        (list[int], "1,x", "1: Input should be a valid integer"),
        (list[str], '["a",', "valid list"),
        (Annotated[list[str], Field(min_length=2)], "a", "at least 2 items"),
        (Point, '{"y": 1}', "x: Field required"),
    ],
)
def test_a_param_that_does_not_fit_is_refused_with_the_reason(kind, typed, why):
    with pytest.raises(Misuse, match=f"the param it cannot be .*{why}"):
        play(taking(kind), params={"it": typed})


def test_params_have_defaults_which_also_give_their_types():
    def sized(agents, task, name, max_rounds=3, *, ratio=0.5):
        return name, max_rounds, ratio

    assert play(sized, params={"name": "1", "max-rounds": "4"}).result == ("1", 4, 0.5)
    with pytest.raises(Misuse, match="sized needs the param name: give -p name=VALUE"):
        play(sized)
    with pytest.raises(Misuse, match="no param rounds; it takes name, max_rounds, ratio"):
        play(sized, params={"rounds": "4"})


def test_a_subflow_is_passed_params_of_any_type():
    @flow
    def inner(agents, task, judges: list[Agent], extra: Agent, then: Callable[[str], str]):
        return then(judges[0](task) + extra(task))

    def run(agents):
        return inner((), "a", judges=[agents.builder], extra=agents.reviewer.read_only(), then=len)

    assert playing(run, "1", "23").result == 3


class Pair(NamedTuple):
    author: Agent
    builder: ReadOnlyAgent
    owner: HumanAgent


@flow
def pair(agents: Pair, task):
    assert isinstance(agents.builder, ReadOnlyAgent)
    return " ".join(one.name for one in agents)


class Others(NamedTuple):
    a: Agent
    b: Agent
    c: Agent


@pytest.mark.parametrize(
    ("team", "names"),
    [
        (lambda a: a, "reviewer builder human"),
        (lambda a: (a.builder, a.reviewer), "builder reviewer owner"),
        (lambda a: [a.human, a.reviewer, a.reviewer], "reviewer reviewer human"),
        (lambda a: Others(a.reviewer, a.builder, a.reviewer), "reviewer builder owner"),
        (lambda a: Pair(a.builder, a.reviewer, HumanAgent("x")), "builder reviewer x"),
    ],
)
def test_a_subflows_roles_are_filled_by_name_and_then_in_order(team, names):
    assert playing(lambda agents: calls(pair)(team(agents))).result == names


@pytest.mark.parametrize(
    "team", [lambda a: a.builder, lambda a: [a.builder] * 3, lambda a: "ab", lambda a: None]
)
def test_a_team_that_does_not_fit_is_refused(team):
    with pytest.raises(Misuse, match="pair takes agents for author, builder, not "):
        playing(lambda agents: pair(team(agents)))


def test_subflows_are_found_by_name_or_from_the_callers_file_with_their_modules(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("sys.path", [*sys.path])
    (flows := tmp_path / ".roost/flows").mkdir(parents=True)
    (flows / "deep").mkdir()
    head = "from roost import calls, flow\n@flow\ndef run(agents, task):\n    return "
    (flows / "top.py").write_text(head + "calls('deep/one.py')((), 'a')")
    (flows / "deep/one.py").write_text(head + "calls('./two.py')((), task + 'b')")
    (flows / "deep/two.py").write_text(head + "calls('chat')((), task + 'c')")
    (flows / "chat.py").write_text(head + "task + __import__('_last_letter').LETTER")
    (flows / "_last_letter.py").write_text("LETTER = 'd'")
    assert play("top", workspace=tmp_path).result == "abcd"
    with pytest.raises(Misuse, match=r"no flow named revue\. Did you mean review"):
        playing(lambda agents: calls("revue")(agents))


def test_a_subflow_is_announced_with_its_budget_and_its_steps_are_keyed_under_it():
    @flow
    def inner(agents: Team, task):
        agents.builder("a")
        parallel(lambda: agents.reviewer("b"))

    def run(agents: Team, task):
        calls(inner, budget=Budget(cost=2, duration="1h"))(agents)
        agents.builder("c")

    (ledger := Ledger()).execute(run)
    (enter,) = (one for one in ledger.said if isinstance(one, protocol.Enter))
    assert (enter.name, enter.budget) == ("inner", Budget(cost=2, duration=timedelta(hours=1)))
    begun = [(s.key, s.call, s.after) for s in ledger.said if isinstance(s, protocol.Begin)]
    assert begun == [("1/1", "1", []), ("1/2.1/1", "1", ["builder"]), ("2", "", ["reviewer"])]
    with pytest.raises(Misuse, match="that is no budget"):
        calls(inner, budget=Budget(cost=-1))


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("def run(agents, task): pass", "has no function under @flow"),
        ("@flow\nasync def run(agents, task): pass", "the flow f must be a plain function"),
        ("@flow\ndef run(agents, task): yield", "the flow f must be a plain function"),
        ("@flow\ndef run(task): pass", "f must take agents and a task"),
        ("@flow\ndef run(agents: Agent, task): pass", "with a NamedTuple of its roles"),
        (
            "@flow\ndef run(agents: NamedTuple('T', [('a', str)]), task): pass",
            "the role a must be an Agent",
        ),
        ("step(print)", "step works only in the function of a running flow"),
    ],
)
def test_a_flow_that_cannot_work_says_why(tmp_path, source, complaint):
    imports = "from typing import NamedTuple\nfrom roost import Agent, flow, step\n"
    (path := tmp_path / "f.py").write_text(imports + source)
    with pytest.raises(Exception, match=complaint):
        play(path)


def throw(error):
    raise error


def cycle():
    (found := []).append(found)
    return found


@pytest.mark.parametrize(
    ("last", "how", "why", "result"),
    [
        (
            lambda: {"at": Point(x=1), "days": {date.min}},
            "done",
            "",
            {"at": {"x": 1}, "days": ["0001-01-01"]},
        ),
        (lambda: [float("inf"), int], "done", "", ["Infinity", "<class 'int'>"]),
        (lambda: b"\xff", "done", "", "b'\\xff'"),
        (lambda: "\udcff", "done", "", "\\udcff"),
        (cycle, "done", "", "[[...]]"),
        (sys.exit, "done", "", None),
        (lambda: sys.exit(2), "failed", "SystemExit: 2", None),
        (lambda: throw(GaveUp("too hard")), "failed", "too hard", None),
    ],
)
def test_how_a_flow_ends_is_reported(last, how, why, result):
    assert Ledger().execute(lambda agents, task: last()) == protocol.End(how, why, result)


def test_a_crash_shows_only_the_users_own_frames():
    @flow
    def inner(agents, task):
        try:
            step(throw, KeyError("first"))
        except KeyError as error:
            raise ValueError("second") from error

    end = Ledger().execute(lambda agents, task: parallel(lambda: inner(())))
    files = {line.split('"')[1] for line in end.why.splitlines() if line.startswith("  File")}
    assert (end.how, files) == ("crashed", {__file__})
    assert "KeyError: 'first'" in end.why and end.why.endswith("ValueError: second\n")
