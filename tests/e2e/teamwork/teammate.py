"""An ACP agent for the flow `team`, which is far cheaper to start than a real one.

Usage: teammate.py DIRECTORY. For each prompt it runs the file DIRECTORY/acts in `sh`, with ROLE as
`build`, `review`, `mend` or `look`, N as the task's number, and `submit` and `judge` defined.
"""

import json
import os
import re
import subprocess
import sys
import threading

HELPERS = """
submit() { roost work report "$ATTEMPT" "Done." --evidence task$N >&2; }
judge() { roost work review "$TASK" "$REVISION" "$@" >&2; }
verdict() { echo '{"approved": '$1', "notes": "Looked."}'; }
"""
FIELDS = {
    "ATTEMPT": r'"attempt": "(\S+)"',
    "TASK": r'"task": "(\S+)"',
    "REVISION": r'"revision": (\d+)',
    "N": r'"(?:attempt|task)": "\w+-(\d+)',
}


def emit(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def prompt(id, text):
    known = {name: "".join(re.findall(field, text)[-1:]) for name, field in FIELDS.items()}
    role = "build" if known["ATTEMPT"] else "review" if known["TASK"] else "mend"
    known["ROLE"] = "look" if role == "mend" and text.startswith("Review") else role
    with open(f"{sys.argv[1]}/told", "a") as told:
        told.write(json.dumps(known | {"text": text, "cwd": os.getcwd()}) + "\n")
    script = f"STAGE={sys.argv[1]}; {HELPERS} . $STAGE/acts"
    said = subprocess.run(
        script, shell=True, env=os.environ | known, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
    ).stdout.decode()
    update = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": said}}
    emit(method="session/update", params={"sessionId": "one", "update": update})
    emit(id=id, result={"stopReason": "end_turn"})


for message in map(json.loads, sys.stdin):
    if message.get("method") == "session/prompt":  # in a thread, so that it can be stopped at once
        turn, text = message["id"], message["params"]["prompt"][0]["text"]
        threading.Thread(target=prompt, args=(turn, text), daemon=True).start()
    elif message.get("method") == "session/cancel":
        emit(id=turn, result={"stopReason": "cancelled"})
    elif "id" in message:
        result = {"protocolVersion": 1, "agentCapabilities": {"loadSession": True}}
        emit(id=message["id"], result=result | {"sessionId": "one"})
