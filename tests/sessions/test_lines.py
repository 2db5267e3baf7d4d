"""The spool, from the keeper's writing to the daemon's batches of lines."""

from hypothesis import given
from hypothesis import strategies as st

from roost.keeper import SEGMENT_BYTES, spool
from roost.sessions.lines import Lines

LIMIT = 12


@given(st.lists(st.text("ab", max_size=30).map(str.encode)), st.integers(1, LIMIT), st.data())
def test_each_line_is_read_once_through_any_writes_restarts_and_rollbacks(lines, size, data):
    stream, written = b"\n".join(lines), 0

    def reader():
        return Lines(lambda at, limit: stream[at : min(at + limit, written)], LIMIT, size)

    lines_from, offset, skipping, got = reader(), 0, False, []
    while True:
        final = written == len(stream)
        if data.draw(st.booleans(), label="the daemon restarts"):
            lines_from = reader()
        if data.draw(st.booleans(), label="a transaction is rolled back"):
            lines_from.after(offset, skipping, final)
        if batch := lines_from.after(offset, skipping, final):
            got += [line if isinstance(line, bytes) else None for line in batch.lines]
            offset, skipping = batch.offset, batch.skipping
        elif final:
            break
        else:
            written = data.draw(st.integers(written + 1, len(stream)))
    assert got == [line if len(line) <= LIMIT else None for line in lines if line]


def test_a_spool_reads_across_segments_and_frees_only_whole_ones(tmp_path):
    data = bytes(range(251)) * 10_000
    written = spool.Spool(str(tmp_path))
    for start in range(0, len(data), 70_000):
        written.append(data[start : start + 70_000])
    assert spool.read(str(tmp_path), 5, len(data)) == data[5:]
    written.free(SEGMENT_BYTES + 10)
    assert len(list(tmp_path.iterdir())) == 2
    assert spool.read(str(tmp_path), SEGMENT_BYTES + 10, len(data)) == data[SEGMENT_BYTES + 10 :]
