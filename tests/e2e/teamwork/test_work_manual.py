"""docs/work.md, run as it is written, and the rest of what a person sees of work."""

import re
import shlex
from pathlib import Path

MANUAL = (Path(__file__).parents[3] / "docs/work.md").read_text()


def block(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def test_the_walk_through_runs(world):
    (world.work / "plan.md").write_text(block("markdown"))
    loaded = world.out("work", "load", "plan.md")
    work = loaded.split()[0]
    assert loaded.startswith(block("console").partition("\n")[2].replace("3f9c01", work))
    assert "test -s hello.txt" in loaded

    shown = {}
    for row in block("sh").replace("3f9c01", work).splitlines():
        program, *argv = shlex.split(row, comments=True)
        if program == "echo":
            (world.work / argv[-1]).write_text(argv[0])
        else:
            shown[argv[1]] = world.out(*argv)
    assert f"Attempt {work}-1.1 by builder: working" in shown["claim"]
    assert f"roost work review {work}-1 1 accept" in shown["report"]
    assert f"roost work task {work}-1" in shown["poll"]
    assert "evidence: hello.txt" in shown["task"]
    assert f"{work}-5  waiting    │  └─ Proofread it" in shown["snapshot"]
    _added, claimed, *_, checked, reviewed = shown["history"].splitlines()
    assert "claimed for builder" in claimed and "revision 1 checked (passed)" in checked
    assert "revision 1 reviewed" in reviewed and "(accept)" in reviewed
    assert "discarded 5 tasks, 1 attempt," in shown["release"]


def test_a_second_plan_keeps_its_own_numbers_and_each_page_leads_to_the_next(world):
    (world.work / "plan.toml").write_text(block("toml"))
    (world.work / "more.md").write_text("1. Tag \x1b[2J it\n2. Ship it\n")
    work = world.ok("work", "load", "plan.toml")["work"]["id"]
    added = world.ok("work", "load", "more.md", "--into", work)["tasks"]
    assert [task["after"] for task in added] == [[], [f"{work}-3"]]

    first = world.out("work", "snapshot", work, "--limit", "3")
    assert "\x1b" not in first and "Ship it" not in first
    assert "Ship it  after 3" in world.out(*first.splitlines()[-1].split()[1:])

    typed = {"COMP_WORDS": "roost work snapshot ", "COMP_CWORD": "3"}
    assert work in world.out(env=typed | {"_ROOST_COMPLETE": "bash_complete"})
    for guess, meant in {"work status": "work snapshot", "memory set": "memory remember"}.items():
        assert meant in world.fails(2, "INVALID_INPUT", *guess.split())["recover"]
