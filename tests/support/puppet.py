"""An ACP agent that does exactly what a test tells it to, including what no agent should.

Usage: puppet.py DIRECTORY [--slow-reader] [--slow-leaver] [--forgetful] [--fail]. Every line that
it reads is appended to DIRECTORY/received. A prompt is a script with one `verb argument` to a line;
other lines do nothing.
"""

import json
import os
import sys
import time

directory = sys.argv[1]


class Cancelled(Exception):
    pass


def emit(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, **fields):
    params = {"sessionId": "puppet", "update": {"sessionUpdate": kind, **fields}}
    emit(method="session/update", params=params)


def receive():
    if not (line := sys.stdin.buffer.readline()):
        if "--slow-leaver" in sys.argv:
            gate("leaving")
            gate("left")
        sys.exit()
    with open(f"{directory}/received", "ab") as received:
        received.write(line)
    return json.loads(line)


def response(id):
    while (message := receive()).get("id") != id:
        if message.get("method") == "session/cancel":
            raise Cancelled
    return message


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def count(argument):
    """`count LABEL N`: N pieces, far enough apart for kills to fall between them."""
    label, pieces = argument.split()
    for number in range(int(pieces)):
        say(f"{label}.{number} ")
        time.sleep(0.005)


def ask(command):
    call = {"toolCallId": command, "kind": "execute", "title": command}
    call["rawInput"] = {"command": command}
    options = [
        {"optionId": kind, "kind": kind, "name": kind} for kind in ("allow_once", "reject_once")
    ]
    params = {"sessionId": "puppet", "toolCall": call, "options": options}
    emit(id=command, method="session/request_permission", params=params)
    say(f"[{response(command)['result']['outcome'].get('optionId')}]")


def form(schema):
    params = {"sessionId": "puppet", "mode": "form", "message": "Fill this in"}
    emit(
        id="form",
        method="elicitation/create",
        params=params | {"requestedSchema": json.loads(schema)},
    )
    say(json.dumps(response("form")["result"]))


def password(_):
    """Ask for a secret, and say only how long it is."""
    schema = {"properties": {"token": {"type": "string", "format": "password"}}}
    params = {"sessionId": "puppet", "mode": "form", "message": "Token?", "requestedSchema": schema}
    emit(id="form", method="elicitation/create", params=params)
    say(str(len(response("form")["result"]["content"]["token"])))


def request(method):
    emit(id="odd", method=method, params={})
    say(f"[{response('odd')['error']['code']}]")


def gate(name):
    """Wait until the test opens the gate."""
    with open(f"{directory}/{name}") as pipe:
        pipe.read()


def shell(command):
    import subprocess

    done = subprocess.run(
        command, shell=True, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    say(done.stdout)


def stubborn(_):
    import signal

    signal.signal(signal.SIGTERM, lambda *_: say("still here "))
    say("stubborn ")
    while True:
        signal.pause()


def die(status):
    print("something went badly wrong", file=sys.stderr, flush=True)
    os._exit(int(status))


VERBS = {
    "say": say,
    "count": count,
    "ask": ask,
    "form": form,
    "password": password,
    "request": request,
    "gate": gate,
    "shell": shell,
    "stubborn": stubborn,
    "die": die,
    "hold": lambda _: response("never"),
    "big": lambda size: say("x" * int(size)),
    "raw": lambda line: print(line, flush=True),
}


def prompt(params):
    try:
        for line in params["prompt"][0]["text"].split("\n"):
            verb, _, argument = line.partition(" ")
            VERBS.get(verb, str)(argument)
    except Cancelled:
        return {"stopReason": "cancelled"}
    return {"stopReason": "end_turn"}


CAPABILITIES = {"loadSession": True, "sessionCapabilities": {"fork": {}}}
if "--forgetful" in sys.argv:
    CAPABILITIES = {}
METHODS = {
    "initialize": lambda _: {"protocolVersion": 1, "agentCapabilities": CAPABILITIES},
    "session/new": lambda _: {"sessionId": "puppet"},
    "session/fork": lambda _: {"sessionId": "puppet"},
    "session/load": lambda _: {},
    "session/prompt": prompt,
}

if "--fail" in sys.argv:
    die(3)
while True:
    message = receive()
    if message.get("method") in METHODS:
        emit(id=message["id"], result=METHODS[message["method"]](message["params"]))
        if "--slow-reader" in sys.argv and message["method"] == "session/new":
            gate("reading")
