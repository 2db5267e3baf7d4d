"""From a bare `roost` to the first paint, and back to the shell."""

import asyncio
import gc
import os
import signal

from roost.core import origin
from roost.core.api import Introduce
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.style import Style, safe
from roost.tui.app import RoostApp
from roost.ui.desk import Desk

SAVE_TITLE, RESTORE_TITLE = "\x1b[22;0t", "\x1b[23;0t"


def run() -> int:
    """Returns the exit status."""
    gc.freeze()  # what was imported is never garbage
    gc.enable()
    try:
        return asyncio.run(_run())
    except RoostError as error:
        origin.write("", safe(f"error: {error.message}\n{error.recover}\n"))
        return error.exit_status
    except KeyboardInterrupt:
        return 130


async def _run() -> int:
    style = Style(**origin.screen() | {"colour": False})  # type: ignore[arg-type]
    desk = Desk(Home(), "tui", style)
    if (await desk.client.call(Introduce(kind="tui", user=origin.user()))).session:
        why = "the TUI is for a person, and this is an agent's session"
        raise RoostError(Code.FORBIDDEN, why, "`roost --help` lists the commands.")
    app, loop = RoostApp(desk), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGTERM, app.exit)
    loop.add_signal_handler(signal.SIGHUP, _hang_up, app)
    origin.write(SAVE_TITLE)
    try:
        await app.run_async()
    finally:
        origin.write(RESTORE_TITLE)
    return app.return_code or 0


def _hang_up(app: RoostApp) -> None:
    """The terminal is gone, and Textual would wait for ever to put it in order."""
    app.save()
    os._exit(128 + signal.SIGHUP)
