import json
from collections import defaultdict

from hypothesis import given
from hypothesis import strategies as st

from roost.runs.timeline import Slice, Timeline

PATHS = st.text("ab", max_size=3)


def laid_out(spans):
    """Each thread's slices, as start, end and path."""
    timeline, threads = Timeline(0), defaultdict(list)
    for start, length, path in spans:
        timeline.add("group", "track", Slice(path, "", tuple(path), start, start + length))
    for event in json.loads(timeline.encode())["traceEvents"]:
        if event["ph"] == "X":
            start, end = event["ts"], event["ts"] + event["dur"]
            threads[event["tid"]].append((start, end, event["name"]))
    return list(threads.values())


@given(st.lists(st.tuples(st.integers(-1, 9), st.integers(-1, 9), PATHS), max_size=20))
def test_slices_of_one_thread_nest_by_path_or_keep_apart(spans):
    threads = laid_out(spans)
    assert sum(map(len, threads)) == len(spans)
    for slices in threads:
        for index, (start, end, path) in enumerate(slices):
            assert 0 <= start < end
            for before, until, outer in slices[:index]:
                under = path.startswith(outer) and path != outer
                assert until <= start or (before <= start and end <= until and under)


def test_only_what_overlaps_a_sibling_takes_another_thread():
    threads = laid_out([(0, 9, ""), (1, 3, "a"), (2, 1, "b"), (4, 1, "c")])
    assert [[start // 10**6 for start, _, _ in slices] for slices in threads] == [[0, 1, 4], [2]]
