"""What is typed to start a run: its agents and its budget."""

import math
from datetime import timedelta

import msgspec
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from roost.core.errors import Code, RoostError
from roost.runs import budgets, casting
from roost.runs.protocol import Budget, Role

NAMES = st.sampled_from(["a", "b", "c", "é"])
AGENTS = st.sampled_from(["claude", "codex/gpt-5:high", "opencode/p/m=1"])
ROLES = st.lists(st.builds(Role, NAMES, st.booleans()), unique_by=lambda role: role.name)
GIVEN = st.lists(AGENTS | st.builds("{}={}".format, NAMES, AGENTS), max_size=4)


def assigned(roles, words, earlier=None, default=None):
    """None if it is refused."""
    try:
        return casting.assign("f", roles, words, earlier or {}, default)
    except RoostError as error:
        assert error.code is Code.INVALID_INPUT
        return None


@given(ROLES, GIVEN, st.dictionaries(NAMES, st.just("earlier")), st.none() | st.just("default"))
def test_every_role_is_filled_and_no_agent_is_dropped(roles, words, earlier, default):
    if (cast := assigned(roles, words, earlier, default)) is None:
        return
    assert list(cast) == [role.name for role in roles if not role.person]
    for word in words:
        role, _, agent = word.partition("=")
        assert cast[role] == agent if len(role) == 1 else word in cast.values()
    assert "default" not in cast.values() or (len(cast), words) == (1, [])
    assert assigned(roles, [], cast, "other") == cast


@given(ROLES, st.data())
def test_agents_may_be_given_by_name_or_in_order(roles, data):
    cast = {role.name: data.draw(AGENTS) for role in roles if not role.person}
    named = data.draw(st.sets(NAMES)) & cast.keys()
    bare = [agent for role, agent in cast.items() if role not in named]
    assert assigned(roles, bare + [f"{role}={cast[role]}" for role in named]) == cast
    assert assigned(roles, [*cast.values(), "extra"]) is None
    assert not cast or assigned(roles, ["one"]) == dict.fromkeys(cast, "one")


BUDGETS = st.builds(
    Budget,
    duration=st.none() | st.timedeltas(timedelta(), timedelta(days=9999)),
    cost=st.none() | st.floats(0, 1e9),
    output_tokens=st.none() | st.integers(0, 1 << 60),
    graceful=st.booleans(),
)
FIELDS = st.sampled_from(Budget.__struct_fields__)
PIECES = st.sampled_from([*"-+$.019PTSDhms e", "inf", "nan", "none", "true", "9" * 20, "e999", "٣"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.lists(PIECES).map("".join)


@given(BUDGETS, BUDGETS)
def test_a_budget_comes_back_from_its_json(budget, earlier):
    assert budgets.parse(msgspec.to_builtins(budget), earlier) == budget


@given(FIELDS, SCALARS | st.lists(SCALARS) | st.dictionaries(FIELDS, SCALARS), BUDGETS)
@example("cost", "nan", Budget())
@example("cost", "1e999", Budget())
@example("cost", "$inf", Budget())
@example("duration", "-PT1S", Budget())
@example("duration", "9" * 400, Budget())
@example("output_tokens", "9" * 30, Budget())
def test_a_limit_is_refused_or_can_be_stored_and_changes_no_other(name, value, earlier):
    try:
        budget = budgets.parse({name: value}, earlier)
    except RoostError as error:
        assert error.code is Code.INVALID_INPUT
        return
    assert msgspec.json.decode(msgspec.json.encode(budget), type=Budget) == budget
    assert msgspec.structs.replace(budget, **{name: getattr(earlier, name)}) == earlier
    assert 0 <= (budget.cost or 0) < math.inf
    assert (budget.duration or timedelta()) >= timedelta()


@pytest.mark.parametrize(
    ("typed", "budget"),
    [
        ({"cost": "$2.50"}, Budget(cost=2.5)),
        ({"cost": ".5"}, Budget(cost=0.5)),
        ({"cost": "None"}, Budget()),
        ({"duration": "1h30m"}, Budget(cost=1, duration=timedelta(minutes=90))),
        ({"duration": 90}, Budget(cost=1, duration=timedelta(seconds=90))),
        ({"output-tokens": "900"}, Budget(cost=1, output_tokens=900)),
        ({"graceful": "false"}, Budget(cost=1, graceful=False)),
    ],
)
def test_limits_are_read_as_people_write_them(typed, budget):
    assert budgets.parse(typed, Budget(cost=1)) == budget
