"""The operations' declarations, as an OpenAPI document."""

import asyncio
import inspect
from functools import cache
from typing import Any, Literal, get_type_hints

import msgspec
from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from roost import __version__
from roost.agents.api import Json
from roost.commands.execute import JSON_VERSION
from roost.core.errors import Code
from roost.core.operations import Operation, Option, reply_type
from roost.web import answers, held, operations, uploads

ABOUT = "Roost's operations. Paths and environments are those of the `roost web` that serves them."
REF = "#/components/schemas/{name}"
TEXT: Json = {"type": "string"}
FAILURE = {"$ref": "#/components/responses/Failure"}
KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Do it only once, however often this key is given.",
    "schema": TEXT,
}


class Failure(Struct):
    """`recover` is the next step, and `details` holds facts for programs."""

    code: Code
    message: str
    recover: str
    details: dict[str, Any]


async def describe(request: Request) -> Response:
    servers = [{"url": request.state.origin}]
    return answers.json(await asyncio.to_thread(_document) | {"servers": servers})


@cache
def _document() -> Json:
    offered = list(operations.offered().values())
    pairs = [kind for one in offered for kind in (one, reply_type(one))]
    types = [Failure, uploads.Uploaded, *pairs]
    (failure, uploaded, *refs), schemas = msgspec.json.schema_components(types, ref_template=REF)
    paths = {}
    for operation, request, reply in zip(offered, refs[::2], refs[1::2], strict=True):
        _explain(operation, schemas[request["$ref"].rpartition("/")[2]])
        paths[f"/api/{operation.verb}"] = {"post": _post(operation, request, reply)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Roost", "version": __version__, "description": ABOUT},
        "security": [{"token": []}],
        "paths": paths | _others(uploaded),
        "components": {
            "schemas": schemas,
            "parameters": {"Key": KEY},
            "responses": {"Failure": _envelope("It was refused, or failed.", "error", failure)},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _post(operation: type[Operation[Any]], request: Json, reply: Json) -> Json:
    about = (inspect.getdoc(operation) or "").partition("\n\nExample:")[0]
    summary, _, more = about.partition("\n\n")
    return {
        "operationId": operation.verb,
        "tags": [operation.verb.partition(".")[0]],
        "summary": " ".join(summary.split()),
        "description": more,
        "parameters": [{"$ref": "#/components/parameters/Key"}] * operation.mutates,
        "requestBody": {"required": True} | _holding(request),
        "responses": {
            "200": _envelope("It was done.", "data", reply),
            "default": FAILURE,
        },
    }


def _others(uploaded: Json) -> Json:
    """The routes that are not operations."""
    query = {"in": "query", "schema": TEXT}
    verb = {"name": "do", "in": "path", "required": True, "schema": TEXT | {"enum": held.VERBS}}
    place = {"type": "object", "properties": {"workspace": TEXT, "slot": TEXT}}
    reply = {"type": "object", "properties": {"ok": {"type": "boolean"}, "why": TEXT}}
    answer = {"description": "The host's reply, or why it refused."} | _holding(reply)
    events = {"description": "The events are `record`, `standing`, `gone` and `again`."}
    upload = {
        "operationId": "upload",
        "summary": "Keep a file for a day, for the `files` of `session.send`.",
        "parameters": [query | {"name": "name", "required": True}],
        "requestBody": _holding(TEXT | {"format": "binary"}, "application/octet-stream"),
        "responses": {"200": _envelope("It was kept.", "data", uploaded), "default": FAILURE},
    }
    ask = {
        "operationId": "held.ask",
        "summary": "Ask something of a workspace's host as its frontend, with the verb's fields.",
        "parameters": [verb],
        "requestBody": _holding(place),
        "responses": {"200": answer, "default": answer},
    }
    stream = {
        "operationId": "held.stream",
        "summary": "Hear what that frontend is told.",
        "parameters": [query | {"name": name} for name in place["properties"]],
        "responses": {"200": events | _holding(TEXT, held.EVENTS), "default": answer},
    }
    return {
        "/api/uploads": {"post": upload},
        "/api/held/{do}": {"post": ask},
        "/api/held/stream": {"get": stream},
    }


def _explain(operation: type[Operation[Any]], schema: Json) -> None:
    """Give each field the help that it has on the command line."""
    hints = get_type_hints(operation, include_extras=True)
    schema["additionalProperties"] = False
    schema.pop("description", None)  # the operation has it
    for name, field in schema["properties"].items():
        for marker in getattr(hints[name], "__metadata__", ()):
            if isinstance(marker, Option):
                field["description"] = marker.help


def _envelope(about: str, name: Literal["data", "error"], held: Json) -> Json:
    fields = {"ok": {"const": name == "data"}, "version": {"const": JSON_VERSION}, name: held}
    schema = {"type": "object", "properties": fields, "required": list(fields)}
    return {"description": about} | _holding(schema)


def _holding(schema: Json, kind: str = "application/json") -> Json:
    return {"content": {kind: {"schema": schema}}}
