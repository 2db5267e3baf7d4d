"""Operations as JSON: what the tools publish, and what they make of a model's arguments."""

import asyncio
import json
import re
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from roost.core.calls import Caller
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.teamwork import kinds
from roost.teamwork.memory import api as memory
from roost.teamwork.peers import api as peers
from roost.teamwork.work import api, protocol
from roost.teamwork.work.api.local import Protocol
from roost.tools import teamwork
from roost.tools.offered import Means
from tests.support.world import refusal

TOOLS = {tool.name: tool for tool in teamwork.TOOLS}
TABLES = {"memory": memory.FOR_AGENTS, "peers": peers.FOR_AGENTS, "work": api.FOR_AGENTS}
FIELDS = [*TOOLS["work"].schema["properties"], "title", "after", "workId"]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text() | st.sampled_from(["[{}]", "1", "2h"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner),
    max_leaves=6,
)


def said(answer, tool="work", **arguments):
    """What a tool tells a model, when `answer` stands for the daemon."""

    async def perform(request, caller, key, origin):
        return answer(request)

    means = Means(SimpleNamespace(home=Home("/nonexistent")), None, perform)
    call = SimpleNamespace(caller=Caller("agent:a", "a"), key="k", origin=None)
    return asyncio.run(TOOLS[tool].run(arguments, means, call, 0))[0]["text"]


def shapes(shape):
    yield shape
    for inner in [*shape.get("properties", {}).values(), *filter(None, [shape.get("items")])]:
        yield from shapes(inner)


def test_the_tools_add_little_to_a_request():
    listed = [[tool.name, tool.description, tool.schema] for tool in TOOLS.values()]
    assert len(msgspec.json.encode(listed)) < 5200


@pytest.mark.parametrize("name", TOOLS)
def test_a_schema_has_only_what_every_provider_takes_and_fits_every_kind(name):
    for shape in shapes(schema := TOOLS[name].schema):
        assert shape.keys() <= {"type", "description", "enum", "items", "properties", "required"}
        assert (shape["type"] == "object") == bool(shape.get("properties"))
        assert (shape["type"] == "array") == ("items" in shape)
    for kind, declared in TABLES[name].items():
        for field, shape in kinds.shape(declared)["properties"].items():
            if published := schema["properties"].get(field):
                own = TOOLS[name]._published(shape)
                assert own | {"enum": None} == published | {"enum": None}, (kind, field)
                assert {*own.get("enum", ())} <= {*published.get("enum", ())}


@pytest.mark.parametrize("name", TOOLS)
def test_a_description_names_real_fields_and_all_that_are_needed(name):
    for kind, fields in re.findall(r"(?m)^([\w.]+)\((.*?)\)", TOOLS[name].description):
        shape = kinds.shape((TABLES[name] | {"protocol": Protocol})[kind])
        assert {*re.findall(r"\w+", fields)} <= {*shape["properties"]}
        assert {*shape["required"]} <= {"session", *fields.split(",")}


def test_an_agent_reads_the_longest_page_whole_and_is_not_told_what_it_wrote():
    def page(_):
        return memory.One(memory.Page("k", "k", "", "working", body=body))

    body = 'é"\n日' * 9000
    parts = [said(page, "memory", kind="get", key="k", version=0, part=n) for n in (0, 2, "3", 4)]
    assert parts[1].startswith("[Part 2 of 4")
    assert json.loads("".join(one.partition("\n")[2] for one in parts))["memory"]["body"] == body
    assert "no part" in refusal(lambda: said(page, "memory", kind="get", key="k", part=5)).message
    assert "body" not in said(page, "memory", kind="remember", key="k", body=body)


def test_a_slip_that_leaves_no_doubt_is_put_right():
    claim = {"workId": "w", "task": 7, "lease": "10m", "session": None, "dispatch": "true"}
    assert kinds.request(api.Claim, claim) == api.Claim("w", "7", lease=600, dispatch=True)
    report = {"attempt": "a", "summary": "", "evidence": "[ok] tests", "result": '{"aB": null}'}
    assert kinds.request(api.Report, report) == api.Report("a", "", ["[ok] tests"], {"aB": None})
    wrong = refusal(lambda: kinds.request(api.Report, report | {"outcome": "fail"}))
    assert wrong.recover == "Did you mean failed?"
    tasks = '[{"title": "T", "after": [1], "notBefore": "2h", "agent": ""}]'
    [task] = kinds.request(api.AddBatch, {"work": "w", "tasks": tasks}).tasks
    assert task == api.NewTask("T", after=["1"], not_before="2h")


def test_a_work_beside_an_id_may_be_given_or_not():
    def request(declared, **fields):
        return kinds.request(declared, fields)

    assert request(api.Claim, task="3f9c01-7") == api.Claim("3f9c01", "3f9c01-7")
    assert request(api.Renew, work="3f9c01", attempt="3f9c01-7.1") == api.Renew("3f9c01-7.1")
    assert request(api.ShowTask, work="3f9c01", task="a") == api.ShowTask("3f9c01/a")
    assert refusal(lambda: request(api.ShowTask, work="aaaaaa", task="3f9c01-7"))
    assert "after" in refusal(lambda: request(api.Create, title="T", tasks=[{"id": 1}])).recover


@given(
    st.sampled_from(list(api.FOR_AGENTS.values())),
    st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=3),
)
def test_any_fields_make_a_request_or_a_refusal(declared, fields):
    try:
        assert type(kinds.request(declared, fields)) is declared
    except RoostError as error:
        assert (error.code, bool(error.recover)) == (Code.INVALID_INPUT, True)


def test_a_tool_drops_the_blanks_of_other_kinds_and_the_empty_fields_of_its_reply():
    blanks = {"title": "", "tasks": [], "all": False, "revision": 0, "lease": None}
    nothing = said(lambda _: api.Claimed(None), kind="task.claimNext", work="w", **blanks)
    assert json.loads(nothing) == {"attempt": None}
    assert said(lambda _: api.Page([], "w:0", False), kind="work.events", work="w") == (
        '{"events":[],"cursor":"w:0","ended":false}'
    )
    stray = refusal(lambda: said(print, kind="work.join", work="w", title="T"))
    assert "no field 'title'" in stray.message


def test_a_long_page_is_read_shorter_and_any_other_reply_says_what_was_cut():
    def events(request):
        event = api.WorkEvent(
            type="event", work="w", seq=1, at=0, kind="k", by="b", text="é" * 3000
        )
        return api.Page([event] * request.limit, f"w:{request.limit}", False)

    page = json.loads(said(events, kind="work.events", work="w", limit=10**6))
    assert page["cursor"] == f"w:{len(page['events'])}"
    assert page["events"][-1]["text"] == "é" * 3000

    huge = api.Claimed(None, "é" * 10**5 + "Report it.")
    cut = said(lambda _: huge, kind="task.claimNext", work="w")
    assert len(cut.encode()) < teamwork.MAX_REPLY + 100
    assert "bytes left out" in cut and cut.endswith('Report it."}')


def test_the_protocol_describes_every_kind_and_every_type_that_it_names():
    index = protocol.describe(Protocol())
    assert list(index["operations"]) == list(api.FOR_AGENTS)
    asked = [Protocol(kind) for kind in index["operations"]]
    asked += [Protocol(type=name) for name in index["types"]]
    asked += [Protocol(topic=name) for name in index["topics"]]
    whole = json.dumps([protocol.describe(one) for one in asked])
    assert {part.split('"')[0] for part in whole.split('"$ref": "')[1:]} <= {*index["types"]}
    assert f'"max_batch": {api.MAX_BATCH}' in whole
    assert "task.claimNext?" in refusal(lambda: protocol.describe(Protocol("claimNext"))).recover
