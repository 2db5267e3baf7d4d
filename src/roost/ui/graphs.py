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

NARROWEST, WIDEST = 20, 44  # cells of a box
FRAME = 4  # of those, the ones that hold no text
PORTS = 4  # shared wires that may leave one box; with more, it gets a single one of its own
LABEL_CELLS = 6

Edge = tuple[str, str]
Stretch = tuple[int, int, int, int]  # a straight line: left, top, right, bottom


class Box(Struct, frozen=True):
    x: int
    y: int
    width: int
    height: int


class Wire(Struct):
    """It leads from each of `sources` to each of `targets`.

    `tips` are its arrowheads, and `forks` where more than two of its stretches meet.
    """

    sources: list[str]
    targets: list[str]
    label: str = ""
    stretches: list[Stretch] = []
    tips: list[tuple[int, int]] = []
    forks: list[tuple[int, int]] = []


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


def layout(ids: Sequence[str], edges: Mapping[Edge, str], room: int, longest: int = 0) -> Layout:
    """It fits `room` cells across, unless too many wires pass even a single column of boxes.

    An edge may have a label. Boxes get a second line if a text of `longest` cells needs one.
    """
    before: dict[str, list[str]] = {id: [] for id in ids}
    after: dict[str, list[str]] = {id: [] for id in ids}
    for source, target in edges:
        before[target].append(source)
        after[source].append(target)
    if any(edges.values()):
        wires = [Wire([source], [target], label) for (source, target), label in edges.items()]
    else:
        wires = _shared(before, after)
    for across in range(max(room // NARROWEST, 1), 0, -1):
        rows = _rows(before, after, across)
        routing = _Routing(rows, _columns(rows, before, after), wires)
        if (width := routing.widest(room)) >= NARROWEST:
            break
    width = min(max(width, NARROWEST), WIDEST)
    return routing.done(width, 3 if longest <= width - FRAME else 4)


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
        if not before[id]:  # no higher than what it is needed with, or its wires would be long
            fellows = ([row_of.get(one, 0) for one in before[target]] for target in after[id])
            highest = min(map(max, fellows), default=0)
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
        self._spans = [self._channels(wire) for wire in wires]
        self._dropping = self._drops()
        self._gutters = self._in_gutters()

    def widest(self, room: int) -> int:
        """How wide the boxes can be, beside what the gutters take."""
        gutters = sum(2 + _depth(tracks) for tracks in self._gutters) - 1
        return (room - gutters) // max(len(self._gutters), 1)

    def done(self, width: int, height: int) -> Layout:
        right, boxes, y = self._spread(width), {}, 0
        levels: dict[int, list[int]] = defaultdict(list)
        for channel, below in enumerate([*self._rows, []]):
            y = self._channel(channel, below, y, levels)
            for id in below:
                x, wide = self._sides[self._column[id]]
                boxes[id] = Box(x, y, wide, height)
            y += height * bool(below)
        for number, x in self._trunks.items():
            self._wires[number].stretches.append((x, levels[number][0], x, levels[number][-1]))
        return Layout(right, y, boxes, self._wires)

    def _channels(self, wire: Wire) -> tuple[int, int]:
        """The first and the last that it meets."""
        met = [self._row[id] + 1 for id in wire.sources] + [self._row[id] for id in wire.targets]
        return min(met), max(met)

    def _drops(self) -> dict[int, int]:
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
            straight = (one for one in both if first == last or self._spans[one] == (first, last))
            if (number := next(straight, None)) is not None:
                self._middle_out[upper] = self._middle_in[lower] = number
                trunks |= {number: self._column[upper]} if first < last else {}
            elif first == last:
                self._middle_out.pop(upper, None)
        return trunks

    def _in_gutters(self) -> list[dict[int, int]]:
        """For each column, the track of each trunk that runs beside it."""
        gutters = defaultdict(list)
        for number, (wire, (first, last)) in enumerate(zip(self._wires, self._spans, strict=True)):
            if first < last and number not in self._dropping:
                start = self._column[min(wire.sources, key=self._row.__getitem__)]
                leftward = fmean([self._column[id] for id in wire.targets]) < start
                gutters[start - leftward].append((first, last, number))
        return [_packed(gutters[column]) for column in range(len(set(self._column.values())))]

    def _spread(self, width: int) -> int:
        """Place the columns and the trunks. Returns the width of all."""
        ports = Counter[int]()
        for id, column in self._column.items():
            ports[column] = max(ports[column], len(self._leaving[id]), len(self._entering[id]))
        x = 0
        for column, tracks in enumerate(self._gutters):
            wide = max(width, 2 * self._pitch * ports[column] + self._spare + 3)
            self._sides[column] = x, wide
            self._trunks |= {number: x + wide + 1 + track for number, track in tracks.items()}
            x += wide + 2 + _depth(tracks)
        self._trunks |= {number: self._middle(column) for number, column in self._dropping.items()}
        return max(x - 1, 0)

    def _middle(self, column: int) -> int:
        x, wide = self._sides[column]
        return x + wide // 2

    def _channel(
        self, channel: int, below: list[str], top: int, levels: dict[int, list[int]]
    ) -> int:
        """Route what passes between two rows. Returns where the lower one begins."""
        above = self._rows[channel - 1] if channel else []
        outs = self._ports(above, self._leaving, self._middle_out, 1)
        ins = self._ports(below, self._entering, self._middle_in, 2)
        spans, upright = {}, {}
        for number in outs.keys() | ins.keys():
            xs = outs[number] + ins[number]
            first, last = self._spans[number]
            xs += [self._trunks[number] for way in (first < channel, channel < last) if way]
            spans[number], upright[number] = (min(xs), max(xs)), Counter(xs)
        tracks = _packed((*span, number) for number, span in spans.items() if span[0] < span[1])
        tip = top + _depth(tracks)
        for number, (left, right) in spans.items():
            wire, level = self._wires[number], top + tracks.get(number, 0)
            levels[number].append(level)
            wire.stretches += [(x, top - 1, x, level) for x in outs[number]]
            wire.stretches += [(left, level, right, level)] * (left < right)
            wire.stretches += [(x, level, x, tip) for x in ins[number] if level < tip]
            wire.tips += [(x, tip) for x in ins[number]]
            meeting = {x: ways + (left < x) + (x < right) for x, ways in upright[number].items()}
            wire.forks += [(x, level) for x, ways in meeting.items() if ways > 2]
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
