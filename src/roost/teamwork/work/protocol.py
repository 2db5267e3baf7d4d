"""What `work protocol` says, read from the declarations."""

import re
from typing import get_args

import msgspec

from roost.core import wire
from roost.core.errors import EXIT_STATUS, Code, RoostError
from roost.core.operations import reply_type
from roost.teamwork import kinds, work
from roost.teamwork.kinds import Json
from roost.teamwork.work.api import FOR_AGENTS, local, objects

LIMIT_NAME = r"MAX_|LEASE|\w+_(SECONDS|DAYS)"
LIMITS = {name.lower(): one for name, one in vars(objects).items() if re.match(LIMIT_NAME, name)}
NEXT_STEPS = {
    Code.INVALID_INPUT: "Nothing has changed. Mend the request.",
    Code.NOT_FOUND: "Check the id. Its work may have been released.",
    Code.AMBIGUOUS: "Give a whole id.",
    Code.FORBIDDEN: "It is not the caller's to do. See the topic authority.",
    Code.CONFLICT: "Things are not as the request assumes, or its key was used. Read them again.",
    Code.RECOVERY_REQUIRED: "An outcome is unknown, and has to be settled as `recover` says.",
    Code.UNAVAILABLE: "It may have been done. Repeat it with the same idempotency key.",
}
TOPICS: Json = {
    "requests": {
        "plain": {"kind": "KIND", "FIELD": "VALUE", "idempotency_key": "KEY"},
        "wrapped": {"protocol": "ANY", "version": 1, "request_id": "ID", "operation": "PLAIN"},
        "spelling": "A field may be in camelCase, and a duration is seconds or such as 10m.",
        "repeats": "A change that is repeated with its key gives its first reply, and no more.",
    },
    "limits": {"max_request": wire.MAX_PAYLOAD, **LIMITS},
    "states": {
        name: get_args(one) for name, one in vars(objects).items() if name.endswith("State")
    },
    "authority": [" ".join(part.split()) for part in (work.__doc__ or "").split("\n\n")],
    "errors": {
        code.value: {"exit_status": EXIT_STATUS.get(code, 1), "next": step}
        for code, step in NEXT_STEPS.items()
    },
}


def describe(asked: local.Protocol) -> Json:
    """Objects are described in JSON Schema, where a `$ref` is the name of a type."""
    if sum(map(bool, (asked.operation, asked.type, asked.topic))) > 1:
        raise RoostError(Code.INVALID_INPUT, "ask for one operation, type or topic at a time")
    if asked.topic:
        return {asked.topic: kinds.named(TOPICS, asked.topic, "topic")}
    named = [*FOR_AGENTS.values(), *map(reply_type, FOR_AGENTS.values())]
    types = msgspec.json.schema_components(named, ref_template="{name}")[1]
    requests = {kind: types.pop(one.__name__) for kind, one in FOR_AGENTS.items()}
    if asked.type:
        return {asked.type: kinds.named(types, asked.type, "type")}
    if not asked.operation:
        summaries = {kind: _first_sentence(one.__doc__) for kind, one in FOR_AGENTS.items()}
        return {"operations": summaries, "types": sorted(types), "topics": list(TOPICS)}
    operation, request = kinds.named(FOR_AGENTS, asked.operation), requests[asked.operation]
    for name, option in kinds.options(operation).items():
        unit = " In seconds, or such as 10m." if option.holds == "duration" else ""
        request["properties"][name]["description"] = option.help + unit
    return {
        "kind": asked.operation,
        "about": " ".join(re.sub("Example: .*", "", request["description"]).split()),
        "mutates": operation.mutates,
        "fields": request["properties"],
        "required": request["required"],
        "reply": types[reply_type(operation).__name__],
    }


def _first_sentence(text: str | None) -> str:
    return re.split(r"(?<=\.)\s", text or "")[0]
