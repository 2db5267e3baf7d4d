"""The layout of graphs, judged by the cells that it fills."""

import itertools
import random
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.ui.graphs import layout


@st.composite
def graphs(draw, cycles):
    """The ids come in any order, as a plan's tasks may."""
    ids = [str(number) for number in range(draw(st.integers(1, 14)))]
    pairs = list((itertools.permutations if cycles else itertools.combinations)(ids, 2))
    edges = draw(st.lists(st.sampled_from(pairs), unique=True, max_size=50)) if pairs else []
    return draw(st.permutations(ids)), dict.fromkeys(edges, "×1234" * cycles)


def area(left, top, right, bottom):
    return set(itertools.product(range(left, right + 1), range(top, bottom + 1)))


def reached(start, cells):
    found, stack = set(), [start]
    while stack:
        if (cell := stack.pop()) in cells and cell not in found:
            found.add(cell)
            stack += [(cell[0] + x, cell[1] + y) for x, y in ((0, 1), (1, 0), (0, -1), (-1, 0))]
    return found


def drawn_edges(laid):
    """As a reader finds them, having checked that nothing hides anything else."""
    owners = {}
    for id, box in laid.boxes.items():
        filled = area(box.x, box.y, box.x + box.width - 1, box.y + box.height - 1)
        assert owners.keys().isdisjoint(filled)
        owners |= dict.fromkeys(filled, id)
    edges, passing = [], defaultdict(set)
    for number, wire in enumerate(laid.wires):
        cells = set(wire.tips).union(*itertools.starmap(area, wire.stretches))
        assert reached(wire.tips[0], cells) == cells
        assert all(0 <= x < laid.width and 0 <= y < laid.height for x, y in cells)
        sources = [owners[cell] for cell in cells & owners.keys()]
        edges += itertools.product(sources, (owners[x, y + 1] for x, y in wire.tips))
        for stretch in wire.stretches:
            for cell in area(*stretch):
                passing[cell, stretch[0] == stretch[2]].add(number)
        around = ((0, 1), (1, 0), (0, -1), (-1, 0))
        ways = {(x, y): sum((x + a, y + b) in cells for a, b in around) for x, y in cells}
        assert all(ways[fork] > 2 for fork in wire.forks)
        assert bool(wire.forks) == (len(wire.sources) + len(wire.targets) > 2)
        for x, y in wire.tips:
            for cell in area(x, y, x + len(wire.label), y):
                passing[cell, True].add(number)
                passing[cell, False].add(number)
    assert all(len(wires) == 1 for wires in passing.values()), "wires may only cross"
    return sorted(edges)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(graphs(cycles=False), st.integers(0, 130), st.integers(0, 60))
def test_each_dependency_is_drawn_once_and_downwards_and_nothing_overlaps(graph, room, longest):
    ids, edges = graph
    laid = layout(ids, edges, room, longest)
    assert sorted(laid.boxes) == sorted(ids)
    assert drawn_edges(laid) == sorted(edges)
    assert all(laid.boxes[source].y < laid.boxes[target].y for source, target in edges)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(graphs(cycles=True), st.integers(0, 130))
def test_cycles_are_drawn_with_room_for_each_label(graph, room):
    ids, edges = graph
    assert drawn_edges(layout(ids, edges, room)) == sorted(edges)


def test_a_fan_of_two_hundred_stays_as_narrow_as_its_rows():
    middle = [str(number) for number in range(200)]
    edges = {edge: "" for id in middle for edge in (("first", id), (id, "last"))}
    laid = layout(["first", *middle, "last"], edges, 72)
    assert drawn_edges(laid) == sorted(edges)
    assert laid.width <= 72


@pytest.mark.parametrize("room", [47, 76, 104])
def test_a_tangle_fits_its_room(room):
    pick = random.Random(1).sample
    edges = {(str(one), str(n)): "" for n in range(8, 200) for one in pick(range(n - 8, n), n % 3)}
    assert layout(list(map(str, range(200))), edges, room).width <= room


def test_chains_that_were_listed_crosswise_run_straight_down():
    laid = layout("abcd", {("a", "d"): "", ("b", "c"): ""}, 50)
    assert all(left == right for wire in laid.wires for left, _, right, _ in wire.stretches)


def test_arrows_reach_every_box():
    laid = layout("abcde", {("a", "d"): "", ("d", "e"): ""}, 72)
    found = {"e"}
    for _, way in itertools.product(range(5), ((0, 1), (1, 0), (0, -1), (-1, 0))):
        found |= {laid.beside(id, *way) for id in found}
    assert found == set("abcde")
