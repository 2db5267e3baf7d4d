"""What only a terminal gets: drawn Markdown, and a spinner under text that is still arriving."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from roost.core.style import Style, safe
from roost.tui.markdown import document

TAIL_CHARACTERS = 600  # of the unfinished block, so that it always fits on the screen
MAX_DRAWN = 200_000  # longer text is printed as it is, which takes no time


class Drawn(Style):
    def markdown(self, text: str) -> str:
        plain = super().markdown(text)
        if len(plain) > MAX_DRAWN:
            return plain
        page = io.StringIO()
        Console(
            file=page, width=self.columns, color_system="standard" if self.colour else None
        ).print(document(plain))
        return "\n".join(row.rstrip() for row in page.getvalue().split("\n")).strip("\n")


def tail(rows: list[str]) -> str:
    return safe("\n".join(rows[-6:])[-TAIL_CHARACTERS:].strip("\n"))


class Stage:
    """The foot of the terminal. Finished text is printed above it."""

    def __init__(self, style: Style) -> None:
        console = Console(no_color=not style.colour)
        self._spinner = Spinner("dots", style="cyan")
        self._live = Live(console=console, transient=True, refresh_per_second=12)

    def __enter__(self) -> "Stage":
        self._live.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._live.stop()

    def show(self, doing: str | None, unfinished: str = "") -> None:
        """`doing` labels the spinner, and None takes it away."""
        self._spinner.update(text=Text(doing or "", "dim"))
        parts = [Text(unfinished)] if unfinished else []
        self._live.update(Group(*parts, *([self._spinner] if doing else [])))

    def print(self, text: str) -> None:
        if text:
            self._live.console.print(Text.from_ansi(text.removesuffix("\n")), soft_wrap=True)

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Give the terminal to a prompt."""
        self._live.stop()
        try:
            yield
        finally:
            self._live.start()
