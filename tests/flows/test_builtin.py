"""The flows that come with Roost."""

from pathlib import Path

import pytest

from roost import Completed, GaveUp, TurnFailed, testing
from roost.flows.declaring import Misuse
from roost.runs.library import TEMPLATE


def play(*args, **options):
    (played := testing.play(*args, **options)).check_replay()
    return played


def test_chat_keeps_one_session_through_a_failed_turn():
    scripts = {"assistant": ["Hello.", TurnFailed, "Bye."], "human": ["Hi.", "More.", "Again.", ""]}
    played = play("chat", agents=scripts)
    assert (played.result, played.questions[0].text) == ("Bye.", "What would you like?")
    assert {turn.conversation for turn in played.turns} == {"assistant/1"}


def test_chat_with_no_task_and_nobody_there_starts_no_agent():
    assert play("chat").turns == []


@pytest.mark.parametrize(("fresh", "last"), [("true", "worker/2"), ("false", "worker/1")])
def test_loop_goes_on_until_its_command_passes(fresh, last):
    def mend(turn):
        Path("mended").touch()
        return "Mended."

    params = {"until": "ls mended", "fresh": fresh}
    played = play("loop", "Mend it.", agents={"worker": ["Tried.", mend]}, params=params)
    assert (played.result, played.turns[1].conversation) == ("Mended.", last)
    assert played.turns[1].text.startswith("Mend it.\n\n`ls mended` still fails:\n\nls: ")
    assert played.printed == ["Round 1: `ls mended` fails.", "Round 2: `ls mended` passes."]


def test_loop_uses_every_round_without_a_command_and_gives_up_with_one():
    assert len(play("loop", "Go.", agents={"worker": "ok"}).turns) == 10
    params = {"until": "false", "rounds": "2"}
    assert len(play("loop", "Go.", agents={"worker": ""}, params=params, raises=GaveUp).turns) == 2


def test_review_passes_notes_back_until_a_fresh_reviewer_approves():
    verdicts = [{"approved": False, "notes": "No {tests}."}, {"approved": True, "notes": "Good."}]
    played = play("review", "Add {x}.", agents={"builder": ["{a}", "{b}"], "reviewer": verdicts})
    assert played.result == "Good."
    assert [(turn.conversation, turn.read_only) for turn in played.turns] == [
        *[("builder/1", False), ("reviewer/1", True)],
        *[("builder/1", False), ("reviewer/2", True)],
    ]
    assert "No {tests}." in played.turns[2].text
    assert "Add {x}." in played.turns[3].text and "{b}" in played.turns[3].text


def test_review_gives_up_with_the_last_notes():
    scripts = {"builder": "Done.", "reviewer": {"approved": False, "notes": "Still wrong."}}
    played = play("review", "Go.", agents=scripts, raises=GaveUp)
    assert len(played.turns) == 10 and str(played.error).endswith("Still wrong.")


def test_relay_alternates_until_one_is_done_or_the_turns_are_used():
    played = play("relay", "Go.", agents={"first": ["Not DONE", "c\n**DONE**"], "second": ["b"]})
    assert [turn.conversation for turn in played.turns] == ["first/1", "second/1", "first/1"]
    assert played.turns[1].text.startswith("Go.") and played.turns[1].text.endswith("Not DONE")
    assert played.turns[2].text == "The other agent says:\n\nb"
    assert len(play("relay", "Go.", agents={"first": "a", "second": "b"}).turns) == 6


@pytest.mark.parametrize(
    ("name", "bound"), [("loop", "rounds"), ("review", "rounds"), ("relay", "turns")]
)
def test_a_bound_is_at_least_one(name, bound):
    with pytest.raises(Misuse, match="greater than or equal to 1"):
        play(name, "Go.", params={bound: "0"})


def test_a_new_flow_works_as_it_is_scaffolded():
    scripts, checks = {"builder": ["A plan.", "Built.", "Mended."]}, [Completed(1, "red"), 0]
    scripts["human"] = "Go ahead."
    played = play(TEMPLATE, "Go.", agents=scripts, params={"check": "make"}, shell={"make": checks})
    assert played.result == "Mended."
    assert [turn.text for turn in played.turns[1:]] == ["Go ahead.", "`make` fails:\n\nred"]
