"""What a conversation is drawn from. A block never changes: another with its id takes its place."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Literal

from msgspec import Struct

from roost.core.style import count
from roost.ui.triage import Tone

LONG_RUN = 4  # tool calls

Kind = Literal[
    "user", "file", "prose", "reasoning", "call", "calls", "subagent", "item", "plan", "step",
    "notice", "end", "status",
]  # fmt: skip


class Block(Struct, frozen=True, kw_only=True):
    """It began with event `seq`. `title`, `about` and `note` make one line, in that order.

    `text` is Markdown in prose, and otherwise shown as it is. `cut` says what was left out.
    """

    id: str
    seq: int
    kind: Kind
    tone: Tone = "quiet"
    title: str = ""
    about: str = ""
    note: str = ""
    diff: str = ""
    inside: tuple["Block", ...] = ()
    text: str = ""
    cut: str = ""

    @property
    def folds(self) -> bool:
        """Whether only its line is shown, until it is opened."""
        return self.kind in ("reasoning", "call", "calls", "subagent", "item")

    @property
    def weight(self) -> float:
        """About what it costs to draw, in paragraphs."""
        size = len(self.text) / 1000 + self.text.count("\n") / 20
        own = 0.25 + size / 10 if self.folds else 1 + size
        return own + len(self.diff) / 1000 + sum(one.weight for one in self.inside)


def gathered(blocks: Iterable[Block]) -> list[Block]:
    """With each long run of tool calls made one block. What is going on stays in sight."""
    shown: list[Block] = []
    for routine, group in groupby(blocks, _is_routine):
        run = tuple(group)
        calls = [one for one in run if one.kind == "call"]
        if not routine or len(calls) < LONG_RUN:
            shown += run
            continue
        names = Counter(call.title for call in calls).most_common()
        failed = sum(call.tone == "failed" for call in calls)
        whole = Block(
            id=f"{run[0].id}-run",
            seq=run[0].seq,
            kind="calls",
            tone="done",
            title=count(len(calls), "tool call"),
            about=", ".join(f"{name} ×{times}" if times > 1 else name for name, times in names),
            note=f"{failed} failed" * bool(failed),
            inside=run,
        )
        shown.append(whole)
    return shown


def path_to(blocks: Sequence[Block], seq: int) -> tuple[str, ...]:
    """The id of the block that shows an event, after the ids of those that it is inside."""
    found: list[tuple[int, tuple[str, ...]]] = []

    def search(among: Sequence[Block], outer: tuple[str, ...]) -> None:
        for block in among:
            search(block.inside if block.folds else (), (*outer, block.id))
            if block.seq <= seq:
                found.append((block.seq, (*outer, block.id)))

    search(blocks, ())
    return max(found, key=lambda one: one[0], default=(0, ()))[1]


def _is_routine(block: Block) -> bool:
    if block.kind == "item":
        return block.tone == "done" and not block.inside
    return block.kind in ("call", "reasoning") and block.tone != "working"
