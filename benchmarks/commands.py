"""What one command or request costs, beside hmz and beside Python doing nothing."""

import subprocess
import sys

from benchmarks.stage import medians, ms

SESSIONS = 10
REQUESTS = 3000
HOLD = "link = Daemons().host().link(replay=False); print(flush=True); input()"
TIMED = f"""
import statistics, time
times = []
for _ in range({REQUESTS}):
    began = time.perf_counter()
    request()
    times.append(time.perf_counter() - began)
print(statistics.median(times) * 1000)
"""


def hold_hmz(stage):
    """hmz closes a host that has no frontend, so this one stays attached."""
    argv = [stage.hmz_python, "-c", f"from hmz.sdk import Daemons; {HOLD}"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    holder = subprocess.Popen(argv, env=stage.env, cwd=stage.rig.work, **pipes)
    holder.stdout.readline()
    return holder


def one_shot(stage):
    for number in range(SESSIONS):
        stage.roost("new", "-a", "demo", "--name", f"s{number}", "say: hello", "--wait")
    stage.roost("send", "s1", "run: true")
    holder = hold_hmz(stage)
    commands = {"ls": ["ls"], "send": ["send", "s0", "say: hello"], "inbox": ["inbox"]}
    bare, hmz, *ours = medians(
        60,
        lambda: stage.run(sys.executable, "-c", ""),
        lambda: stage.hmz("Daemons().here().status()"),
        *(lambda argv=argv: stage.roost(*argv) for argv in commands.values()),
    )
    holder.communicate(b"\n")
    for name, took in zip(commands, ours, strict=True):
        yield (
            f"`roost {name}`, whole process",
            f"hmz status {ms(hmz)}; bare Python {ms(bare)}",
            ms(took),
            f"{hmz / took:.1f}× hmz; {took / bare:.2f}× bare",
            "3× hmz; within 1.5× bare",
            hmz / took >= 3 and took / bare <= 1.5,
        )


def cold_start(stage):
    hmz, ours = medians(
        20,
        lambda: stage.hmz("Daemons().host().status()"),
        lambda: stage.roost("ls"),
        between=stage.kill_all,
    )
    yield "Cold start to first answer", f"hmz {ms(hmz)}", ms(ours), *no_slower(hmz, ours)


def round_trip(stage):
    stage.roost("new", "-a", "demo")
    holder = hold_hmz(stage)
    link = "link = Daemons().host().link(replay=False)"
    roost = "from roost import Roost; from roost.core.api import Describe; roost = Roost()"
    runs = [
        (
            float(stage.hmz(f"{link}\nrequest = lambda: link.asked({{'do': 'status'}}){TIMED}")),
            float(
                stage.run(
                    sys.executable,
                    "-c",
                    f"{roost}\nrequest = lambda: roost.call(Describe()){TIMED}",
                )
            ),
        )
        for _ in range(3)
    ]
    holder.communicate(b"\n")
    hmz, ours = (sorted(times)[1] for times in zip(*runs, strict=True))
    yield "Status round trip through the SDK", f"hmz {ms(hmz)}", ms(ours), *no_slower(hmz, ours)


def no_slower(peer, ours):
    return f"{peer / ours:.2f}× hmz", "no slower", ours <= peer
