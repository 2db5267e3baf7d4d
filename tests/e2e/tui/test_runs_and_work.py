"""Runs and work, in the TUI."""

from roost.runs import api as runs
from roost.teamwork.work import api
from tests.support.goings_on import busy_run, stalled_work
from tests.support.pilot import HOSTILE, INERT, WIDE, opened, piloted

SETTLING = "roost.tui.guard.SETTLING"


async def confirm(tui, label):
    await tui.press("ctrl+k")
    await tui.type(f"{label}\ny")


@piloted
async def test_a_run_is_followed_and_steered_from_its_tabs(world, flows):
    async with opened(world, "/runs", WIDE) as tui:
        await tui.sees("A flow drives agents", "roost work load")
        run = busy_run(flows, HOSTILE)
        await tui.sees("s ago · ")
        await tui.press("enter")
        await tui.sees("Shall I go on?", INERT, "of 1h", "2 turns", "▼×1", "✓ polish")
        await tui.press("l")
        await tui.sees("printed [b]x", INERT, "again")

        await tui.press("b")
        await tui.sees("by the flow", "human       anyone may answer")
        world.ok("runs", "claim", run, "human", env={"ROOST_NAME": "bob"})
        await tui.sees("bob@cli's", "Take")
        await tui.press(*["down"] * 4, "enter")
        await tui.sees("Take human from bob@cli?")
        await tui.press("y")
        await tui.sees("yours", "Release")
        await tui.press("+")
        await tui.sees("Name *")
        await tui.press(*"todo", "tab", *"tests", "enter")
        await tui.sees("todo  by the user")

        await tui.press("r")
        await tui.sees("Line *")
        await tui.type("go\n")
        await tui.loses("Shall I go on?")
        await tui.press("t")
        await tui.sees("▆", "▒▒", "Under way")
        await tui.press("S")
        await tui.sees("You can resume it")
        await tui.press("y")
        await tui.sees("o Resume")
        await tui.press("o")
        await tui.sees("S Stop")
        await tui.press("g")
        await tui.sees("● b is working")
        assert world.sdk.call(runs.Show(run)).run.state == "running"

        arrived, _ = world.gate("arrived"), world.gate("never")
        flows.start("step(lambda: [gate('arrived'), gate('never')])")
        arrived()
        flows.kill("f-2")
        await tui.go("/run/f-2")
        await tui.sees("killed by signal", "effect already", "o Retry", "A Abandon")
        await tui.press("o")
        await tui.sees("may have had its effect")
        await tui.press("y")
        await tui.sees("S Stop")
        await confirm(tui, "Force it")
        await tui.sees("o Retry")
        await confirm(tui, "Remove")
        await tui.loses("f-2")


@piloted
async def test_a_work_is_moved_through_by_arrows_and_settled_by_keys(world, monkeypatch):
    work = stalled_work(world, HOSTILE)
    monkeypatch.setattr(SETTLING, 600)
    async with opened(world) as tui:
        await tui.sees("Yours to review: Parse")
        await tui.press("enter")
        await tui.sees(
            "Which dialect?", "1 submitted", "1 blocked", f"#1 Parse {INERT}", "y Accept"
        )
        await tui.press("y")  # it has only just come
        monkeypatch.setattr(SETTLING, 0)
        await tui.type("dShorter\n")
        await tui.sees("1 claimed")
        world.kill_daemon()
        world.sdk.call(api.Report(f"{work}-1.1", "Cut it", ["Look"]))
        await tui.sees("Revision 2")
        await tui.press("y")
        await tui.sees("1 of 5 accepted", "2 ready")
        await tui.press("down", "right", "right")
        await tui.sees("#4 Port  failed", "o Retry")
        await tui.press("o")
        await tui.loses("blocked")
        await tui.press("down")
        await tui.sees("#5 Release  waiting", "┏ ○ #5 after 2, 3, 4")
        await tui.press("e")
        await tui.loses("Which dialect?")

        more = [api.NewTask(f"Chore {number}") for number in range(995)]
        world.sdk.call(api.AddBatch(work, more))
        await tui.go(f"/work/{work}?task={work}-1000")
        await tui.sees("1 of 1,000 accepted", "┏ ▷ #1000", "#1000 Chore 994")


@piloted
async def test_submissions_come_up_one_after_another_until_the_work_can_be_completed(
    world, monkeypatch
):
    monkeypatch.setattr(SETTLING, 0)
    call = world.sdk.call
    work = call(api.Create("Chores", [api.NewTask("Sweep"), api.NewTask("Dust")])).work.id
    world.new("ann")
    for task in (f"{work}-1", f"{work}-2"):
        call(api.Claim(work, task, session="ann"))
        call(api.Report(f"{task}.1", "Did it", ["Look"]))
    async with opened(world, f"/work/{work}") as tui:
        for seen in ("#1 Sweep  submitted", "#2 Dust  submitted"):
            await tui.sees(seen)
            assert tui.text().count("Reject") == 1
            await tui.press("ctrl+k")
            await tui.type("Drop\n\n")
        await tui.sees("2 cancelled", "o Complete")
        await tui.press("o")
        await tui.sees("completed")
