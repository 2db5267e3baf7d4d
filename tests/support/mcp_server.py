"""A tiny MCP server on stdio. `echo` returns its `text`; `form` returns what a person filled in."""

import json
import sys

METHOD_NOT_FOUND = -32601
TOOLS = [
    {
        "name": "echo",
        "description": "Return the text.",
        "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}},
    },
    {
        "name": "form",
        "description": "Ask for a name and an age.",
        "inputSchema": {"type": "object", "properties": {}},
    },
]
FORM = {
    "message": "Who are you?",
    "requestedSchema": {
        "type": "object",
        "properties": {"name": {"type": "string"}, "age": {"type": "integer", "minimum": 0}},
        "required": ["name"],
    },
}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def send_text(call, text):
    send(id=call, result={"content": [{"type": "text", "text": text}]})


def main():
    waiting = {}  # the id of a form, to the id of the call that opened it
    for line in sys.stdin:
        message = json.loads(line)
        id, method, params = message.get("id"), message.get("method"), message.get("params") or {}
        if id is None:
            continue
        if method is None:
            send_text(waiting.pop(id), json.dumps(message.get("result", message.get("error"))))
        elif method == "initialize":
            about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "tiny", "version": "1"}}
            send(id=id, result={"protocolVersion": params["protocolVersion"], **about})
        elif method == "ping":
            send(id=id, result={})
        elif method == "tools/list":
            send(id=id, result={"tools": TOOLS})
        elif method == "tools/call" and params["name"] == "echo":
            send_text(id, (params.get("arguments") or {}).get("text", ""))
        elif method == "tools/call" and params["name"] == "form":
            waiting[f"form-{id}"] = id
            send(id=f"form-{id}", method="elicitation/create", params=FORM)
        else:
            send(id=id, error={"code": METHOD_NOT_FOUND, "message": f"Method not found: {method}"})


if __name__ == "__main__":
    main()
