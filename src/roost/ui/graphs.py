"""A graph laid out on a grid of character cells, which a terminal draws and a page scales.

Boxes stand in rows and columns, each below all that lead to it unless there is a cycle. Lines run
across in the *channel* above each row, and up or down in the *gutter* after each column, so none
meets a box. Boxes that wait for the same others share one *wire*, which keeps a fan to one line.
"""

import heapq
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean

from msgspec import Struct

BOX_ROWS = 3
NARROWEST, WIDEST, GUTTER = 21, 44, 3  # cells of a box, and as a rule between two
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


def layout(ids: Sequence[str], edges: Mapping[Edge, str], room: int) -> Layout:
    """It fits `room` cells across, unless many wires pass its boxes. An edge may have a label."""
    before: dict[str, list[str]] = {id: [] for id in ids}
    after: dict[str, list[str]] = {id: [] for id in ids}
    for source, target in edges:
        before[target].append(source)
        after[source].append(target)
    rows = _rows(before, after, max((room + GUTTER) // (NARROWEST + GUTTER), 1))
    width = min(max(room // max(map(len, rows), default=1) - GUTTER, NARROWEST), WIDEST)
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
    """Wires go by their numbers. One that meets several channels has a *trunk* between them."""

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
        self._spare = LABEL_CELLS * any(wire.label for wire in wires)
        self._pitch = max(self._spare // 2, 2)  # cells from one port to the next
        self._sides: dict[int, tuple[int, int]] = {}  # each column's x and width
        self._trunks: dict[int, int] = {}  # each one's x
        self._middle_out = {id: numbers[0] for id, numbers in self._leaving.items()}
        self._middle_in = {id: numbers[0] for id, numbers in self._entering.items()}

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

    def _channels(self, number: int) -> tuple[int, int]:
        """The first and the last that a wire meets."""
        met = [self._row[id] + 1 for id in self._wires[number].sources]
        met += (self._row[id] for id in self._wires[number].targets)
        return min(met), max(met)

    def _drops(self, spans: list[tuple[int, int]]) -> dict[int, int]:
        """Give the middles of two boxes, one over the other, to a wire that can run straight down.

        Returns the column of each whose trunk does so, past empty places.
        """
        trunks: dict[int, int] = {}
        stacked = sorted(self._column, key=lambda id: (self._column[id], self._row[id]))
        for upper, lower in itertools.pairwise(stacked):
            first, last = self._row[upper] + 1, self._row[lower]
            if self._column[upper] != self._column[lower] or not self._entering[lower]:
                continue
            both = (one for one in self._leaving[upper] if one in self._entering[lower])
            straight = (one for one in both if first == last or spans[one] == (first, last))
            if (number := next(straight, None)) is not None:
                self._middle_out[upper] = self._middle_in[lower] = number
                trunks |= {number: self._column[upper]} if first < last else {}
            elif first == last:
                self._middle_out.pop(upper, None)
        return trunks

    def _spread(self, width: int) -> int:
        """Place the columns and the trunks. Returns the width of all."""
        spans = [self._channels(number) for number in range(len(self._wires))]
        drops, gutters = self._drops(spans), defaultdict(list)
        for number, (wire, (first, last)) in enumerate(zip(self._wires, spans, strict=True)):
            if first < last and number not in drops:
                start = self._column[min(wire.sources, key=self._row.__getitem__)]
                leftward = fmean([self._column[id] for id in wire.targets]) < start
                gutters[start - leftward].append((first, last, number))
        ports = Counter[int]()
        for id, column in self._column.items():
            ports[column] = max(ports[column], len(self._leaving[id]), len(self._entering[id]))
        x = 0
        for column in range(max(ports, default=-1) + 1):
            wide = max(width, 2 * self._pitch * ports[column] + self._spare + 3)
            self._sides[column], tracks = (x, wide), _packed(gutters[column])
            self._trunks |= {number: x + wide + 1 + track for number, track in tracks.items()}
            x += wide + 2 + _depth(tracks)
        self._trunks |= {number: self._middle(column) for number, column in drops.items()}
        return max(x - 1, 0)

    def _middle(self, column: int) -> int:
        x, wide = self._sides[column]
        return x + wide // 2

    def _channel(
        self, above: list[str], below: list[str], top: int, levels: dict[int, list[int]]
    ) -> int:
        """Route what passes between two rows. Returns where the lower one begins."""
        outs = self._ports(above, self._leaving, self._middle_out, 1)
        ins = self._ports(below, self._entering, self._middle_in, 2)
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

    def _ports(
        self, row: list[str], wires: dict[str, list[int]], middles: dict[str, int], step: int
    ) -> dict[int, list[int]]:
        """The xs at which each wire meets a row's boxes.

        Beside the middle, they leave at odd steps and enter at even ones, and so share no cell.
        """
        xs = defaultdict(list)
        for id in row:
            middle = self._middle(self._column[id])
            if id in middles:
                xs[middles[id]].append(middle)
            for place, number in enumerate(one for one in wires[id] if one != middles.get(id)):
                away, leftward = divmod(place, 2)
                xs[number].append(middle + self._pitch * (2 * away + step) * (-1) ** leftward)
        return xs
