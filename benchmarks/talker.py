"""An ACP agent that works as a real one does, with tool calls and Markdown in small pieces.

`work N LABEL` makes at least N events at once, and ends with the label. `stream N` writes 50 pieces
a second for N seconds.
"""

import itertools
import json
import sys
import time

ANSWER = """\
The failure is in **the parser**, which reads past the end of `{0}.py`:

```python
def parse_{0}(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line]
```

- An empty file now gives no lines.
- The tests of step {0} pass.

"""
RESULT = {"protocolVersion": 1, "sessionId": "s", "stopReason": "end_turn"}
numbers = itertools.count()


def update(kind, /, **fields):
    params = {"sessionId": "s", "update": {"sessionUpdate": kind, **fields}}
    print(json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params}), flush=True)


def say(text):
    update("agent_message_chunk", content={"type": "text", "text": text})


def pieces():
    answer = ANSWER.format(next(numbers))
    return [answer[at : at + 20] for at in range(0, len(answer), 20)]


def work(events, label):
    while events > 0:
        for _ in range(3):
            call = {"toolCallId": str(next(numbers))}
            command = f"pytest -q tests/test_{call['toolCallId']}.py"
            update(
                "tool_call", **call, kind="execute", title=command, rawInput={"command": command}
            )
            output = {"type": "content", "content": {"type": "text", "text": "....\n4 passed\n"}}
            update("tool_call_update", **call, status="completed", content=[output])
        for piece in pieces():
            say(piece)
        events -= 7  # pieces that arrive together are stored as one event
    say(label)


def stream(seconds):
    endless = itertools.chain.from_iterable(iter(pieces, None))
    say("Streaming.\n\n")
    for piece in itertools.islice(endless, 50 * seconds):
        say(piece)
        time.sleep(0.02)


for request in map(json.loads, sys.stdin):
    if request["method"] == "session/prompt":
        verb, number, *rest = request["params"]["prompt"][0]["text"].split()
        {"work": work, "stream": stream}[verb](int(number), *map(str.upper, rest))
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": RESULT}), flush=True)
