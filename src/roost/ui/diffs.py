"""Reading a diff: git's patches, and the looser ones in agents' approvals and tool calls.

Somebody may allow an edit on the strength of it, so a line that is not understood is still shown.
"""

import codecs
import re
from typing import Literal

from msgspec import Struct

Kind = Literal["added", "removed", "context", "hunk", "note"]
SIGNS: dict[Kind, str] = {"added": "+", "removed": "-", "context": " "}
NOTHING = "/dev/null"

_KINDS = {sign: kind for kind, sign in SIGNS.items()}
_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_CODEX = re.compile(r"\*\*\* (Add|Update|Delete) File: (.+)")
_STATUSES = {"Add": "added", "Update": "modified", "Delete": "deleted"}
_INDEX = re.compile(r"index [0-9a-f]+\.\.[0-9a-f]+( \d+)?|similarity index \d+%")


class Line(Struct, frozen=True, gc=False):
    """A hunk begins with a line of that kind. `text` has no sign; a number is 0 if it has none."""

    kind: Kind
    text: str
    old: int = 0
    new: int = 0


class File(Struct):
    """What its header says is in its fields, or else in notes. Text before any file has no path."""

    path: str = ""
    status: str = "modified"
    renamed_from: str | None = None
    lines: list[Line] = []

    @property
    def title(self) -> str:
        return f"{self.renamed_from} → {self.path}" if self.renamed_from else self.path


def parse(diff: str) -> list[File]:
    rows = diff.removesuffix("\n").split("\n") if diff else []
    files, at = [File()], 0
    old = new = old_left = new_left = 0
    from_codex = False  # whose hunks have no counts to tell a header from a line that looks so
    while at < len(rows):
        row, lines = rows[at], files[-1].lines
        kind = _KINDS.get(row[:1] or " ")
        in_old, in_new = kind != "added", kind != "removed"
        at += 1
        if kind and old_left >= in_old and new_left >= in_new:
            lines.append(Line(kind, row[1:], old * in_old, new * in_new))
            old, old_left = old + in_old, old_left - in_old
            new, new_left = new + in_new, new_left - in_new
            continue
        if not row.startswith("\\"):
            old_left = new_left = 0
        if hunk := _HUNK.match(row):
            old, old_left, new, new_left = map(int, hunk.groups("1"))
            lines.append(Line("hunk", row))
        elif row.startswith("diff --git "):
            file, at = _of_git(rows, at - 1)
            files.append(file)
        elif named := _CODEX.fullmatch(row):
            files.append(File(named[2], _STATUSES[named[1]]))
            from_codex = True
        elif not from_codex and _names_sides(rows, at - 1):
            files.append(_of_sides(row[4:], rows[at][4:]))
            at += 1
        elif kind:
            lines.append(Line(kind, row[1:]))
        else:
            lines.append(Line("hunk" if row.startswith("@@") else "note", row))
    return [file for file in files if file.path or file.lines]


def _names_sides(rows: list[str], at: int) -> bool:
    return [row[:4] for row in rows[at : at + 2] if row[4:]] == ["--- ", "+++ "]


def _of_sides(old: str, new: str) -> File:
    if NOTHING in (old, new):
        return File(new, "added") if old == NOTHING else File(old, "deleted")
    (before, *was), (after, *now) = old.split("\t", 1), new.split("\t", 1)
    notes = [Line("note", " → ".join([*was, *now]))] if was or now else []
    file = File(after or new, lines=notes)
    if before != after:
        file.status, file.renamed_from = "renamed", before
    return file


def _of_git(rows: list[str], at: int) -> tuple[File, int]:
    """The file whose header begins at this row, and where that ends."""
    both = rows[at].removeprefix("diff --git ")
    first, second = _unquoted(both[: len(both) // 2]), _unquoted(both[len(both) // 2 + 1 :])
    file = File(second[2:] if (first, second[:2]) == (f"a/{second[2:]}", "b/") else both)
    while (at := at + 1) < len(rows):
        match rows[at].split(" ", 2):
            case ["rename", "from", path]:
                file.status, file.renamed_from = "renamed", _unquoted(path)
            case ["rename", "to", path]:
                file.path = _unquoted(path)
            case [("new" | "deleted") as how, "file", mode]:
                file.status = "added" if how == "new" else how
                file.lines += [Line("note", rows[at])] * (mode != "mode 100644")
            case ["old" | "new", "mode", _]:
                file.lines.append(Line("note", rows[at]))
            case _ if not _INDEX.fullmatch(rows[at]):
                break
    if _names_sides(rows, at):
        sides = [_unquoted(row[4:].removesuffix("\t")) for row in rows[at : at + 2]]
        if {*sides} <= {NOTHING, f"a/{file.renamed_from or file.path}", f"b/{file.path}"}:
            at += 2
    return file, at


def _unquoted(path: str) -> str:
    """Git quotes an unusual name as C does."""
    if not re.fullmatch(r'"(?>[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2}|\\x[0-9a-f]{2})*+"', path):
        return path
    raw = codecs.decode(path[1:-1].encode(errors="replace"), "unicode_escape").encode("latin-1")
    return raw.decode(errors="backslashreplace")
