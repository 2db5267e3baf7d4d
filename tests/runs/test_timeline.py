import json
from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from roost.runs.timeline import Slice, Timeline


def laid_out(spans):
    """Each thread's slices, as start, end and level."""
    timeline, threads = Timeline(0), defaultdict(list)
    for start, length, level in spans:
        timeline.add("group", "track", Slice("", "", level, start, start + length, {"": level}))
    for event in json.loads(timeline.encode())["traceEvents"]:
        if event["ph"] == "X":
            start, end = event["ts"], event["ts"] + event["dur"]
            threads[event["tid"]].append((start, end, event["args"][""]))
    return list(threads.values())


@given(st.lists(st.tuples(st.integers(-1, 9), st.integers(-1, 9), st.integers(0, 2)), max_size=20))
def test_slices_of_one_thread_nest_by_level_or_keep_apart(spans):
    threads = laid_out(spans)
    assert sum(map(len, threads)) == len(spans)
    for slices in threads:
        for index, (start, end, level) in enumerate(slices):
            assert 0 <= start < end
            for before, until, outer in slices[:index]:
                assert until <= start or (before <= start and end <= until and outer < level)


def test_only_what_overlaps_at_one_level_takes_another_thread():
    threads = laid_out([(0, 9, 0), (1, 3, 1), (2, 1, 1), (4, 1, 1)])
    assert [[start // 10**6 for start, _, _ in slices] for slices in threads] == [[0, 1, 4], [2]]
