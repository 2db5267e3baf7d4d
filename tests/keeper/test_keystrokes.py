import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyghostty import Terminal

from roost.keeper.terminal.keystrokes import Keystrokes

KEYS = [
    b"a",
    "é".encode(),
    b"\r",
    b"\x03",
    b"\x1b[A",
    b"\x1bOP",
    b"\x1b[1;5C",
    b"\x1b[3~",
    b"\x1bb",
]
KEYS += [b"\x1b[97;5u", b"\x1b[<0;3;4M", b"\x1b[I", b"\x1b[200~x\x1b[201~", b"\x1b]52;c;eA==\x07"]
QUERIES = ["[c", "[>c", "[=c", "[5n", "[6n", "[>q", "[?u", "[?2026$p", "]11;?\a", "]4;1;?\x1b\\"]
QUERIES += ["P$qm\x1b\\", "_Gi=31,s=1,v=1,a=q,t=d,f=24;AAAA\x1b\\"]


def answer(query):
    replies = []
    with Terminal(bg=(1, 2, 254)) as window:
        window.on_reply(replies.append)
        window.feed(f"\x1b{query}")
    assert replies, query
    return b"".join(replies)


@given(st.lists(st.sampled_from(KEYS + list(map(answer, QUERIES)))), st.integers(3, 30))
def test_keys_pass_and_answers_do_not_even_when_they_come_in_two_reads(sent, cut):
    keystrokes = Keystrokes(read_only=False)
    reads = [part for one in sent for part in (one[:cut], one[cut:])]
    passed = b"".join(keystrokes.feed(read)[0] for read in reads)
    assert passed == b"".join(one for one in sent if one in KEYS)


@pytest.mark.parametrize("key", [b"\x1b", b"\x1b[", b"\x1b]", b"\x1bP", b"\x1b_"])
def test_escape_and_alt_keys_are_not_held_back(key):
    assert Keystrokes(False).feed(key)[0] == key


@pytest.mark.parametrize("key", [b"\x1d", b"\x1b[93;5u", b"\x1b[93;133:1u", b"\x1b[27;5;93~"])
def test_the_detach_key_in_each_protocol(key):
    assert Keystrokes(False).feed(b"ab" + key + b"cd") == (b"ab", {}, True)


def test_a_terminals_colours_are_passed_on():
    assert Keystrokes(False).feed(answer("]11;?\a")) == (b"", {"background": (1, 2, 254)}, False)
