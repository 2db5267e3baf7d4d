"""Secrets that are cut at every place, on their way out of Roost and on their way in."""

import random
import string

import msgspec
import pytest

from roost.agents import signals
from roost.agents.api import Answer, Field, Reasoning, Request, Spent, Text, ToolCall, ToolResult
from roost.core.redaction import MARK, Redactor
from roost.core.style import line
from roost.history.exporting import FORMATS
from roost.history.messages import Joiner
from roost.inbox import items
from roost.sessions import api, handover, names, rows, secrecy, views
from tests.sessions.test_conversation import Bench

RANDOM = random.Random(6)
# No other text here has these, so any one of them that shows is a leak.
LETTERS = "QXZ"


def body(length):
    return "".join(RANDOM.choices(LETTERS, k=length))


KNOWN = f"{body(8)} {body(8)}"
KEY = f"-----BEGIN PRIVATE KEY-----\n{body(24)}\n{body(24)}\n-----END PRIVATE KEY-----"
SECRETS = [
    *(f"ghp_{body(36)}", f"AKIA{body(16)}", f"eyJ{body(9)}.{body(9)}.{body(9)}"),
    *(f"postgres://app:{body(12)}@db", f"Bearer {body(20)}", f"DB_PASSWORD={body(12)}", KEY, KNOWN),
]
BETWEEN = [
    [],
    [Spent(1, 1)],
    [ToolCall("c", "ls"), ToolResult("c", "a")],
    [Reasoning("hm", "r")],
    [Text("an aside ", "other")],
]


def leaks(text):
    return any(letter * 2 in text or f"{letter}Z" in text for letter in LETTERS) or "ZX" in text


def redactor():
    return Redactor({"MY_TOKEN": KNOWN})


@pytest.fixture
def bench():
    yield (bench := Bench())
    bench.teardown()


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:4])
def test_a_secret_is_in_no_export_wherever_it_is_split(bench, secret):
    session = views.session(bench.store, rows.session(bench.store, "s"))
    for cut in range(1, len(secret)):
        for between in BETWEEN:
            # Some agents begin a new message after each tool call.
            second = RANDOM.choice("mn") if len(between) == 2 else "m"
            pieces = Text(f"see {secret[:cut]}", "m"), Text(f"{secret[cut:]} and so on", second)
            joiner = Joiner()
            events = [*joiner.feed([pieces[0], *between, pieces[1]]), *joiner.flush()]
            clean = [redactor().value(one) for one in secrecy.mended(events, redactor())]
            said = "".join(one.text for one in clean if isinstance(one, Text))
            assert not set(said) & set(LETTERS) and said.endswith(" and so on"), (cut, between)
            assert not leaks("".join(RANDOM.choice([*FORMATS.values()])(session, clean)))


@pytest.mark.parametrize("secret", SECRETS, ids=lambda secret: secret[:4])
def test_a_summary_that_ends_inside_a_secret_shows_none_of_it(secret):
    text = f"run {secret} now"
    for width in range(5, len(text)):
        assert not set(redactor().start(text, width)) & set(LETTERS)
        shown = redactor().text(line(text, width))
        # Less than six characters of a known value cannot be told from other text.
        assert not set(shown) & set(LETTERS) or (secret == KNOWN and width <= 10), shown


def test_a_handover_a_final_text_and_a_name_show_no_part_of_a_secret(bench):
    secret = SECRETS[0]
    for cut in range(1, len(secret) - 5):
        bench.hear(signals.Began("go"))
        bench.hear(Text(f"see {secret[:cut]}", "m"))
        bench.hear(Text(f"{secret[cut:]} and so on", "n"))
        bench.hear(signals.Ended("done"))
        row = rows.session(bench.store, "s")
        session = secrecy.for_session(bench.store, row, redactor()).value(
            views.session(bench.store, row)
        )
        assert session.last_turn.text == f"{MARK} and so on"
    assert not leaks(handover.summary(bench.store.path, row, redactor()))
    assert names.made_from(bench.store, f"use {secret} now", "", {}) == "use-now"


def test_the_word_after_a_message_that_ends_with_a_colon_is_no_secret():
    texts = ["I will look for the token:", "Nothing was found."]
    events = secrecy.mended([Text(text, text) for text in texts], redactor())
    assert [event.text for event in events] == texts


def test_an_agent_s_echo_of_a_secret_answer_is_in_no_event_wherever_it_is_split(bench):
    secret = 'QX"Z\\QZXé Q'
    asked = Request(
        kind="question", title="", text="", fields=[Field(key="k", label="", secret=True)]
    )
    bench.hear(signals.Began("go"))
    bench.hear(signals.Ask("k", asked))
    with bench.store.transaction("test"):
        bench.engine.inbox.answer(
            *items.pending(bench.store), Answer("answer", "", {"k": secret}), ""
        )
    rest = "".join(RANDOM.choices(string.ascii_lowercase, k=5))
    for cut in range(1, len(secret)):
        for piece in (f"<{secret[:cut]}", secret[cut:], f"{secret[:2]}{rest}>"):
            bench.hear(Text(piece, "m"))  # each in a transaction, with nothing kept in memory
    bench.hear(Text(" Q", "m"))
    bench.hear(signals.Ask("l", Request(kind="approval", title="", text=f"login {secret}")))
    bench.hear(signals.Ended("failed", error=msgspec.json.encode(secret).decode()))
    said = "".join(event.text for event in bench.events("text"))
    assert said == f"<(secret)QX{rest}>" * (len(secret) - 1) + " Q"
    assert bench.events("asked")[-1].request.text == "login (secret)"
    assert api.parse_event(bench.engine.log.page("s", 0, 999)[-1]).error == '"(secret)"'
    assert not any("QZX" in row or b"QZX".hex().upper() in row for row in bench.store.db.iterdump())
