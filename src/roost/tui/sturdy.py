"""An app that outlives the faults of its panes, and shares its terminal."""

import asyncio
import sys
import traceback
from contextlib import suppress
from pathlib import Path

from textual.app import App
from textual.widget import Widget

from roost.core import files

PATIENCE = 10  # faults in a row, after which they cannot be a pane's


class Sturdy(App[None]):
    """All that leans on Textual's private parts is here, since it has no public way to do it."""

    def __init__(self, report: Path) -> None:
        super().__init__()
        self.report = report
        self.faults = 0
        self._window_title = ""
        self._lent = self._clearing = False

    def recover(self, error: BaseException) -> None:
        """Put away whatever may have raised it."""
        raise NotImplementedError

    def die(self, error: Exception) -> None:
        super()._handle_exception(error)

    async def clear(self, holder: Widget) -> None:
        """Textual removes children first, and what their parents do meanwhile finds them gone."""
        for widget in holder.walk_children(Widget):
            self.workers.cancel_node(widget)
        self._clearing = True
        await holder.remove_children()
        self._clearing = False

    def _handle_exception(self, error: Exception) -> None:
        if self._clearing or self._exit:
            return
        cause = getattr(error, "error", error)  # which a worker's failure wraps
        with suppress(OSError):
            files.write(self.report, "".join(traceback.format_exception(cause)).encode())
        self.faults += 1
        if self.faults > PATIENCE or not self.is_running:
            self.die(error)
        else:
            self.recover(cause)

    def _fatal_error(self) -> None:
        """Textual's own would print local variables, and one of them may hold a secret."""
        self.exit(return_code=1, message=traceback.format_exc())

    def name_window(self, title: str) -> None:
        if title != self._window_title:
            self._window_title = title
            self._write_title()

    async def lend_terminal(self, *arguments: str) -> str:
        """Run `roost` with these on the terminal, while all else goes on unseen.

        Returns its complaint, if it has one.
        """
        if self._lent:
            return ""
        self._lent = True
        with self.batch_update(), self.suspend():
            child = await asyncio.create_subprocess_exec(
                sys.executable, "-P", "-m", "roost", *arguments, stderr=asyncio.subprocess.PIPE
            )
            try:
                _, complaint = await child.communicate()
            except asyncio.CancelledError:  # `suspend` takes the terminal back only after no error
                child.terminate()
                _, complaint = await child.communicate()
        self._lent = False
        self._write_title()
        return complaint.decode(errors="replace").strip()

    def _write_title(self) -> None:
        if self._driver and not self._lent:
            self._driver.write(f"\x1b]2;{self._window_title}\x07")
