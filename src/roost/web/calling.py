"""The operations over HTTP, under /api."""

import asyncio
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import msgspec
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from roost.agents.api import Json
from roost.core.errors import Code, RoostError
from roost.core.operations import Operation
from roost.gateway.api import Answered
from roost.sdk.client import Client
from roost.web import answers, operations, uploads
from roost.web.racing import first


def routes(client: Client) -> list[BaseRoute]:
    async def upload(request: Request) -> Response:
        name, data = request.query_params.get("name", ""), await request.body()
        return answers.success(await asyncio.to_thread(uploads.keep, client.home, name, data))

    async def call(operation: type[Operation[Any]], request: Request) -> Response:
        asked = _request(operation, await fields_of(request))
        calling = client.call(asked, request.headers.get("idempotency-key") or None)
        reply = await (first(calling, hang_up(request)) if asked.waits else calling)
        if isinstance(reply, Answered) and reply.spill:
            await asyncio.to_thread(_unspill, reply)
        return answers.success(reply)

    return [
        Route("/uploads", upload, methods=["POST"]),
        *(
            Route(f"/{verb}", partial(call, operation), methods=["POST"])
            for verb, operation in operations.offered().items()
        ),
    ]


async def fields_of(request: Request) -> Json:
    try:
        return msgspec.json.decode(await request.body() or b"{}", type=Json)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise RoostError(Code.INVALID_INPUT, f"a malformed request: {error}") from None


def _request(operation: type[Operation[Any]], fields: Json) -> Operation[Any]:
    """A field that is misspelt must not quietly mean its default."""
    if unknown := fields.keys() - (known := operation.__struct_fields__):
        why = f"{operation.verb} has no field {min(unknown)}"
        raise RoostError(Code.INVALID_INPUT, why, f"It has: {', '.join(known) or 'none'}.")
    try:
        request: Operation[Any] = msgspec.convert(fields, operation)
    except msgspec.ValidationError as error:
        raise RoostError(Code.INVALID_INPUT, f"a malformed request: {error}") from None
    return request


async def hang_up(request: Request) -> NoReturn:
    await request.receive()  # after the body, only that can come
    raise ClientDisconnect


def _unspill(answered: Answered) -> None:
    """The caller may be far from the file. One that is not text stays there all the same."""
    with suppress(UnicodeDecodeError):
        answered.text += (spill := Path(answered.spill)).read_bytes().decode()
        answered.spill = ""
        spill.unlink()
