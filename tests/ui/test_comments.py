"""Where a comment belongs once the diff has moved, and the message that comments make."""

from hypothesis import given
from hypothesis import strategies as st

from roost.agents.diffs import unified
from roost.review.api import Comment, Spot
from roost.ui import comments
from roost.ui.diffs import parse


def lines_of(rows):
    return parse(unified("a", None, "".join(f"{row}\n" for row in rows)))[0].lines


@given(st.integers(0, 9), st.integers(0, 40))
def test_a_comment_stays_on_its_own_line_among_lines_that_read_the_same(block, pushed):
    rows = [row for number in range(10) for row in (f"if {number} {{", "}")]
    spot = comments.spot("a", lines_of(rows), 2 * block + 2)
    moved = lines_of(["}"] * pushed + rows)
    assert moved[comments.located(spot, moved)].new == spot.line + pushed
    assert comments.located(spot, lines_of(["else"])) is None


def test_a_comment_does_not_pass_to_a_stranger_when_its_line_goes():
    first, filler, last = ["if a:", "return", "a()"], ["x"] * 20, ["if b:", "return", "b()"]
    spot = comments.spot("a", lines_of(first + filler + last), 2)
    assert comments.located(spot, lines_of(filler + last)) is None
    assert comments.located(spot, lines_of(["if a:", *filler, "return", "a()", *last])) == 22
    assert comments.located(spot, lines_of(["if c:", "return", "c()", *filler, *last])) == 2


def test_the_message_has_each_comment_under_its_line_in_the_order_of_the_files():
    later = Comment("1", Spot("b.py", 7, False, "x = \x1b[1m\r"), "Why?\nSay so.")
    first = Comment("2", Spot("a.py", 3, True, "gone()"), "Keep this.")
    assert comments.message([later, first]).removeprefix(comments.INTRODUCTION) == (
        "\n\na.py:3 (removed)\n> gone()\n\nKeep this.\n\nb.py:7\n> x = \\x1b[1m\n\nWhy?\nSay so."
    )
