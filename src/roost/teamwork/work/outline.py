"""A Markdown plan as a tree of its headings and outermost list items.

The parser finds headings and code. Items are found by their indent, since CommonMark would make a
task of a line that is two spaces in beneath `1.`, and code of a list that is four spaces in.
"""

import re
from dataclasses import dataclass, field

ITEM = re.compile(
    r"\s*(?:(?:[-*+•–]|(?P<number>\d{1,9})[.)])(?=[\s\[]|$)|(?=\[[ xX]\]))"
    r"\s*(?:\[(?P<box>[ xX~/>-]?)\]\*?(?!\S))?(?P<text>.*)"
)
NUMBER = r"\d{1,9}(?:\.\d{1,9})*[a-z]?"
_ORNAMENT = r"\W{0,9}"  # such as an emoji
STEP = re.compile(rf"{_ORNAMENT}(?:step|task) #?({NUMBER})\b", re.IGNORECASE)
PHASE = re.compile(
    rf"{_ORNAMENT}(?:phase|stage|milestone) ({NUMBER}|[a-z]|[ivx]+)\b", re.IGNORECASE
)
_NUMBERED = re.compile(r"\W*?(?:T(\d{1,9})\b|(\d{1,9}(?:\.\d{1,9})+)\.? |(\d{1,9})[.)] )")
_DONE = re.compile(r"^(✅|\[x\])|^~~.*~~$|(✅|\(done\))$", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---(\n\w+:.*?\n)---$", re.DOTALL | re.MULTILINE)

# Headings have the levels 1 to 6. Below them come lines that only act as headings, and then items.
PHASE_LINE, STEP_LINE, CAPTION, LIST_ITEM = 7, 8, 9, 10


class Fault(Exception):
    """A line's number, what is wrong there, and perhaps what to do."""


@dataclass(eq=False)
class Part:
    """A heading or a list item, or at level 0 the whole plan."""

    at: int
    level: int
    text: str
    number: str | None = None  # as its author refers to it: 2, 2.1, or 2 for T002
    box: str | None = None  # what is between its brackets
    indent: int = 0
    above: list["Part"] = field(default_factory=list)  # what it is under, outermost first
    parts: list["Part"] = field(default_factory=list)  # those directly under it
    lines: list[int] = field(default_factory=list)  # all that are under it

    @property
    def parent(self) -> "Part":
        return self.above[-1]

    @property
    def is_item(self) -> bool:
        return self.level == LIST_ITEM

    @property
    def is_done(self) -> bool:
        return self.box in ("x", "X") or bool(_DONE.search(self.text))


@dataclass
class Outline:
    rows: dict[int, str]  # by line number, without rules and the underlines of headings
    verbatim: set[int]  # the lines of code and of comments
    root: Part
    title: Part | None


def read(text: str) -> Outline:
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a page
    rows = {at: row.rstrip() for at, row in enumerate(text.split("\n"), 1)}
    headings, verbatim, rules = _blocks(_FRONT_MATTER.sub(r"```\1```", text))
    rows = {at: row for at, row in rows.items() if at not in rules}
    root = Part(0, 0, "")
    path = [root]  # the parts that the present line is under
    for at, row in rows.items():
        part = None
        if at not in verbatim:
            part = headings.get(at) or _item(at, row) or _heading_line(at, rows)
        if path[-1].is_item:
            adjoins = at in verbatim or bool(rows.get(at - 1))
            if _continues(path[-1], row, part, adjoins):
                part = None
            else:
                path.pop()
        while part and not _can_hold(path[-1], part):
            path.pop()
        for outer in path:
            outer.lines.append(at)
        if part:
            _attach(part, path)
            path.append(part)
    return Outline(rows, verbatim, root, _title(root))


def without_zeros(number: str) -> str:
    return number.lstrip("0") or "0"


def _blocks(text: str) -> tuple[dict[int, Part], set[int], set[int]]:
    """The headings, the lines of code and comments, and the lines that only rule or underline."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().disable(["code", "inline"]).parse(text)
    headings, verbatim, rules = {}, set[int](), set[int]()
    for place, token in enumerate(tokens):
        before, last = token.map or (0, 0)
        first = before + 1
        is_comment = token.type == "html_block" and token.content.lstrip().startswith("<!--")
        if token.type == "heading_open" and token.level == 0:
            headings[first] = _part(first, int(token.tag[1]), tokens[place + 1].content)
            if last > first:
                rules.add(last)
        elif token.type == "hr":
            rules.add(last)
        elif token.type == "fence" and len(token.content.splitlines()) >= last - first:
            raise Fault(first, "this code fence is not closed", "Indent its lines alike.")
        elif token.type == "fence" or is_comment:
            verbatim.update(range(first, last + 1))
    return headings, verbatim, rules


def _part(at: int, level: int, text: str) -> Part:
    text = re.sub(r"^\*\*(.+?)\*\*", r"\1", text.strip())
    found = STEP.match(text) or _NUMBERED.match(text)
    number = next(filter(None, found.groups())) if found else None
    return Part(at, level, text, number and without_zeros(number))


def _item(at: int, row: str) -> Part | None:
    found = ITEM.match(row)
    if not found:
        return None
    item = _part(at, LIST_ITEM, found["text"])
    item.box, item.indent = found["box"], _indent(row)
    if found["number"]:
        item.number = without_zeros(found["number"])
    return item


def _heading_line(at: int, rows: dict[int, str]) -> Part | None:
    """`Step 2: Test`, `**2. Test**`, or a caption such as `Not now:` that begins a list."""
    row = rows[at]
    if not row or row[0].isspace():
        return None
    part = _part(at, CAPTION, row)
    is_bold = row.startswith("**") and row.endswith("**")
    for pattern, level in ((PHASE, PHASE_LINE), (STEP, STEP_LINE)):
        found = pattern.match(part.text)
        if found and (is_bold or re.match(r":|[.)] | [-–—]|$", part.text[found.end() :])):
            part.level = level
            return part
    if part.number and row.startswith("**"):
        part.level = STEP_LINE
        return part
    part.number = None
    below = ITEM.match(rows.get(at + 1) or rows.get(at + 2, ""))
    begins_list = below and below["number"] in (None, "1")
    return part if begins_list and (is_bold or part.text.endswith(":")) else None


def _indent(row: str) -> int:
    wide = row.expandtabs(4)
    return len(wide) - len(wide.lstrip())


def _continues(item: Part, row: str, part: Part | None, adjoins: bool) -> bool:
    """Whether a line, which might begin `part`, is still of the item above it."""
    if not row or _indent(row) > item.indent + 1:
        return True
    if part is None:
        return adjoins
    return part.is_item and (part.number or "").startswith(f"{item.number}.")  # 2.1 is of 2


def _can_hold(outer: Part, part: Part) -> bool:
    if outer.level == CAPTION and part.is_item and outer.parts:
        first = outer.parts[0]  # a caption is of one list, and another kind of item ends that
        return (first.number is None, first.box is None) == (part.number is None, part.box is None)
    return outer.level < part.level


def _attach(part: Part, path: list[Part]) -> None:
    part.above = path.copy()
    siblings = part.parent.parts
    previous = siblings[-1].number if siblings else None
    if part.is_item and part.number == "1" and previous and previous.isdecimal():
        part.number = str(int(previous) + 1)  # every item may be written `1.`
    siblings.append(part)


def _title(root: Part) -> Part | None:
    """A heading that everything is under, unless it is a step or a phase."""
    if len(root.parts) != 1:
        return None
    only = root.parts[0]
    is_title = only.level < PHASE_LINE and not (STEP.match(only.text) or PHASE.match(only.text))
    return only if is_title else None
