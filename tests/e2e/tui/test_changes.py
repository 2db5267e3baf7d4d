"""Reviewing changes in the TUI."""

import asyncio

from tests.support.pilot import HOSTILE, INERT, opened, piloted
from tests.support.repo import LINES, Repo, edit


@piloted
async def test_a_review_is_read_commented_on_undone_and_merged(world):
    (world.rig.root / "plain").mkdir()
    world.new("plain", cwd=world.rig.root / "plain")
    repo = Repo.make(world.work, world.env, {"a.txt": LINES})
    session = world.new("fix", f"shell {edit(9, 'nine')} # {HOSTILE}", "--wait", "--worktree")
    tree = repo.at(session["worktree"]["path"])
    tree.write({"long.txt": "a long file\n" * 30_000, f"z{HOSTILE}": HOSTILE})
    async with opened(world, "/changes/plain") as tui:
        await tui.sees("No changes", "repository")
        await tui.go("/changes/fix")
        await tui.sees("3 files", "+ nine", f"z{INERT}", "Left out for length: 1 file")
        await tui.press("]", *["down"] * 6, "enter")
        await tui.sees("a.txt:9  nine")
        await tui.type("[b]why")
        await tui.press("ctrl+s")
        await tui.sees("┃ [b]why")

        await asyncio.to_thread(world.answer, "fix", "shell seq 2 | cat - a.txt > b; mv b a.txt")
        await tui.sees("11 + nine", "┃ [b]why")
        assert "▌" in next(row for row in tui.text().split("\n") if "+ nine" in row)
        await tui.press("C")
        await tui.sees("Anything else?")
        await tui.press("ctrl+s")
        await tui.loses("┃ [b]why")
        await asyncio.to_thread(world.ok, "wait", "fix")
        assert world.prompts()[2].endswith("a.txt:11\n> nine\n\n[b]why")

        await tui.press("]", "enter")
        await tui.sees("+ a long file")
        await tui.press("end")
        await tui.sees(f"+ {INERT}")

        await tui.press("T")
        await tui.sees("Turn 1: shell sed", "Turn 3: I have reviewed")
        await tui.press("down", "down", "enter")
        await tui.sees("1 file  +2 −0", "+30004 −1", "u Undo turn 2")
        await tui.press("u")
        await tui.sees("Take the changes of turn 2")
        await tui.press("y")
        await tui.sees("+30002 −1", "m Merge into main", "Turn 2 (undone)", "u Redo turn 2")
        assert tree.read("a.txt").startswith("line 1\n")

        repo.commit({"b.txt": "b\n"})
        await tui.press("b")
        await tui.sees("catch up with main?")
        await tui.press("y")
        await tui.sees("Rebased roost/fix onto main", "m Merge into main")

        await tui.press("m")
        await tui.sees("Squash")
        await tui.press("tab", "tab", "space", "ctrl+s")
        await tui.until(lambda: tui.app.frame.place.view == "home")
    assert "nine" in repo.read("a.txt") and not tree.path.exists()
