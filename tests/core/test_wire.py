import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.core import barejson, wire

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(st.lists(st.tuples(st.sampled_from([b"M", b"C", b"X"]), st.binary())), st.data())
def test_frames_come_out_once_however_the_stream_is_cut(sent, data):
    stream = b"".join(wire.frame(*frame) for frame in sent)
    frames, received = wire.Frames(), []
    while stream:
        cut = data.draw(st.integers(1, len(stream)))
        received += frames.feed(stream[:cut])
        stream = stream[cut:]
    assert received == sent


@pytest.mark.parametrize("size", [0, wire.MAX_SENT, wire.MAX_SENT + 1, 2 * wire.MAX_SENT + 7])
def test_a_long_payload_travels_in_frames_within_the_limit(size):
    payload = (bytes(range(251)) * (size // 251 + 1))[:size]
    stream = wire.in_parts(wire.MESSAGE, payload)
    assert max(len(part) for _, part in wire.Frames().feed(stream)) + wire.HEADER < 1 << 22
    assert wire.Frames(join_parts=True).feed(stream) == [(wire.MESSAGE, payload)]


def test_an_oversize_length_is_refused_before_its_payload_comes():
    with pytest.raises(ValueError, match="4194305"):
        wire.Frames().feed(b"M" + (wire.MAX_PAYLOAD + 1).to_bytes(4))


@given(values)
def test_bare_json_is_json(value):
    assert json.loads(barejson.encode(value)) == value
    assert barejson.decode(json.dumps(value, ensure_ascii=False).encode()) == value
