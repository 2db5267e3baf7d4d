"""A real `systemd --user` for one test, and a login beside it.

It lives in a cgroup made for it, and in namespaces where that cgroup is the root and /run is empty.
So it sees nothing of the machine's own systemd. Inside, the cgroups are laid out as logind does.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from tests.support.world import relax

MANAGER = "/lib/systemd/systemd"
USER = "user.slice/user-0.slice"
RUNTIME = "/run/user/0"
BOOT = f"""
set -e
mount -t cgroup2 none /sys/fs/cgroup
mount -t tmpfs none /run
mkdir -p /run/systemd/system {RUNTIME} /sys/fs/cgroup/{USER}/user@0.service
echo $$ >/sys/fs/cgroup/{USER}/user@0.service/cgroup.procs
echo ready
exec {MANAGER} --user >/dev/null
"""


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def logind(rig, **settings):
    """A `loginctl` that reports these. The real logind needs systemd as pid 1."""
    lines = (shlex.quote(f"{name}={value}") for name, value in settings.items())
    script(rig.bin / "loginctl", f"printf '%s\\n' {' '.join(lines)}")


def _new_cgroup():
    if not (os.environ.get("ROOST_TEST_NAMESPACE") and os.path.exists(MANAGER)):
        pytest.skip("this takes systemd, and the namespaces that scripts/test makes where it can")
    try:
        mount = next(one for one in psutil.disk_partitions(all=True) if one.fstype == "cgroup2")
        own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
        cgroup = Path(tempfile.mkdtemp(prefix="roost-test-", dir=mount.mountpoint + own))
    except (StopIteration, OSError) as error:
        pytest.skip(f"cannot make a cgroup: {error!r}")
    if not (cgroup / "cgroup.kill").exists():
        cgroup.rmdir()
        pytest.skip("emptying a cgroup takes Linux 5.14")
    return cgroup


class Systemd:
    def __init__(self, rig):
        self.rig, self.cgroup, self.manager = rig, _new_cgroup(), None
        self.login = self.cgroup / USER / "session-1.scope"
        self.env = rig.env | {"XDG_RUNTIME_DIR": RUNTIME}
        self.units = rig.root / "units"  # in place of the machine's, which start its own services
        self.units.mkdir()
        for target in ("default", "basic"):
            (self.units / f"{target}.target").write_text("[Unit]\n")

    def boot(self):
        path = f"{self.rig.home}/.config/systemd/user:{RUNTIME}/systemd/transient:{self.units}"
        env = self.env | {"SYSTEMD_UNIT_PATH": path, "SYSTEMD_LOG_TARGET": "console"}
        env |= dict.fromkeys(
            ("SYSTEMD_GENERATOR_PATH", "SYSTEMD_ENVIRONMENT_GENERATOR_PATH"), "/run/none"
        )
        env |= {"ROOST_HOME": "/run/not-this-one", "MANAGERS_SECRET": "1"}
        enter = 'echo $$ >"$0/cgroup.procs" && exec unshare --mount --cgroup sh -c "$1"'
        argv = ["sh", "-c", enter, self.cgroup, BOOT]
        self.manager = subprocess.Popen(argv, env=env, stdout=subprocess.PIPE)
        with self.manager.stdout as said:
            if not said.read():
                pytest.skip("cannot make namespaces for systemd")
        self.login.mkdir(exist_ok=True)
        self.log_in("systemctl", shutil.which("systemctl"), "--user")
        while self.run("is-system-running").stdout != "running\n":
            assert self.manager.poll() is None

    def log_in(self, name, *argv):
        """A program that runs `argv` in the login's scope."""
        inside = f"nsenter --target {self.manager.pid} --mount --cgroup --wd=."
        text = f'echo $$ >{self.login}/cgroup.procs && exec {inside} {shlex.join(argv)} "$@"'
        script(path := self.rig.root / f"in-login-{name}", text)
        return str(path)

    def run(self, *argv):
        argv = [self.rig.root / "in-login-systemctl", *argv]
        return subprocess.run(argv, env=self.env, capture_output=True, text=True)

    def ctl(self, *argv):
        done = self.run(*argv)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def show(self, unit, name):
        return self.ctl("show", "--value", "--property", name, unit)

    def ended(self, unit):
        """`dead` or `failed`, once it is either."""
        while (state := self.show(unit, "SubState")) not in ("dead", "failed"):
            pass
        return state

    def log_out(self):
        """What logind does under KillUserProcesses=yes."""
        _empty(self.login)

    def power_off(self):
        for directory, _, _ in os.walk(self.cgroup):
            _empty(Path(directory))
        if self.manager:
            self.manager.wait()
        for directory, _, _ in list(os.walk(self.cgroup, topdown=False))[:-1]:
            _remove(directory)

    def close(self):
        self.power_off()
        _remove(self.cgroup)


def unit_of(pid):
    return Path(f"/proc/{pid}/cgroup").read_text().strip().rpartition("/")[2]


def _empty(cgroup):
    with contextlib.suppress(FileNotFoundError):
        (cgroup / "cgroup.kill").write_text("1")
        while "populated 1" in (cgroup / "cgroup.events").read_text():
            relax()


def _remove(cgroup):
    with contextlib.suppress(FileNotFoundError):
        os.rmdir(cgroup)
