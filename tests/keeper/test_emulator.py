"""The binding to libghostty-vt, repaints, and the ring."""

import ctypes
import json
import os
import random
import resource
import tempfile
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyghostty import Terminal
from pyghostty._ffi import ffi, lib

from roost.core.viewing import MODES, RESET
from roost.keeper.loop import Loop
from roost.keeper.spool import Spool
from roost.keeper.terminal import ghostty, questions, repaint, ring
from roost.keeper.terminal.emulator import SCROLLBACK, Emulator
from roost.keeper.terminal.orders import Orders
from roost.keeper.terminal.rules import Rules
from roost.sessions import remains

LIBRARY = ctypes.CDLL(remains.library())
COLS, ROWS = 12, 5
PIECES = [
    *("a", "word ", "0123456789abcd", "世", "é", "e\u0301", "\r\n", "\r\n\r\n", "\r", "\t", "\b"),
    *(f"\x1b[{code}" for code in ("0m", "1m", "31m", "44m", "48;2;1;2;3m", "7m", "K", "1K", "J")),
    *(f"\x1b[{code}" for code in ("H", "3;4H", "5;12H", "A", "2;4r", "r", "L", "M", "2P", "4 q")),
    *(f"\x1b[?{mode}{how}" for mode in (1, 25, 1002, 1006, 1049, 2004) for how in "hl"),
    *("\x1b[>1u", "\x1b[>4;2m", "\x1b=", "\x1bM", "\x1b7", "\x1b8", "\x1b]2;title\x07"),
]


def emulator(output="", cols=COLS, rows=ROWS):
    made = Emulator(LIBRARY, cols, rows)
    made.feed(output.encode() if isinstance(output, str) else output)
    return made


def looks(window):
    """What a person could tell of a terminal, through the library's own bindings."""
    text = [line.rstrip() for line in window.text().split("\n")]
    modes = [mode for mode in (*MODES, 66) if window.mode(mode)]
    screen, keys = window.get("active_screen", "int"), window.get("kitty_keyboard_flags", "uint8_t")
    return "\n".join(text).rstrip(), window.cursor, modes, screen, keys


def test_the_declarations_agree_with_the_librarys_own():
    for name, declared in vars(ghostty).items():
        if name.isupper() and isinstance(declared, int) and name != "ANSI_MODE":
            theirs = [f"GHOSTTY_{name}", f"GHOSTTY_TERMINAL_{name}"]
            assert [getattr(lib, one) for one in theirs if hasattr(lib, one)] == [declared], name
        elif name[0] != "_" and hasattr(declared, "_fields_"):
            assert ctypes.sizeof(declared) == ffi.sizeof(f"Ghostty{name}"), name
            for field, _ in declared._fields_:
                assert getattr(declared, field).offset == ffi.offsetof(f"Ghostty{name}", field)


@settings(max_examples=250)
@given(st.lists(st.sampled_from(PIECES), max_size=40), st.integers(0, 200))
def test_a_viewer_that_joins_at_any_byte_ends_up_with_the_same_terminal(pieces, joins):
    output = "".join(pieces).encode()
    with Terminal(COLS, ROWS) as always, Terminal(COLS, ROWS) as late:
        always.feed(output)
        late.feed("left\r\nover\x1b[?1049h\x1b[?1003h\x1b[2;3r\x1b[41m")
        with emulator(output[:joins]) as kept:
            late.feed(repaint.whole(kept) + output[joins:])
        assert looks(late) == looks(always)


def test_a_repaint_holds_the_scrollback_and_the_screen_behind_the_alternate_one():
    history = "".join(f"line {number} is wrapped\r\n" for number in range(30)) + "\r\n" * 8
    output = f"{history}$ vim\x1b[?1049h\x1b[44m\x1b[2J\x1b[0mediting"
    with Terminal(COLS, ROWS) as always, Terminal(COLS, ROWS) as late:
        always.feed(output)
        late.feed(drawn := repaint.whole(emulator(output)))
        assert emulator(drawn).backgrounds(3, COLS) == [b"48;5;4"] * COLS
        for window in (always, late):
            window.feed("\x1b[?1049l!")
        assert late.contents() == always.contents()
        assert late.get("scrollback_rows", "size_t") == always.get("scrollback_rows", "size_t")


@given(st.lists(st.sampled_from(PIECES), max_size=30))
def test_reset_undoes_whatever_a_program_turned_on(pieces):
    with Terminal(COLS, ROWS) as fresh, Terminal(COLS, ROWS) as used:
        used.feed("".join(pieces).encode() + RESET + b"\x1b[H\x1b[J")
        for window in (fresh, used):
            window.feed("1\r\n2\r\n3\r\n4\r\n5\r\n6")
        assert (looks(used), used.style(0, 4)) == (looks(fresh), fresh.style(0, 4))


def test_a_frame_shows_the_part_of_the_screen_that_has_the_cursor():
    with Terminal(4, 2) as small:
        small.feed(repaint.frame(emulator("first\r\nsecond\r\nthird\x1b[3D"), 4, 2))
        assert (small.text(), small.cursor) == ("seco\nthir", (2, 1))


def test_reading_gives_whole_lines_from_the_scrollback_also_once_it_is_compressed():
    lines = [f"{number} {'long ' * 5}end" for number in range(SCROLLBACK // 4)]
    kept = emulator("\r\n".join(lines))
    kept.compress()
    assert questions.read(kept, None, False, True)["lines"] == lines
    last = questions.read(kept, 7, False, True)
    assert (last["lines"], last["more"]) == (lines[-7:], True)
    assert max(map(len, questions.read(kept, 7, False, False)["lines"])) <= COLS


def test_a_wide_character_cut_by_a_resize_does_not_stop_a_repaint():
    kept = emulator("\x1b[?1049ha世界世界")
    kept.resize(6, ROWS)
    assert emulator(repaint.whole(kept), cols=6).lines()[0].startswith("a世界")


@pytest.mark.parametrize("cols", [20, 80, 400])
def test_the_scrollback_is_as_long_as_promised_at_any_width(cols):
    kept = emulator(cols=80)
    kept.resize(cols, ROWS)
    kept.feed(b"\x1b[31mred\x1b[0m line\r\n" * 6 * SCROLLBACK)
    assert SCROLLBACK <= -kept.top < 6 * SCROLLBACK


def test_text_since_a_mark_on_the_alternate_screen_holds_no_old_scrollback():
    kept = emulator("old\r\n" + "newer\r\n" * 9 + "\x1b[?1049h")
    mark = kept.mark(0)
    kept.feed(b"\x1b[?1049l")
    assert kept.since(mark).split() == ["newer"] * (ROWS - 1)


def test_any_output_can_be_repainted_and_read():
    seeded = random.Random(1)

    def piece():
        numbers = seeded.randrange(99), seeded.randrange(99), seeded.randrange(64, 127)
        mode = seeded.choice([3, 6, 7, 40, 47, 69, 1049, 2027]), seeded.choice(b"hl")
        kinds = (seeded.randbytes(20), b"\x1b[%d;%d%c" % numbers, b"\x1b[?%d%c" % mode, b"\n" * 9)
        return seeded.choice(kinds)

    for _ in range(150):
        with emulator(b"".join(piece() for _ in range(60)), cols=seeded.randrange(2, 150)) as kept:
            assert repaint.whole(kept).startswith(RESET)
            assert repaint.frame(kept, 10, 3)
            assert len(questions.screen(kept)["lines"]) == ROWS


def test_a_half_drawn_picture_is_not_judged(tmp_path):
    loop, spool, kept = Loop(), Spool(str(tmp_path)), emulator("\x1b[?2026hhalf")
    orders = Orders(loop, spool, kept, SimpleNamespace(touched=False), Rules(kept, []), lambda: 0)
    orders.obey({"kind": "timer", "id": "look", "seconds": 0, "quiet": False})
    loop.turn()
    kept.feed(b" and whole\x1b[?2026l")
    loop.turn()
    assert json.loads((tmp_path / "spool-0").read_text())["text"] == "half and whole"


def test_a_rule_that_never_finishes_is_dropped():
    slow = {"name": "slow", "state": "idle", "pattern": "(a+)+$"}
    rules = Rules(emulator("a" * 60 + "b", 80), [slow, {**slow, "name": "next", "pattern": "b"}])
    assert rules.verdict() == ("idle", "next")
    assert "too slow" in rules.explain()[0]["rule"]["name"]


@given(st.lists(st.binary(min_size=1, max_size=30), max_size=60), st.integers(1, 50))
def test_paging_through_a_ring_gives_the_output_or_says_what_is_missing(pieces, limit):
    with tempfile.TemporaryDirectory() as directory, pytest.MonkeyPatch.context() as patch:
        patch.setattr(ring, "SEGMENT_BYTES", 16)
        kept, output = ring.Ring(directory), b"".join(pieces)
        for piece in pieces:
            kept.append(piece)
        start, data = ring.read(directory, 0, limit)
        while page := ring.read(directory, start + len(data), limit)[1]:
            data += page
        assert data == output[start:]
        assert min(len(output), 16 * ring.SEGMENTS) <= len(data) <= 46 * (ring.SEGMENTS + 1)


def test_what_the_disk_would_not_take_is_a_gap(tmp_path):
    if (pid := os.fork()) == 0:
        resource.setrlimit(resource.RLIMIT_FSIZE, (5, 5))
        kept = ring.Ring(str(tmp_path))
        for piece in (b"12345678", b"abc"):
            kept.append(piece)
        os._exit(0)
    os.waitpid(pid, 0)
    assert [ring.read(str(tmp_path), at, 99) for at in (0, 5)] == [(0, b"12345"), (8, b"abc")]
