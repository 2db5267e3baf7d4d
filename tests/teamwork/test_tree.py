"""A snapshot, drawn."""

import random

from roost.core.style import Style, cells
from roost.teamwork.work import tree
from roost.teamwork.work.api import Task


def task(number, *after, title="Do it", state="waiting", holder=None, reason=""):
    names = {"id": f"3f9c01-{number}", "key": str(number), "title": title, "attempt": None}
    waits = [f"3f9c01-{one}" for one in after]
    return Task(**names, after=waits, state=state, reason=reason, holder=holder)


def test_a_task_is_under_one_dependency_and_names_the_others_and_what_blocks_it():
    tasks = [
        task(2, 1, state="accepted", holder="ann"),
        task(3, 2, state="failed", reason="too late"),
        task(4, 2, state="ready"),
        task(5, 3, 4),
        task(6, 5),
    ]
    assert tree.drawn(tasks, Style(width=80)) == [
        "3f9c01-2  accepted   Do it  ann; after 1",
        "3f9c01-3  failed     ├─ Do it  too late",
        "3f9c01-4  ready      └─ Do it",
        "3f9c01-5  blocked       └─ Do it  also after 3; task 3 failed",
        "3f9c01-6  blocked          └─ Do it  task 3 failed",
    ]


def test_a_long_chain_stays_on_the_screen():
    rows = tree.drawn([task(1), *(task(at + 1, at) for at in range(1, 5000))], Style(width=80))
    assert len(rows) == 5000 and max(map(cells, rows)) < 80
    assert rows[-1].endswith("Do it  after 4999")


def test_any_graph_has_each_task_once_within_the_width_and_as_plain_text():
    chance = random.Random(8)
    for _ in range(60):
        numbers = chance.sample(range(1, 50_000), 40)
        tasks = [
            task(
                number,
                *chance.sample(numbers[:at], min(at, chance.choice([0, 1, 1, 9]))),
                title=chance.choice(["a", "漢字" * 90, "two\nlines \x1b[2J"]),
                state=chance.choice(["waiting", "failed", "submitted"]),
                reason=chance.choice(["", "why\a " * 40]),
            )
            for at, number in enumerate(numbers)
        ]
        page = chance.sample(tasks, 30)
        rows = tree.drawn(page, Style(width=80))
        ids = [row.split()[0] for row in rows if not row.startswith(" ")]
        assert sorted(ids) == sorted(one.id for one in page)
        assert all(cells(row) <= 80 and row.isprintable() for row in rows)
