"""Unified diffs, for agents that describe an edit as its old and new text."""

import difflib

# Matching is quadratic at worst, and runs on the daemon's loop. Past this many pairs of lines, the
# changed middle is shown as removed and added whole: longer, but just as exact.
MAX_LINE_PAIRS = 1_000_000
CONTEXT = 3
NOTHING = "/dev/null"
_BREAKS = str.maketrans({"\n": "\\n", "\t": "\\t"})  # either would end a name early


def header(old: str, new: str) -> str:
    return f"--- {old.translate(_BREAKS)}\n+++ {new.translate(_BREAKS)}\n"


def created(diff: str, paths: list[str]) -> list[str]:
    """Those that it names only on its new side."""
    rows = set(diff.split("\n")) if paths else set()
    sides = {path: header(path, path).split("\n")[:2] for path in paths}
    return [path for path, (old, new) in sides.items() if new in rows and old not in rows]


def unified(path: str, old: str | None, new: str | None) -> str:
    """The diff of one file. `None` stands for a file that does not exist."""
    before, after = _lines(old), _lines(new)
    skipped = max(_shared(before, after) - CONTEXT, 0)
    before, after = before[skipped:], after[skipped:]
    if (tail := _shared(before[::-1], after[::-1]) - CONTEXT) > 0:
        before, after = before[:-tail], after[:-tail]
    if len(before) * len(after) > MAX_LINE_PAIRS:
        groups = [[("replace", 0, len(before), 0, len(after))]]
    else:
        matcher = difflib.SequenceMatcher(None, before, after)
        groups = [list(group) for group in matcher.get_grouped_opcodes(CONTEXT)]
    lines = [header(NOTHING if old is None else path, NOTHING if new is None else path)]
    for group in groups:
        first, last = group[0], group[-1]
        removed, added = _range(first[1], last[2], skipped), _range(first[3], last[4], skipped)
        lines.append(f"@@ -{removed} +{added} @@\n")
        for change, i, j, m, n in group:
            if change == "equal":
                lines += (" " + line for line in before[i:j])
            else:
                lines += ("-" + line for line in before[i:j])
                lines += ("+" + line for line in after[m:n])
    return "".join(lines)


def _lines(text: str | None) -> list[str]:
    *whole, rest = (text or "").split("\n")
    lines = [line + "\n" for line in whole]
    return [*lines, rest + "\n\\ No newline at end of file\n"] if rest else lines


def _shared(one: list[str], other: list[str]) -> int:
    """How many lines the two begin with in common."""
    differing = (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))


def _range(start: int, stop: int, skipped: int) -> str:
    return f"{skipped + start + (stop > start)},{stop - start}"
