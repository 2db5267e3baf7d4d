"""Markdown as Rich draws it. The full client uses this too, so it does without Textual."""

from collections.abc import Mapping
from copy import copy
from typing import cast

from pygments.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, TableElement
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax, SyntaxTheme
from rich.table import Table
from rich.theme import Theme

from roost.ui.markdown import parse

# The theme's colour for each kind of code, and of text.
_CODE = {
    Token.Comment: "muted",
    Token.Keyword: "primary",
    Token.Name.Builtin: "tone-working",
    Token.Name.Class: "tone-working",
    Token.Name.Function: "tone-working",
    Token.Name.Tag: "primary",
    Token.Literal.String: "tone-done",
    Token.Literal.Number: "tone-needs",
    Token.Generic.Inserted: "added",
    Token.Generic.Deleted: "removed",
}
_TEXT = {
    "code": "{tone-working}",
    "block_quote": "{muted}",
    "hr": "{line}",
    "item.bullet": "{muted}",
    "item.number": "{muted}",
    "list": "none",
    "link": "none",
    "link_url": "underline {primary}",
    "table.border": "{line}",
    "table.header": "bold",
    **{f"h{level}": "bold {primary}" if level < 3 else "bold" for level in range(1, 7)},
}


class Code(ANSISyntaxTheme):
    def __init__(self, colours: Mapping[str, str]) -> None:
        super().__init__({kind: Style(color=colours[role]) for kind, role in _CODE.items()})
        self._background_style = Style(bgcolor=colours["surface"])


def styles(colours: Mapping[str, str]) -> Theme:
    return Theme({f"markdown.{name}": style.format_map(colours) for name, style in _TEXT.items()})


def document(text: str, code: SyntaxTheme | str = "ansi_dark") -> Markdown:
    drawn = copy(_BLANK)
    drawn.parsed, drawn.code_theme = parse(text), cast(str, code)
    for token in (child for block in drawn.parsed for child in block.children or []):
        if token.type == "image":  # which Rich would move to the start of its paragraph
            token.type, token.tag, token.children = "text", "", None
            token.content = f"[image: {token.content}] ({token.attrs['src']})"
    return drawn


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"  # in a chat, a centred one looks lost
        yield self.text


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip()
        yield Syntax(code, self.lexer_name, theme=self.theme, word_wrap=True, padding=(0, 1))


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in cast(list[Table], super().__rich_console__(console, options)):
            table.show_edge = False  # which is only blank lines
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Document(Markdown):
    elements = Markdown.elements | {"heading_open": _Heading, "table_open": _Table}
    elements |= {"fence": _Code, "code_block": _Code}


_BLANK = _Document("", hyperlinks=False)  # to copy, since each new one would build a parser
