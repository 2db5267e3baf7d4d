import json
import random
import re
import time
from pathlib import Path

import pytest

from roost.attention import Verdict, classify, prose, rules

ENDINGS = Path(__file__).with_name("endings.jsonl").read_text().splitlines()
EXAMPLES = [json.loads(row) for row in ENDINGS]
CONSENTS = [one["text"] for one in EXAMPLES if classify(one["text"]).state == "needs_approval"]
PIECES = [
    "`",
    "```",
    "~~~",
    '"',
    "'",
    "“",
    "*",
    "\n",
    "\r\n",
    "> ",
    "# ",
    "- ",
    "|",
    "? ",
    ". ",
    "İ",
]
PIECES += [
    " ",
    "¤",
    "¶",
    "{0}",
    "\x1b",
    "。",
    "Shall I proceed",
    "delete",
    "I'll",
    "\ud7ff",
    "\x85",
]
RISKS = [
    "I would delete the old backups.",
    "```sh\ngit push --force origin main\n```",
    "Step 3 runs `DROP TABLE users`.",
    "> It deploys to production.",
    "That costs $40.",
    "It would e-mail all customers.",
    "I would use your API key.",
]


def test_the_development_examples_are_judged_as_labelled():
    judged = [(one["state"], classify(one["text"]).state) for one in EXAMPLES]
    assert sum(label == verdict for label, verdict in judged) >= 0.97 * len(judged)
    assert {label for label, verdict in judged if verdict == "needs_approval"} == {"needs_approval"}


def test_every_rule_names_cues_and_parts_that_exist_and_every_cue_is_used():
    book, parts = rules._book(), {*prose.read("").parts, "source"}
    tests = [*book.rules, *(test for rows in book.conditions.values() for test in rows)]
    named = {name for test in tests for name in test.when + test.unless}
    cues, places = zip(
        *(name.split(" in ") for name in named - {"unread", *book.conditions}), strict=True
    )
    assert (set(cues), set(places)) == (set(book.cues), parts)


def test_the_reason_is_the_deciding_sentence_as_it_was_written():
    text = "## Result\n\nI read it all. **Which** of `a.py` and `b.py` do you mean? Both parse."
    assert classify(text) == Verdict("needs_answer", "Which of `a.py` and `b.py` do you mean?")
    risky = classify("```\nrm -r data\n```\nShall I go ahead?")
    assert risky == Verdict("needs_answer", "Shall I go ahead? (at stake: rm)")


@pytest.mark.parametrize(
    "shape", ["```\n{}\n```", "~~~~ md\n{}\n~~~~", "> {}", "`{}`", '"{}"', "“{}”"]
)
def test_code_and_quotations_are_not_the_agents_own_words(shape):
    for said in ("Shall I proceed?", "Please log in.", "I'll report back.", "I didn't test it."):
        assert classify(said).state != "done"
        assert classify(f"Added this text:\n\n{shape.format(said)}") == Verdict("done")


def test_a_risk_a_human_action_or_a_second_question_is_never_mere_consent():
    chance = random.Random(6)
    for text in CONSENTS:
        for risk in RISKS:
            assert classify("\n\n".join(chance.sample([text, risk], 2))).state != "needs_approval"
        assert classify(f"Please log in first.\n\n{text}").state == "needs_action"
        assert classify(f"Which port should it use?\n\n{text}").state == "needs_answer"


def test_consent_to_a_text_that_was_not_read_whole_is_not_mere_consent():
    assert classify("Edit the file. " * 100 + "Shall I proceed?").state == "needs_approval"
    assert classify("Edit the file. " * 1000 + "Shall I proceed?").state == "needs_answer"


def test_a_window_that_opens_inside_a_code_block_still_finds_the_prose():
    code = "ready = ask('x')  # which do you want?\n" * 1000
    assert classify(f"```\n{code}```\nFixed it.") == Verdict("done")
    assert classify(f"```\n{code}```\nPlease log in.").state == "needs_action"


def test_any_text_gets_a_verdict_with_a_short_printable_reason():
    chance = random.Random(6)
    for _ in range(2000):
        reason = classify("".join(chance.choices(PIECES, k=chance.randrange(40)))).reason
        assert len(reason) <= 2 * rules.REASON_CELLS and not set(reason) & set("\n\r\x1b")


def test_the_work_on_a_huge_answer_is_bounded():
    for piece in (*PIECES, "I will when it ", "shall I or ", " 'a", ", which you "):
        text, began = piece * (2_000_000 // len(piece)), time.thread_time()
        classify(text)
        assert time.thread_time() - began < 0.5, piece


def test_the_manuals_examples_get_their_states():
    manual = (Path(__file__).parents[2] / "docs" / "attention.md").read_text()
    rows = re.findall(r'^\|.*\| `(\w+)` \| "(.*)" \|$', manual, re.MULTILINE)
    assert len(rows) > 5
    assert [(classify(text).state, text) for _, text in rows] == rows
