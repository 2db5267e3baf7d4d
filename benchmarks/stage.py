"""A scratch HOME with Roost and its peer in it, and ways to time things there."""

import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from roost import Roost
from roost.core.paths import Home
from tests.support.rig import Rig

ROOST = str(Path(sys.executable).with_name("roost"))


class Stage:
    def __init__(self, hmz_python, home="roost"):
        self.hmz_python = hmz_python
        self.root = Path(tempfile.mkdtemp(prefix="bench-")).resolve()
        self.rig = Rig(self.root)
        self.home = self.root / home
        self.env = self.rig.env | {"ROOST_HOME": str(self.home), "HUMANIZE_SENTRY": "off"}
        self.sdk = Roost(self.home)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.kill_all()
        self.rig.close()
        shutil.rmtree(Home(str(self.home)).runtime, ignore_errors=True)
        shutil.rmtree(self.root)

    def run(self, *argv, **how):
        how |= {"env": self.env, "cwd": self.rig.work, "stdin": subprocess.DEVNULL}
        return subprocess.run(argv, stdout=subprocess.PIPE, check=True, **how).stdout

    def roost(self, *argv):
        return self.run(ROOST, *argv)

    def hmz(self, source):
        return self.run(self.hmz_python, "-c", f"from hmz.sdk import Daemons\n{source}")

    def kill_all(self):
        """End every process started from this stage, which its scratch HOME marks."""
        self.sdk.close()
        while ours := [process for process in psutil.process_iter() if self.owns(process)]:
            for process in ours:
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def owns(self, process):
        with contextlib.suppress(psutil.Error):
            marks = process.environ()
            return process.pid != os.getpid() and (
                marks.get("HOME") == self.env["HOME"] or marks.get("ROOST_HOME") == str(self.home)
            )
        return False


def medians(rounds, *works, between=lambda: None):
    """The median milliseconds of each piece of work. They take turns, so noise hits all alike."""
    times = [[] for _ in works]
    for _ in range(rounds + 1):
        for work, taken in zip(works, times, strict=True):
            between()
            began = time.perf_counter()
            work()
            taken.append((time.perf_counter() - began) * 1000)
    return [statistics.median(taken[1:]) for taken in times]


def ms(value):
    return f"{value:.2f} ms" if value < 2 else f"{value:.1f} ms"
