"""Answering in the TUI."""

import json

from roost.inbox.api import Approve, AwaitItem
from roost.tui.items import CardView
from tests.e2e.test_usage import has_cost
from tests.support.pilot import HOSTILE, INERT, opened, piloted

SCHEMA = {
    "properties": {
        "a.b": {"title": HOSTILE, "enum": ["2", "1", HOSTILE]},
        "copies": {"type": "integer", "minimum": 3},
        "token": {"format": "password"},
    },
    "required": ["a.b", "token"],
}


async def answer(tui, seen, *keys):
    await tui.sees(seen)
    await tui.until(lambda: any(card.guard.settled for card in tui.app.pane.query(CardView)))
    await tui.press(*keys)


def closed(world, item):
    return world.sdk.call(AwaitItem(item.id, now=True)).items[0]


@piloted
async def test_keys_answer_only_the_card_that_has_been_read(world, monkeypatch):
    script = [
        f"ask first {HOSTILE}{' and on' * 200} last",
        "ask second",
        "ask third",
        f"form {json.dumps(SCHEMA)}",
    ]
    id = world.new("fix", "\n".join(script))["id"]
    async with opened(world, f"/session/{id}") as tui:
        await tui.sees(f"$ first {INERT}", "more lines")
        await tui.press("end", "pagedown", "pagedown")
        await answer(tui, " last", "y")
        with monkeypatch.context() as slow:
            slow.setattr("roost.tui.guard.SETTLING", 600)
            await tui.sees("$ second")
            second = world.item("fix")
            await tui.press("y", "y")
        await answer(tui, "$ second", "d")
        await tui.sees("Reason")
        await tui.type("no\n")
        await tui.sees("$ third")
        assert (closed(world, second).answer.decision, closed(world, second).answer.reason) == (
            "deny",
            "no",
        )

        third = world.item("fix")
        await answer(tui, "$ third", "d")
        await tui.sees("Reason")
        world.sdk.call(Approve([third.id]))
        await tui.press("enter")
        await tui.sees("already answered by test")
        await tui.press("escape")

        await tui.sees("Fill this in")
        form = world.item("fix")
        await tui.go(f"/item/{form.id}")
        await tui.sees(f"( ) {INERT}")
        await tui.press("y", "2", "tab", "1", "enter")
        await tui.sees("Still needed: token")
        await tui.type("zzz")
        await tui.loses("Still needed")
        await tui.press("enter")
        await tui.sees("less than the minimum")
        assert "zzz" not in tui.text() + "".join(tui.app.drafts.values())
        await tui.press("shift+tab", "4", "enter")
        await tui.sees("Answered by")
        assert closed(world, form).answer.values == {"a.b": "1", "copies": 4, "token": "(secret)"}


@piloted
async def test_an_option_takes_one_press_and_prose_takes_a_yes(world):
    id = world.new("fix", "ask: Which?\nsay: Shall I go ahead?", agent="demo")["id"]
    item = world.item("fix")
    async with opened(world, f"/session/{id}") as tui:
        await answer(tui, "2 Blue", "2")
        await answer(tui, "It asks for your consent", "y")
        await tui.loses("It asks for your consent")
    assert list(closed(world, item).answer.values.values()) == ["Blue"]
    world.until("fix", lambda now: now.session.last_turn.status == "done")
    assert world.events("fix", "user")[-1].text == "Yes, go ahead."


@piloted
async def test_a_session_without_an_item_says_what_leads_on(world):
    failed, lost = world.new("failed", "fail: 500", agent="demo"), world.new("lost", "die 3")
    capped = world.new("capped", f"say busy\n{has_cost(2)}\nhold", "--cap", "1")
    unmetered = world.new("unmetered", "say free", "--cap", "1")
    world.ok("send", "unmetered", "say held")
    async with opened(world, f"/session/{failed['id']}") as tui:
        await answer(tui, "Its turn failed", "y")
        await tui.sees("Go on where you left off.")
        await tui.go(f"/session/{lost['id']}")
        await answer(tui, "A message is in doubt", "d")
        await tui.loses("A message is in doubt")
        await tui.go(f"/session/{capped['id']}")
        await answer(tui, "y Raise the cap", "y")
        await tui.sees("New cap")
        await tui.type("5\n")
        await tui.loses("Raise the cap")
        await tui.go(f"/session/{unmetered['id']}")
        await answer(tui, "y Remove the cap", "y")
        await tui.loses("Remove the cap")
    assert [world.inspect(name).session.cap for name in ("capped", "unmetered")] == [5, None]


@piloted
async def test_keys_typed_ahead_go_where_they_lead_and_a_stray_word_answers_nothing(world):
    world.new("fix", "ask make")
    item = world.item("fix")
    async with opened(world) as tui:
        await tui.sees("Needs you 1")
        await tui.type("nrsay yes\nsay and so on\n")
        await tui.sees("queued  say yes ", "queued  say and so on ")
        await answer(tui, "$ make", "escape")
        await tui.type("add a test, quickly\n")
        await tui.sees("that typing was ignored", "$ make")
    assert world.item("fix").id == item.id
