"""Values on their way into and out of a flow: typed text, results and exceptions.

pydantic takes longer to import than a flow takes to start, so it loads only where it is needed.
"""

import ast
import inspect
import json
import os
import pkgutil
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import msgspec

from roost.core import durations
from roost.core.errors import RoostError
from roost.flows.errors import StepFailed
from roost.runs.protocol import MAX_RESULT, Failure

if TYPE_CHECKING:
    from pydantic import TypeAdapter, ValidationError

MAX_ERROR = 1 << 20  # characters kept of an exception's message, and of each thing in it
_PLAIN = (Any, object, type(None), str, int, float, bool, list, dict)


def adapter(kind: Any) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def schema(kind: Any) -> Any:
    """Refuses what is plainly a value rather than a type."""
    if isinstance(kind, dict | list | str) or hasattr(type(kind), "model_fields"):
        raise TypeError(f"a schema is a type, such as a pydantic model's class, not {kind!r}")
    return kind


def read(kind: Any, given: object) -> tuple[Any, Any]:
    """A value of this type, and the reading of what was given that fitted. Raises ValueError."""
    from pydantic import ConfigDict, PydanticSchemaGenerationError, TypeAdapter, ValidationError

    try:
        reader = adapter(kind)
    except PydanticSchemaGenerationError:
        reader = TypeAdapter(kind, config=ConfigDict(arbitrary_types_allowed=True))
    refusals = []
    for reading in _readings(given) if isinstance(given, str) else [given]:
        try:
            return reader.validate_python(reading), reading
        except ValidationError as error:
            refusals.append(error)
    raise ValueError(misfit(min(refusals, key=_is_far_off)))


def _readings(text: str) -> Iterator[object]:
    """What a person may mean: the text, nothing, JSON, a duration, or a list with commas."""
    yield text
    if text.strip().casefold() in ("", "none", "null"):
        yield None
    with suppress(ValueError, RecursionError):
        if not isinstance(parsed := json.loads(text), bool):  # which would pass for a number
            yield parsed
    with suppress(RoostError, OverflowError):
        yield timedelta(seconds=durations.parse(text))
    if not text.lstrip().startswith(("[", "{")):
        yield [part.strip() for part in text.split(",") if part.strip()]


def _is_far_off(error: "ValidationError") -> bool:
    """Whether a reading was not even of the right type."""
    first = error.errors()[0]
    return not first["loc"] and first["type"].endswith(("_type", "_str", "_instance_of"))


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

    try:
        written = to_json(value, fallback=str, inf_nan_mode="strings")
    except ValueError:  # a cycle, or text or bytes that are not UTF-8
        return plain(text(str(value)))
    return plain(json.loads(written, parse_constant=str))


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
    cure = "Return JSON, or annotate the result of a function of your own"
    if inspect.iscoroutine(value):
        cure = "Give it to `asyncio.run` inside the step"
    raise TypeError(f"{type(value).__name__} is not JSON. {cure}")


class Results:
    """A function's results to JSON and back, by its annotation where pydantic knows that type."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._adapter: TypeAdapter[Any] | None = None
        with suppress(Exception):  # an annotation can be any expression
            if (kind := typing.get_type_hints(function).get("return", Any)) not in _PLAIN:
                self._adapter = adapter(kind)

    def dump(self, value: object) -> Any:
        if self._adapter:
            try:
                written = self._adapter.dump_json(
                    value, round_trip=True, by_alias=True, warnings=False
                )
                self.load(value := json.loads(written))
            except ValueError as error:
                why = misfit(error) if hasattr(error, "errors") else error  # type: ignore[arg-type]
                raise TypeError(f"the result does not fit its annotation: {why}") from None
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
    kind, kept = type(error), ""
    with suppress(Exception):  # both are the exception's own code
        given = map(_without_paths, error.__reduce__()[1])
        arguments = [one if _is_literal(one) else str(one) for one in given]
        held = {name: _without_paths(one) for name, one in vars(error).items()}
        kept = ascii((arguments, {name: one for name, one in held.items() if _is_literal(one)}))
    raised = f"{kind.__module__}:{kind.__qualname__}"
    return Failure("work", _message(error), raised, kept if len(kept) < MAX_RESULT else "")


def _without_paths(value: object) -> object:
    if type(value) is list or type(value) is tuple:
        return type(value)(map(_without_paths, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _is_literal(value: object) -> bool:
    with suppress(ValueError, SyntaxError, RecursionError):
        return len(text := ascii(value)) < MAX_ERROR and bool(ast.literal_eval(text) == value)
    return False


def _message(error: BaseException) -> str:
    with suppress(Exception):
        return text(str(error)[:MAX_ERROR])
    return ""


def text(words: str) -> str:
    """With any lone surrogate written out, as from a file name that is not UTF-8."""
    return words.encode(errors="backslashreplace").decode()


def exception(failed: Failure) -> BaseException:
    """The same class, if possible with the same message, or else a StepFailed."""
    made: list[BaseException] = []
    with suppress(Exception):
        kind: Any = pkgutil.resolve_name(failed.raised)
        arguments, attributes = ast.literal_eval(failed.contents)
        # Many a class takes other arguments than those that it passes up and keeps.
        for make in (kind, partial(kind.__new__, kind)):
            with suppress(Exception):
                vars(error := make(*arguments)).update(attributes)
                str(error)  # which fails if it needs an object that was not kept
                made.append(error)
    name = failed.raised.rpartition(":")[2].rpartition(".")[2]
    other = StepFailed(f"{name}: {failed.message}" if name else failed.message)
    return min(made, key=lambda one: _message(one) != failed.message, default=other)
