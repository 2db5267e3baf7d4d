import asyncio
import base64
import json
import shutil
import stat
import threading
import time
from pathlib import Path

import pytest
from httpx2 import Request
from msgspec.structs import replace

from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.gateway import web
from roost.gateway.model import CutOff, Scheme, Use
from roost.gateway.signing import attempts, granting, presenting, vault
from roost.gateway.signing.vault import Held, Login
from roost.services.entries import OAuth, Service
from roost.sessions.launches import less_tokens
from tests.support.authorization_server import AuthorizationServer, visit
from tests.support.http_service import HttpService, Reply

TOKEN = "s3cr3t+/=token"
BASIC, BEARER = Scheme("http", "basic"), Scheme("http", "bearer")
KEYS = {
    where: Scheme("apiKey", location=where, name="key") for where in ("header", "query", "cookie")
}


class Caller:
    def __init__(self, home, server):
        self.home, self.server = home, server

    def using(self, environment=None, **entry):
        self.use = Use(self.home, Service(name="pets", **entry), environment or {}, set())
        return self.use

    def run(self, work):
        web._routes.cache_clear()  # its connections belong to another loop
        return asyncio.run(work)

    def keep(self, login):
        login.place = login.place or self.server.url
        self.run(vault.change(self.home, "pets", lambda held: Held(login)))

    def send(self, path="/", schemes=None, at=None, method="GET", **entry):
        url = (at or self.server).url
        request = Request(method, path if "://" in path else url + path)
        return presenting.send(self.using(**entry), request, schemes, url, 1 << 20)

    def call(self, *arguments, **more):
        return self.run(self.send(*arguments, **more))[0]

    def authorize(self, secret=None, scheme=None):
        url = self.server.url
        scheme = scheme or Scheme(
            "oauth2", authorization_url=f"{url}/authorize", token_url=f"{url}/token"
        )

        async def flow():
            use = self.using(oauth=OAuth(client_id="app"))
            asked = await granting.begin(use, [scheme], f"{url}/callback", secret)
            return await asked.finish(visit(asked.url, follow=False).headers["Location"])

        self.keep(self.run(flow()))
        self.server.routes["/"] = self.server.guard("hello")

    def age(self, *moments):
        login = self.login
        self.keep(replace(login, grant=replace(login.grant, **dict.fromkeys(moments, 1.0))))

    @property
    def login(self):
        return vault.read(self.home, "pets").login

    @property
    def last(self):
        return self.server.seen[-1]


@pytest.fixture
def caller(tmp_path):
    (home := Home(str(tmp_path))).prepare()
    with AuthorizationServer() as server:
        yield Caller(home, server)
    shutil.rmtree(home.runtime)


@pytest.fixture
def other():
    with HttpService() as other:
        yield other


def whole(seen):
    return f"{seen.target} {seen.headers}"


@pytest.mark.parametrize(
    ("schemes", "token", "expected"),
    [
        (None, TOKEN, f"Authorization: Bearer {TOKEN}\n"),
        ([BEARER], f"bearer {TOKEN}", f"Authorization: Bearer {TOKEN}\n"),
        ([BASIC, Scheme("openIdConnect")], TOKEN, f"Authorization: Bearer {TOKEN}\n"),
        (
            [BEARER, BASIC],
            "me:a b",
            f"Authorization: Basic {base64.b64encode(b'me:a b').decode()}\n",
        ),
        ([BASIC], "key", f"Authorization: Basic {base64.b64encode(b'key:').decode()}\n"),
        ([KEYS["header"]], f"Bearer {TOKEN}", f"key: {TOKEN}\n"),
        ([replace(KEYS["header"], name="Authorization")], "Bearer a", "Authorization: Bearer a\n"),
        ([KEYS["query"]], TOKEN, "/?a=b,c&key=s3cr3t%2B%2F%3Dtoken "),
        ([KEYS["cookie"]], "a;b", "Cookie: key=a%3Bb\n"),
    ],
)
def test_a_token_goes_where_the_scheme_says_and_is_known_as_a_secret(
    caller, schemes, token, expected
):
    caller.keep(Login(token))
    caller.call("/?a=b,c", schemes)
    assert expected in whole(caller.last)
    assert any(expected.rstrip().endswith(secret) for secret in caller.use.secrets)


def test_the_entry_can_name_the_header_or_give_one_of_two_keys(caller):
    caller.keep(Login(TOKEN))
    caller.call(token_header="Private-Token")
    assert (caller.last.headers["Private-Token"], caller.last.headers["Authorization"]) == (
        TOKEN,
        None,
    )
    caller.call("/", [KEYS["header"], replace(KEYS["header"], name="two")], headers={"Key": "one"})
    assert (caller.last.headers["key"], caller.last.headers["two"]) == ("one", TOKEN)


def test_a_call_is_anonymous_with_no_token_or_no_security(caller):
    caller.call(token_env="PETS")
    assert "$PETS, which should hold its token, is not set" in presenting.advice(caller.use)
    assert "Ask the person" in presenting.advice(replace(caller.use, agent=True))
    caller.keep(Login(TOKEN))
    caller.call(schemes=[])
    assert not any(seen.headers["Authorization"] for seen in caller.server.seen)


@pytest.mark.parametrize("scheme", [BEARER, *KEYS.values()])
def test_credentials_follow_a_redirect_only_within_their_origin(caller, other, scheme):
    def onward(url):
        return lambda seen: Reply(status=307, headers={"Location": url + seen.target[2:]})

    caller.server.routes |= {"/a": onward("/b"), "/b": onward(f"{other.url}/c")}
    caller.keep(Login(TOKEN))
    caller.call("/a?page=2", [scheme], headers={"X-Team": "s3cr3t-team"})
    assert whole(caller.last).count("s3cr3t") == 2
    assert other.seen[0].target == "/c?page=2" and "s3cr3t" not in whole(other.seen[0])


def test_another_server_cannot_steer_a_signed_request(caller, other):
    caller.server.routes["/out"] = Reply(status=307, headers={"Location": other.url})
    other.routes["/"] = Reply(status=307, headers={"Location": f"{caller.server.url}/delete"})
    caller.keep(Login(TOKEN))
    caller.call("/out", method="POST")
    assert (caller.last.path, caller.last.headers["Authorization"]) == ("/delete", None)


def test_an_agent_keeps_only_the_key_that_it_signs_in_with_itself(caller):
    variables = {"ANTHROPIC_API_KEY": "a", "OPENAI_API_KEY": "b", "PETS": "c"}
    entries = {name: {"url": caller.server.url, "token_env": name} for name in variables}
    Path(caller.home.services).write_text(json.dumps({"services": entries}))
    for kind, kept in (("claude", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY")):
        given = less_tokens(caller.home, kind, variables | {"PATH": "/bin"})
        assert given.keys() == {kept, "PATH"}


def test_credentials_stay_with_the_origin_that_they_were_given_for(caller, other):
    entry = {"token_env": "PETS", "environment": {"PETS": f"{TOKEN}\n"}}
    entry["headers"] = {"X-Api-Key": "s3cr3t-key", "X-Version": "2", "X-Name": "Zoë"}
    caller.call(**entry)
    assert whole(caller.last).count("s3cr3t") == 2
    caller.call(f"{other.url}/upload", **entry)
    assert f"withheld from {other.url}" in presenting.advice(caller.use)
    caller.run(
        vault.change(
            caller.home,
            "pets",
            lambda held: replace(held, login=Login(TOKEN, place=caller.server.url)),
        )
    )
    caller.call(at=other, **entry)
    assert len(caller.use.notes) == 3 and all(caller.server.url in one for one in caller.use.notes)
    caller.run(presenting.fetch(caller.use, Request("GET", other.url), 1000))
    assert not any("s3cr3t" in whole(seen) for seen in other.seen)
    assert other.seen[1].headers["X-Version"] == "2"


def test_plain_http_across_a_network_gets_a_token_only_if_the_user_wrote_it(caller, monkeypatch):
    monkeypatch.setattr(web, "is_loopback", lambda url: False)
    caller.keep(Login(TOKEN))
    caller.call()
    assert not caller.last.headers["Authorization"] and "plain http" in caller.use.withheld
    caller.call(base_url=caller.server.url)
    assert caller.last.headers["Authorization"]
    with pytest.raises(RoostError, match="plain http"):
        caller.authorize()


def test_a_command_s_token_is_not_given_to_another_command(caller):
    entry = {"token_env": "PETS", "environment": {"PETS": TOKEN}, "command": "npx"}
    assert caller.run(presenting.variables(caller.using(args=("a",), **entry))) == {"PETS": TOKEN}
    assert caller.run(presenting.variables(caller.using(args=("b",), **entry))) == {}


def test_a_pasted_token_is_tidied_or_refused_without_being_quoted():
    for pasted in ("abc\r\n", "  abc ", "Bearer  abc", "\ufeffAuthorization: bearer abc\n"):
        assert vault.bare(vault.cleaned(pasted)) == "abc"
    for pasted in ("", "Bearer ", "hush\nmore", "hush\0", "hush…", "hush" * 5000):
        with pytest.raises(RoostError) as caught:
            vault.cleaned(pasted)
        assert caught.value.code is Code.INVALID_INPUT and "hush" not in caught.value.message


def test_the_vault_is_one_private_file_that_loses_no_concurrent_change(caller):
    async def many():
        names = map(str, range(12))
        await asyncio.gather(
            *(vault.change(caller.home, one, lambda _: Held(Login(TOKEN))) for one in names)
        )

    caller.run(many())
    file = Path(caller.home.credentials)
    assert [stat.S_IMODE(one.stat().st_mode) for one in (file.parent, *file.parent.iterdir())] == [
        0o700,
        0o600,
    ]
    assert file.read_text().count(TOKEN) == 12
    file.write_text(file.read_text()[:-9])
    with pytest.raises(RoostError, match="is damaged"):
        caller.call()


def test_many_calls_renew_once_and_only_when_it_is_due(caller):
    caller.authorize()
    assert (caller.call().status_code, caller.server.renewals) == (200, 0)
    assert 0 < caller.login.grant.expires_at - caller.login.grant.renew_at < 61
    caller.age("renew_at")
    stored = []
    caller.server.routes["/"] = caller.server.guard(lambda _: stored.append(caller.login) or "hi")

    async def many():
        return await asyncio.gather(*(caller.send() for _ in range(8)))

    assert {response.status_code for response, _ in caller.run(many())} == {200}
    assert caller.server.renewals == 1
    assert {login.grant.refresh_token for login in stored} == {caller.server.issued[-1]}


def test_a_401_leads_to_one_renewal_and_no_more(caller):
    caller.authorize()
    caller.server.valid = set()
    assert (caller.call(method="POST").status_code, caller.server.renewals) == (200, 1)
    caller.server.routes["/"] = Reply(status=401)
    assert (caller.call().status_code, caller.server.renewals) == (401, 2)
    assert set(caller.server.issued[-4:]) <= caller.use.secrets


def test_a_cancelled_call_does_not_lose_the_rotated_token(caller):
    caller.authorize()
    caller.age("renew_at")
    arrived, released = threading.Event(), threading.Event()
    caller.server.before_renewal = lambda: arrived.set() or released.wait()

    async def cancelled():
        call = asyncio.create_task(caller.send())
        await asyncio.to_thread(arrived.wait)
        call.cancel()
        released.set()
        await asyncio.wait([call])
        return call.cancelled()

    assert caller.run(cancelled())
    assert caller.login.grant.refresh_token == caller.server.issued[-1]


def test_a_logout_during_a_renewal_stands(caller):
    caller.authorize()
    caller.age("renew_at")
    caller.server.before_renewal = lambda: asyncio.run(vault.forget(caller.home, "pets"))
    assert (caller.call().status_code, caller.login) == (401, None)


def test_an_outage_costs_no_login_and_a_refusal_is_not_repeated(caller):
    caller.authorize()
    caller.age("renew_at")
    working, caller.server.routes["POST /token"] = (
        caller.server.routes["POST /token"],
        Reply(status=503),
    )
    assert caller.call().status_code == 200
    caller.age("expires_at")
    with pytest.raises(RoostError, match="could not be renewed") as caught:
        caller.call(method="POST")
    assert not isinstance(caught.value, CutOff)
    caller.server.routes["POST /token"] = working
    caller.server.revoke()
    assert [caller.call().status_code, caller.call().status_code] == [401, 401]
    assert caller.server.renewals == 1 and "has expired" in caller.use.notes[0]
    assert vault.describe(caller.home, caller.use.service, {}) == "oauth (expired)"


def test_calls_that_wait_for_a_renewal_share_its_failure(caller):
    caller.authorize()
    caller.age("renew_at")
    caller.server.routes["POST /token"] = Reply(status=503)

    async def many():
        await asyncio.gather(*(caller.send() for _ in range(8)))

    caller.run(many())
    assert len(caller.server.sent("POST")) == 2  # the first was for the code


def test_a_refresh_token_follows_no_redirect(caller, other):
    caller.authorize()
    caller.age("renew_at")
    caller.server.routes["POST /token"] = Reply(status=307, headers={"Location": other.url})
    assert (caller.call().status_code, other.seen) == (200, [])


@pytest.mark.parametrize("basic", [True, False])
def test_a_client_s_secret_is_sent_as_the_server_wants_it_and_remembered(caller, basic):
    caller.server.clients["app"]["secret"], caller.server.basic = "a+b c", basic
    with pytest.raises(RoostError, match="invalid_client"):
        caller.authorize()
    caller.authorize("a+b c")
    found = f"{caller.server.url}/.well-known/openid-configuration"
    caller.authorize(scheme=Scheme("openIdConnect", discovery_url=found))
    caller.age("renew_at", "expires_at")
    assert (caller.call().status_code, caller.server.asked["scope"]) == (200, "openid")
    assert caller.login.grant.expires_at > time.time()


def test_a_browser_that_never_comes_back_ends_the_login(monkeypatch):
    monkeypatch.setattr(attempts, "PATIENCE", 0)

    async def waited():
        await (attempt := attempts.Attempt()).listen(0)
        await attempt.run(attempts.Authorization("", "state", None), None)
        await attempt.outcome()

    with pytest.raises(RoostError, match="did not come back"):
        asyncio.run(waited())
