"""What holds for every combination of evidence, and the verdict on each known mishap."""

import itertools
from typing import get_args, get_type_hints

import pytest

from roost.sessions.reconcile import Evidence, reconcile

DEAD = {"locked": False, "socket": "refuses", "keeper": "gone"}
UNBORN = DEAD | {"keeper": "unrecorded", "journal": "absent", "socket": "missing"}


def everything():
    hints = get_type_hints(Evidence)
    choices = {name: get_args(hints[name]) for name in ("journal", "socket", "keeper")}
    choices |= dict.fromkeys(("program", "asked", "launchable", "locked"), (False, True))
    choices |= {"ending": (None, "broken", "stop"), "exit": (None, 0, -9), "rivals": ((), ("g",))}
    for values in itertools.product(*choices.values()):
        yield Evidence(**dict(zip(choices, values, strict=True)))


def test_what_holds_whatever_is_seen():
    for seen in everything():
        verdict, running = reconcile(seen), seen.locked or seen.keeper in ("alive", "frozen")
        assert verdict.state == "live" or (verdict.reason and verdict.next), seen
        assert (verdict.action == "bury") == (verdict.state in ("ended", "lost")), seen
        if verdict.action == "spawn":
            assert not (running or seen.ending or seen.rivals) and seen.journal == "absent", seen
        if verdict.action == "bury" and not seen.ending:
            assert not seen.rivals and (not running or seen.exit is not None), seen
        if verdict.action == "serve":
            assert seen.locked and seen.socket == "answers" and seen.keeper != "gone", seen
        if seen.ending and seen.asked:
            assert verdict.action == "bury", seen


@pytest.mark.parametrize(
    ("seen", "action", "state", "words"),
    [
        ({}, "serve", "live", ""),
        ({"journal": "unreadable"}, "serve", "live", ""),
        (DEAD, "bury", "lost", "keeper died"),  # a stale socket, and perhaps a reused pid
        (DEAD | {"rebooted": True, "socket": "missing"}, "bury", "lost", "machine restarted"),
        (DEAD | {"journal": "unreadable"}, "bury", "lost", "journal cannot be read"),
        (DEAD | {"exit": 3}, "bury", "lost", "status 3"),
        ({"exit": 0, "terminal": True}, "bury", "ended", "status 0"),
        ({"exit": 1, "terminal": True}, "bury", "lost", "status 1"),
        ({"exit": -2, "terminal": True, "program": True}, "bury", "ended", "signal 2"),
        ({"socket": "silent", "keeper": "frozen"}, "wait", "reconnecting", "suspended"),
        ({"socket": "silent"}, "wait", "reconnecting", "does not answer"),
        ({"socket": "missing"}, "listen", "reconnecting", "socket to it is gone"),
        ({"socket": "newer"}, "wait", "incompatible", "older side"),
        ({"socket": "stranger"}, "wait", "conflict", "was recorded"),
        ({"locked": False}, "wait", "conflict", "files are gone"),
        ({"rivals": ("g",)}, "wait", "conflict", "another keeper, g,"),
        (DEAD | {"rivals": ("g",)}, "wait", "conflict", "another keeper, g,"),
        (UNBORN | {"launchable": True}, "spawn", "live", ""),
        (UNBORN, "bury", "lost", "never started"),
        (UNBORN | {"launchable": True, "journal": "written"}, "bury", "lost", "keeper died"),
        (UNBORN | {"launchable": True, "ending": "remove"}, "bury", "ended", "stopped"),
        ({"ending": "stop"}, "serve", "live", ""),
        ({"ending": "stop", "socket": "silent"}, "bury", "ended", "stopped"),
    ],
)
def test_the_verdict_on(seen, action, state, words):
    verdict = reconcile(Evidence(**seen))
    assert (verdict.action, verdict.state, words in verdict.reason) == (action, state, True)
