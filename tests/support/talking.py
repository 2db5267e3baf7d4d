"""Lines of a puppet's script that make it write, think, plan and call tools."""

import json


def update(kind, /, **fields):
    params = {"sessionId": "puppet", "update": {"sessionUpdate": kind, **fields}}
    return "raw " + json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params})


def write(text, kind="agent_message_chunk"):
    return update(kind, content={"type": "text", "text": text})


def call(id, command, output):
    content = [{"type": "content", "content": {"type": "text", "text": output}}]
    given = {"toolCallId": id, "title": command, "rawInput": {"command": command}}
    return update("tool_call", **given, kind="execute", status="completed", content=content)


def everything(words):
    """These words in each field that a conversation shows."""
    plan = update("plan", entries=[{"content": f"step {words}", "status": "pending"}])
    thought = write(f"thought {words}", "agent_thought_chunk")
    prose = write(f"**prose** {words}\n\n```python\ncode = 1  # {words}\n```\n")
    return "\n".join([plan, thought, call("c", f"command {words}", f"output {words}"), prose])


def numbered(count):
    """That many paragraphs, with a tool call before each."""
    parts = ((call(f"c{n}", "true", ""), write(f"Paragraph {n}.\n")) for n in range(count))
    return "\n".join(line for pair in parts for line in pair)
