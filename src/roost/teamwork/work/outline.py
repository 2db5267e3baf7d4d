"""A Markdown plan, taken apart into its title, its items and the text around them.

The parser finds headings and code. Items are found by their indent, since CommonMark would make a
task of a line that is two spaces in beneath `1.`, and code of a list that is four spaces in.
"""

import re

from msgspec import Struct

ITEM = re.compile(r"\s*(?:[-*+•–]|(\d{1,9})[.)]|(?=\[[ xX]\]))(?:\s*\[([ xX]?)\](?!\S)|\s|$)(.*)")
_TASKS = re.compile(r"[\W\d]*(implementation )?(tasks|steps|to[ -]?do)\W*", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---(\n\w+:.*?\n)---$", re.DOTALL | re.MULTILINE)

Section = tuple[int, ...]  # the lines of the headings that something is under


class Fault(Exception):
    """A line's number, what is wrong there, and perhaps what to do."""


class Item(Struct):
    at: int
    section: Section
    number: int  # as it is shown; for a bullet, its place in the plan
    numbered: bool
    ticked: bool
    head: str
    rest: dict[int, str] = {}
    settings: dict[str, str] = {}


class Outline(Struct):
    verbatim: set[int]  # the lines of code and of comments
    prose: list[tuple[Section, list[str]]]
    title: str = ""
    title_at: int = 0
    items: list[Item] = []
    with_tasks: set[Section] = set()

    def about(self, item: Item) -> str:
        """The text of the sections that it is in, and of those that have no tasks."""
        own = {item.section[:length] for length in range(len(item.section) + 1)}
        parts = (rows for where, rows in self.prose if where in own or where not in self.with_tasks)
        text = "\n\n".join(filter(None, ("\n".join(rows).strip("\n") for rows in parts)))
        return text and f"From the plan that this task is part of:\n\n{text}"


def read(text: str) -> Outline:
    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a page
    rows = [row.rstrip() for row in text.split("\n")]
    headings, verbatim, skipped = _blocks(_FRONT_MATTER.sub(r"```\1```", text), rows)
    found = Outline(verbatim, [((), [])])
    levels = [level for level, _ in headings.values()]
    if levels and all(level > levels[0] for level in levels[1:]):
        found.title_at, (_, found.title) = next(iter(headings.items()))
    of_tasks = {at for at, (_, name) in headings.items() if _TASKS.fullmatch(name)}
    section: Section = ()
    item, depth = None, 0
    for at, row in enumerate(rows, 1):
        indent = len(wide := row.expandtabs(4)) - len(wide.lstrip())
        marked = at not in verbatim and ITEM.match(row)
        if at in skipped:
            continue
        follows = not marked and at not in headings and (at in verbatim or rows[at - 2])
        if item and (not row or indent > depth + 1 or follows):
            item.rest[at] = row
        elif at in headings:
            outer = (one for one in section if headings[one][0] < headings[at][0])
            item, section = None, (*outer, at)
            found.prose.append((section, [row] * (at != found.title_at)))
        elif marked and (not of_tasks or of_tasks & {*section}):
            number = int(marked[1] or len(found.items) + 1)
            if marked[1] and item and item.numbered and number == 1:
                number = item.number + 1  # every item may be written `1.`
            ticked = marked[2] in ("x", "X")
            item = Item(at, section, number, bool(marked[1]), ticked, marked[3].strip())
            depth = indent
            found.items.append(item)
            found.with_tasks |= {section[:length] for length in range(len(section) + 1)}
            found.prose[-1][1].extend([row] * ticked)
        else:
            item = None
            found.prose[-1][1].append(row)
    return found


def _blocks(text: str, rows: list[str]) -> tuple[dict[int, tuple[int, str]], set[int], set[int]]:
    """Headings with their levels, the lines of code and comments, and those that only rule."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().disable(["code", "inline"]).parse(text)
    headings, verbatim, rules = {}, set[int](), set[int]()
    for place, token in enumerate(tokens):
        before, last = token.map or (0, 0)
        if token.type == "heading_open" and token.level == 0:
            headings[before + 1] = int(token.tag[1]), tokens[place + 1].content
            rules.update(range(last, last + (last > before + 1)))
        elif token.type == "hr":
            rules.add(last)
        elif token.type == "fence" and len(token.content.splitlines()) > last - before - 2:
            raise Fault(before + 1, "this code fence is not closed", "Indent its lines alike.")
        elif token.type == "fence" or (token.type == "html_block" and "<!--" in rows[before]):
            verbatim.update(range(before + 1, last + 1))
    return headings, verbatim, rules
