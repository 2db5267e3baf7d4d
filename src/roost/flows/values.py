"""Values on their way into and out of a flow: typed text, results and exceptions.

pydantic takes longer to import than a flow takes to start, so it loads only where it is needed.
"""

import ast
import json
import os
import pkgutil
import typing
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import msgspec

from roost.flows.errors import StepFailed
from roost.runs.protocol import MAX_RESULT, Failure

if TYPE_CHECKING:
    from pydantic import TypeAdapter, ValidationError

MAX_ERROR = 1 << 20  # characters kept of an exception's message, and of each thing in it
_PLAIN = (Any, object, type(None), str, int, float, bool, list, dict)


def adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def read(kind: Any, given: object) -> Any:
    """A value of this type. Text may also be JSON, or a list with commas. Raises ValueError."""
    from pydantic import ValidationError

    reader = adapter(kind)
    try:
        return reader.validate_python(given)
    except ValidationError as error:
        refusal = error
    if isinstance(given, str):
        with suppress(ValidationError):
            return reader.validate_json(given)
        if refusal.errors()[0]["type"] in ("list_type", "set_type", "tuple_type"):
            return read(kind, [part.strip() for part in given.split(",") if part.strip()])
    raise ValueError(misfit(refusal))


def misfit(error: "ValidationError") -> str:
    faults = (
        ": ".join(filter(None, [".".join(map(str, one["loc"])), one["msg"]]))
        for one in error.errors()[:10]
    )
    return "; ".join(faults)


def shown(value: object) -> Any:
    """Any value as JSON, for people and scripts to read. It need not come back the same."""
    with suppress(TypeError):
        return plain(value)
    from pydantic_core import to_json

    return plain(json.loads(to_json(value, fallback=str, inf_nan_mode="strings")))


def plain(value: object) -> Any:
    """As it will come back from the record. Raises TypeError for what JSON cannot hold."""
    try:
        same = json.loads(json.dumps(value, allow_nan=False, default=_path))
        size = len(msgspec.json.encode(same))
    except ValueError as error:
        raise TypeError(f"the result is not JSON: {error}") from None
    if size > MAX_RESULT:
        raise ValueError(f"the result is over {MAX_RESULT >> 20} MiB; write it to a file instead")
    return same


def _path(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    raise TypeError(
        f"a {type(value).__name__} is not JSON. Return JSON, or annotate the function's result"
    )


class Results:
    """A function's results to JSON and back, by its annotation where pydantic knows that type."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._adapter: TypeAdapter[Any] | None = None
        with suppress(Exception):  # an annotation can be any expression
            if (kind := typing.get_type_hints(function).get("return", Any)) not in _PLAIN:
                self._adapter = adapter(kind)

    def dump(self, value: object) -> Any:
        if self._adapter:
            value = json.loads(self._adapter.dump_json(value, round_trip=True, by_alias=True))
            self.load(value)
        return plain(value)

    def load(self, value: object) -> Any:
        return self._adapter.validate_json(json.dumps(value)) if self._adapter else value


def fingerprint(value: object) -> bytes:
    """What stays the same of a step's argument from one execution to the next."""

    def steady(other: Any) -> object:
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        return vars(other) if hasattr(other, "model_fields_set") else type(other).__qualname__

    try:
        return msgspec.json.encode(value, enc_hook=steady, order="deterministic")
    except (TypeError, ValueError, RecursionError):
        return type(value).__qualname__.encode()


def failure(error: BaseException) -> Failure:
    """Only what is plain in an exception is kept: an object in it may hold credentials."""
    kind = type(error)
    arguments = [one if _is_literal(one) else str(one) for one in error.__reduce__()[1]]
    attributes = {name: one for name, one in vars(error).items() if _is_literal(one)}
    kept = ascii((arguments, attributes))
    raised = f"{kind.__module__}:{kind.__qualname__}"
    return Failure("work", _message(error), raised, kept if len(kept) < MAX_RESULT else "")


def _is_literal(value: object) -> bool:
    with suppress(ValueError, SyntaxError, RecursionError):
        return len(text := ascii(value)) < MAX_ERROR and bool(ast.literal_eval(text) == value)
    return False


def _message(error: BaseException) -> str:
    return text(str(error)[:MAX_ERROR])


def text(words: str) -> str:
    """With any lone surrogate written out, as from a file name that is not UTF-8."""
    return words.encode(errors="backslashreplace").decode()


def exception(failed: Failure) -> BaseException:
    """The same class with the same message, or else a StepFailed."""
    with suppress(Exception):
        kind: type[BaseException] = pkgutil.resolve_name(failed.raised)
        arguments, attributes = ast.literal_eval(failed.contents)
        # Many a class takes other arguments than those that it passes up and keeps.
        vars(error := kind.__new__(kind, *arguments)).update(attributes)
        if _message(error) != failed.message:
            vars(error := kind(*arguments)).update(attributes)
        return error
    name = failed.raised.rpartition(":")[2]
    return StepFailed(f"{name}: {failed.message}" if name else failed.message)
