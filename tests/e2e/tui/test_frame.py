import asyncio
import stat

import msgspec
from textual.screen import ModalScreen
from textual.widgets import Static

from roost.core.errors import Code, RoostError
from roost.core.operations import offer
from roost.sessions import api
from roost.tui.pane import Command
from roost.tui.remembered import Remembered
from roost.ui.actions import Action
from tests.support.pilot import HOSTILE, INERT, NARROW, WIDE, opened, piloted


def finished(world, name, text):
    world.new(name, text)
    return world.until(name, lambda now: now.session.unseen)


@piloted
async def test_the_list_follows_the_daemon_and_the_cursor_follows_its_row(world):
    async with opened(world) as tui:
        app = tui.app
        await tui.sees("No sessions yet", "Press c to start one")
        done = finished(world, "done", f"say {HOSTILE}")
        await tui.sees("Done 1", "done •", INERT)
        first = world.new("first", "ask make one")["id"]
        world.item("first")
        second = world.new("second", "ask make two")["id"]
        await tui.sees("Needs you 2", "make one", "make two", "n Next (2)", "? Keys")
        assert app.frame.roster.selected == done.id
        await tui.press("k", "k")
        assert world.inspect("done").session.unseen

        await tui.press("enter")
        await tui.sees("$ make one")
        assert "Needs you 2" not in tui.text()
        await tui.press("n")
        await tui.sees("$ make two")
        await tui.press("escape")
        await tui.sees("Needs you 2")
        assert app.frame.roster.selected == second

        await tui.press("ctrl+f", *"qfi", "home", "delete")  # no letter is a command here
        await tui.sees("Needs you 1")
        await tui.press("escape", "ctrl+k", *"fir", "enter")
        await tui.sees("$ make one")
        await tui.press("question_mark")
        await tui.sees("Everywhere", "Allow", "Fork")
        await tui.press("escape", "slash", "q", "escape", "escape")
        await tui.sees("$ make one")

        await tui.resize(20, 5)  # as when another pane of tmux is enlarged
        await tui.resize(*WIDE)
        await tui.sees("Needs you 2", "$ make one")
        await tui.press("escape")
        assert (app.entered, app.frame.place.id) == (False, first)
        app.frame.move(1)
        assert app.offers.here() == []  # or `y` would answer for the row that was left
        await tui.sees("$ make two")
        await tui.click("Roster", offset=(5, 1))
        await tui.sees("$ make one")
        await tui.resize(*NARROW)
        await tui.loses("$ make one")


@piloted
async def test_ten_thousand_rows_can_be_walked_filtered_and_found(world):
    one = finished(world, "one", "say hello")
    async with opened(world) as tui:
        await tui.sees("Done 1")
        many = (msgspec.structs.replace(one, id=f"{n:04}", name=f"copy-{n}") for n in range(9999))
        tui.app.desk.sessions |= {copy.id: copy for copy in many}
        world.ok("session", "rename", "one", "renamed")
        await tui.until(lambda: len(tui.app.frame.roster.groups["done"]) == 10_000)
        await tui.press("home")
        await tui.sees("Done 10,000")
        await tui.press("end")
        await tui.sees("copy-9998")
        await tui.press("ctrl+k", *"7777")
        await tui.sees("copy-7777")
        await tui.press("escape", "ctrl+f", *"555")
        await tui.sees("Done 19", "copy-1555")


@piloted
async def test_an_action_happens_once_and_its_form_outlives_a_refusal(world):
    world.new("taken")
    id = world.new("fix")["id"]
    async with opened(world, f"/session/{id}") as tui:
        app, client = tui.app, tui.app.desk.client
        await tui.sees("Fork")
        await tui.press("ctrl+k")
        await tui.type("rename\n")
        await tui.sees("Cancel")
        await tui.press("ctrl+u")
        await tui.type("taken\n")
        await tui.sees("Cancel", " taken  ", "already a session named")
        await tui.press("end", "2", "enter")
        await tui.until(lambda: app.desk.sessions[id].name == "taken2")

        call, keys, answered = client.call, [], asyncio.Event()

        async def meddle(request, key=None, **how):
            """It asks about one name, and loses the reply to the first message."""
            if request == api.Rename(id, "unsure"):
                raise RoostError(Code.CONFLICT, "odd", **offer(HOSTILE, api.Rename(id, "sure")))
            reply = await call(request, key, **how)
            if isinstance(request, api.Send):
                keys.append(key)
                await answered.wait()
                if len(keys) == 1:
                    raise RoostError(Code.UNAVAILABLE, HOSTILE, "Try again.")
            return reply

        client.call = meddle
        app.take(Action("Rename", api.Rename(id, "unsure")))
        await tui.sees("odd", INERT)
        await tui.press("y")
        await tui.sees("sure  ○ idle")

        send = Action("Greet", api.Send(id, "say hi"), done="Greeted")
        app.take(send)
        await tui.sees("Greet ")
        assert await app.act(send) is None
        await tui.press("escape")
        await tui.sees("taken ", "Greet ")
        answered.set()
        await tui.sees(INERT, "Try again.")
        assert (await app.act(send)).said == ""
        assert keys == [keys[0]] * 2
        world.ok("wait", id)
        assert world.prompts() == ["say hi"]


@piloted
async def test_a_fault_stays_in_its_pane_and_a_stopped_daemon_can_be_started(world):
    class Undrawable(Static):
        def render_line(self, y):
            raise ValueError("undrawable")

    class Uncomposable(Static):
        def compose(self):
            raise ValueError("uncomposable")

    async def unworkable():
        raise ValueError("unworkable")

    class Unsqueezable(Static):
        def render_line(self, y):
            if self.app.size != WIDE:
                raise ValueError("unsqueezable")
            return super().render_line(y)

    async def squeeze():
        await app.pane.mount(Unsqueezable("x"))
        await tui.resize(WIDE[0] - 1, WIDE[1])

    class Unanswerable(ModalScreen):
        def on_screen_resume(self):
            raise ValueError("unanswerable")

    world.new("fix")
    async with opened(world, size=WIDE) as tui:
        app = tui.app
        faults = {
            "undrawable": lambda: app.pane.mount(Undrawable("x")),
            "uncomposable": lambda: app.pane.mount(Uncomposable()),
            "unworkable": lambda: app.pane.run_worker(unworkable()),
            "unanswerable": lambda: app.push_screen(Unanswerable()),
            "unsqueezable": lambda: app.run_worker(squeeze()),
            "by zero": lambda: app.take(Command("", lambda: 1 / 0)),
        }
        for words, fault in faults.items():
            await tui.sees("Nothing needs you", "fix")
            fault()
            await tui.until(lambda: app.raised)
            app.raised.clear()
            await tui.sees("This view failed", words)
            assert words in app.report.read_text() and not app.screen.is_modal
            await tui.press("r")

        world.ok("daemon", "stop")
        await tui.sees("Out of date", "B Start the daemon")
        await tui.press("B", "T")
        await tui.loses("Out of date")
        app.drafts["kept"], app.drafts["sent"] = "half a thought", "gone"
        other = Remembered(world.state / "tui" / "drafts.json")
        app.save()
        other["elsewhere"] = "in another window"
        other.save()
        del app.drafts["sent"]
    assert stat.S_IMODE((world.state / "tui" / "drafts.json").stat().st_mode) == 0o600
    kept = {"kept": "half a thought", "elsewhere": "in another window"}
    async with opened(world) as tui:
        assert (tui.app.drafts, tui.app.theme) == (kept, "light")
