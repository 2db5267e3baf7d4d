"""A TUI that is open all day. These fail if a private part of Textual that it leans on changes."""

import asyncio
import gc
import re
import weakref
from pathlib import Path

import roost.tui
from tests.support.pilot import WIDE, opened, piloted


def collected(objects):
    for _ in range(200):  # a cancelled timer holds its task's pane until the loop has many to sweep
        asyncio.get_running_loop().call_later(60, print).cancel()
    gc.collect()
    return not objects


@piloted
async def test_nothing_is_left_of_panes_and_dialogs_however_soon_they_were_left(world):
    world.new("fix", "say hello\nask make")
    world.item("fix")
    async with opened(world, size=WIDE) as tui:
        await tui.sees("1 needs you")
        app, left, tasks = tui.app, weakref.WeakSet(), len(asyncio.all_tasks())
        for url, words in (("/session/fix", "$ make"), ("/new", "Prompt")):
            await tui.go(url)
            await tui.sees(words)
            await tui.press("ctrl+k")
            left |= {app.screen, *app.pane.walk_children(with_self=True)}
            await tui.press("escape")
        for rounds in range(0, 60, 10):
            await tui.go("/session/fix")
            for _ in range(rounds):
                await asyncio.sleep(0)
            left |= app.pane.walk_children(with_self=True)
            await tui.go("/")
        await tui.until(lambda: len(asyncio.all_tasks()) <= tasks and collected(left))


def test_only_one_file_imports_what_is_private_to_textual():
    files = Path(roost.tui.__file__).parent.rglob("*.py")
    private = [one.name for one in files if re.search(r"textual[\w.]*\._", one.read_text())]
    assert private == ["sturdy.py"]
