import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from roost.core.style import Style, cells, line, safe


@given(st.text())
def test_safe_text_holds_no_control_character(text):
    controls = {c for c in safe(text) if unicodedata.category(c) == "Cc"}
    assert controls <= {"\n", "\t"}


@given(st.text(), st.integers(2, 40))
def test_a_line_fits_its_width(text, width):
    assert cells(cut := line(text, width)) <= width
    assert "\n" not in cut


def test_columns_line_up_under_colour_and_wide_characters():
    style = Style(colour=True, width=80)
    rows = style.table(("A", "B"), [(style.bold("鳥の巣"), "|"), ("nest", "|")]).split("\n")[1:]
    assert [cells(row) for row in rows] == [9, 9]
