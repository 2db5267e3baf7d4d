"""Reading diffs, and marking their lines."""

import os
import subprocess
import tempfile
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from roost.agents.diffs import unified
from roost.projects import diffs as patches
from roost.projects.git import Git
from roost.ui.diffs import SIGNS, File, Line, parse
from roost.ui.marking import Span, marked, previewed

LOOK_ALIKES = ["-- a/x", "++ b/x", "@@ -1 +1 @@", "diff --git a/x b/x", "\\ No newline", "", "é\r"]
NAMES = ["a.py", "b c", 'q"\\', "t\tn\n", "é b/é", "a", "\x1b[1m"]
texts = st.builds(
    lambda rows, end: "\n".join(rows) + end,
    st.lists(st.sampled_from([*LOOK_ALIKES, "*** Add File: x", "a", "b\x0c"]), max_size=14),
    st.sampled_from(["", "\n"]),
)
trees = st.dictionaries(
    st.sampled_from(NAMES), st.tuples(texts | st.just("\0"), st.sampled_from([0o644, 0o755]))
)


def numbered(text: str) -> list[str]:
    return ["", *text.split("\n")]


def agrees(file: File, old: str, new: str) -> bool:
    return all(
        (not line.old or numbered(old)[line.old] == line.text)
        and (not line.new or numbered(new)[line.new] == line.text)
        and (line.kind not in SIGNS or line.old or line.new)
        for line in file.lines
    )


@settings(max_examples=25)
@given(trees, trees, st.sampled_from(NAMES))
def test_a_patch_is_read_as_git_means_it(old, new, moved_to):
    if old:
        new = new | {moved_to: next(iter(old.values()))}
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["git", "init", "-q", directory], check=True)
        git, ids = Git(directory, {"PATH": os.environ["PATH"]}), []
        for tree in (old, new):
            for name in NAMES:
                (path := Path(directory, name)).unlink(missing_ok=True)
                if name in tree:
                    path.parent.mkdir(exist_ok=True)
                    path.write_bytes(tree[name][0].encode())
                    path.chmod(tree[name][1])
            git("add", "-A")
            ids.append(git("write-tree"))
        changes, files = patches.changes(git, *ids), parse(patches.patch(git, *ids)[0])
    assert [(one.path, one.status, one.renamed_from) for one in files] == [
        (one.path, one.status, one.renamed_from) for one in changes
    ]
    for file, change in zip(files, changes, strict=True):
        kinds = [line.kind for line in file.lines]
        assert kinds.count("added") == (change.added or 0)
        assert kinds.count("removed") == (change.removed or 0)
        before = old.get(file.renamed_from or file.path, [""])[0]
        assert agrees(file, before, new.get(file.path, [""])[0])


@given(texts, texts)
def test_an_agents_edits_are_read_whatever_their_lines_look_like(old, new):
    first, second = parse(unified("one", old, new) + unified("two", None, new))
    assert (first.path, second.path, second.status) == ("one", "two", "added")
    assert agrees(first, old, new)


STARTS = ["", "+", "-", " ", "--- ", "+++ ", "--- a\t", "@@ ", "@@ -1,2 +1 @@", "diff --git ", "\\"]


@given(st.lists(st.sampled_from([*STARTS, "*** Add File: ", "new mode ", "index "])))
def test_no_line_of_a_loose_diff_is_dropped(starts):
    files = parse("\n".join(f"{start}<{at}>" for at, start in enumerate(starts)))
    shown = [f"{one.title} {[line.text for line in one.lines]}" for one in files]
    assert all(f"<{at}>" in "".join(shown) for at in range(len(starts)))


def test_a_patch_in_codexs_own_format_is_read():
    patch = "*** Begin Patch\n*** Update File: a.sql\n@@ top\n--- old\n+++ new\n*** End Patch"
    lines = [Line("hunk", "@@ top"), Line("removed", "-- old"), Line("added", "++ new")]
    assert parse(patch)[1] == File("a.sql", lines=[*lines, Line("note", "*** End Patch")])


def test_syntax_and_changed_words_are_marked():
    [file] = parse(unified("a.py", "return total + 1\n", "return total + 20\r\n"))
    assert marked(file.path, file.lines)[2][1] == [
        Span("return", "keyword"),
        Span(" total + "),
        Span("20", "number", True),
        Span("␍", "comment", True),
    ]


@given(texts, texts, st.sampled_from(["a.py", "a.md", "a.html", "a.yaml", "Makefile", "a"]))
def test_marking_changes_no_text(old, new, path):
    for file, lines in previewed(unified(path, old, new)):
        spelled = ["".join(span.text for span in spans).replace("␍", "\r") for _, spans in lines]
        assert spelled == [line.text for line in file.lines]


def test_both_names_of_a_moved_file_are_seen_from_the_directory():
    [(file, _)] = previewed("--- /work/a\n+++ /work/sub/b\n@@\n-x\n+y\n", "/work")
    assert file.title == "a → sub/b"
