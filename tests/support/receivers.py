"""Where notifications go in tests: servers on loopback."""

import email
import email.policy
import json
import queue
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller


class Ntfy(ThreadingHTTPServer):
    """Takes messages as ntfy does. It answers those for a topic with its entry in `statuses`.

    A topic whose status is None gets no answer, and its connection is cut at `hang_up`.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Publish)
        self.statuses, self.hang_up = {}, threading.Event()
        self._messages = {}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def url(self, topic):
        return f"ntfy://127.0.0.1:{self.server_port}/{topic}?mode=private&rto=40"

    def of(self, topic):
        return self._messages.setdefault(topic, queue.Queue())

    def next(self, topic):
        message = self.of(topic).get(timeout=60)
        return message["title"], message["message"]

    def __exit__(self, *_):
        self.hang_up.set()
        self.shutdown()
        self.server_close()


class _Publish(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status = self.server.statuses.get(message["topic"], 200)
        self.server.of(message["topic"]).put(message)
        if status is None:
            self.server.hang_up.wait()
        else:
            self.send_response(status)
            self.send_header("Content-Length", "0")
            self.end_headers()

    def log_message(self, *_):
        pass


class Smtp:
    def __init__(self):
        self.mails, port = queue.Queue(), free_port()
        self.url = f"mailto://127.0.0.1:{port}?from=roost@example.com&to=ada@example.com"
        self._controller = Controller(self, "127.0.0.1", port, ready_timeout=60)

    async def handle_DATA(self, server, session, envelope):
        self.mails.put(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def __enter__(self):
        self._controller.start()
        return self

    def __exit__(self, *_):
        self._controller.stop()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
