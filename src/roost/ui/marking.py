"""The lines of a diff as spans, by their syntax and by which words changed."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate, groupby
from pathlib import PurePosixPath

from msgspec import Struct
from pygments.lexer import Lexer
from pygments.lexers import find_lexer_class_for_filename
from pygments.token import Comment, Keyword, Name, Number, Operator, String, _TokenType

from roost.ui.diffs import File, Line, parse

# Lexing and matching are slow, and worse than linear in a line's length.
LONGEST = 400  # characters; a longer line stays plain
PREVIEWED = 400  # lines of an approval or a tool call that are marked
ALIKE = 0.5  # two lines that share less were rewritten, and marking their words is noise

_WORDS = re.compile(r"\w+|\s+|.")
_ROLES: dict[str, tuple[_TokenType, ...]] = {
    "comment": (Comment,),
    "string": (String,),
    "number": (Number, Keyword.Constant),
    "keyword": (Keyword, Operator.Word, Name.Tag),
    "name": (Name.Function, Name.Class, Name.Decorator, Name.Builtin, Name.Attribute),
}


class Span(Struct, frozen=True, gc=False):
    """`role` is comment, string, number, keyword, name, or nothing."""

    text: str
    role: str = ""
    changed: bool = False


Marked = tuple[Line, list[Span]]


def previewed(diff: str, cwd: str = "") -> Iterator[tuple[File, list[Marked]]]:
    """Every line of every file, with paths as seen from `cwd`. Only the first are marked."""
    room = PREVIEWED
    for file in parse(diff):
        file.path = _within(cwd, file.path)
        file.renamed_from = file.renamed_from and _within(cwd, file.renamed_from)
        rest = [(line, [Span(line.text)]) for line in file.lines[room:]]
        yield file, (marked(file.path, file.lines[:room]) if room else []) + rest
        room = max(room - len(file.lines) - 1, 0)


def _within(cwd: str, path: str) -> str:
    return (path.removeprefix(f"{cwd}/") or path) if cwd and "/../" not in path else path


def marked(path: str, lines: Sequence[Line]) -> list[Marked]:
    name = PurePosixPath(path)
    lexer = _lexer(f"file{name.suffix}" if name.suffix else name.name)
    found: list[Marked] = []
    for is_head, group in groupby(lines, lambda line: line.kind == "hunk"):
        hunk = list(group)
        roles = {} if is_head or not lexer else _roles(lexer, hunk)
        changed = _changed(hunk)
        found += (
            (line, _spans(line.text, roles.get(at), changed.get(at, set())))
            for at, line in enumerate(hunk)
        )
    return found


def spelled(text: str) -> str:
    """A line as its spans have it."""
    return f"{text[:-1]}␍" if text.endswith("\r") else text


def _spans(text: str, roles: list[str] | None, changed: set[int]) -> list[Span]:
    shown = text.removesuffix("\r")
    spans = [Span(shown)]
    if roles or changed:
        looks = groupby(range(len(shown)), lambda at: (roles[at] if roles else "", at in changed))
        spans = [Span("".join(shown[at] for at in run), *look) for look, run in looks]
    return spans + [Span("␍", "comment", len(shown) in changed)] * (shown != text)


def _roles(lexer: Lexer, hunk: list[Line]) -> dict[int, list[str]]:
    """Each character's, by line. A side is lexed whole, since a string may span lines."""
    found = {}
    for side in {"removed", "added"} & {line.kind for line in hunk} or {"context"}:
        texts = {
            at: line.text + "\n"
            for at, line in enumerate(hunk)
            if line.kind in (side, "context") and len(line.text) <= LONGEST
        }
        roles = [""] * len(source := "".join(texts.values()))
        for start, token, text in lexer.get_tokens_unprocessed(source):
            roles[start : start + len(text)] = [_role(token)] * len(text)
        end = 0
        for at, text in texts.items():
            end += len(text)
            if side == "added" or at not in found:
                found[at] = roles[end - len(text) : end]
    return found


def _changed(hunk: list[Line]) -> dict[int, set[int]]:
    """Which characters differ, by line, where added lines take the place of removed ones."""
    found: dict[int, set[int]] = {}
    removed: list[int] = []
    for at, line in enumerate(hunk):
        if line.kind == "removed":
            removed = [*removed[-99:], at] if at and hunk[at - 1].kind == "removed" else [at]
        elif line.kind == "context":
            removed = []
        elif line.kind == "added":
            for tried, other in enumerate(removed[:3], 1):
                if differing := _differing(hunk[other].text, line.text):
                    found[other], found[at] = differing
                    removed = removed[tried:]
                    break
    return found


def _differing(old: str, new: str) -> tuple[set[int], set[int]] | None:
    if max(len(old), len(new)) > LONGEST:
        return None
    words = _WORDS.findall(old), _WORDS.findall(new)
    before, after = ([0, *accumulate(map(len, side))] for side in words)
    gone: set[int] = set()
    come: set[int] = set()
    for change, i, j, m, n in SequenceMatcher(None, *words).get_opcodes():
        if change != "equal" or (i and old[before[i] : before[j]] == " "):
            gone.update(range(before[i], before[j]))
            come.update(range(after[m], after[n]))
    whole = len(old.lstrip(" \t")) + len(new.lstrip(" \t"))
    return (gone, come) if len(gone) + len(come) <= whole * (1 - ALIKE) else None


@lru_cache
def _role(token: _TokenType) -> str:
    return next((role for role, kinds in _ROLES.items() if {*kinds} & {*token.split()}), "")


@lru_cache
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found() if found else None
