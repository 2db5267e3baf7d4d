"""`python -m benchmarks.scene [PART…]` prints how to enter the scene. It ends with its stdin."""

import shlex
import signal
import sys

from benchmarks.scene import PARTS, play
from benchmarks.stage import Stage

if unknown := set(sys.argv[1:]) - set(PARTS):
    sys.exit(f"There is no {', '.join(unknown)}. The parts are: {', '.join(PARTS)}")
signal.signal(signal.SIGTERM, lambda *_: sys.exit())
with Stage(None, "home/.roost") as stage:
    play(stage, sys.argv[1:] or PARTS)
    settings = (f"{name}={value}" for name, value in stage.env.items())
    print(shlex.join(["env", "-i", "-C", str(stage.rig.work), *settings]), flush=True)
    sys.stdin.read()
