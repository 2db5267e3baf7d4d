import copy
import json
from typing import Literal

import msgspec
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field, create_model

from roost.agents.api import Options
from roost.runs import shapes

NAMES = st.sampled_from(["x", "type", "properties", "items", "required", "default"])


class Session(msgspec.Struct):
    kind: str
    mode: str = "structured"
    schema: dict | None = None

    def chosen(self):
        return Options(schema=self.schema)


def models(types, defaults):
    fields = st.dictionaries(NAMES, st.tuples(types, defaults), min_size=1, max_size=3)
    return fields.map(lambda fields: create_model("Model", **fields))


def schemas(leaves, defaults):
    def grown(inner):
        lists, optionals = inner.map(lambda one: list[one]), inner.map(lambda one: one | None)
        return lists | optionals | models(inner, st.sampled_from(defaults))

    types = st.recursive(st.sampled_from(leaves), grown, max_leaves=4)
    return models(types, st.sampled_from(defaults)).map(lambda model: model.model_json_schema())


PLAIN = [str, int, bool, Literal["a", "b"]]
FITTING = schemas(PLAIN, [...])
ANY = schemas(
    [*PLAIN, object, dict[str, int], tuple[int, str]], [..., None, Field(description="d")]
)


def parts(schema):
    yield schema
    inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    inner += schema.get("anyOf", []) + ([schema["items"]] if "items" in schema else [])
    for one in inner:
        yield from parts(one)


@given(FITTING)
def test_codex_is_given_a_schema_of_plain_required_fields(schema):
    strict = shapes.native(Session("codex"), schema)
    for theirs, ours in zip(parts(strict), parts(schema), strict=True):
        assert (theirs.get("type"), theirs.get("enum")) == (ours.get("type"), ours.get("enum"))
        assert list(theirs.get("properties", ())) == list(ours.get("properties", ()))


@given(ANY)
def test_codex_is_given_a_strict_schema_or_none(schema):
    before = copy.deepcopy(schema)
    strict = shapes.native(Session("codex"), schema)
    assert schema == before
    for part in parts(strict) if strict else ():
        assert "default" not in part
        assert part.keys() & {"type", "anyOf"} or part.keys() == {"$ref"}
        if part.get("type") == "object":
            assert (part["required"], part["additionalProperties"]) == (
                [*part["properties"]],
                False,
            )


@given(ANY | st.just({"type": "array"}))
def test_any_other_agent_takes_only_the_schema_that_it_was_launched_with(schema):
    launched = shapes.at_launch("claude", schema)
    assert launched == (schema if schema["type"] == "object" else None)
    assert shapes.native(Session("claude", schema=launched), schema) == launched
    assert shapes.native(Session("claude"), schema) is None
    assert shapes.native(Session("codex", "terminal"), schema) is None
    assert json.loads(shapes.in_words(schema).partition("\n")[2]) == schema
