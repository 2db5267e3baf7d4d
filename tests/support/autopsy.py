"""What a world's sessions looked like when its test failed, for the test's report.

A test that waits in vain ends in a timeout, which says nothing of what happened instead.
"""

import json
import subprocess

SESSIONS = 3
EVENTS = 10
PATIENCE = 10  # seconds for each question: the test may have left the daemon frozen


def describe(world):
    lines = []
    for session in _ask(world, "ls", "--all").get("sessions", [])[:SESSIONS]:
        name = session["name"]
        lines.append(f"{name}: {session['state']} {session['reason']} {session['runtime']}")
        events = _ask(world, "session", "events", name).get("events", [])
        lines += [f"  {event}"[:240] for event in events[-EVENTS:]]
        screen = _ask(world, "session", "screen", name).get("lines", [])
        lines += [f"  | {line}" for line in screen if line.strip()]
    return "\n".join(lines)


def _ask(world, *argv):
    with world.start(*argv, "--json") as process:
        try:
            return json.loads(process.communicate(timeout=PATIENCE)[0])["data"]
        except (subprocess.TimeoutExpired, ValueError, KeyError):
            process.kill()
            return {}
