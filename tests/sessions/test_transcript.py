import msgspec
from hypothesis import given
from hypothesis import strategies as st

from roost.agents.api import Text
from roost.core.style import Style
from roost.sessions import api
from roost.sessions.transcript import Transcript


class Bracketed(Style):
    def markdown(self, text):
        return f"<{text.strip()}>"


def drawn(*pieces):
    transcript = Transcript(Bracketed())
    return (
        transcript.page(msgspec.json.encode(Text(piece)) for piece in pieces) + transcript.flushed()
    )


@given(st.lists(st.sampled_from(["a", " ", "\n", "\n\n", "```", "~~~", "- b"])))
def test_prose_is_drawn_alike_however_it_arrives(pieces):
    assert drawn(*pieces) == drawn("".join(pieces))


def test_a_code_block_is_never_drawn_in_parts():
    code = "````\none\n\n```\n\ntwo\n````"
    assert drawn(f"Look:\n\n{code}\n\nDone.\n") == f"<Look:>\n\n<{code}>\n\n<Done.>\n\n"


def test_an_event_from_a_newer_daemon_is_kept_raw():
    event = api.parse_event(b'{"kind": "new", "seq": 3, "session": "s", "turn": null, "at": 1}')
    assert (event.kind, event.seq) == ("raw", 3)
