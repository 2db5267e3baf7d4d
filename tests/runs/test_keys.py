from hypothesis import given
from hypothesis import strategies as st

from roost.runs.protocol import following

# A branch is a list of calls. A call is a list of branches: none for a step, one for a subflow.
BRANCHES = st.recursive(
    st.just([[]]),
    lambda inner: st.lists(st.lists(inner, max_size=3), min_size=1, max_size=3),
    max_leaves=12,
)


def walk(branch, path, before, past):
    """Note in `past` the keys that each key comes after, and return those that the end does."""
    for number, branches in enumerate(branch, 9):  # so that 10 has to come after 9
        key = f"{path}{number}"
        if len(branches) < 2:
            before = past[key] = before | {key}
            before = walk(branches[0], f"{key}/", before, past) if branches else before
        else:
            ends = [walk(one, f"{key}.{n}/", before, past) for n, one in enumerate(branches, 1)]
            before = set().union(*ends)
    return before


@given(BRANCHES)
def test_a_step_follows_those_that_happened_before_it(branch):
    walk(branch, "", set(), past := {})
    for key, before in past.items():
        assert {other for other in past if following([other])(key)} == before
