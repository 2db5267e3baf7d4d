"""The commands of work that are for programs: `apply`, `protocol` and `watch`."""

import os
from codecs import BOM_UTF8
from typing import Any, Literal

import msgspec
from msgspec import Struct

from roost.commands.execute import JSON_VERSION, Output, json_line, result
from roost.commands.tree import Invocation
from roost.core import origin
from roost.core.errors import Code, RoostError
from roost.core.style import Style
from roost.core.wire import MAX_PAYLOAD
from roost.sdk.client import Client
from roost.sdk.waiting import FOLLOWING
from roost.teamwork import kinds
from roost.teamwork.kinds import Json
from roost.teamwork.work import api, protocol, render
from roost.teamwork.work.api import local

WANTED = 'Give one JSON object, as in: echo \'{"kind": "work.list"}\' | roost work apply'


class Envelope(Struct):
    """What a request may come wrapped in."""

    verb = "the envelope"

    operation: Json
    protocol: str = ""
    version: Literal[1, 2] = 1
    request_id: Any = None


async def carry_out(client: Client, invocation: Invocation, style: Style) -> Output:
    match command := invocation.command:
        case local.Apply():
            return await _apply(client, command.file, invocation.key)
        case local.Watch() if not invocation.json:
            return await _watch(client, command, style)
        case local.Protocol():
            said = protocol.describe(command)
            return result(said, msgspec.yaml.encode(said).decode().rstrip(), invocation)
    raise RoostError(Code.INVALID_INPUT, "a stream is not one object", "Use --jsonl.")


async def _apply(client: Client, file: str, key: str | None) -> Output:
    head: Json = {"ok": True, "version": JSON_VERSION}
    try:
        asked = _read(file)
        if "kind" not in asked and "operation" in asked:
            head["request_id"] = asked.get("requestId", asked.get("request_id"))
            asked = kinds.request(Envelope, asked).operation
        key = asked.pop("idempotency_key", asked.pop("idempotencyKey", None)) or key
        if not isinstance(key, str):
            raise RoostError(Code.INVALID_INPUT, "idempotency_key has to be a string")
        request = kinds.request(kinds.named(api.FOR_AGENTS, asked.pop("kind", None)), asked)
        reply = await client.call(request, key)
    except RoostError as error:
        failed = head | {"ok": False, "error": error.to_json()}
        return Output(json_line(failed), status=error.exit_status)
    return Output(json_line(head | {"data": reply}))


def _read(file: str) -> Json:
    if file == "-" and os.isatty(0):
        raise RoostError(Code.INVALID_INPUT, "there is no request: stdin is a terminal", WANTED)
    try:
        with open(0 if file == "-" else file, "rb") as source:
            data = source.read(MAX_PAYLOAD + 1)
        if len(data) > MAX_PAYLOAD:
            why = f"the request is over the limit of {MAX_PAYLOAD >> 20} MiB"
            raise RoostError(Code.INVALID_INPUT, why, "Add tasks in several batches.")
        return msgspec.json.decode(data.removeprefix(BOM_UTF8), type=Json)
    except OSError as error:
        raise RoostError(Code.INVALID_INPUT, f"cannot read {file}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise RoostError(Code.INVALID_INPUT, f"cannot use the request: {error}", WANTED) from None


async def _watch(client: Client, watch: local.Watch, style: Style) -> Output:
    # A title, or the start of an id, could come to mean another work.
    id = (await client.call(api.TakeSnapshot(watch.work, limit=1))).work.id
    page = api.Page([], watch.cursor or "", ended=False)
    while not page.ended:
        page = await client.call(api.Events(id, page.cursor or None, wait=FOLLOWING))
        if watch.jsonl:
            checkpoint = {"type": "checkpoint", "cursor": page.cursor}
            origin.write("".join(map(json_line, [*page.events, checkpoint])))
        else:
            origin.write("".join(f"{render.event_line(event, style)}\n" for event in page.events))
    return Output()
