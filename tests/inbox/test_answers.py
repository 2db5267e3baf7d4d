import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.agents.api import Choice, Field, Request
from roost.core.errors import RoostError
from roost.inbox.answers import convert, values

TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list}


def field(type="string", *choices, **rest):
    return Field(key="k", label="It", type=type, choices=list(map(Choice, choices)), **rest)


@pytest.mark.parametrize(
    ("asked", "typed", "value"),
    [
        (field("string", "Red", "Blue"), "2", "Blue"),
        (field("string", "Red", "Blue"), " blue ", "Blue"),
        (field("string", "2", "1"), "1", "1"),
        (field("string", "Red", other=True), "Teal, please", "Teal, please"),
        (field("array", "a", "b", "c"), "3, A,a", ["c", "a"]),
        (field("array", "a, b", "c"), "a, b", ["a, b"]),
        (field("boolean"), "Yes", True),
        (field("integer"), " -3", -3),
        (field("number"), "2.5", 2.5),
    ],
)
def test_answers_as_people_type_them(asked, typed, value):
    assert convert(asked, typed) == value


@pytest.mark.parametrize(
    ("asked", "typed"),
    [
        (field("string", "Red"), "2"),
        (field(), " "),
        (field(), ["a", "b"]),
        (field("integer"), "2.5"),
        (field("number"), "nan"),
        (field("boolean"), "maybe"),
        (field(schema={"format": "email"}), "nobody"),
    ],
)
def test_a_misfit_names_its_field(asked, typed):
    with pytest.raises(RoostError, match="It: "):
        convert(asked, typed)


@given(st.sampled_from(list(TYPES)), st.text() | st.integers() | st.lists(st.text()))
def test_any_answer_is_refused_or_has_the_fields_type(type, typed):
    with contextlib.suppress(RoostError):
        assert isinstance(convert(field(type), typed), TYPES[type])


@pytest.mark.parametrize(
    ("asked", "value"),
    [
        (field("integer", required=False, default=3), 3),
        (field("string", "a", "b", required=False, default="b"), "b"),
        (field("string", "+", "-", required=False, default="+"), "-"),
        (field(required=False, default="words"), "-"),
    ],
)
def test_a_dash_takes_the_default_where_it_could_be_nothing_else(asked, value):
    assert values(Request(kind="form", title="", text="", fields=[asked]), "-", {}) == {"k": value}
