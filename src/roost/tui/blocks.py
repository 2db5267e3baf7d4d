"""One block of a conversation as lines of cells, without the blocks that are inside it."""

from rich.console import Console
from rich.segment import Segment
from textual.content import Content
from textual.strip import Strip
from textual.visual import Visual
from textual.widget import Widget

from roost.tui import diffs, markdown, text
from roost.ui.blocks import Block

_BAR = Content.styled("▎", "$primary")


class Painter:
    """For one widget, in the theme that it has now."""

    def __init__(self, widget: Widget, cwd: str) -> None:
        self._widget, self._cwd = widget, cwd
        colours = widget.app.theme_variables
        self._console = Console(theme=markdown.styles(colours))
        self._code = markdown.Code(colours)

    def lines(self, block: Block, opened: bool, width: int) -> list[Strip]:
        cut = self._strips(text.muted(block.cut), width) if block.cut else []
        match block.kind:
            case "prose":
                return self._prose(block.text, width) + cut
            case "user":
                who = text.muted(" · ".join(filter(None, [block.title, block.note])))
                said = [who] * bool(who) + [text.inert(block.text, "bold")]
                return self._beside(_BAR, Content("\n").join(said), width) + cut
            case "file":
                return self._beside(_BAR, text.flat(f"+ {block.title}", "$primary"), width)
            case "step":
                style = text.MUTED if block.tone == "done" else ""
                return self._strips(_mark(block) + text.flat(block.text, style), width)
            case "notice" if block.text:
                return self._strips(text.inert(f"— {block.text}", _colour(block)), width) + cut
            case "status":
                return self._strips(text.inert(block.text, _colour(block)), width)
            case "notice":
                return cut
            case "end":
                head = _mark(block) + text.toned(block.title, block.tone)
                head += text.DOT + text.muted(block.note) if block.note else ""
                why = Content("\n") + text.inert(block.text, _colour(block)) if block.text else ""
                return self._strips(head + why, width) + cut
        head = _head(block, opened, width)
        return self._strips(head, width) + (self._body(block, head, width) if opened else [])

    def _body(self, block: Block, head: Content, width: int) -> list[Strip]:
        about = text.inert(block.about)
        parts: list[Visual] = [] if about.plain in head.plain else [about]
        parts += [diffs.drawn(block.diff, self._cwd)] if block.diff else []
        parts += [text.muted(block.text)] * bool(block.text)
        parts += [text.inert(block.cut, f"italic {text.MUTED}")] * bool(block.cut)
        rule = Content.styled("│", "$line")
        return [row for part in parts for row in self._beside(rule, part, width)]

    def _prose(self, words: str, width: int) -> list[Strip]:
        document, style = markdown.document(words, self._code), self._widget.rich_style
        options = self._console.options.update_width(width)
        rows = [Strip(row) for row in self._console.render_lines(document, options, style=style)]
        # Rich sets lists and tables off by blank lines, which the blocks have between them anyway.
        filled = [at for at, row in enumerate(rows) if row.text.strip()] or [0]
        return rows[filled[0] : filled[-1] + 1]

    def _beside(self, mark: Content, visual: Visual, width: int) -> list[Strip]:
        [margin] = self._strips(mark, 2)
        return [Strip.join([margin, row]) for row in self._strips(visual, width - 2)]

    def _strips(self, visual: Visual, width: int) -> list[Strip]:
        widget = self._widget
        return Visual.to_strips(
            widget, visual, width, None, widget.visual_style, apply_selection=False, pad=True
        )

    def indented(self, rows: list[Strip], cells: int) -> list[Strip]:
        margin = Strip([Segment(" " * cells, self._widget.rich_style)], cells)
        return [Strip.join([margin, row]) for row in rows] if cells else rows


def _head(block: Block, opened: bool, width: int) -> Content:
    """What it is about gives way first, so that how it went stays in sight."""
    arrow = ("▾ " if opened else "▸ ") if block.folds else "≡ "
    mark = _mark(block) if block.tone in ("working", "failed") and not opened else None
    quiet = block.kind in ("reasoning", "item")
    title = text.flat(block.title, text.MUTED if quiet else "bold")
    head = (mark or Content.styled(arrow, _colour(block))) + title
    failed = block.tone == "failed" or block.kind == "calls"
    note = text.flat(block.note, "$tone-failed" if failed else text.MUTED)
    about = text.flat(block.about, text.MUTED if quiet or block.kind == "calls" else "")
    if about:
        spare = width - head.cell_length - about.cell_length - 4
        note = note.truncate(max(width // 3, spare), ellipsis=True)
        room = width - head.cell_length - note.cell_length - 4
        head += Content("  ") + about.truncate(max(room, 1), ellipsis=True)
    return (head + "  " + note).truncate(width, ellipsis=True)


def _mark(block: Block) -> Content:
    return Content.styled(f"{text.MARKS[block.tone]} ", _colour(block))


def _colour(block: Block) -> str:
    return f"$tone-{block.tone}"
