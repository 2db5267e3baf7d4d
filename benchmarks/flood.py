"""An ACP agent that answers any prompt with as many tiny pieces as its argument says."""

import json
import sys

UPDATE = {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": "x "}}
PIECE = {
    "jsonrpc": "2.0",
    "method": "session/update",
    "params": {"sessionId": "s", "update": UPDATE},
}
RESULT = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}

for request in map(json.loads, sys.stdin):
    if request["method"] == "session/prompt":
        sys.stdout.write(f"{json.dumps(PIECE)}\n" * int(sys.argv[1]))
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": RESULT}), flush=True)
