"""Chrome's JSON trace format, in which the slices of a thread must nest."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping

import msgspec
from msgspec import Struct

from roost.agents.api import Json

OPENING = b'{"traceEvents":['

Ancestry = tuple[object, ...]


class Slice(Struct):
    """It is drawn inside another only if its `path` goes on from that one's, and else beside it."""

    name: str
    kind: str
    path: Ancestry
    began: float
    ended: float
    facts: Json = {}
    place: Json = {}  # set as it is laid out

    def is_under(self, other: "Slice") -> bool:
        return self.path != other.path == self.path[: len(other.path)]


class Timeline:
    def __init__(self, zero: float) -> None:
        self._zero = zero
        self._groups: dict[str, dict[str, list[Slice]]] = defaultdict(lambda: defaultdict(list))
        self._arrows: list[tuple[str, Slice, Slice]] = []
        self._counts: list[Json] = []

    def add(self, group: str, track: str, slice: Slice) -> Slice:
        self._groups[group][track].append(slice)
        return slice

    def arrow(self, name: str, tail: Slice, head: Slice) -> None:
        self._arrows.append((name, tail, head))

    def count(self, name: str, at: float, values: Mapping[str, float]) -> None:
        """A counter's value, which is shown in the first group."""
        self._counts.append({"ph": "C", "pid": 1, "name": name, "ts": self._us(at), "args": values})

    def encode(self) -> bytes:
        events = b",\n".join(map(msgspec.json.Encoder().encode, self._events()))
        return b"%s\n%s\n]}\n" % (OPENING, events)

    def _events(self) -> Iterator[Json]:
        # Viewers sort threads by id, and take a thread with a process's id for its main thread.
        tids = itertools.count(len(self._groups) + 1)
        for pid, (group, tracks) in enumerate(self._groups.items(), 1):
            yield {"ph": "M", "pid": pid, "name": "process_name", "args": {"name": group}}
            for track, slices in tracks.items():
                for number, lane in enumerate(self._lanes(slices), 1):
                    thread = {"pid": pid, "tid": next(tids)}
                    name = track if number == 1 else f"{track} ({number})"
                    yield {"ph": "M", **thread, "name": "thread_name", "args": {"name": name}}
                    for slice in lane:
                        slice.place = slice.place | thread
                        named = {"ph": "X", "name": slice.name, "cat": slice.kind}
                        yield named | slice.place | {"args": slice.facts}
        for id, (name, tail, head) in enumerate(self._arrows, 1):
            for phase, slice in (("s", tail), ("f", head)):
                # Each end belongs to the slice that is open at its instant.
                place = {key: slice.place[key] for key in ("pid", "tid", "ts")}
                yield {"ph": phase, "bp": "e", "id": id, "name": name, "cat": "arrow"} | place
        yield from self._counts

    def _lanes(self, slices: list[Slice]) -> list[list[Slice]]:
        """Each slice goes to the lane where it would be deepest, or else to the first free one."""
        lanes: list[list[Slice]] = []
        stacks: list[list[tuple[int, Slice]]] = []  # each lane's open slices, with their ends
        for slice in sorted(slices, key=lambda one: (self._us(one.began), len(one.path))):
            start = self._us(slice.began)
            end = max(self._us(slice.ended), start + 1)
            slice.place, fitting = {"ts": start, "dur": end - start}, []
            for index, stack in enumerate(stacks):
                while stack and stack[-1][0] <= start:
                    stack.pop()
                if not stack or (stack[-1][0] >= end and slice.is_under(stack[-1][1])):
                    fitting.append((-len(stack), index))
            if (index := min(fitting, default=(0, len(lanes)))[1]) == len(lanes):
                lanes.append([])
                stacks.append([])
            lanes[index].append(slice)
            stacks[index].append((end, slice))
        return lanes

    def _us(self, at: float) -> int:
        return max(round((at - self._zero) * 1e6), 0)
