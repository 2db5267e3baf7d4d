"""Writing flows into a world, starting them, and waiting for what becomes of them."""

import json
import textwrap

from roost.runs import api
from tests.support.world import kill

PREAMBLE = """\
import os, sys, time
from pathlib import Path
from typing import Literal, NamedTuple
from pydantic import BaseModel, Field
from roost import *

class Team(NamedTuple):
    a: Agent
    b: Agent
    human: HumanAgent

def effect(word):
    with open("effects", "a") as file:
        file.write(word + " ")
    return word

def gate(name):
    Path({stage!r}, name).read_text()

"""


class Flows:
    """Unless a test says otherwise, the flow is `f`, its run `f-1`, and both its agents puppets."""

    def __init__(self, world):
        self.world = world
        self.directory = world.work / ".roost" / "flows"
        self.directory.mkdir(parents=True)

    def write(self, body, name="f", params=""):
        head = PREAMBLE.format(stage=str(self.world.stage))
        head = head if "BaseModel" in body else head.replace("from pydantic", "# from pydantic")
        head += f"@flow\ndef run(agents: Team, task: str, {params}):\n    a, b, human = agents\n"
        path = self.directory / f"{name}.py"
        path.write_text(head + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ") + "\n")
        return path

    def run(self, body, *flags, agent="puppet"):
        self.write(body)
        return self.world.ok("run", "f", "-a", agent, *flags)["run"]

    def start(self, body, *flags, agent="puppet"):
        return self.run(body, "--detach", *flags, agent=agent)

    def show(self, run="f-1"):
        return self.world.sdk.call(api.Show(run))

    def until(self, holds, run="f-1"):
        """The run as it is shown, once `holds` is true of that."""
        cursor = None
        while not holds(now := self.show(run)):
            page = self.world.sdk.call(api.History(run, cursor, wait=60))
            assert not page.over or holds(self.show(run)), self.show(run).run
            cursor = page.cursor
        return now

    def over(self, run="f-1"):
        return self.until(lambda now: now.run.state in ("ended", "interrupted"), run).run

    def result(self, run="f-1"):
        ended = self.over(run)
        assert ended.how == "done", ended.why
        return ended.result

    def item(self, run="f-1"):
        return self.until(lambda now: now.items, run).items[0]

    def working(self, count=1, run="f-1"):
        now = self.until(lambda now: sum(one.working for one in now.sessions) == count, run)
        return [one.name for one in now.sessions if one.working]

    def kill(self, run="f-1"):
        kill(self.show(run).run.pid)
        found = self.over(run)
        assert found.state == "interrupted"
        return found

    def resume(self, *flags, run="f-1"):
        return self.world.ok("runs", "resume", run, *flags)

    def records(self, *types, run="f-1"):
        found, cursor = [], None
        while (page := self.world.sdk.call(api.History(run, cursor))).records:
            found, cursor = found + [json.loads(bytes(one)) for one in page.records], page.cursor
        return [one for one in found if not types or one["type"] in types]

    def printed(self, run="f-1"):
        return [one["text"] for one in self.records("printed", run=run)]

    def effects(self):
        return (self.world.work / "effects").read_text().split()
