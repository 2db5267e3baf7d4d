"""The model's side of the screenplay."""

import json
import re
import time
import tomllib
from pathlib import Path

from tests.support.scripted_model import Reply, call, history

SCREENPLAY = tomllib.loads(Path(__file__).with_name("screenplay.toml").read_text())
CONTEXT, GROWTH = 21_000, 2_300  # tokens: at a conversation's start, and for each message in it


class Endless(Reply):
    def stream(self):
        yield from super().stream()
        while True:
            time.sleep(10)
            yield ""  # or the agent would give up on it


def perform(body):
    """The next step of the turn whose prompt was given last."""
    turn, taken, messages = {"say": "ok"}, 0, list(history(body))
    for role, text in messages:
        if role == "tool":
            taken += 1
        elif cued := [one for one in SCREENPLAY["turns"].values() if one["prompt"] in text]:
            turn, taken = cued[-1], 0
    steps = turn.get("steps", [])
    if taken < len(steps):
        reply = _call(body, **steps[taken])
    elif "fail" in turn:
        reply = Reply((turn["say"],), status=turn["fail"])
    else:
        words = tuple(re.findall(r"\S+\s*", turn["say"]))
        reply = Endless(words, delay=0.1) if turn.get("endless") else Reply(words)
    written = reply.arguments + "".join(reply.chunks)
    reply.tokens = CONTEXT + GROWTH * len(messages), 400 + len(written)
    return reply


def _call(body, think="", run="", patch="", tool="", **arguments):
    if patch:
        tool, arguments = "apply_patch", f"*** Begin Patch\n{patch}*** End Patch"
    elif run and "messages" in body:
        tool, arguments = "Bash", {"command": run, **arguments}
    elif run:
        tool, arguments = "exec_command", {"cmd": run}
    reply = call("tool", f"{tool} {json.dumps(arguments)}", body)
    reply.thought = think
    return reply
