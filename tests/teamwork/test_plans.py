"""Plans, as people and agents write them."""

import random

import pytest

from roost.core.errors import RoostError
from roost.teamwork.work import plans
from roost.teamwork.work.api import NewTask


@pytest.fixture
def load(tmp_path):
    def loaded(text, name="plan.md"):
        (tmp_path / name).write_bytes(text.encode())
        return plans.load(str(tmp_path / name))

    return loaded


def graph(plan):
    return {task.title: task.after for task in plan.tasks}


def test_a_toml_plan_gives_its_fields_with_numbers_as_places_in_the_batch(load):
    text = """title = "Port"\ncheck = "make"
        [[task]]\ntitle = "a"\nkey = "parse"\ndeadline = 2030-01-02T03:04:05Z
        [[task]]\ntitle = "b"\nafter = "parse"\nreviews = 2
        [[task]]\ntitle = "c"\nafter = [1, "2"]"""
    tasks = [
        NewTask("a", "parse", deadline="2030-01-02T03:04:05Z"),
        NewTask("b", after=["parse"], reviews=2),
        NewTask("c", after=["#1", "#2"]),
    ]
    assert load(text, "plan.toml") == plans.Plan("Port", tasks, "make")


def test_numbered_items_run_in_order_unless_the_plan_says_what_waits(load):
    assert graph(load("1. a\n2. [x] b\n3. c\n- d")) == {"a": [], "c": ["#1"], "d": []}
    assert graph(load("1. a\n1. b\n1. c (after: 1 and 2)")) == {"a": [], "b": [], "c": ["#1", "#2"]}


def test_a_number_is_the_one_that_is_written_and_ticked_items_are_not_waited_for(load):
    text = "## A\n1. [x] a (key: k)\n2. b (after: k)\n## B\n1. c\n2. d (after: 1, old-task)"
    plan = load(text)
    assert (plan.title, graph(plan)) == ("plan", {"b": [], "c": [], "d": ["#2", "old-task"]})


def test_settings_are_told_from_ordinary_parentheses(load):
    plan = load(
        "# Port (check: `make test`)\n- Call f(x) (note: slow)\n- **Wrap** it (really)\n"
        "  over lines (Depends on: 1; not before: 2h, agent: codex/m:high) (check: (a; b) && c)"
    )
    assert (plan.title, plan.check) == ("Port", "make test")
    settings = {"agent": "codex/m:high", "not_before": "2h", "check": "(a; b) && c"}
    assert plan.tasks == [
        NewTask("Call f(x) (note: slow)"),
        NewTask("Wrap it (really)", body="over lines", after=["#1"], **settings),
    ]


def test_each_worker_gets_the_text_that_bears_on_its_task(load):
    long = "word " * 60 + "end"
    plan = load(
        "---\nowner: me\n---\n# Port\nIntro.\n## Context\n- a fact\n## Steps\n### One\nOnly one.\n"
        f"1. a\n  - nested\n\n```\n- code (after: 9)\n```\n### Two\n2. {long}\n## Risks\n- a risk"
    )
    first, second = plan.tasks
    assert plan.title == "Port"
    assert first.body.startswith("  - nested\n\n```\n- code (after: 9)\n```\n\nFrom the plan")
    assert second.body.startswith(long) and len(second.title) == 200
    for shared in ("owner: me", "Intro.", "- a fact", "- a risk"):
        assert shared in first.body and shared in second.body
    assert "Only one." in first.body and "Only one." not in second.body


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("p.md", "- a\n- b (afer: 1)", "line 2: there is no setting afer Did you mean after?"),
        ("p.md", "- a\n- b (after: 7)", "line 2: the plan has no task 7"),
        ("p.md", "# A\n1. a\n# B\n1. b\n# C\n- c (after: 1)", "line 6: the plan has more than"),
        ("p.md", "- a\n  - b (after: 1)", "line 2: a nested item"),
        ("p.md", "- a (reviews: many)", "line 1: this task's reviews"),
        ("p.md", "- a\n\n```\n- b", "line 3: this code fence is not closed"),
        ("p.md", "- a\n- [ ]", "line 2: this task has no title"),
        ("p.md", "- [x] a", "has no task to do"),
        ("p.md", "- a\n" * 1001, "line 1001: a plan can have 1,000 tasks"),
        (
            "p.toml",
            "[[tasks]]\ntitle = 'a'",
            "line 1: there is no setting tasks Did you mean task?",
        ),
        ("p.toml", "[[task]]\ntitle = 'a'\n[[task]]\ntitle = 'b'\nagnt = 'x'", "line 5: there is"),
        ("p.toml", "[task]\ntitle = 'a'", "line 1: title and check are text, and a task is"),
        ("p.md", "word " * 20_000 + "\n\n- a", "line 3: this task's text"),
        ("p.md", "- a\n" * 50_001, "a plan can have 50,000 lines"),
        ("p.toml", "\ntitle = a", "line 2"),
    ],
    ids=lambda value: value[:30],
)
def test_a_fault_is_named_with_its_file_and_line(load, name, text, said):
    with pytest.raises(RoostError) as caught:
        load(text, name)
    assert name in caught.value.message
    assert said in f"{caught.value.message} {caught.value.recover}"


def test_any_way_of_typing_a_list_gives_the_same_graph(load):
    chance = random.Random(8)
    for _ in range(150):
        margin, inset = chance.choice(["", " ", "    ", "\t"]), chance.choice(["  ", "    ", "\t"])
        bullet = chance.choice(["-", "*", "+", "•", "{}.", "{})", "1.", "- [ ]", "{}. [ ]", "[ ]"])
        rows, tasks = [chance.choice(["# Title", "Title\n=====", "## Title ##"]), ""], []
        for number in range(1, chance.randint(2, 12)):
            after = chance.sample(range(1, number), min(number - 1, 2))
            body = chance.choice(["", "More (to say).", "- nested\n- twice", "```\n# x\n- y\n```"])
            title = f"Task {number} " + chance.choice(["(optional)", "of f(x)", "né `a: b`"])
            listed = ", ".join(map(str, after)) or "none"
            rows.append(f"{margin}{bullet.format(number)} {title} (after: {listed}) ")
            rows += [margin + inset + row for row in body.splitlines()] + [""] * (number % 2)
            tasks.append(NewTask(title, body=body, after=[f"#{one}" for one in after]))
        text = chance.choice(["", "\ufeff"]) + chance.choice(["\n", "\r\n"]).join(rows)
        assert load(text) == plans.Plan("Title", tasks), text


def test_any_text_is_a_plan_or_is_refused(load):
    chance = random.Random(8)
    pieces = [*"\n\n\n\t ()#:;,`\0\f²", "- ", "1. ", "[x]", "```", "---", "after", "key", "a", "2"]
    pieces += ["[[task]]\n", "title = 'a'\n", "after = ", "task = ", "[", "]", "<!--", "==="]
    for _ in range(600):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 25)))
        try:
            assert load(text, chance.choice(["p.md", "p.toml"])).tasks
        except RoostError as error:
            assert error.code == "INVALID_INPUT"
