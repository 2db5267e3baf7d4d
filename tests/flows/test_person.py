"""The person as an agent."""

import io
from datetime import date, timedelta
from enum import Enum
from typing import Annotated, Literal, NamedTuple

import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    RootModel,
    SecretStr,
    create_model,
    field_validator,
    model_validator,
)

from roost import Agent, HumanAgent, TurnFailed, calls, flow
from roost.testing import play
from tests.support.flows import playing


class Chat(NamedTuple):
    assistant: Agent
    human: HumanAgent


@flow
def chat(agents: Chat, task: str) -> None:
    conversation = agents.assistant.new()
    said = task
    while said:
        answered = conversation(said, suppress=True)
        said = agents.human(answered)


class Settled(BaseModel):
    approach: Literal["fast", "careful"] = Field(description="Which way should this be built?")
    tests: bool = Field(description="Write tests for it?")
    rounds: int = Field(default=3, description="How many rounds may it take?")


def asking(schema, typed, **options):
    return playing(lambda agents: agents.human("How?", schema=schema), human=typed, **options)


def test_a_chat_goes_on_until_the_person_says_nothing():
    scripts = {"assistant": ["Hello.", TurnFailed, "Bye."], "human": ["More.", "Again.", ""]}
    played = play(chat, "Hi.", agents=scripts)
    assert [turn.text for turn in played.turns] == ["Hi.", "More.", "Again."]
    assert [question.text for question in played.questions] == ["Hello.", "", "Bye."]


def test_with_nobody_there_a_chat_does_the_one_thing_it_was_given():
    played = play(chat, "Hi.", agents={"assistant": "Hello."})
    assert (len(played.turns), played.questions[0].answer) == (1, None)


def test_a_subflow_is_handed_the_person_or_finds_one():
    class Pair(NamedTuple):
        assistant: Agent
        me: HumanAgent

    def run(agents: Pair, task):
        calls("chat")((agents.assistant, agents.me), task)
        calls("chat")((agents.assistant,), task)
        return HumanAgent(name="other")("And you?")

    played = play(run, "Hi.", agents={"assistant": "Hello.", "other": "Fine."})
    assert [question.role for question in played.questions] == ["me", "human", "other"]
    assert played.result == "Fine."


def test_outside_a_flow_the_person_is_at_the_terminal_or_away(monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", stdin := io.StringIO("Ship it.\nfast\ny\n\n"))
    assert HumanAgent()("What next?") == ""
    stdin.isatty = lambda: True
    assert HumanAgent()("What next?") == "Ship it."
    assert HumanAgent()("How?", schema=Settled) == Settled(approach="fast", tests=True)
    assert "fast/careful> " in capsys.readouterr().out
    assert HumanAgent()("How?", schema=Settled, suppress=True) is None


def test_a_schema_is_a_question_for_each_field():
    played = asking(Settled, ["careful", "no", "5"])
    assert played.result == Settled(approach="careful", tests=False, rounds=5)
    assert [(one.field, one.text, one.options) for one in played.questions] == [
        ("approach", "How?\n\nWhich way should this be built?", ["fast", "careful"]),
        ("tests", "Write tests for it?", ["yes", "no"]),
        ("rounds", "How many rounds may it take? (- for the default, 3)", []),
    ]


@pytest.mark.parametrize("typed", ["-", " - ", ""])
def test_a_dash_or_nothing_takes_the_default(typed):
    settled = asking(Settled, ["fast", "yes", typed]).result
    assert (settled.rounds, settled.model_fields_set) == (3, {"approach", "tests"})


def test_what_does_not_fit_is_asked_again_with_the_reason():
    played = asking(Settled, ["-", " Fast ", "perhaps", "Y", "many", "4"])
    assert played.result == Settled(approach="fast", tests=True, rounds=4)
    assert played.questions[1].text == (
        "That will not do. Input should be 'fast' or 'careful'\n\nWhich way should this be built?"
    )
    assert played.questions[2].text == "Write tests for it?"


@pytest.mark.parametrize("typed", [None, ["fast", None]])
def test_an_unanswered_questionnaire_fails_or_with_suppress_is_none(typed):
    assert "nobody answered: " in str(asking(Settled, typed, raises=TurnFailed).error)
    quiet = playing(lambda agents: agents.human("How?", schema=Settled, suppress=True), human=typed)
    assert quiet.result is None


def test_a_lone_value_is_one_question_that_is_repeated_whole():
    played = playing(lambda a: a.human("A plan.\n\nGo?", schema=bool), human=["hm", "eh", "n"])
    assert played.result is False
    assert played.questions[0].text == "A plan.\n\nGo?"
    assert played.questions[2].text.endswith("input\n\nA plan.\n\nGo?")


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


class Level(Enum):
    LOW = 10
    HIGH = 20


@pytest.mark.parametrize(
    ("field", "typed", "value"),
    [
        (Colour, ["green", "BLUE"], Colour.BLUE),
        (Level, ["high"], Level.HIGH),
        ((Colour, Colour.RED), ["-"], Colour.RED),
        (Literal[1, 2], ["3", "2"], 2),
        (Literal["a", "A"], ["A"], "A"),
        (str, ["-"], "-"),
        (str, [" as typed "], " as typed "),
        (str | None, ["-"], None),
        (Annotated[int, Field(gt=0)] | None, ["0", "-"], None),
        ((int | None, 3), ["none"], None),
        ((int, Field(ge=1, alias="Other")), ["0", "true", "1"], 1),
        ((int, Field(strict=True)), ["1"], 1),
        (float, ["1.5"], 1.5),
        (list[int], ["1, x", "1, 2"], [1, 2]),
        (list[Colour], ["red,blue"], [Colour.RED, Colour.BLUE]),
        ((list[str], Field(default_factory=list)), ["-"], []),
        (dict[str, int], ['{"a": 1}'], {"a": 1}),
        (date, ["soon", "2030-01-02"], date(2030, 1, 2)),
        (timedelta, ["1h30m"], timedelta(minutes=90)),
        (RootModel[list[int]], ["1,2"], RootModel[list[int]]([1, 2])),
        (Annotated[int, AfterValidator(lambda n: n * 2)], ["2"], 4),
        (Annotated[list[str], BeforeValidator(str.split)], ["a b"], ["a", "b"]),
    ],
)
def test_fields_are_read_as_people_type_them(field, typed, value):
    played = asking(create_model("Form", it=field), typed)
    assert (played.result.it, len(played.questions)) == (value, len(typed))


class Span(BaseModel, strict=True):
    name: str
    low: int
    high: int

    @field_validator("name")
    @classmethod
    def is_lower(cls, name):
        assert name.islower(), "use lower case"
        return name

    @model_validator(mode="after")
    def is_ordered(self):
        if self.low > self.high:
            raise ValueError("low is above high")
        return self


def test_a_validator_has_its_field_asked_again_and_a_models_has_them_all():
    played = asking(Span, ["A", "2", "1", "a", "b", "1", "2"])
    assert played.result == Span(name="b", low=1, high=2)
    assert "use lower case" in played.questions[3].text
    assert "low is above high" in played.questions[4].text


class Job(BaseModel):
    how: Settled
    then: "Job | None" = None


def test_a_nested_model_is_asked_field_by_field_and_an_optional_one_only_if_wanted():
    played = asking(Job, ["fast", "yes", "-", "yes", "careful", "no", "1", "no"])
    assert played.result.then == Job(how=Settled(approach="careful", tests=False, rounds=1))
    assert [one.field for one in played.questions[2:5]] == [
        "how.rounds",
        "then",
        "then.how.approach",
    ]


def test_a_test_answers_a_whole_questionnaire_with_a_model_or_dict():
    job = Job(how=(how := Settled(approach="fast", tests=False)), then=Job(how=how))
    twice = playing(
        lambda agents: [agents.human("How?", schema=Job) for _ in "12"] + [agents.human("And?")],
        human=[job, {"how": {"approach": "fast", "tests": False}}, "No."],
    )
    assert twice.result == [job, Job(how=how), "No."]
    form = create_model("Form", level=Level, days=list[date], colours=list[Colour])
    filled = form(level=Level.HIGH, days=[date(2030, 1, 2)], colours=[Colour.RED])
    assert asking(form, filled).result == filled
    with pytest.raises(AssertionError, match="the scripted answers have no tests"):
        asking(Settled, {"approach": "fast"})
    with pytest.raises(AssertionError, match="the scripted approach was refused"):
        asking(Settled, {"approach": "slow"})


def test_a_secret_is_never_asked_for():
    with pytest.raises(TypeError, match="token is a secret"):
        asking(create_model("Form", token=SecretStr | None), ["hunter2"])
