"""The MCP backend against a server that misbehaves to order."""

import asyncio
import functools
import json
import os
import time

import msgspec
import psutil
import pytest

from roost.core import clock, processes
from roost.core.alarms import Alarm
from roost.core.errors import RoostError
from roost.core.paths import Home
from roost.gateway import scrubbing, web
from roost.gateway.mcp import backend, remote, stdio
from roost.gateway.model import CutOff, Use
from roost.services.entries import Service
from tests.support.http_service import HttpService, Reply
from tests.support.mcp_service import MODERN, Server, Stage, text


class Gateway(Stage):
    def use(self, entry, **environment):
        service = msgspec.convert({"name": "small"} | entry, Service)
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.directory)} | environment
        return Use(Home(str(self.directory)), service, environment, set())

    async def commands(self, use):
        return {one.name: one for one in (await self.backend.catalog(use)).commands}

    async def prepare(self, use, name, **values):
        return await self.backend.prepare(use, (await self.commands(use))[name], values)

    async def call(self, use, name, **values):
        return (await (await self.prepare(use, name, **values)).send()).body.decode()

    async def pid(self, use):
        return json.loads(await self.call(use, "where"))["pid"]


@pytest.fixture
def gateway(tmp_path, monkeypatch):
    monkeypatch.setattr(stdio, "PARTING", 0.1)
    web._routes.cache_clear()  # its connections belong to another test's loop
    return Gateway(tmp_path.resolve())


def running(test):
    """Runs a test in a gateway's life, which ends by cancelling its tasks."""

    async def live(gateway, **others):
        try:
            async with asyncio.TaskGroup() as tasks:
                gateway.backend = backend.Backend(Home(str(gateway.directory)), tasks)
                await test(gateway, **others)
                raise StopAsyncIteration
        except* StopAsyncIteration:
            pass

    return functools.wraps(test)(lambda **fixtures: asyncio.run(live(**fixtures)))


async def failure(work, code, cut_off=False):
    with pytest.raises(RoostError) as caught:
        await work
    assert (caught.value.code, isinstance(caught.value, CutOff)) == (code, cut_off), caught.value
    return caught.value


async def until(holds):
    while not holds():
        await asyncio.sleep(0.01)


def gone(*pids):
    return not any(processes.find(pid, processes.start_of(pid)) for pid in pids)


@pytest.mark.parametrize("version", ["2024-11-05", "2025-03-26", "2025-06-18", MODERN])
@running
async def test_each_version_is_spoken_over_both_transports(gateway, version):
    with gateway.served(version=version) as http:
        for entry in (gateway.entry(version=version), {"url": http.url}):
            assert await gateway.call(gateway.use(entry), "echo", text="— § ×") == "— § ×"
    assert http.heard[-1]["mcp-protocol-version"] == version


@running
async def test_a_modern_call_is_mirrored_in_its_headers(gateway):
    region = {"type": "string", "x-mcp-header": "Region"}
    tool = {"name": "ask me", "inputSchema": {"properties": {"region": region}}}
    with gateway.served(version=MODERN, tools=[tool]) as http:
        said = await gateway.call(gateway.use({"url": http.url}), "ask-me", region="eu", no=None)
    assert json.loads(said)["arguments"] == {"region": "eu", "no": None}
    mirrored = [http.heard[-1][f"mcp-{name}"] for name in ("method", "name", "param-region")]
    assert mirrored == ["tools/call", "ask me", "eu"]


@running
async def test_calls_share_one_server_until_its_settings_change(gateway):
    entry = gateway.entry()
    uses = [gateway.use(entry | {"allow": [str(n)]}, TERM=str(n)) for n in range(8)]
    [pid] = set(await asyncio.gather(*map(gateway.pid, uses)))
    assert len(gateway.received("initialize")) == len(gateway.received("tools/list")) == 1
    assert await gateway.pid(gateway.use(entry | {"env": {"A": "b"}})) != pid
    assert gone(pid)


@running
async def test_an_idle_server_is_closed_with_its_whole_tree_but_never_in_mid_call(
    gateway, monkeypatch
):
    use = gateway.use(gateway.entry())
    pids = json.loads(await gateway.call(use, "spawn"))
    call = asyncio.create_task(gateway.call(use, "hang"))
    await until(lambda: "hang" in gateway.called())
    monkeypatch.setattr(clock, "now", lambda: time.time() + backend.IDLE + 1)
    Alarm.reset_all()
    assert await gateway.pid(use) == pids[0]
    call.cancel()
    await until(lambda: gateway.received("notifications/cancelled"))
    monkeypatch.setattr(clock, "now", lambda: time.time() + 3 * backend.IDLE)
    Alarm.reset_all()
    await until(lambda: gone(*pids))
    assert await gateway.pid(use) != pids[0]


def test_no_process_outlives_the_gateway(gateway):
    before = psutil.Process().children()

    async def spawn(gateway):
        pids.extend(json.loads(await gateway.call(gateway.use(gateway.entry()), "spawn")))

    pids = []
    running(spawn)(gateway=gateway)
    assert gone(*pids) and set(psutil.Process().children()) <= set(before)


@pytest.mark.parametrize("options", [{}, {"version": MODERN}, {"announces": False}])
@running
async def test_a_tool_that_has_come_to_write_is_not_called_as_a_read(gateway, options):
    use = gateway.use(gateway.entry(**options))
    outgoing = await gateway.prepare(use, "echo", text="hi")
    await gateway.call(use, "flip")
    assert not (await gateway.commands(use))["echo"].reads
    await failure(outgoing.send(), "CONFLICT")
    assert gateway.called() == ["flip"]


@running
async def test_a_list_is_kept_for_as_long_as_its_server_allows(gateway):
    use = gateway.use(gateway.entry(version=MODERN, announces=False, ttl=600_000))
    assert await gateway.commands(use) == await gateway.commands(use)
    assert len(gateway.received("tools/list")) == 1


@running
async def test_pages_are_followed_even_if_the_last_leads_to_itself(gateway):
    whole = await gateway.commands(gateway.use(gateway.entry()))
    assert await gateway.commands(gateway.use(gateway.entry(page=5, loops=True))) == whole


@running
async def test_a_dropped_read_is_repeated_and_a_write_never(gateway):
    with gateway.served() as http:
        for entry, said in [({"url": http.url}, "dropped"), (gateway.entry(), "out of cheese")]:
            use = gateway.use(entry)
            assert await gateway.call(use, "stumble") == "up again"
            assert said in (await failure(gateway.call(use, "die"), "UNAVAILABLE", True)).message
            assert await gateway.call(use, "write", text="once") == "once"
            (gateway.directory / "stumbled").unlink()
    assert gateway.called() == ["stumble", "stumble", "die", "write"] * 2


@running
async def test_a_write_goes_on_a_new_connection_if_the_last_had_ended(gateway):
    use = gateway.use(gateway.entry())
    server = psutil.Process(await gateway.pid(use))
    outgoing = await gateway.prepare(use, "write", text="piped")
    await until(lambda: server.num_threads() == 1)  # another could hold the pipe past its death
    server.kill()
    processes.outlasting([server], time.monotonic() + 60)  # which the loop has had no turn to see
    assert (await outgoing.send()).body == b"piped"
    with gateway.served() as http:
        outgoing = await gateway.prepare(gateway.use({"url": http.url}), "write", text="posted")
        http.session = "second"
        assert (await outgoing.send()).body == b"posted"
    assert gateway.called() == ["where", "write", "write"]
    assert "could not be reached" in (await failure(outgoing.send(), "UNAVAILABLE")).message


@running
async def test_a_call_that_takes_too_long_is_cancelled_and_its_server_kept(gateway):
    pid = await gateway.pid(use := gateway.use(gateway.entry()))
    hasty = gateway.use(gateway.entry() | {"timeout": 0.05})
    await failure(gateway.call(hasty, "hang"), "TIMEOUT", True)
    assert await gateway.pid(use) == pid
    assert len(gateway.received("notifications/cancelled")) == 1


@pytest.mark.parametrize(
    ("entry", "code", "said"),
    [
        ({"command": "no-such-server"}, "UNAVAILABLE", "is not on the PATH, which is /"),
        ({"command": "sh", "cwd": "/no/such"}, "UNAVAILABLE", "/no/such"),
        ({"args": ["-c", "sleep 600 & echo usage; exit 1"]}, "UNAVAILABLE", "on stdout) usage"),
        ({"args": ["-c", "sleep 600"], "timeout": 0.05}, "UNAVAILABLE", "within 0.05 seconds"),
        ({"command": "yes"}, "FAILED", "floods its stdout"),
    ],
)
@running
async def test_a_server_that_does_not_start_is_explained(gateway, entry, code, said):
    error = await failure(gateway.commands(gateway.use({"command": "sh"} | entry)), code)
    assert said in error.message and len(error.message) < 4096


@running
async def test_a_server_that_dies_at_once_is_quoted(gateway, monkeypatch):
    monkeypatch.setattr(stdio, "PARTING", 60)
    use = gateway.use({"command": "sh", "args": ["-c", "seq 99999 >&2; echo no key >&2; exit 2"]})
    said = (await failure(gateway.commands(use), "UNAVAILABLE")).message
    assert "status 2" in said and said.endswith("\n99999\nno key") and len(said) < 4096


@running
async def test_an_answer_that_cannot_be_read_ends_its_call_at_once(gateway):
    use = gateway.use(gateway.entry())
    error = await failure(gateway.call(use, "shapeless"), "FAILED", True)
    assert "not MCP" in error.message


@running
async def test_a_write_that_gets_no_answer_over_http_is_in_doubt(gateway):
    server = Server(gateway.directory, {}, None)
    streamed = Reply(b"data: {\n\n", headers={"Content-Type": "text/event-stream"})
    with HttpService() as http:
        http.routes["POST /"] = lambda seen: (
            reply if b"tools/call" in seen.body else server.answer(seen.json) or Reply(status=202)
        )
        for reply in (Reply({}, 202), Reply("a page"), Reply({"a": 1}), streamed):  # noqa: B007
            call = gateway.call(gateway.use({"url": http.url}), "write", text="")
            assert "not MCP" in (await failure(call, "FAILED", True)).message


@running
async def test_junk_between_messages_and_broken_text_in_them_are_borne(gateway):
    with gateway.served() as http:
        for entry in (gateway.entry(junk='ready\n{"level": 30}\nloading...'), {"url": http.url}):
            use = gateway.use(entry)
            assert await gateway.call(use, "garbled") == "half an emoji: \ufffd"
            assert await gateway.call(use, "echo", text="😀 \\ud83d") == "😀 \\ud83d"


@running
async def test_a_server_that_talks_faster_than_it_is_heard_is_made_to_wait(gateway):
    child = stdio.Child("yes", {})
    async with child.opened(gateway.use({"command": "yes"})):
        await until(child._chunks.qsize)
        assert child._stdout._paused  # early releases of 3.11 have no `is_reading` for a pipe


@running
async def test_a_token_is_scrubbed_where_an_error_is_cut_short(gateway):
    token = "hush" * 20
    use = gateway.use(gateway.entry() | {"token_env": "OWN"}, OWN=token)
    result = text(f"{'x' * 2000} {token}") | {"isError": True}
    error = await failure(gateway.call(use, "give", result=result), "FAILED")
    assert "hush" in error.message and "hush" not in scrubbing.text(error.message, use)


@running
async def test_an_answer_over_the_limit_is_refused_and_the_next_call_works(gateway, monkeypatch):
    with gateway.served() as http:
        for link, entry in [(stdio, gateway.entry()), (remote, {"url": http.url})]:
            monkeypatch.setattr(link, "MAX_ANSWER", 1 << 20)
            use = gateway.use(entry)
            error = await failure(gateway.call(use, "huge", size=2 << 20), "FAILED", True)
            assert "over the limit" in error.message
            assert len(await gateway.call(use, "huge", size=1_000_000)) == 1_000_000


@running
async def test_a_server_sees_its_own_token_and_no_other(gateway):
    entry = gateway.entry() | {"env": {"MODE": "x"}, "token_env": "OWN"}
    given = {"OWN": "own-token", "GITHUB_TOKEN": "1", "NODE_AUTH_TOKEN": "2", "EDITOR": "vi"}
    use = gateway.use(entry, **given, https_proxy="p", npm_config_cache="c", LC_ALL="C.UTF-8")
    where = json.loads(await gateway.call(use, "where"))
    needed = {"PATH", "HOME", "https_proxy", "npm_config_cache", "LC_ALL"}
    assert where["env"].keys() - {"__CF_USER_TEXT_ENCODING"} == needed | {"MODE", "OWN"}
    assert where["cwd"] == str(gateway.directory) and "own-token" in use.secrets


@running
async def test_a_server_that_fails_without_its_token_is_said_to_have_got_none(gateway):
    use = gateway.use({"command": "false", "token_env": "OWN"})
    assert "$OWN" in (await failure(gateway.commands(use), "UNAVAILABLE")).recover


@running
async def test_a_tool_that_asks_for_input_gets_advice(gateway):
    use = gateway.use(gateway.entry())
    assert "in mid-call" in (await failure(gateway.call(use, "ask"), "FAILED")).recover
    error = await failure(gateway.call(use, "visit"), "FAILED")
    assert "example.invalid/consent" in error.message and "open that address" in error.recover


@running
async def test_credentials_go_to_the_server_alone(gateway):
    with gateway.served() as http, gateway.served() as other:
        http.token = "sesame-sesame"
        error = await failure(gateway.commands(gateway.use({"url": http.url})), "FORBIDDEN")
        assert "roost services login small" in error.recover
        use = gateway.use({"url": http.url, "headers": {"Authorization": f"Bearer {http.token}"}})
        assert await gateway.call(use, "echo", text="in") == "in"
        http.moved = other.url
        assert other.url in (await failure(gateway.commands(use), "FAILED")).message
        assert not other.heard
