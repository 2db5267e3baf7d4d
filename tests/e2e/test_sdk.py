"""The Python client, in programs of its own, whose agents get only the rig's environment."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path


def program(world, source):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(source)],
        env=world.env,
        cwd=world.work,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_the_examples_in_the_manual_run(world, rig):
    for agent in ("claude", "codex"):
        rig.install(agent)
    manual = (Path(__file__).parents[2] / "docs" / "sdk.md").read_text()
    examples = re.findall(r"```python\n(.*?)```", manual, re.S)
    assert len(examples) >= 3
    assert all(program(world, example) for example in examples)


def test_the_blocking_client_survives_a_kill_and_needs_no_asyncio(world):
    source = """
        import os, sys
        from roost import Code, Roost, RoostError
        from roost.core.api import Describe

        with Roost(name="script") as roost:
            def kill_then_approve(item):
                os.kill(roost.call(Describe()).pid, 9)
                print(item.text, roost.approve(item).by)

            session = roost.new(agent="demo", cwd=".")
            print(session.ask("run: echo hi\\nsay: done", on_item=kill_then_approve).text)
            print([event.text for event in session.fork("copy").events() if event.kind == "text"])
            try:
                session.ask("fail: 500")
            except RoostError as error:
                print(error.code)
            try:
                session.ask("run: true", timeout=0.05, on_item=lambda item: None)
            except RoostError as error:
                print(error.code, len(roost.inbox()) <= 1)
            print(session.stop().runtime.state, session.resume().runtime.generation)
            session.remove(force=True)
            print([one.name for one in roost.sessions(all=True)], "asyncio" in sys.modules)
    """
    assert program(world, source).splitlines() == [
        *("echo hi script", "done", "[]", "FAILED", "TIMEOUT True", "ended 2", "['copy'] False"),
    ]


def test_the_async_client_runs_sessions_side_by_side(world):
    source = """
        import asyncio
        from roost import AsyncRoost

        async def main():
            async with AsyncRoost() as roost:
                asker, other = await asyncio.gather(*(roost.new(agent="demo") for _ in range(2)))
                blocked = asyncio.create_task(asker.ask("run: true\\nsay: second"))
                async for event in asker.events(follow=True):
                    if event.kind == "asked":
                        break
                print((await other.ask("say: first")).text)
                await roost.approve(event.item)
                print((await blocked).text)
                print((await other.ask("run: true\\nsay: third", on_item=roost.approve)).text)

        asyncio.run(main())
    """
    assert program(world, source).split() == ["first", "second", "third"]


def test_the_thin_client_imports_next_to_nothing(world):
    world.new("s")

    def imports(*argv):
        env = world.env | {"PYTHONPROFILEIMPORTTIME": "1"}
        log = subprocess.run(argv, env=env, capture_output=True, text=True).stderr
        return set(re.findall(r"\| +(\S+)$", log, re.M))

    bare = imports(sys.executable, "-c", "")
    for argv in (["ls"], ["inbox"], ["send", "s", "say hi", "--wait"]):
        extra = (
            imports(sys.executable, "-c", "from roost.launcher import main; main()", *argv) - bare
        )
        assert {name for name in extra if not name.startswith(("roost", "_"))} <= {"binascii", "gc"}
        assert len(extra) <= 12


def test_a_program_takes_a_task_from_worktree_to_merge(world):
    source = """
        import subprocess
        from pathlib import Path
        from roost import Roost

        subprocess.run(
            "git init -qb main && git config user.name A && git config user.email a@example.org"
            " && git commit -q --allow-empty -m first", shell=True, check=True)
        with Roost() as roost:
            session = roost.new(agent="puppet", worktree=True)
            session.ask("shell echo one > kept")
            session.ask("shell echo two > undone")
            assert [file.path for file in session.diff(turn=2).files] == ["undone"]
            copy = session.fork("copy", worktree=True)
            assert session.undo().files == ["undone"]
            session.rebase()
            assert session.merge(squash=True, message="Keep").commit
            assert "+two" in copy.diff().patch and copy.remove(force=True).saved
            assert session.rename("landed").name == "landed"
            assert [session.note(text) for text in ("ok", None, "")] == ["ok", "ok", ""]
            assert session.archive().archived and not session.unarchive().archived
            assert [hit.turn for hit in roost.search("undone")] == [2]
            print(len(session.turns()), *(path.name for path in Path().glob("[!.]*")))
    """
    assert program(world, source) == "2 kept\n"
