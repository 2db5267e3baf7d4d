"""Plans, as people and agents write them."""

import random
from pathlib import Path

import pytest

from roost.core.errors import RoostError
from roost.teamwork.work import plans
from roost.teamwork.work.api import NewTask

SAMPLES = Path(__file__).with_name("plans")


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


@pytest.mark.parametrize("sample", sorted(SAMPLES.iterdir()), ids=lambda sample: sample.name)
def test_a_plan_as_it_is_really_written_gives_what_its_author_meant(load, sample):
    """A sample ends in a comment with a line for each task, and the places that it waits for."""
    text, _, meant = sample.read_text().partition("<!-- means\n")
    read = [" ".join([task.title, *task.after]) for task in load(text, sample.name).tasks]
    assert read == meant.splitlines()[:-1]


def test_a_numbered_item_that_states_nothing_waits_for_all_above_it(load):
    assert graph(load("1. a\n2. [x] b\n3. c")) == {"a": [], "c": ["#1"]}
    assert graph(load("1. a\n1. b\n1. c (after: 1)\n1. d\n1. e (after: none)")) == {
        "a": [],
        "b": ["#1"],
        "c": ["#1"],
        "d": ["#2", "#3"],
        "e": [],
    }


@pytest.mark.parametrize(
    "said",
    [
        " (depends on #1)",
        " (depends on T001)",
        " (after step 1)",
        " - blocked by task 1",
        ", after k",
        "\n  Depends on: 1",
        "\n  - **Depends on:** Task 1.",
    ],
)
def test_a_dependency_is_read_in_the_usual_words(load, said):
    assert graph(load(f"- a (key: k)\n- b\n- c{said}")) == {"a": [], "b": [], "c": ["#1"]}


def test_a_number_is_the_one_that_is_written_and_ticked_items_are_not_waited_for(load):
    text = "## Phase 1\n1. [x] a (key: k)\n2. b (after: k)\n## Phase 2\n1. c (after: none)\n"
    plan = load(text + "2. d (after: 1, old-task)")
    assert (plan.title, graph(plan)) == ("plan", {"b": [], "c": [], "d": ["#2", "old-task"]})


def test_a_step_has_all_that_is_under_its_heading_and_nothing_of_other_steps(load):
    plan = load("## Step 1: a (agent: codex)\nSay.\n- x\n### More\n1. y\n## Step 2: b\nOther.")
    assert plan.tasks == [
        NewTask("Step 1: a", body="Say.\n- x\n### More\n1. y", agent="codex"),
        NewTask("Step 2: b", body="Other.", after=["#1"]),
    ]


def test_an_aside_within_a_list_hides_none_of_its_tasks(load):
    assert list(graph(load("1. a\n\nNotes:\n- x\n\n2. b\n\nNote:\n\n3. c"))) == ["a", "b", "c"]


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
        ("p.md", "# Phase 1\n1. a\n# Phase 2\n1. b\n# Phase 3\n- c (after: 1)", "more than one"),
        ("p.md", "## API\n- a\n## UI\n- b", 'list under "API" (line 2), the list under "UI"'),
        ("p.md", "## API\n- a\n## UI\nAdd a form.", "line 3: the tasks could be"),
        ("p.md", "## Work\n1. a\n## Before merging\n- [ ] b", "the tasks could be"),
        ("p.md", "## Tasks\n- a\n## Step 1: b", "line 3: the tasks could be"),
        ("p.md", "## 1. Context\nWhy.\n## 2. Design\nHow.", "has no task to do"),
        ("p.md", "## Phase 1\n- a\n## Phase 2\nDo b.", 'line 3: "Phase 2" has no task'),
        ("p.md", "## Step 1\n## Tidy up\n## Step 2", 'line 2: "Tidy up" has no task'),
        ("p.md", "1. a\n- detail\n2. b", "line 2: bullets and numbers are mixed"),
        ("p.md", "- [-] a", "line 1: [-] could mean"),
        ("p.md", "- a\n- b (depends on the API)", 'line 2: "depends on" speaks of order'),
        ("p.md", "- a\n- b after 1", 'line 2: "after 1" speaks of order'),
        ("p.md", "1. a\n   Do it after step 2 is in.\n2. b", 'line 2: "after step 2" speaks'),
        ("p.md", "## Tasks\n- a\n- b\n## Order\nTask 2 depends on task 1.", "line 5: "),
        ("p.md", "1. a (after: 2)\n2. b", "line 1: this task waits for the one on line 2"),
        ("p.yaml", "tasks:\n  - title: a", "a plan cannot be a .yaml file"),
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
        ("p.toml", "[task]\ntitle = 'a'", "line 1: a task is a [[task]] table"),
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
    pieces += ["\n## ", "Step 1", "Phase 2", "Tasks", "Risks", "**", "depends on ", "T01", "[P]"]
    for _ in range(600):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 25)))
        try:
            assert load(text, chance.choice(["p.md", "p.toml"])).tasks
        except RoostError as error:
            assert error.code == "INVALID_INPUT"
