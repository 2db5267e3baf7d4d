"""`roost.testing` itself."""

import gc
import itertools
import os
import threading
import traceback
from pathlib import Path

import pytest

from roost import Completed, GaveUp, OverBudget, RoostError, TurnFailed, flow, parallel, shell, step
from roost.testing import Approval, play
from tests.support.flows import Team, playing

FILE = """
from typing import NamedTuple
from roost import Agent, flow

class Team(NamedTuple):
    worker: Agent

@flow
def run(agents: Team, task: str):
    return agents.worker(task)
"""


def test_a_flow_is_given_by_name_path_or_function(tmp_path, monkeypatch):
    (tmp_path / ".roost/flows").mkdir(parents=True)
    (path := tmp_path / ".roost/flows/mine.py").write_text(FILE)
    monkeypatch.chdir(tmp_path)
    for given in ("mine", path, ".roost/flows/mine.py", "loop"):
        assert play(given, "go", agents={"worker": "gone"}).result == "gone"
    assert play(flow(lambda agents, task: task), "go").result == "go"
    with pytest.raises(RoostError, match="no flow named mime"):
        play("mime")


def test_a_script_is_a_list_a_function_or_one_answer():
    def twice(agents):
        return [agents.builder("a"), agents.builder("b")]

    assert playing(twice, ["1", "2"]).result == ["1", "2"]
    assert playing(twice, itertools.count()).result == ["0", "1"]
    assert playing(twice, "1").result == ["1", "1"]
    assert playing(twice, lambda turn: turn.text.upper()).result == ["A", "B"]
    assert playing(twice, [{"n": 1}, lambda turn: [turn.text]]).result == ['{"n": 1}', '["b"]']


@pytest.mark.parametrize(
    ("agents", "complaint"),
    [
        ({"builder": ["1"]}, "the script for builder has run out after 1 answer, at: go on"),
        ({"reviewer": "1"}, r"no script for builder \(only for reviewer\), which is asked: go on"),
        ({"builder": "1"}, "has not ended after 1000 steps"),
        ({"builder": lambda turn: None}, "the script for builder gives None"),
        ({"builder": Approval("make", "1")}, "a run would wait for a person.*: make"),
        ({"builder": "1", "human": []}, "the script for human has run out after 0 answers"),
    ],
)
def test_a_script_that_falls_short_fails_even_a_flow_that_catches_everything(agents, complaint):
    def run(agents: Team, task):
        while True:
            try:
                parallel(lambda: agents.builder("go on", suppress=True))
                agents.human("And?")
            except Exception:
                continue

    with pytest.raises(AssertionError, match=complaint):
        play(run, agents=agents)


def test_a_misspelt_person_is_not_taken_for_one_who_is_away():
    with pytest.raises(AssertionError, match="no role huamn; its roles are assistant, human"):
        play("chat", "hi", agents={"assistant": "hello", "huamn": ["more"]})


def test_what_a_script_raises_comes_out_and_leaves_no_thread_or_command_behind():
    def run(agents):
        parallel(lambda: agents.builder("a"), lambda: agents.builder("b") and shell("sleep 600"))

    before = set(threading.enumerate())
    with pytest.raises(ZeroDivisionError):
        playing(run, lambda turn: 1 / 0)
    with pytest.raises(AssertionError, match="no script for reviewer"):
        playing(lambda agents: parallel(lambda: shell("sleep 600"), lambda: agents.reviewer("a")))
    for thread in set(threading.enumerate()) - before:
        thread.join()


def test_a_flows_error_comes_out_as_it_is_with_none_of_the_librarys_frames():
    error = KeyError("mine")

    def fail():
        raise error

    with pytest.raises(KeyError) as raised:
        playing(lambda agents: parallel(lambda: step(fail)))
    files = [frame.filename for frame in traceback.extract_tb(raised.tb)]
    assert raised.value is error
    assert files[-1] == __file__
    assert not [file for file in files if "/roost/flows/" in file]


def test_an_expected_error_leaves_the_run_to_look_at():
    def run(agents):
        raise GaveUp(agents.builder("a"))

    played = playing(run, "no", raises=GaveUp)
    assert (str(played.error), len(played.turns)) == ("no", 1)
    with pytest.raises(AssertionError, match="did not raise GaveUp, but returned 1"):
        playing(lambda agents: 1, raises=GaveUp)
    with pytest.raises(GaveUp):
        playing(run, "no", raises=TurnFailed)


def test_failures_are_scripted_as_exceptions():
    for failure in (TurnFailed("overloaded"), OverBudget("spent")):
        played = playing(lambda agents: agents.builder("a"), failure, raises=type(failure))
        assert (str(played.error), played.turns[0].answer) == (str(failure), None)
    assert playing(lambda agents: agents.builder("a", suppress=True), TurnFailed).result == ""


def test_the_workspace_is_the_directory_and_a_temporary_one_goes_with_the_result(tmp_path):
    def run(agents):
        shell("echo made > file")
        return step(Path("file").read_text)

    before = os.getcwd()
    assert playing(run, workspace=tmp_path).result == (tmp_path / "file").read_text() == "made\n"
    played = playing(run)
    assert (file := played.workspace / "file").exists()
    del played
    gc.collect()
    assert not file.exists()
    assert os.getcwd() == before


def deploy(target, force=False):
    raise AssertionError("this must not run")


def test_steps_are_replaced_by_function_or_name_also_inside_a_step():
    def run(agents):
        return [step(deploy, "a", force=True), step(lambda: step(deploy, "b"))]

    assert playing(run, steps={deploy: "ok"}).result == ["ok", "ok"]
    assert playing(run, steps={"deploy": [1, 2]}).result == [1, 2]
    echoed = playing(run, steps={deploy: lambda target, force=False: [target, force]})
    assert echoed.result == [["a", True], ["b", False]]
    playing(run, steps={deploy: OSError("down")}, raises=OSError)
    with pytest.raises(AssertionError, match=r"the script for deploy\(\) has run out"):
        playing(run, steps={deploy: [1]})


def test_commands_are_replaced_by_their_words_or_a_glob_and_the_rest_run():
    commands = ["git push", "git log", "[ -f x ]", "make", "make", "echo real"]
    scripts = {"git push": 1, "git *": str.upper, "[ -f x ]": True, "make": [Completed(2, "x"), 0]}
    played = playing(lambda agents: [shell(one) for one in commands], shell=scripts)
    seen = [(one.status, one.output) for one in played.result]
    assert seen == [(1, ""), (0, "GIT LOG"), (0, ""), (2, "x"), (0, ""), (0, "real\n")]
    assert played.commands == commands


def test_a_seed_picks_the_order_in_which_steps_finish():
    def run(agents):
        order = []
        parallel(*(lambda n=n: order.append(agents.builder(n)) for n in "abc"))
        return "".join(order)

    assert playing(run, list("abc")).result == "abc"
    orders = [playing(run, list("abc"), seed=seed).result for seed in [*range(30), 0]]
    assert (len(set(orders)), orders[0]) == (6, orders[-1])


def test_what_the_flow_prints_is_kept_and_shown_once(capsys):
    def run(agents):
        print("one", 1)
        agents.builder("a")
        step(print, "two")
        print("three", end="")

    played = playing(run, lambda turn: print("a script's") or "")
    assert played.printed == ["one 1", "two", "three"]
    assert capsys.readouterr().out == "one 1\na script's\ntwo\nthree"


def test_checking_a_replay_repeats_no_effect():
    effects = []

    def run(agents):
        step(effects.append, agents.builder("a"))
        shell("echo x >> file")

    played = playing(run, lambda turn: effects.append("turn") or "step")
    assert (effects, (played.workspace / "file").read_text()) == (["turn", "step"], "x\n")


@pytest.mark.parametrize(
    ("differs", "complaint"),
    [
        (lambda a, n: a.builder(f"at {n}"), "step 2: it asked for builder: at 0, and now .* at 1"),
        (lambda a, n: step(abs, n), r"step 2: it asked for abs\(\), and now .* it differently"),
        (lambda a, n: n or a.builder("b"), "step 2: it asked for builder: b, and now returns"),
        (lambda a, n: n and a.builder("b"), "step 2: it had ended, and now asks for builder: b"),
        (lambda a, n: n, "it returned 0, and now returns 1"),
        (lambda a, n: n and 1 / 0, "it returned 0, and now raises ZeroDivisionError"),
    ],
)
@pytest.mark.parametrize("steady", [1, 2])
def test_checking_a_replay_says_where_the_flow_differs(differs, complaint, steady):
    """It is first resumed from the whole record, and then from shorter ones."""
    clock = itertools.chain([0] * steady, itertools.repeat(1))

    def run(agents):
        agents.builder("a")
        return differs(agents, next(clock))

    with pytest.raises(AssertionError, match=f"does not replay: (at )?{complaint}"):
        playing(run, "ok")


def test_checking_a_replay_finds_a_flow_that_leans_on_a_steps_effect_in_memory():
    def run(agents):
        step((found := []).append, 1)
        agents.builder(f"Found {found}")

    with pytest.raises(AssertionError, match=r"step 2: .* now asks for builder: Found \[\]"):
        playing(run, "ok")


def test_checking_a_replay_loads_the_file_again(tmp_path):
    (path := tmp_path / "f.py").write_text(
        FILE.replace("(task)", "(ID)") + "import uuid\nID = str(uuid.uuid4())"
    )
    with pytest.raises(AssertionError, match="does not replay: at step 1"):
        play(path, agents={"worker": "ok"}).check_replay()
