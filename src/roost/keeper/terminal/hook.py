"""Run as `python -IS hook.py SOCKET TRACE SESSION [wait]`: hands a hook's stdin to the keeper.

A copy goes into each keeper's directory, so it imports nothing of Roost's, which may be upgraded
or removed meanwhile. It always exits 0; what went wrong is noted in TRACE, without the input.
"""

import _socket
import os
import sys
import time

PATIENCE = 1.0  # seconds for the keeper to take it; the agent is waiting
MAX_INPUT = 16 << 20
PART = 1 << 20
TRACE_BYTES = 1 << 20


def frame(kind: bytes, payload: bytes) -> bytes:
    return kind + len(payload).to_bytes(4) + payload


def receive(link: _socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (piece := link.recv(size - len(data))):
            raise ValueError("the keeper hung up")
        data += piece
    return data


def reply(link: _socket.socket) -> bytes:
    header = receive(link, 5)
    payload = receive(link, int.from_bytes(header[1:]))
    if header[:1] == b"X":
        raise ValueError(payload.decode())
    return payload + reply(link) if header[:1] == b"P" else payload


def report(path: str, waits: bool) -> None:
    hello = b'{"role": "hook", "at": %d, "waits": %d}' % (time.monotonic_ns(), waits)
    if len(data := sys.stdin.buffer.read()) > MAX_INPUT:
        raise ValueError(f"its input is over {MAX_INPUT >> 20} MiB")
    parts = (frame(b"P", data[start : start + PART]) for start in range(0, len(data), PART))
    link = _socket.socket(_socket.AF_UNIX)
    link.settimeout(PATIENCE)
    link.connect(path)
    link.sendall(b"".join([frame(b"M", hello), *parts, frame(b"M", b"")]))
    reply(link)
    if waits:
        link.settimeout(None)
        sys.stdout.buffer.write(reply(link))
        sys.stdout.buffer.flush()


def trace(path: str, session: str, why: str) -> None:
    import json

    at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    entry = {"time": at, "level": "warning", "session": session, "message": f"a hook failed: {why}"}
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "a") as file:
        file.write(json.dumps(entry) + "\n")
        if file.tell() > TRACE_BYTES:
            os.replace(path, f"{path}.1")


if __name__ == "__main__":
    try:
        socket, trace_path, session_id, *how = sys.argv[1:]
        try:
            report(socket, how == ["wait"])
        except (OSError, ValueError) as error:
            trace(trace_path, session_id, getattr(error, "strerror", None) or str(error))
    finally:
        os._exit(0)
