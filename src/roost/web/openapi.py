"""The operations' declarations, as an OpenAPI document."""

import inspect
from functools import cache
from typing import Any, Literal, get_type_hints

import msgspec
from msgspec import Struct

from roost import __version__
from roost.agents.api import Json
from roost.commands.execute import JSON_VERSION
from roost.core.errors import Code
from roost.core.operations import Operation, Option, reply_type
from roost.web import operations

ABOUT = "Roost's operations. Paths and environments are those of the `roost web` that serves them."
REF = "#/components/schemas/{name}"
KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Do it only once, however often this key is given.",
    "schema": {"type": "string"},
}


class Failure(Struct):
    """`recover` is the next step, and `details` holds facts for programs."""

    code: Code
    message: str
    recover: str
    details: dict[str, Any]


@cache
def document() -> Json:
    offered = list(operations.offered().values())
    types = [Failure, *(kind for one in offered for kind in (one, reply_type(one)))]
    (failure, *refs), schemas = msgspec.json.schema_components(types, ref_template=REF)
    paths = {}
    for operation, request, reply in zip(offered, refs[::2], refs[1::2], strict=True):
        _explain(operation, schemas[request["$ref"].rpartition("/")[2]])
        paths[f"/api/{operation.verb}"] = {"post": _post(operation, request, reply)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Roost", "version": __version__, "description": ABOUT},
        "security": [{"token": []}],
        "paths": paths,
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
        "requestBody": {"required": True, "content": {"application/json": {"schema": request}}},
        "responses": {
            "200": _envelope("It was done.", "data", reply),
            "default": {"$ref": "#/components/responses/Failure"},
        },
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
    return {"description": about, "content": {"application/json": {"schema": schema}}}
