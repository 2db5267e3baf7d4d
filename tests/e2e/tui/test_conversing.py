from textual import events
from textual._xterm_parser import XTermParser

from roost.tui.remembered import Remembered
from tests.support import talking
from tests.support.pilot import HOSTILE, INERT, WIDE, opened, piloted

MANY = "— § ×\n" * 120


def paste(tui, text):
    tui.app.post_message(events.Paste(text))


@piloted
async def test_a_person_writes_queues_withdraws_and_sends_once_through_a_crash(world):
    go = world.gate("go")
    world.new("s", "say busy\ngate go")
    (world.work / "a b.txt").write_text("notes")
    async with opened(world, "/session/s") as tui:
        await tui.sees("busy", "Working", "Queue", "Steer")
        await tui.press("r")
        for key in XTermParser().feed("1x\x7f\x1b\r2"):  # in one burst, with Alt+Enter
            tui.app.post_message(key)
        paste(tui, f"\r\n{HOSTILE}\r{MANY}say one")
        await tui.sees("say one")
        await tui.press(*["pageup"] * 16)
        await tui.sees("[b]x[/nope][@click=app.quit]�[31m�")
        assert not world.inspect("s").queue
        await tui.press("enter")
        await tui.sees(f"queued  1 2 {INERT[:25]}", "Message s")
        await tui.press("escape", "u")
        await tui.loses("queued")
        await tui.sees("say one")
        await tui.go("/")
        await tui.go("/session/s")
        await tui.sees("say one")

    async with opened(world, "/session/s") as tui:
        await tui.sees("say one")
        for side in ("before", "after"):
            (world.points / f"session.send.{side}-commit").touch()
        await tui.press("r", "enter", "enter")
        await tui.sees("queued", "Message s")
        go()
        await tui.sees("busy", "one", "Done")
        await tui.until(lambda: world.inspect("s").session.state == "done")
        await tui.until(lambda: not world.inspect("s").session.unseen)
        assert world.prompts()[1:] == [f"1\n2\n{HOSTILE}\n{MANY}say one"]

        world.ok("stop", "s")
        await tui.sees("Not running: stopped by", "Resume")
        paste(tui, f"'{world.work}/a b.txt' ")
        await tui.sees("+ a b.txt", "Detach")
        await tui.press("x", "enter")
        await tui.sees("is not running")
        await tui.press("escape", "o")
        await tui.loses("Resume it")
        await tui.press("r", "enter")
        await tui.loses("Detach")
        world.ok("wait", "s")
        [*_, said] = world.events("s", "user")
        assert (said.text, [one.name for one in said.attachments]) == ("x", ["a b.txt"])


@piloted
async def test_a_long_hostile_conversation_is_read_opened_and_asked_about(world):
    world.new("s", talking.numbered(200), "--wait")
    hit = next(one.seq for one in world.events("s", "text") if one.text == "Paragraph 20.\n")
    world.answer("s", talking.everything(HOSTILE))
    async with opened(world, "/session/s", size=WIDE) as tui:
        await tui.sees(*(f"{field} {INERT}" for field in ("step", "thought", "command", "prose")))
        await tui.sees(f"code = 1  # {INERT}", "✓ Done")
        await tui.press("K", "enter")
        await tui.sees(f"output {INERT}")
        talk = tui.app.pane.query_one("#talk")
        line = next(at for at, row in enumerate(tui.text().split("\n")) if "▾" in row)
        await tui.click(offset=(talk.region.x + 3, line))
        await tui.loses(f"output {INERT}")

        await tui.press("home")
        await tui.sees("for earlier messages")
        first = next(row for row in tui.text().split("\n") if "Paragraph" in row).split("│")[1]
        await tui.press("up")
        await tui.loses("for earlier messages")
        assert first.split(".")[0] in tui.text()

        await tui.go(f"/session/s?seq={hit}")
        await tui.sees("Paragraph 20.")
        await tui.press("G")
        await tui.sees(f"prose {INERT}")
        await tui.press("pageup")
        await tui.loses(f"prose {INERT}")
        world.ok("send", "s", "say news")
        world.until("s", lambda now: now.session.unseen)
        await tui.sees("s •")
        await tui.press("down")
        assert world.inspect("s").session.unseen and "▎ say news" not in tui.text()
        await tui.press("end")
        await tui.sees("▎ say news")
        await tui.loses("s •")

        await tui.press("s")
        await tui.sees("Question")
        await tui.press("?", "enter")
        await tui.sees("Side question─", "puppet cannot answer a side question")
        await tui.press("X")
        await tui.loses("Side question─")


@piloted
async def test_a_draft_goes_on_from_where_another_window_left_it(world):
    name = f"message:{world.new('s')['id']}"
    async with opened(world, "/session/s") as tui:
        await tui.sees("Message s")
        await tui.type("rone")
        tui.app.save()
        other = Remembered(world.state / "tui" / "drafts.json")
        other[name] += " two"
        other.save()
        await tui.type(" three")
        await tui.sees("one two three")
