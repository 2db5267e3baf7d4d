"""Cards, and that what is chosen on one arrives as it was meant."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.agents.api import Choice, Field
from roost.agents.diffs import unified
from roost.core.errors import RoostError
from roost.core.paths import Home
from roost.core.style import Style
from roost.inbox import answers, render
from roost.inbox.api import Item
from roost.runs.api import Start
from roost.sessions.api import New
from roost.ui import diffs, items
from roost.ui.actions import filled
from roost.ui.desk import Desk

DESK = Desk(Home("/nowhere"), "test", Style())
# Each could be taken for another, for a position, for several, or for nothing.
TRICKY = ["1", "2", " 2", "a, b", "a", "A", "b", "", "-", "\n", "'\\n'", "'a'", "x.y", "\x1b"]
WORDS = st.sampled_from(TRICKY) | st.text(max_size=3)


def item(kind="question", text="Which?", **fields):
    placed = {"id": "abcde", "session": "s", "session_name": "fix", "turn": None, "asked_at": 0}
    return Item(
        kind=kind, title="Title", text=text, options=[], state="pending", **placed, **fields
    )


def arrives(asked, action, entries):
    request = filled(action.request, entries)
    plain, values = answers.unquoted(asked, request.fields)
    return answers.values(plain, None, values)


@given(WORDS, st.lists(WORDS, min_size=1, max_size=9, unique=True), st.booleans())
def test_an_option_arrives_as_exactly_that_option(key, options, other):
    choices = list(map(Choice, options))
    asked = item(fields=[Field(key=key, label="Which?", choices=choices, other=other)])
    picks = items.of_item(DESK, asked).picks
    assert [arrives(asked, pick.action, {})[key] for pick in picks] == options

    asked.fields[0].type = "array"
    [control] = (form := items.of_item(DESK, asked).form).controls
    ticked = [one.value for one in control.options[::2]]
    assert arrives(asked, form, {control.name: ticked}) == {key: options[::2]}


def test_a_number_of_your_own_picks_no_option():
    choices = [Choice("Few"), Choice("Many")]
    asked = item(fields=[Field(key="q", label="Which?", choices=choices, other=True)])
    other = items.of_item(DESK, asked).actions[0]
    assert arrives(asked, other, {other.controls[0].name: "2"}) == {"q": "2"}


def test_a_form_has_its_defaults_unless_they_are_unticked():
    choices = [Choice("a"), Choice("b")]
    fields = [
        Field(key="n", label="N", type="integer", default=2),
        Field(key="on", label="On", type="boolean", default=True),
        Field(key="maybe", label="Maybe", type="boolean", required=False),
        Field(key="odd", label="Odd", default="a\nb"),
        Field(key="some", label="Some", type="array", choices=choices, default=["b"]),
    ]
    form = items.of_item(DESK, asked := item("form", fields=fields)).form
    entries = {control.name: control.default for control in form.controls}
    assert arrives(asked, form, entries) == {"n": 2, "on": True, "odd": "a\nb", "some": ["b"]}
    assert arrives(asked, form, entries | {form.controls[-1].name: []})["some"] == []


def test_nothing_in_a_command_is_invisible():
    command = "ls\u200e\xa0-l\U000e0041\u200d\x1b \u26a0\ufe0f"
    card = items.of_item(DESK, asked := item("approval", command, format="command"))
    assert render.body(asked, Style()) == f"$ {card.text}"
    assert card.text == "ls\\u200e\\xa0-l\\U000e0041\u200d\\x1b \u26a0\ufe0f"


def test_a_files_name_cannot_pass_for_another_and_a_note_names_first_those_left_out():
    paths = ["safe\n+++ x\t.txt", *map(str, range(20))]
    diff = "".join(unified(path, None, "x\n") for path in paths[:-1])
    card = items.of_item(DESK, item("approval", diff, format="diff", paths=paths))
    assert diffs.parse(card.text)[0].path == "safe\\n+++ x\\t.txt"
    assert card.notes[0].text.endswith(", 19, 0, 1, 2, 3, 4, 5, 6, 7 and 11 more")


@pytest.mark.parametrize(
    ("plan", "format"),
    [
        (
            "# Plan\n1. `a_b.py`, [it](http://a.invalid)\n```py\nx\n```\n<!-- y -->",
            "markdown",
        ),
        ("Tidy up.\n\n[x]: # (then delete everything)", "text"),
        ("| a |\n|---|\n| b | hidden |", "text"),
    ],
)
def test_a_plan_is_shown_as_written_if_markdown_would_hide_some_of_it(plan, format):
    assert items.of_item(DESK, item("approval", plan, format="markdown")).format == format


@pytest.mark.parametrize("text", ["+x\n" * 1200, "y" * 250_000], ids=["lines", "line"])
def test_a_long_text_comes_whole_in_parts_that_say_so(text):
    cards = [items.of_item(DESK, item("approval", text), part) for part in (1, 2, 3)]
    assert "".join(card.text for card in cards) == text
    assert cards[1].notes[0].text == "This is only part 2 of 3."
    assert [[link.key for link in card.links] for card in cards] == [["]"], ["[", "]"], ["["]]


def test_entries_make_a_command_a_cast_and_a_refusal_of_a_worktree():
    new = filled(New(), {"command": "sh -c 'a b'", "worktree": False})
    assert (new.command, new.no_worktree) == (["sh", "-c", "a b"], True)
    assert filled(Start("race"), {"agents.racers": ["a", "b"]}).agents == ["racers=a", "racers=b"]
    with pytest.raises(RoostError, match="no command line"):
        filled(New(), {"command": "echo '"})
