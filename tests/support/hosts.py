"""The hosts of a world's workspace, and flows to run on them."""

import base64
import textwrap

from tests.support.frontend import Frontend, control

FLOW = """\
import os
from typing import NamedTuple
from roost import *

class Team(NamedTuple):
{roles}

@flow
def run(agents: Team, task: str):
{body}
"""


class Hosts:
    """What is started here gets the world's environment, and never the test's own."""

    def __init__(self, world):
        self.world = world
        self.socket = world.ok("daemon", "start")["socket"]
        self.workspace = str(world.work)
        self.origin = origin(self.workspace, world.env)
        self._frontends = []

    def connect(self):
        self._frontends.append(frontend := Frontend(self.socket))
        return frontend

    def attach(self, name="ada", **hello):
        frontend = self.connect()
        frontend.client = frontend.ok("hello", **self.place(name=name, **hello))["client"]
        return frontend

    def place(self, **fields):
        return {"workspace": self.workspace} | fields

    def control(self, do, **fields):
        return control(self.socket, do=do, **self.place(**fields))

    def held(self):
        return [host["slot"] for host in control(self.socket, do="list")["held"]]

    def flow(self, name, body, agents=(), people=()):
        roles = [f"{role}: Agent" for role in agents] + [f"{role}: HumanAgent" for role in people]
        parts = {"roles": "\n".join(roles) or "pass", "body": textwrap.dedent(body).strip()}
        (directory := self.world.work / ".roost/flows").mkdir(parents=True, exist_ok=True)
        indented = {part: textwrap.indent(text, "    ") for part, text in parts.items()}
        (directory / f"{name}.py").write_text(FLOW.format(**indented))
        return name

    def start(self, frontend, flow, task="", **fields):
        return frontend.ok("start", flow=flow, task=task, origin=self.origin, **fields)["run"]

    def chat(self, frontend, task, agent="demo", **fields):
        return self.start(frontend, "chat", task, agents={"assistant": agent}, **fields)

    def echo(self, frontend, people=("human",)):
        """Start a flow that asks each person in turn, and prints the answers, until one is away."""
        body = """
            while True:
                for person in agents:
                    if not (said := person("Next?")):
                        return
                    print(said)
            """
        return self.start(frontend, self.flow("echo", body, people=people))

    def close(self):
        for frontend in self._frontends:
            frontend.close()


def origin(cwd, environment):
    block = "\0".join(f"{name}={value}" for name, value in environment.items())
    return {"cwd": _base64(cwd), "environment": _base64(block)}


def _base64(text):
    return base64.b64encode(text.encode()).decode()
