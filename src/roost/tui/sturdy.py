"""An app that outlives the faults of its panes, and shares its terminal.

All that leans on Textual's private parts is in this file, since it has no public way to do it.
"""

import asyncio
import sys
import traceback
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

from rich.text import Text
from textual._ansi_sequences import ANSI_SEQUENCES_KEYS
from textual._styles_cache import StylesCache
from textual.app import App
from textual.events import Event
from textual.keys import Keys
from textual.screen import Screen
from textual.signal import Signal
from textual.widget import Widget

from roost.core import files

PATIENCE = 10  # faults in a row, after which they cannot be a pane's

# Alt+Enter and Shift+Enter, from terminals without kitty's protocol. Textual takes the first for
# Enter, which would send half a message.
for sequence in ("\x1b\r", "\x1b[27;2;13~"):
    cast(dict[str, object], ANSI_SEQUENCES_KEYS)[sequence] = (Keys.ControlJ,)


class _Lasting(Screen[None]):
    app: "Sturdy"

    async def on_event(self, event: Event) -> None:
        """A resize draws its widgets in its own task, which their fault would end."""
        with self.app.guarded():
            await super().on_event(event)


class Sturdy(App[None]):
    def __init__(self, report: Path) -> None:
        super().__init__()
        self.report = report
        self.faults = 0
        self._window_title = ""
        self._lent = self._clearing = False

    def get_default_screen(self) -> Screen[None]:
        return _Lasting(id="_default")

    @abstractmethod
    def recover(self, error: BaseException) -> None:
        """Put away whatever may have raised it."""

    def die(self, error: BaseException) -> None:
        """Textual's own report would print local variables, and one of them may hold a secret."""
        self.exit(return_code=1, message=Text("".join(traceback.format_exception(error))))

    @contextmanager
    def guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._handle_exception(error)

    async def run_action(self, *arguments: Any, **named: Any) -> bool:
        """A widget's binding runs in the app's own task, which its fault would end."""
        with self.guarded():
            return await super().run_action(*arguments, **named)
        return True

    async def clear(self, holder: Widget) -> None:
        """Textual removes children first, and what their parents do meanwhile finds them gone."""
        for widget in holder.walk_children(Widget):
            self.workers.cancel_node(widget)
        self._clearing = True
        await holder.remove_children()
        self._clearing = False
        self._forget_removed()

    def _forget_removed(self) -> None:
        """Textual holds on to whatever watched or subscribed, a megabyte for each pane."""
        for source in (self, *self.screen_stack):
            for watchers in getattr(source, "__watchers", {}).values():
                watchers[:] = [watcher for watcher in watchers if watcher[0].is_attached]
            for signal in (one for one in vars(source).values() if isinstance(one, Signal)):
                for gone in [node for node in signal._subscriptions if not node.is_attached]:
                    signal.unsubscribe(gone)
        StylesCache.get_inner_outer.cache_clear()  # its keys have the lines of 1,024 widgets

    def _handle_exception(self, error: Exception) -> None:
        if self._clearing or self.return_code is not None:
            return
        cause = getattr(error, "error", error)  # which a worker's failure wraps
        with suppress(OSError):
            files.write(self.report, "".join(traceback.format_exception(cause)).encode())
        self.faults += 1
        if self.faults > PATIENCE or not self.is_running:
            self.die(cause)
        else:
            self.recover(cause)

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
