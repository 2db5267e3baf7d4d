"""MCP on stdio. Each request that needs the daemon has a thread, and a connection of its own."""

import _thread
import os
import sys
import time

from roost import __version__
from roost.core import barejson, origin, wire
from roost.tools.errands import PAUSE, Errand, Unanswered

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from roost.tools.errands import Json

# Oldest first. A client of a later one asks for `server/discover`, is refused, and falls back.
VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS = -32700, -32600, -32601, -32602
LISTING = 8.0  # seconds for the daemon to list the tools; agents give a server ten to start
# Seconds before watching again. A new daemon has more urgent callers, and a stopped one has none.
FIRST_REST, LONGEST_REST = 2.0, 60.0
MAX_CALL = wire.MAX_SENT - 32  # bytes, which leaves an errand room for `elapsed`
NOT_SENT = "{}, so nothing was done.\nAsk the person you work for to run `roost daemon start`."
UNSETTLED = (
    "{}, and this call may or may not have been carried out.\nAsk the person you work for to run "
    "`roost daemon start`. Then repeat exactly this call: it will not be carried out twice."
)


class Shim:
    def __init__(self, socket: str, owner: bool) -> None:
        self._socket = socket
        self._owner = owner
        # The daemon knows a session's environment better than its agent does.
        self._origin = origin.origin() if owner else {"cwd": "", "environment": ""}
        self._writing = _thread.allocate_lock()
        self._watching = _thread.allocate_lock()
        self._errands: dict[int | str, Errand] = {}
        self._unsettled: dict[bytes, str] = {}  # the keys of calls whose outcome is unknown
        self._listed: Json = {"result": {"tools": []}, "version": ""}

    def serve(self) -> None:
        for line in sys.stdin.buffer:
            if line := line.strip():
                self._read(line)
        # What was piped to `roost mcp` still gets its answers. A session's agent has gone.
        while self._owner and self._errands:
            time.sleep(PAUSE)
        os._exit(0)

    def _read(self, line: bytes) -> None:
        try:
            message = barejson.decode(line)
        except Exception:  # without the `json` package, the scanner raises several kinds
            return self._send(id=None, error=_error(PARSE_ERROR, "that line is not JSON"))
        match {"params": {}, **message} if isinstance(message, dict) else None:
            case {"id": int(id) | str(id), "method": str(method), "params": dict() | None as given}:
                self._request(id, method, given or {})
            case {"method": "notifications/cancelled", "params": {"requestId": int(id) | str(id)}}:
                if errand := self._errands.pop(id, None):
                    errand.call_off()
            case {"method": str()} if "id" not in message:
                pass
            case {"result": _} | {"error": _}:
                pass  # to answer an answer could go on for ever
            case {"id": int(id) | str(id)}:
                self._send(id=id, error=_error(INVALID_REQUEST, "its method or params are wrong"))
            case _:
                self._send(id=None, error=_error(INVALID_REQUEST, "that is no JSON-RPC request"))
        return None

    def _request(self, id: int | str, method: str, params: "Json") -> None:
        if method == "initialize":
            wanted = params.get("protocolVersion")
            result = {
                "protocolVersion": wanted if wanted in VERSIONS else VERSIONS[-1],
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "roost", "title": "Roost", "version": __version__},
            }
            self._send(id=id, result=result)
        elif method == "ping":
            self._send(id=id, result={})
        elif work := {"tools/list": self._list, "tools/call": self._call}.get(method):
            errand = self._errands[id] = Errand(self._socket)
            _thread.start_new_thread(self._answer, (id, work, errand, params))
        else:
            self._send(id=id, error=_error(METHOD_NOT_FOUND, f"there is no method {method}"))

    def _answer(
        self,
        id: int | str,
        work: "Callable[[Errand, Json], Json]",
        errand: Errand,
        params: "Json",
    ) -> None:
        try:
            reply = work(errand, params)
        except Exception as error:  # or its client would wait for ever
            reply = {"why": f"Roost's MCP server failed: {error!r}"}
        if errand.wanted and "result" in reply:
            self._send(id=id, result=reply["result"])
        elif errand.wanted:
            self._send(id=id, error=_error(INVALID_PARAMS, reply["why"]))
        if self._errands.get(id) is errand:
            self._errands.pop(id, None)

    def _list(self, errand: Errand, params: "Json") -> "Json":
        """Without a daemon, the tools are those that were last known."""
        deadline = time.monotonic() + LISTING
        while (left := deadline - time.monotonic()) > 0 and errand.wanted:
            try:
                reply = errand.attempt(barejson.encode({"do": "tools.list"}), left)
            except ConnectionError:
                continue
            except (Unanswered, OSError):
                break
            self._listed = reply if reply["ok"] else self._listed
            break
        if self._watching.acquire(blocking=False):
            _thread.start_new_thread(self._watch, ())
        return self._listed

    def _watch(self) -> None:
        """The daemon answers only when the tools are no longer those that are known here."""
        rest = FIRST_REST
        while True:
            request = barejson.encode({"do": "tools.list", "unless": self._listed["version"]})
            try:
                reply = Errand(self._socket).attempt(request, None)
            except ConnectionError:
                reply, rest = {}, FIRST_REST
            except (Unanswered, OSError):
                reply = {}
            if reply.get("ok"):
                self._listed = reply
                self._send(method="notifications/tools/list_changed")
            else:
                time.sleep(rest)
                rest = min(2 * rest, LONGEST_REST)

    def _call(self, errand: Errand, params: "Json") -> "Json":
        asked = {"name": params.get("name"), "arguments": params.get("arguments") or {}}
        earlier = self._unsettled.pop(words := barejson.encode(asked), None)
        key = earlier or os.urandom(16).hex()
        envelope = {"do": "tools.call", "idempotency_key": key, "origin": self._origin}
        if len(barejson.encode(request := envelope | asked)) > MAX_CALL:
            return _failure(f"a call is at most {wire.MAX_PAYLOAD >> 20} MiB")
        try:
            return errand.run(request, self._beat(params))
        except Unanswered as why:
            if errand.wanted and (earlier or errand.sent):
                self._unsettled[words] = key
            return _failure((UNSETTLED if words in self._unsettled else NOT_SENT).format(why))

    def _beat(self, params: "Json") -> "Callable[[], None] | None":
        """What keeps a client that has asked for progress from timing out."""
        began = time.monotonic()
        match params:
            case {"_meta": {"progressToken": int(token) | str(token)}}:
                return lambda: self._send(
                    method="notifications/progress",
                    params={"progressToken": token, "progress": round(time.monotonic() - began, 3)},
                )
        return None

    def _send(self, **message: object) -> None:
        line = barejson.encode({"jsonrpc": "2.0", **message}) + b"\n"
        with self._writing:
            try:
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()
            except OSError:
                os._exit(0)  # its client has gone


def _error(code: int, message: str) -> "Json":
    return {"code": code, "message": message}


def _failure(text: str) -> "Json":
    return {"result": {"content": [{"type": "text", "text": text}], "isError": True}}
