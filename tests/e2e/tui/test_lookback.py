"""Search, the digest and usage in the TUI."""

from roost.ui import lookback, search
from tests.e2e.test_usage import has_cost
from tests.support.night import NAME, pass_night
from tests.support.pilot import HOSTILE, INERT, WIDE, opened, piloted


@piloted
async def test_the_night_is_told_searched_and_charted(world, monkeypatch):
    monkeypatch.setattr(lookback, "PACE", 0)
    monkeypatch.setattr(search, "FIRST", 2)
    async with opened(world, "/digest", WIDE) as tui:
        await tui.sees("Nothing ended")
        pass_night(world, HOSTILE)
        await tui.sees("Failed", "$2.50", "allowed ×2", f"rm '{NAME}'", INERT)
        assert tui.text().index("Failed") < tui.text().index("Ended")
        await tui.press("p", "p")
        await tui.until(lambda: tui.app.pane.place.query == {"since": "7d"})

        await tui.go("/usage")
        await tui.sees("Cost by day", "$4.00", ": $2.50", "By project")
        await tui.press("left")
        await tui.sees(": nothing")
        world.answer(NAME, has_cost(5))
        await tui.sees("$5.00", ": nothing")

        await tui.press("/")
        await tui.sees("Type to search", "All projects")
        await tui.type("refus")
        await tui.sees("The newest 2 messages in 2 sessions")
        await tui.press("down", "down", "enter")
        await tui.sees("3 messages in 2 sessions")
        await tui.press("ctrl+u")
        await tui.type('"connection ref')
        await tui.sees("2 messages in 1 session")
        await tui.press("tab", "enter", "down", "down", "enter", "shift+tab")
        await tui.sees("1 message in 1 session")
        await tui.press("enter")
        await tui.until(lambda: tui.app.pane.place.view == "session")
        said = world.events(NAME, "text")
        assert int(tui.app.pane.place.query["seq"]) in [event.seq for event in said]
