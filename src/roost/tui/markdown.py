"""Markdown as Rich draws it. The full client uses this too, so it does without Textual."""

from rich.markdown import Markdown

from roost.ui.markdown import parse


def document(text: str) -> Markdown:
    drawn = Markdown("", code_theme="ansi_dark", hyperlinks=False)
    drawn.parsed = parse(text)
    return drawn
