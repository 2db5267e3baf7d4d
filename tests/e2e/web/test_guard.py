"""Who gets into `roost web`, and who does not."""

import json
import os
import shlex
import subprocess
import sys
import time
from urllib.parse import urlsplit

import httpx2
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.e2e.test_authority import as_agent

FETCH = """\
import http.client, sys
link = http.client.HTTPConnection("127.0.0.1", int(sys.argv[1]))
link.request("GET", "/", headers=dict([sys.argv[2].split(": ")]))
print(link.getresponse().status)
"""


def live(web, **headers):
    return connect(f"ws://127.0.0.1:{web.port}/live", additional_headers=headers, proxy=None)


def socket_status(web, **headers):
    try:
        with live(web, **headers):
            return 101
    except InvalidStatus as refused:
        return refused.response.status_code


def cookie_of(web):
    return web.client().get(web.url).headers["set-cookie"].partition(";")[0]


def test_a_request_that_is_not_the_page_s_own_is_refused_with_no_effect(world, web):
    world.new("s", "ask deploy")
    item, cookie = world.item("s"), cookie_of(web)
    body = json.dumps({"items": [item.id]})
    good = {"Cookie": cookie, "Origin": web.base, "Content-Type": "application/json"}

    def post(changes, path="/api/item.approve", content=body):
        headers = {name: value for name, value in (good | changes).items() if value}
        return web.client().post(path, content=content, headers=headers)

    foreign = [
        {"Origin": "http://evil.invalid"},
        {"Origin": "null"},
        {"Origin": f"http://127.0.0.1:{web.port + 1}"},
        {"Origin": None, "Sec-Fetch-Site": "same-site"},
        {"Host": "evil.invalid", "Origin": "http://evil.invalid"},
        {"Host": "localhost.evil.invalid", "Origin": None},
    ]
    strangers = [{"Cookie": None}, {"Cookie": f"{cookie}x"}]
    strangers.append({"Cookie": None, "Authorization": "Bearer guess"})
    plain = [{"Content-Type": "text/plain"}, {"Content-Type": None}]
    for status, cases in ((401, strangers), (403, foreign), (415, plain)):
        for changes in cases:
            for path in ("/api/item.approve", "/api/held/quit", "/act"):
                answer = post(changes, path)
                assert (answer.status_code, answer.json()["ok"]) == (status, False), changes
    assert post(foreign[0], f"/api/item.approve?token={web.token}").status_code == 403
    for big in (body + " " * (4 << 20), iter([body.encode(), b" " * (4 << 20)])):
        assert post({}, content=big).status_code == 413
    for path in ("/api/openapi.json", "/api/held/stream", "/static/app.js", "/?token=é"):
        assert web.client().get(path).status_code == 401
    assert "<code>roost web</code>" in web.client().get(f"/item/{item.id}").text

    assert socket_status(web, Origin=web.base) == 403
    assert socket_status(web, Cookie=cookie) == 403
    assert socket_status(web, Cookie=cookie, Origin="http://evil.invalid") == 403
    assert socket_status(web, Cookie=cookie, Origin=web.base) == 101
    assert socket_status(web, Authorization=f"Bearer {web.token}") == 101

    assert world.item("s") == item
    tunnelled = post({"Host": "localhost:9", "Origin": "http://localhost:9"})
    assert tunnelled.json()["data"]["items"][0]["id"] == item.id
    assert "default-src 'self'" in tunnelled.headers["content-security-policy"]
    assert tunnelled.headers["cache-control"] == "no-store"
    assert web.http.get("/static/xterm/index.js").headers["cache-control"] == "private, no-cache"


def test_a_cookie_outlives_the_server_until_it_is_old_or_signed_out(world, web):
    answer = web.client().get(web.at("/search?words=a+b"))
    assert (answer.status_code, answer.headers["location"]) == (303, "/search?words=a+b")
    cookie, *rules = answer.headers["set-cookie"].split("; ")
    assert {"HttpOnly", "SameSite=lax"} <= {*rules} and "Secure" not in rules
    assert web.client().get(web.at("//evil.invalid")).headers["location"] == "/evil.invalid"
    assert not world.files_with(web.token) + world.files_with(cookie.partition("=")[2])
    assert (
        "already serving" in world.fails(1, "CONFLICT", "web", "--port", str(web.port))["message"]
    )

    proxied = {"Host": "box.example.invalid"}
    assert web.client().get(web.url, headers=proxied).status_code == 403
    world.fails(2, "INVALID_INPUT", "config", "set", "web_url", "box.example.invalid/roost")
    world.ok("config", "set", "web_url", "https://box.example.invalid")
    assert "Secure" in web.client().get(web.url, headers=proxied).headers["set-cookie"]

    old_url = web.url
    web.restart()
    assert web.client().get(old_url).status_code == 401
    assert web.client(Cookie=cookie).get("/").status_code == 200
    for kept in (world.state / "web" / "cookies").iterdir():
        assert kept.stat().st_mode & 0o777 == 0o600
        os.utime(kept, (0, time.time() - 31 * 24 * 3600))
    assert web.client(Cookie=cookie).get("/").status_code == 401

    cookie = cookie_of(web)
    with live(web, Cookie=cookie, Origin=web.base) as page, pytest.raises(ConnectionClosed):
        assert world.ok("web", "--sign-out") == {"browsers": 1}
        while True:
            page.recv()
    assert web.client(Cookie=cookie).get("/").status_code == 401
    assert web.client().get(web.url).status_code == 401
    again = world.ok("web")
    assert again["pid"] == web.process.pid and web.client().get(again["url"]).status_code == 303


def test_with_no_open_it_serves_even_beside_another_server(world):
    with world.start("web", "--no-open") as one:
        first = one.stdout.readline().strip()
        with world.start("web", "--no-open") as other:
            second = other.stdout.readline().strip()
            one.terminate()
            one.wait()
            answer = httpx2.get(second, trust_env=False, verify=False)
            other.terminate()
    assert answer.status_code == 303 and urlsplit(first).port != urlsplit(second).port


def test_a_page_that_is_only_reconnecting_leaves_a_stopped_daemon_so(world, web):
    other = [sys.executable, "-ISc", FETCH, str(web.port), f"Authorization: Bearer {web.token}"]
    assert subprocess.check_output(other) == b"200\n"  # so it has found the daemon
    world.ok("daemon", "stop")
    assert web.http.head("/").status_code == 503
    assert socket_status(web, Authorization=f"Bearer {web.token}") == 403
    assert "not running" in world.run("daemon", "status").stderr
    assert web.http.post("/api/session.list").status_code == 200


def test_the_browser_is_opened_with_a_ticket_that_is_good_once(world, web):
    os.mkfifo(opened := world.stage / "opened")
    (browser := world.stage / "browser").write_text(f'#!/bin/sh\necho "$1" > {opened}\n')
    browser.chmod(0o700)
    with world.start("web", "--port", "0", env={"BROWSER": str(browser)}) as server:
        printed, given = server.stdout.readline().strip(), opened.read_text().strip()
        statuses = [web.client().get(url).status_code for url in (given, given, printed)]
        server.terminate()
    assert given != printed and statuses == [303, 401, 303]


def test_agents_and_flows_can_neither_serve_nor_come_in(world, web, flows):
    world.new("s")
    (fetch := world.stage / "fetch.py").write_text(FETCH)
    cookie = [sys.executable, "-IS", str(fetch), str(web.port), f"Cookie: {cookie_of(web)}"]
    bearer = [*cookie[:-1], f"Authorization: Bearer {web.token}"]
    assert as_agent(world, "s", "web --port 0")["error"]["code"] == "FORBIDDEN"
    disguised = f"shell env -u ROOST_SESSION {shlex.join(cookie)}; {shlex.join(bearer)}"
    assert world.answer("s", disguised).split() == ["403", "403"]
    body = f"""
        import subprocess
        commands = [["roost", "web", "--sign-out", "--json"], {cookie!r}]
        return [subprocess.run(one, capture_output=True, text=True).stdout for one in commands]
    """
    refused, status = flows.run(body)["result"]
    assert (json.loads(refused)["error"]["code"], status) == ("FORBIDDEN", "403\n")

    # A plain program is the owner's, and so is a server there. Its screen keeps the token.
    world.program("page", "roost", "web", "--port", "0", "--no-open", size="200x24")
    url = world.shows("page", "Ctrl-C").lines[0].strip()
    assert web.client().get(url).status_code == 303
    looks = ("wait page --pattern token", "peers inspect page", "show page", "session screen page")
    seen = world.answer("s", "shell " + "; ".join(f"roost {one} --json" for one in looks))
    assert "printed its token" in seen and url.partition("=")[2] not in seen
    body = """
        import subprocess
        looks = ["session screen", "session read", "session output", "wait --pattern token"]
        commands = [["roost", *look.split(), "page", "--json"] for look in looks]
        return [subprocess.run(one, capture_output=True, text=True).stdout for one in commands]
    """
    for refused in flows.run(body)["result"]:
        assert "printed its token" in json.loads(refused)["error"]["message"]
