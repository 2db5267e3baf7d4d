"""A graph laid out on a grid of character cells, which a terminal draws and a page scales.

Boxes stand in rows and columns, each below all that lead to it unless there is a cycle. Lines run
across in the *channel* above each row, and up or down in the *gutter* after each column, so none
meets a box. Boxes that wait for the same others share one *wire*, which keeps a fan to one line.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from msgspec import Struct

BOX_ROWS = 3
PORTS = 4  # shared wires that may leave one box; with more, it gets a single one of its own
LABEL_CELLS = 6

Edge = tuple[str, str]
Stretch = tuple[int, int, int, int]  # a straight line: left, top, right, bottom


class Box(Struct, frozen=True):
    x: int
    y: int
    width: int


class Wire(Struct):
    """It leads from each of `sources` to each of `targets`. `tips` are its arrowheads."""

    sources: list[str]
    targets: list[str]
    label: str = ""
    stretches: list[Stretch] = []
    tips: list[tuple[int, int]] = []


class Layout(Struct, frozen=True):
    """`boxes` are in reading order."""

    width: int
    height: int
    boxes: dict[str, Box]
    wires: list[Wire]

    def beside(self, id: str, right: int, down: int) -> str:
        """The next box in that direction, or the same one if there is none."""
        here = self.boxes[id]
        ahead = (
            (abs(box.y - here.y), abs(box.x - here.x), other)
            for other, box in self.boxes.items()
            if (box.y - here.y) * down > 0 or (box.y == here.y and (box.x - here.x) * right > 0)
        )
        return min(ahead, default=(0, 0, id))[2]


def layout(ids: Sequence[str], edges: Mapping[Edge, str], across: int, width: int) -> Layout:
    """At most `across` boxes to a row, each at least `width` wide. An edge may have a label."""
    before: dict[str, list[str]] = {id: [] for id in ids}
    after: dict[str, list[str]] = {id: [] for id in ids}
    for source, target in edges:
        before[target].append(source)
        after[source].append(target)
    rows = _rows(before, after, across)
    if any(edges.values()):
        wires = [Wire([source], [target], label) for (source, target), label in edges.items()]
    else:
        wires = _shared(before, after)
    return _Routing(rows, _columns(rows, before, after), wires).done(width)


def _in_order(before: dict[str, list[str]], after: dict[str, list[str]]) -> Iterator[str]:
    """Each as soon as it can follow, so a chain stays together. A cycle is cut at its first."""
    waiting = {id: len(sources) for id, sources in before.items()}
    for first in sorted(before, key=lambda id: bool(before[id])):
        stack = [first] if first in waiting else []
        while stack:
            del waiting[id := stack.pop()]
            yield id
            for target in reversed(after[id]):
                if target in waiting:
                    waiting[target] -= 1
                    stack += [target] * (not waiting[target])


def _rows(
    before: dict[str, list[str]], after: dict[str, list[str]], across: int
) -> list[list[str]]:
    rows: list[list[str]] = []
    row_of: dict[str, int] = {}
    for id in _in_order(before, after):
        highest = max((row_of[one] + 1 for one in before[id] if one in row_of), default=0)
        with_room = (row for row in range(highest, len(rows)) if len(rows[row]) < across)
        row_of[id] = next(with_room, len(rows))
        if row_of[id] == len(rows):
            rows.append([])
        rows[row_of[id]].append(id)
    return rows


def _columns(
    rows: list[list[str]], before: dict[str, list[str]], after: dict[str, list[str]]
) -> dict[str, int]:
    """Sweep down, up and down, moving each towards its neighbours: that undoes most crossings."""
    column = {id: place for row in rows for place, id in enumerate(row)}
    across = max(map(len, rows), default=0)
    for sweep, neighbours in ((rows, before), (rows[::-1], after), (rows, before)):
        for row in sweep:
            wanted = {id: fmean([column[one] for one in neighbours[id] or [id]]) for id in row}
            row.sort(key=wanted.__getitem__)
            free = 0
            for place, id in enumerate(row):
                column[id] = min(max(round(wanted[id]), free), across - len(row) + place)
                free = column[id] + 1
    return column


def _shared(before: dict[str, list[str]], after: dict[str, list[str]]) -> list[Wire]:
    uses = Counter(id for sources in set(map(frozenset, before.values())) for id in sources)
    alike = defaultdict(list)
    for id, sources in before.items():
        if few := tuple(sorted(one for one in sources if uses[one] <= PORTS)):
            alike[few].append(id)
    own = [Wire([id], targets) for id, targets in after.items() if uses[id] > PORTS]
    return [Wire(list(sources), targets) for sources, targets in alike.items()] + own


def _packed(spans: Iterable[tuple[int, int, int]]) -> dict[int, int]:
    """From (start, end, key), a track for each key: as few as keep the spans from touching."""
    tracks: dict[int, int] = {}
    ends: list[tuple[int, int]] = []
    for start, end, key in sorted(spans):
        tracks[key] = heapq.heappop(ends)[1] if ends and ends[0][0] < start else len(ends)
        heapq.heappush(ends, (end, tracks[key]))
    return tracks


def _depth(tracks: dict[int, int]) -> int:
    return max(tracks.values(), default=-1) + 1


class _Routing:
    """Wires go by their numbers. One that meets several channels has a *trunk* in a gutter."""

    def __init__(self, rows: list[list[str]], column: dict[str, int], wires: list[Wire]) -> None:
        self._rows, self._column, self._wires = rows, column, wires
        self._row = {id: number for number, row in enumerate(rows) for id in row}
        self._leaving: dict[str, list[int]] = defaultdict(list)
        self._entering: dict[str, list[int]] = defaultdict(list)
        for number, wire in enumerate(wires):
            for id in wire.sources:
                self._leaving[id].append(number)
            for id in wire.targets:
                self._entering[id].append(number)
        self._pitch = LABEL_CELLS // 2 if any(wire.label for wire in wires) else 1
        self._sides: dict[int, tuple[int, int]] = {}  # each column's x and width
        self._trunks: dict[int, int] = {}  # each one's x

    def done(self, width: int) -> Layout:
        right, boxes, y = self._spread(width), {}, 0
        levels: dict[int, list[int]] = defaultdict(list)
        for above, below in zip([[], *self._rows], [*self._rows, []], strict=True):
            y = self._channel(above, below, y, levels)
            for id in below:
                x, wide = self._sides[self._column[id]]
                boxes[id] = Box(x, y, wide)
            y += BOX_ROWS * bool(below)
        for number, x in self._trunks.items():
            self._wires[number].stretches.append((x, levels[number][0], x, levels[number][-1]))
        return Layout(right, y, boxes, self._wires)

    def _spread(self, width: int) -> int:
        """Place the columns and the trunks. Returns the width of all."""
        gutters = defaultdict(list)
        for number, wire in enumerate(self._wires):
            channels = [self._row[id] + 1 for id in wire.sources]
            channels += (self._row[id] for id in wire.targets)
            if min(channels) < max(channels):
                middle = fmean([self._column[id] for id in wire.sources + wire.targets])
                gutters[int(middle)].append((min(channels), max(channels), number))
        ports = Counter[int]()
        for id, column in self._column.items():
            ports[column] = max(ports[column], len(self._leaving[id]), len(self._entering[id]))
        x = 0
        for column in range(max(ports, default=-1) + 1):
            wide = max(width, 2 * self._pitch * (ports[column] + 1) + 3)
            self._sides[column], tracks = (x, wide), _packed(gutters[column])
            self._trunks |= {number: x + wide + 1 + track for number, track in tracks.items()}
            x += wide + 2 + _depth(tracks)
        return max(x - 1, 0)

    def _channel(
        self, above: list[str], below: list[str], top: int, levels: dict[int, list[int]]
    ) -> int:
        """Route what passes between two rows. Returns where the lower one begins."""
        outs, ins = self._pins(above, below)
        spans = {}
        for number in outs.keys() | ins.keys():
            xs = outs[number] + ins[number]
            xs += [self._trunks[number]] if number in self._trunks else []
            spans[number] = min(xs), max(xs)
        tracks = _packed((*span, number) for number, span in spans.items() if span[0] < span[1])
        tip = top + _depth(tracks)
        for number, (left, right) in spans.items():
            wire, level = self._wires[number], top + tracks.get(number, 0)
            levels[number].append(level)
            wire.stretches += [(x, top - 1, x, level) for x in outs[number]]
            wire.stretches += [(left, level, right, level)] * (left < right)
            wire.stretches += [(x, level, x, tip) for x in ins[number] if level < tip]
            wire.tips += [(x, tip) for x in ins[number]]
        return tip + bool(below and (above or spans))

    def _pins(
        self, above: list[str], below: list[str]
    ) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
        """The xs at which each wire leaves the upper row, and enters the lower.

        Wires enter at even steps from a box's middle, and leave at odd ones, so that two never run
        down the same cells. Only one that can drop straight leaves at the middle.
        """
        outs, ins = defaultdict(list), defaultdict(list)
        under = {self._column[id]: self._entering[id] for id in below}
        straight: dict[int, list[int]] = {}
        for id in above:
            leaving, entering = self._leaving[id], under.get(column := self._column[id])
            straight[column] = [one for one in leaving if not entering or one in entering][:1]
            for number, x in self._ports(column, leaving, straight[column], 1):
                outs[number].append(x)
        for column, entering in under.items():
            first = straight.get(column) or entering[:1]
            for number, x in self._ports(column, entering, first if entering else [], 2):
                ins[number].append(x)
        return outs, ins

    def _ports(
        self, column: int, numbers: list[int], middle: list[int], step: int
    ) -> Iterator[tuple[int, int]]:
        x, wide = self._sides[column]
        yield from ((number, x + wide // 2) for number in middle)
        for place, number in enumerate(one for one in numbers if one not in middle):
            away, leftward = divmod(place, 2)
            yield number, x + wide // 2 + self._pitch * (2 * away + step) * (-1) ** leftward
