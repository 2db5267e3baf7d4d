"""Frames: a kind byte, a big-endian 32-bit length, and that many bytes.

The thin client and the keeper use this too, so it imports nothing.
"""

PROTOCOL = 2

MESSAGE = b"M"  # a JSON request or reply
CONTROL = b"C"  # a JSON question about the daemon, alone on its connection
GONE = b"X"  # text: why the reader is let go
PART = b"P"  # the front of a message too long for one frame; the next frames bring the rest

HEADER = 5
MAX_PAYLOAD = 1 << 22  # the most that a reader accepts
MAX_SENT = MAX_PAYLOAD - 1 - HEADER  # the most that a writer puts in a frame

STOPPED = "the daemon was stopped"  # the one GONE after which a client may try again


def frame(kind: bytes, payload: bytes) -> bytes:
    return kind + len(payload).to_bytes(4) + payload


def in_parts(kind: bytes, payload: bytes) -> bytes:
    """A payload of any length, as frames that each keep within the limit."""
    starts = range(0, len(payload) or 1, MAX_SENT)
    return b"".join(
        frame(kind if start == starts[-1] else PART, payload[start : start + MAX_SENT])
        for start in starts
    )


class Frames:
    """Cuts a stream into frames. With `join_parts`, a payload sent `in_parts` comes out whole."""

    def __init__(self, join_parts: bool = False) -> None:
        self._buffer = bytearray()
        self._join_parts = join_parts
        self._parts: list[bytes] = []

    def feed(self, data: bytes) -> list[tuple[bytes, bytes]]:
        """The frames that `data` completes. Raises ValueError at a length over the limit."""
        buffer = self._buffer
        buffer += data
        frames = []
        while len(buffer) >= HEADER:
            length = int.from_bytes(buffer[1:HEADER])
            if length > MAX_PAYLOAD:
                raise ValueError(f"a frame of {length} bytes is over the limit of {MAX_PAYLOAD}")
            if len(buffer) < HEADER + length:
                break
            kind = bytes(buffer[:1])
            self._parts.append(bytes(buffer[HEADER : HEADER + length]))
            del buffer[: HEADER + length]
            if not (kind == PART and self._join_parts):
                frames.append((kind, b"".join(self._parts)))
                self._parts.clear()
        return frames
