from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.core.errors import RoostError
from roost.inbox.api import AnswerItem
from roost.runs.api import Start
from roost.sessions.api import New
from roost.ui.actions import filled
from roost.ui.places import Place, View


@given(st.sampled_from(get_args(View)[1:]), st.text(), st.dictionaries(*[st.text(min_size=1)] * 2))
def test_a_place_is_found_again_at_its_address(view, id, query):
    assert Place.at(Place(view, id, query).url) == Place(view, id, query)


def test_an_address_of_nothing_is_refused():
    assert Place.at("/") == Place()
    with pytest.raises(RoostError, match="nothing at /etc/passwd"):
        Place.at("/etc/passwd")


def test_entries_complete_a_request_and_blanks_leave_it():
    entries = {"text": "go", "name": "", "worktree": True, "files": ["/a"]}
    assert filled(New(name="kept"), entries) == New("go", name="kept", worktree=True, files=["/a"])
    assert filled(AnswerItem("i"), {"fields.a.b": ["x"]}).fields == {"a.b": ["x"]}
    assert filled(Start("f"), {"agents.builder": "demo"}).agents == ["builder=demo"]


def test_an_entry_of_the_wrong_kind_names_its_field():
    with pytest.raises(RoostError, match="approvals"):
        filled(New(), {"approvals": "some"})
