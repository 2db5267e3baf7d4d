import asyncio
import itertools
from contextlib import aclosing

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from roost.agents import api as agent
from roost.core.paths import Home
from roost.core.style import Style
from roost.inbox.api import Answered, Asked, Saw
from roost.sessions import api
from roost.ui import conversation
from roost.ui.blocks import gathered
from roost.ui.desk import Desk
from roost.ui.folding import MOST_SAID, PIECE, Fold
from roost.ui.places import Place

SESSION = api.Session(
    **dict.fromkeys(("id", "name", "agent"), "s"),
    **dict.fromkeys(("model", "effort", "conversation", "parent"), None),
    cwd="/w",
    state="done",
    reason="",
    queued=0,
    subagents=[],
    approvals="ask",
    read_only=False,
    created_at=0,
    updated_at=0,
    unseen=True,
    last_turn=api.Turn(id="t", number=1, status="done", delivery="taken"),
    runtime=api.Runtime("live", "", 1),
    usage=api.Usage(),
)
COMMAND = agent.Request(kind="approval", title="Run a command", text="ls", format="command")


def numbered(events, after=0):
    return [
        msgspec.structs.replace(event, seq=seq, at=seq, turn=event.turn or "t")
        for seq, event in enumerate(events, after + 1)
    ]


def folded(*events):
    fold = Fold(SESSION, Style())
    for event in numbered(events):
        fold.feed(event)
    return gathered(fold.blocks.values())


class Log(Desk):
    """A session's events, in pages of the given sizes. `read` counts those that were asked for."""

    def __init__(self, events, sizes=(1000,)):
        super().__init__(Home("/nowhere"), "test", Style())
        self.sessions, self.events, self.read, self.saw = {"s": SESSION}, [], 0, []
        self._sizes, self._grown = itertools.cycle(sizes), asyncio.Event()
        self._online.set()
        self.grow(events)

    def grow(self, events):
        self.events += numbered(events, len(self.events))
        self._grown.set()

    async def call(self, request, key=None):
        if isinstance(request, Saw):
            return self.saw.append(request.turn)
        if isinstance(request, api.Inspect):
            return api.Inspected(SESSION, f"s:{len(self.events)}", [], [], [])
        after = int(request.cursor)
        while request.wait and after == len(self.events):
            self._grown.clear()
            await self._grown.wait()
        page = self.events[after : after + min(request.limit, next(self._sizes))]
        self.read += len(page)
        return api.Page([msgspec.Raw(msgspec.json.encode(one)) for one in page], "")

    def followed(self, place=None, visible=None):
        place, visible = place or Place("session", "s"), visible or asyncio.Event()
        return aclosing(conversation.followed(self, place, visible))

    async def at(self, place=None):
        async with self.followed(place) as states:
            return await anext(states)


ids, maybe = st.sampled_from("abc"), st.sampled_from([None, None, "a"])
words = st.lists(st.sampled_from(["a", " ", "\n", "\n\n", "```", "- "]), max_size=5).map("".join)
EVENTS = st.one_of(
    st.builds(agent.Text, words, ids),
    st.builds(agent.Reasoning, words, ids),
    st.builds(agent.ToolCall, ids, ids, st.none(), ids, words, maybe),
    st.builds(agent.ToolResult, ids, words, st.booleans(), maybe),
    st.builds(agent.Subagent, ids, st.sampled_from(["running", "done"]), ids, words),
    st.builds(agent.Plan, st.lists(st.builds(agent.PlanStep, ids, st.just("done")), max_size=2)),
    st.builds(api.User, words, ids),
    st.builds(Asked, ids, st.just(COMMAND)),
    st.builds(Answered, ids, st.just(agent.Answer("allow")), st.sampled_from(["a", "policy:all"])),
    st.sampled_from([api.TurnStarted(1), api.TurnEnded("done"), agent.Compacted()]),
)


def everything(blocks):
    return [one for block in blocks for one in (block, *everything(block.inside))]


@settings(max_examples=60)
@given(st.lists(EVENTS, max_size=20), st.lists(st.integers(1, 7), min_size=1), st.integers(0, 20))
def test_any_split_into_pages_gives_the_same_blocks_each_with_an_id_of_its_own(
    events, sizes, around
):
    now = asyncio.run(Log(events, sizes).at(Place("session", "s").having(around=around)))
    assert now.blocks == folded(*events)
    named = [one.id for one in everything(now.blocks)]
    assert len(named) == len(set(named))


@given(st.lists(words, max_size=20))
def test_a_message_loses_no_word_however_it_is_streamed(pieces):
    blocks = folded(*(agent.Text(piece) for piece in pieces))
    assert "\n".join(one.text for one in blocks).split() == "".join(pieces).split()


def test_a_long_message_is_in_small_pieces_of_which_only_the_last_changes():
    lines = [agent.Text("```py\n"), *(agent.Text(f"x = {n}\n") for n in range(3000))]
    before, after = folded(*lines), folded(*lines, agent.Text("y = 1\n"))
    assert len(before) > 3 and before[:-1] == after[:-1]
    assert all(one.text.startswith("```py\n") and len(one.text) < PIECE + 20 for one in after)

    *pieces, rest = folded(agent.Text("x" * 20_000_000))
    assert sum(len(one.text) for one in pieces) == MOST_SAID
    assert rest.cut.startswith("… 19,900,000 more characters: roost session events s ")


def call(id, name="Read", failed=False, subagent=None):
    yield agent.ToolCall(id, name, None, f"/w/{id}.py", "", subagent)
    yield agent.ToolResult(id, "one\ntwo", failed, subagent)


def test_a_turn_reads_as_its_message_its_calls_its_subagents_and_what_it_cost():
    blocks = folded(
        *(api.TurnStarted(1), api.User("go", "ada@cli", False, [api.File("a.png", "", 1)])),
        agent.Plan([agent.PlanStep("look", "running")]),
        *(*call("a"), *call("b"), *call("c", "Edit", failed=True)),
        *(agent.ToolCall("d", "Bash", None, "ls"), Asked("i", COMMAND)),
        *(Answered("i", agent.Answer("allow"), "policy:all"), agent.ToolResult("d", "")),
        *(agent.ToolCall("e", "Agent", None, "survey"), agent.Subagent("x", "running", "survey")),
        *(*call("f", subagent="e"), agent.Subagent("x", "done", "survey", "found")),
        *(Asked("j", COMMAND), Answered("j", agent.Answer("deny", "no"), "ada")),
        api.TurnEnded("interrupted", "withdrawn by ada", turn="queued"),
        agent.Plan([agent.PlanStep("look", "done")]),
        *(agent.ToolCall("g", "Bash"), agent.Spent(cost=1.5), api.TurnEnded("failed", "why")),
    )
    assert [(one.title, one.about, one.note, one.tone, len(one.inside)) for one in blocks] == [
        ("", "", "", "quiet", 1),
        ("4 tool calls", "Read ×2, Edit, Bash", "1 failed", "done", 4),
        ("Subagent", "survey", "1 tool call", "done", 2),
        ("Denied by ada", "Run a command: ls", "no", "failed", 0),
        ("Plan", "", "1 of 1 done", "quiet", 1),
        ("Bash", "", "", "quiet", 0),
        ("Failed", "", "24s · $1.50", "failed", 0),
    ]
    assert (blocks[1].inside[0].about, blocks[1].inside[0].note) == ("a.py", "2 lines")


def turns(first, last):
    for n in range(first, last):
        yield from (api.TurnStarted(n), api.User(f"ask {n}", "ada"), agent.Text("```\n\n"))
        yield from (agent.Text(f"answer {n}\n```"), api.TurnEnded("done"))


def test_100_000_events_open_at_their_end_or_at_a_hit_and_the_window_stays_small():
    async def journey():
        log = Log(turns(0, 20_000))
        end = await log.at()
        assert end.blocks[-2].text == "```\n\nanswer 19999\n```" and log.read < 500
        earlier = await log.at(end.earlier.place)
        assert earlier.blocks[0].seq < end.blocks[0].seq and end.blocks[0] in earlier.blocks

        hit = await log.at(Place("session", "s", {"seq": "502"}))
        assert [one.text for one in hit.blocks if (one.id,) == hit.marked] == ["ask 100"]
        assert hit.blocks[-2] in (await log.at(hit.later.place)).blocks[:-9]
        for odd in ("0", "-1", "x", "9" * 30):
            now = await log.at(Place("session", "s", {"seq": odd}))
            assert now.blocks[-1] == end.blocks[-1] and not now.marked

        async with log.followed(visible=(visible := asyncio.Event())) as states:
            await anext(states)
            log.grow(turns(20_000, 22_000))
            now = await anext(states)
            assert now.blocks[-1].seq == 110_000 and len(now.blocks) < 400 and not log.saw
            visible.set()
            await asyncio.sleep(0)
            assert log.saw == ["t"]

    asyncio.run(journey())
