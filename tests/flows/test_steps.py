"""`step`, `shell`, `parallel` and the board."""

import json
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import pytest
from pydantic import BaseModel

from roost import Completed, StepFailed, TurnFailed, board, parallel, shell, step
from tests.support.flows import playing


class Point(BaseModel):
    x: int


@dataclass
class Box:
    corner: Point
    day: date


def returning(kind, value):
    def function():
        return value

    function.__annotations__ = {"return": kind} if kind else {}
    return function


def test_a_step_is_given_its_arguments():
    played = playing(lambda agents: step(partial(dict, a=1), [("b", 2)], function=3, retry=True))
    assert played.result == {"a": 1, "b": 2, "function": 3}


def test_a_result_is_what_json_makes_of_it_from_the_first_time_on():
    value = {1: (Path("a"), None)}
    assert playing(lambda agents: step(lambda: value)).result == {"1": ["a", None]}


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (Point, Point(x=1)),
        (list[Box], [Box(Point(x=1), date(2030, 1, 2))]),
        (tuple[Path, set[int]], (Path("a"), {1})),
        (dict[int, str] | None, {1: "a"}),
        (Completed, Completed(1, "x")),
        ("NotDefined", [1]),
    ],
)
def test_an_annotated_result_comes_back_as_its_type(kind, value):
    assert playing(lambda agents: step(returning(kind, value))).result == value


@pytest.mark.parametrize(
    ("kind", "value", "complaint"),
    [
        (None, Point(x=1), "Point is not JSON. Return JSON, or annotate"),
        (None, float("nan"), "the result is not JSON"),
        (None, "\udcff", "the result is not JSON"),
        (None, "x" * (17 << 20), "over 16 MiB"),
        (Point, {"y": 1}, "does not fit its annotation: x: Field required"),
    ],
    ids=range(5),
)
def test_a_result_that_cannot_be_recorded_is_an_error(kind, value, complaint):
    played = playing(lambda agents: step(returning(kind, value)), raises=Exception)
    assert complaint in str(played.error)


def test_changing_a_result_does_not_change_the_record():
    def run(agents):
        (found := step(list)).append(1)
        return found

    assert playing(run).result == [1]


class Refused(Exception):
    def __init__(self, status, *, reason):
        super().__init__(f"{status}: {reason}")
        self.status = status


class Wrapping(Exception):
    def __init__(self, what):
        super().__init__(f"cannot {what}")


def throw(error):
    raise error


@pytest.mark.parametrize(
    ("effect", "kept"),
    [
        (lambda: {}["key"], "args"),
        (lambda: Path("nowhere").read_text(), "errno filename __str__"),
        (lambda: json.loads("{"), "pos __str__"),
        (lambda: b"\xff".decode(), "start __str__"),
        (lambda: sys.exit(3), "code"),
        (lambda: subprocess.run([Path("false")], check=True), "returncode"),
        (lambda: throw(Refused(403, reason="no")), "status __str__"),
        (lambda: throw(Wrapping("go")), "args"),
        (lambda: throw(ValueError(Point(x=1))), "__str__"),
    ],
)
def test_a_step_raises_the_same_on_replay(effect, kept):
    def seen(error):
        held = (getattr(error, name) for name in kept.split())
        return repr([type(error), *(one() if callable(one) else one for one in held)])

    def run(agents):
        try:
            step(effect)
        except BaseException as error:
            return seen(error)

    with pytest.raises(BaseException) as direct:
        effect()
    assert playing(run).result == seen(direct.value)


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def raise_local():
    class Local(Exception):
        pass

    raise Local("mine")


@pytest.mark.parametrize(
    ("effect", "message"),
    [
        (raise_local, "Local: mine"),
        (lambda: Point(x="a"), "ValidationError: 1 validation error"),
        (lambda: throw(Unprintable()), "Unprintable: "),
    ],
)
def test_an_error_that_a_replay_could_not_raise_is_step_failed_from_the_first(effect, message):
    error = playing(lambda agents: step(effect), raises=StepFailed).error
    assert str(error).startswith(message)
    assert message.startswith(type(error.__cause__).__name__)


def test_steps_and_commands_inside_a_step_are_part_of_it():
    def both():
        return [step(abs, -1), shell("echo a").output]

    assert playing(lambda agents: step(both), max_steps=1).result == [1, "a\n"]


def test_a_command_gives_its_status_and_both_streams():
    done = playing(lambda agents: shell(r"echo a; printf '\377' >&2; exit 3")).result
    assert (done, bool(done), done.ok) == (Completed(3, "a\n\ufffd"), False, False)


def test_a_command_takes_a_directory_variables_and_input(tmp_path):
    (tmp_path / "sub").mkdir()
    command = partial(shell, 'basename "$PWD"; echo $A; cat', cwd="sub", env={"A": "1"}, input="x")
    assert playing(lambda agents: command(), workspace=tmp_path).result.output == "sub\n1\nx"


def test_the_words_of_a_list_reach_no_shell():
    played = playing(lambda agents: shell(["echo", "$HOME; `id`", Path("a b")]))
    assert played.result.output == "$HOME; `id` a b\n"
    playing(lambda agents: shell(["no-such-program"]), raises=FileNotFoundError)


def test_check_makes_a_failed_command_an_error():
    played = playing(lambda agents: shell("echo why; false", check=True), raises=StepFailed)
    assert str(played.error) == "`echo why; false` exited with 1\nwhy"


def test_a_command_is_ended_at_its_timeout():
    done = playing(lambda agents: shell("sleep 600 | cat", timeout=0.01)).result
    assert (done.timed_out, done.ok) == (True, False)


def test_the_middle_of_a_long_output_is_left_out():
    output = playing(lambda agents: shell("seq 200000")).result.output
    assert output.startswith("1\n2\n") and output.endswith("\n200000\n")
    assert "bytes left out" in output and len(output) < 530_000


@pytest.mark.parametrize("seed", range(3))
def test_parallel_returns_in_order_whatever_finishes_first(seed):
    def run(agents):
        pair = partial(parallel, lambda: agents.builder("b"), lambda: step(str, "c"))
        return parallel(lambda: agents.builder("a"), pair, parallel, lambda: 4)

    assert playing(run, lambda turn: turn.text, seed=seed).result == ["a", ["b", "c"], [], 4]


@pytest.mark.parametrize(("limit", "most"), [(None, 5), (1, 1), (2, 2), (9, 5)])
def test_parallel_keeps_to_its_limit(limit, most):
    def run(agents):
        running, counts = set(), []

        def one(number):
            running.add(number)
            counts.append(len(running))
            agents.builder("a")
            running.remove(number)

        parallel(*(partial(one, number) for number in range(5)), limit=limit)
        return max(counts), len(counts)

    assert playing(run, "ok", seed=1).result == (most, 5)


def test_parallel_lets_the_others_finish_and_then_raises_the_first_error():
    def run(agents):
        parallel(lambda: agents.builder("a"), lambda: 1 / 0, lambda: [*map(agents.reviewer, "bc")])

    assert len(playing(run, TurnFailed, "ok", raises=TurnFailed).turns) == 3


def test_the_functions_of_steps_overlap():
    meet = threading.Barrier(3).wait
    assert sorted(playing(lambda agents: parallel(*[lambda: step(meet)] * 3)).result) == [0, 1, 2]


def test_a_step_may_wait_for_one_that_comes_after_another_branchs_turn(monkeypatch):
    monkeypatch.setattr("roost.testing.stage.PATIENCE", 0.01)
    event = threading.Event()

    def run(agents):
        return parallel(lambda: step(event.wait), lambda: agents.builder("a") and step(event.set))

    assert playing(run, "ok").result == [True, None]


def test_the_own_code_of_branches_never_overlaps():
    def run(agents):
        total = 0

        def add():
            nonlocal total
            for _ in range(3):
                before = total
                time.sleep(0)
                total = before + 1
                step(int)

        parallel(*[add] * 6)
        return total

    assert playing(run, seed=0).result == 18


@pytest.mark.parametrize(
    ("misuse", "complaint"),
    [
        (lambda: step(abs(1)), r"step\(f, x\), not step\(f\(x\)\)"),
        (lambda: parallel([int, int]), r"or parallel\(\*list\)"),
        (lambda: parallel(int, limit=0), "limit is 1 or more"),
        (lambda: step(parallel, int), "parallel cannot be used inside `step`"),
        (lambda: step(board.read), "the board cannot be used inside `step`"),
        (lambda: board.put("count", 1), "cannot go on the board: Expected `str`, got `int`"),
        (lambda: board.put("a", "b", whose="mine"), "cannot go on the board: .*'mine'"),
        (lambda: board.put(" ", "b"), "a line on the board is named"),
    ],
)
def test_misuse_is_named(misuse, complaint):
    with pytest.raises(Exception, match=complaint):
        playing(lambda agents: misuse())


def test_the_board_reads_and_writes_like_a_dict():
    def run(agents):
        board["status"] = board["goal"].upper()
        del board["old"]
        return [board.get("old"), board.get("old", 0), "goal" in board, list(board), board.read()]

    played = playing(run, board={"goal": "ship", "old": "x"})
    assert played.board == {"goal": "ship", "status": "SHIP"}
    assert played.result == [None, 0, True, ["goal", "status"], played.board]


def test_a_line_that_is_given_to_the_person_is_no_longer_the_flows():
    def run(agents):
        board.put("stop", "no", about="Write yes to stop.", whose="user")
        while board["stop"] != "yes":
            agents.builder("Go on.")
        (line,) = board.lines()
        board["note"] = f"{line.about} {line.whose} {line.by}"
        board["stop"] = "no"

    stop = lambda turn: turn.board.update(stop="yes") or "ok"  # noqa: E731
    played = playing(run, ["ok", stop], raises=StepFailed)
    assert str(played.error) == "stop is user's to change, not flow's"
    assert played.board == {"stop": "yes", "note": "Write yes to stop. user user"}
