"""A frontend on a bare socket. It imports nothing of Roost, and checks all that it is sent."""

import itertools
import json
import socket

LARGEST_FRAME = (1 << 22) - 1
STARTED = """flow ref task by client roles names outworlders agents envs params budget
    profile_flow profile_environment resume began at"""
RECORDS = {
    "started": STARTED,
    "opened": "role key agent cli model counts forks person kept env harness mono wall",
    "event": "key session agent cli model ident kind text whose tokens spent at mono",
    "asked": "question role text options mode key",
    "answered": "question role by client text",
    "withdrawn": "question why",
    "said": "text key by client",
    "refused": "agent text because",
    "unheld": "agent texts",
    "dropped": "given queued because",
    "printed": "text",
    "notice": "text",
    "stopping": "by client",
    "ended": "how why mono",
}
SNAPSHOTS = {
    "clients": "clients",
    "claims": "claims",
    "away": "all of",
    "run": "state run stopping epic slot",
    "sessions": "run open working",
    "calls": "calls",
    "waiting": "queued given",
    "pending": "pending",
    "usage": "run usage budget",
    "board": "items",
}
OTHERS = {
    "welcome": "client name kind workspace slot pid protocol",
    "live": "seq elided",
    "gone": "why",
    "reply": "to ok",
}
FIELDS = {type: set(names.split()) for type, names in (RECORDS | SNAPSHOTS | OTHERS).items()}


class Socket:
    def __init__(self, path):
        self.link = socket.socket(socket.AF_UNIX)
        self.link.settimeout(60)
        self.link.connect(path)
        self.file = self.link.makefile("rb")

    def write(self, kind, payload):
        data = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        self.link.sendall(kind + len(data).to_bytes(4, "big") + data)
        return self

    def frame(self):
        """Its kind and payload, or None at the end."""
        try:
            header = self.file.read(5)
        except ConnectionResetError:
            return None
        length = int.from_bytes(header[1:], "big")
        payload = self.file.read(length)
        return (header[:1], payload) if len(header + payload) == 5 + length else None

    def close(self):
        self.file.close()
        self.link.close()


class Frontend(Socket):
    """`seen` has every message so far, `records` the history, and `now` the latest snapshots."""

    def __init__(self, path):
        super().__init__(path)
        self.seen, self.records, self.now, self.replies = [], [], {}, {}
        self._ids = itertools.count(1)
        self._taken = set()

    def read(self):
        if not (frame := self.frame()):
            return None
        assert (frame[0], len(frame[1]) + 5 <= LARGEST_FRAME) == (b"M", True)
        message = json.loads(frame[1])
        type = message["type"]
        assert message.keys() >= FIELDS[type], message
        assert type == "reply" or "gone" not in self.now, "only replies follow `gone`"
        if type in RECORDS:
            assert ("run" in message) == (type != "printed")
            assert not self.records or message["seq"] > self.records[-1]["seq"]
            self.records.append(message)
        elif type == "reply":
            self.replies[message["to"]] = message
        else:
            assert ("seq" in message) == (type == "live")
            self.now[type] = message
        self.seen.append(message)
        return message

    def until(self, holds):
        while not (found := holds()):
            assert self.read(), f"the socket closed after {str(self.seen[-5:])[:2000]}"
        return found

    def drain(self):
        """Read to the end, and return why it was let go."""
        while self.read():
            pass
        return self.now.get("gone", {}).get("why")

    def send(self, do, **fields):
        self.write(b"M", {"do": do, "id": (id := f"r{next(self._ids)}"), **fields})
        return id

    def reply(self, id):
        return self.until(lambda: self.replies.get(id))

    def ok(self, do, **fields):
        reply = self.reply(self.send(do, **fields))
        assert reply["ok"], reply
        return {name: reply[name] for name in reply.keys() - {"type", "to", "ok"}}

    def why(self, do, **fields):
        reply = self.reply(self.send(do, **fields))
        assert (reply["ok"], set(reply)) == (False, {"type", "to", "ok", "why"}), reply
        return reply["why"]

    def next(self, type, **fields):
        """The oldest such record that this has not returned before."""
        for index in itertools.count():
            self.until(lambda index=index: len(self.records) > index)
            record = self.records[index]
            if has(record, type=type, **fields) and index not in self._taken:
                self._taken.add(index)
                return record

    def shows(self, type, **fields):
        """The latest snapshot, once it is like this."""
        self.until(lambda: has(self.now[type], **fields))
        return self.now[type]

    def all(self, type, *names):
        """Those fields of each such record so far."""
        found = [[one[name] for name in names] for one in self.records if one["type"] == type]
        return [tuple(values) if len(names) > 1 else values[0] for values in found]


def has(message, **fields):
    return all(message.get(name) == value for name, value in fields.items())


def control(path, **request):
    link = Socket(path).write(b"C", request)
    (kind, answer), end = link.frame(), link.frame()
    link.close()
    assert (kind, end) == (b"C", None)
    return json.loads(answer)
