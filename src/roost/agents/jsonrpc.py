"""Line-delimited JSON-RPC, which Codex and ACP agents both speak."""

from abc import abstractmethod
from typing import Any, TypeVar

from msgspec import Struct

from roost.agents.adapter import Adapter, Unknown
from roost.agents.api import Json

METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602


class Call(Struct, array_like=True):
    """A request of ours that awaits its response. `about` is the caller's own note."""

    method: str
    about: str = ""


class RpcState(Struct, kw_only=True):
    last_id: int = 0
    calls: dict[int, Call] = {}


S = TypeVar("S", bound=RpcState)


class RpcAdapter(Adapter[S]):
    def call(self, method: str, params: Json, about: str = "") -> None:
        self.state.last_id += 1
        self.state.calls[self.state.last_id] = Call(method, about)
        self.send({"jsonrpc": "2.0", "id": self.state.last_id, "method": method, "params": params})

    def notify(self, method: str, params: Json) -> None:
        self.send({"jsonrpc": "2.0", "method": method, "params": params})

    def respond(self, id: int | str, result: Any) -> None:
        self.send({"jsonrpc": "2.0", "id": id, "result": result})

    def refuse(self, id: int | str, code: int, why: str) -> None:
        self.send({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": why}})

    def receive(self, line: Json) -> None:
        params = line.get("params") or {}
        if "method" in line and "id" in line:
            self._serve(line["id"], line["method"], params)
        elif "method" in line:
            self.on_notification(line["method"], params)
        elif (call := self.state.calls.pop(line.get("id", 0), None)) is None:
            raise Unknown("not a request, a notification or an awaited response")
        elif line.get("error") is not None:
            self.on_error(call, line["error"])
        else:
            self.on_result(call, line.get("result") or {})

    def _serve(self, id: int | str, method: str, params: Json) -> None:
        """A request always gets a response, or the agent would wait for ever."""
        try:
            self.on_request(id, method, params)
        except Unknown:
            self.refuse(id, METHOD_NOT_FOUND, f"Method not found: {method}")
            raise
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            self.refuse(id, INVALID_PARAMS, f"Invalid params: {error!r}")
            raise Unknown(f"malformed request: {error!r}") from error

    @abstractmethod
    def on_request(self, id: int | str, method: str, params: Json) -> None: ...

    @abstractmethod
    def on_notification(self, method: str, params: Json) -> None: ...

    @abstractmethod
    def on_result(self, call: Call, result: Json) -> None: ...

    @abstractmethod
    def on_error(self, call: Call, error: Json) -> None: ...
