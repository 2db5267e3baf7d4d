"""A flow's process. The daemon starts it as `python -m roost.flows.runner BRIEF_FILE`."""

import gc
import os
import sys
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import msgspec

from roost.flows.calling import load
from roost.flows.execution import execute
from roost.flows.printing import Printing
from roost.runs.protocol import Brief, Said, Told

FLOW = "ROOST_FLOW"


class Pipes:
    """The keeper's pipes, moved out of the reach of the flow's code and its children.

    When they close the run is over, or its keeper is dead. Nothing could be recorded any more.
    """

    def __init__(self) -> None:
        self._input = os.fdopen(os.dup(0), "rb")
        self._output = os.fdopen(os.dup(1), "wb")
        self._decode = msgspec.json.Decoder(Told).decode
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)

    def send(self, said: Said) -> None:
        try:
            self._output.write(msgspec.json.encode(said) + b"\n")
            self._output.flush()
        except BrokenPipeError:
            os._exit(1)

    def receive(self) -> Told:
        if not (line := self._input.readline()).endswith(b"\n"):
            os._exit(1)
        told: Told = self._decode(line)
        return told


def main() -> None:
    gc.freeze()  # what was imported is never garbage
    brief = msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=Brief)
    sys.argv[:], os.environ[FLOW] = [brief.path], brief.path
    printing = Printing(brief, Pipes())
    printing.capture()
    with ExitStack() as profile, suppress(BaseException):  # which the daemon has been told of
        if brief.profile:
            from roost.flows.profiling import profiled

            profile.enter_context(profiled(brief))
        execute(printing.scheduler, partial(load, brief.path))


if __name__ == "__main__":
    main()
elif __name__ == "__mp_main__":  # a worker that multiprocessing has spawned for the flow
    load(os.environ[FLOW])
