"""A flow's own process, with this test for the daemon."""

import subprocess
import sys

import msgspec
import pytest

from roost.runs import protocol
from roost.runs.protocol import MAX_PRINTED, Brief, Outcome, Recorded

FLOW = """
import logging, os, subprocess, sys
from roost import flow, step

def noisy():
    print("a step's")
    subprocess.run(["echo", '{"type": "end", "how": "done"}'])
    os.write(2, b"raw \\xff\\n")

@flow
def run(agents, task):
    print("own \\udcff")
    logging.warning("logged")
    step(noisy)
    print("x" * 300_000)
    print("unfinished", end="")
    return sys.stdin.read()
"""


@pytest.fixture
def execute(tmp_path):
    (path := tmp_path / "queue.py").write_text(FLOW)

    def execute(*told, **brief):
        """Its exit status and all that it said."""
        brief = Brief(run="r", path=str(path), places=[], task="", params={}, **brief)
        (file := tmp_path / "brief.json").write_bytes(msgspec.json.encode(brief))
        argv = [sys.executable, "-P", "-m", "roost.flows.runner", file]
        lines = msgspec.json.Encoder().encode_lines([protocol.Go(), *told])
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        with subprocess.Popen(argv, cwd=tmp_path, **pipes) as process:
            process.stdin.write(lines)
            said = []
            for line in open(process.stdout.fileno(), "rb", closefd=False):  # noqa: SIM115
                said.append(one := msgspec.json.decode(line, type=protocol.Said))
                if isinstance(one, protocol.Worked):
                    finished = protocol.Finished(one.key, one.outcome)
                    process.stdin.write(msgspec.json.encode(finished) + b"\n")
                elif isinstance(one, protocol.Begin) and not told:
                    process.stdin.close()
        return process.returncode, said

    return execute


def printed(said):
    return [line for one in said if isinstance(one, protocol.Print) for line in one.lines]


def test_all_that_it_and_its_children_write_is_printed_and_a_replay_adds_only_the_rest(execute):
    _, said = execute(protocol.Proceed("1"))
    rest = ["x" * MAX_PRINTED + f"… ({300_000 - MAX_PRINTED} more characters)", "unfinished"]
    assert printed(said) == [
        *("own \\udcff", "WARNING:root:logged"),
        *("a step's", '{"type": "end", "how": "done"}', "raw \ufffd"),
        *rest,
    ]
    assert said[-1] == protocol.End("done", result="")
    (begin,) = (one for one in said if isinstance(one, protocol.Begin))
    record = [Recorded(begin.key, begin.digest, begin.about, Outcome())]
    assert printed(execute(record=record, printed=(0, 2))[1]) == rest


def test_it_exits_when_nothing_can_be_recorded_any_more(execute):
    status, said = execute()
    assert (status, type(said[-1])) == (1, protocol.Begin)
