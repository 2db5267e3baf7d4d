"""`roost search`, and its index staying in step with the events."""

import json
import sqlite3
from contextlib import closing

from roost.core.store import Reader
from roost.history import api
from roost.history.words import PART
from tests.e2e.test_crashes import arm_commit


def update(kind, /, **fields):
    """A line of script that makes the puppet send this update."""
    params = {"sessionId": "puppet", "update": {"sessionUpdate": kind, **fields}}
    return "raw " + json.dumps({"jsonrpc": "2.0", "method": "session/update", "params": params})


def matched(world, *words, **filters):
    """For each hit, the stretches that are highlighted."""
    hits = world.sdk.call(api.Search(list(words), **filters)).hits
    return [[hit.snippet[start:end] for start, end in hit.matches] for hit in hits]


def check_index(world):
    """Raises unless the index holds exactly the words of the passages."""
    with closing(sqlite3.connect(world.home.database)) as db:
        db.execute("INSERT INTO words (words, rank) VALUES ('integrity-check', 1)")


def test_a_hit_says_where_who_and_how_to_open_it(world):
    world.new("first one", "say: nothing here", "--wait", "--approvals", "all", agent="demo")
    world.answer("first one", "run: echo walrus\nsay: The Walrus is done")
    world.ok("stop", "first one")
    hits = world.ok("search", "walrus")["hits"]
    assert [(hit["role"], hit["turn"], hit["snippet"]) for hit in hits] == [
        ("agent", 2, "The Walrus is done"),
        ("tool", 2, "echo walrus"),
        ("user", 2, "run: echo walrus say: The Walrus is done"),
    ]
    assert (hits[0]["who"], hits[0]["open"]) == ("demo", "roost show 'first one' --turn 2")
    assert "The «Walrus» is done" in world.out("search", "walrus")
    assert world.out("search", "narwhal").startswith("No matches")

    world.new("second", "walrus", "--wait")
    assert matched(world, "walrus", session="second") == [["walrus"]]
    assert matched(world, "walrus", role="tool") == [["walrus"]]
    newest = world.ok("search", "walrus", "--limit", "1")
    assert ([hit["session_name"] for hit in newest["hits"]], newest["more"]) == (["second"], True)
    assert matched(world, hits[0]["session"]) == []
    world.fails(4, "NOT_FOUND", "search", "walrus", "--session", "third")
    world.fails(2, "INVALID_INPUT", "search", "walrus", "--limit", "0")
    world.fails(2, "INVALID_INPUT", "search")


def test_whatever_is_typed_is_words(world):
    world.new("s")
    for text in (
        "use foo-bar in src/a.py, NOT near the C++ code",
        "bar then foo, in C and C#; migrations",
        "Un cafe\u0301 très bon",
        "我们需要修复数据库连接的问题 and 東京タワーへ行きます",
    ):
        world.answer("s", text)
    for words, expected in {
        ("foo-bar",): [["foo-bar"]],
        ("a.py",): [["a.py"]],
        ("foo", "bar"): [["bar", "foo"], ["foo", "bar"]],
        ("then foo",): [["then foo"]],
        ('"then foo" bar',): [["bar", "then foo"]],
        ("foo then",): [],
        ("NOT", "NEAR("): [["NOT", "near"]],
        ("C++",): [["C++"]],
        ("c#",): [["C#"]],
        ("migration",): [["migrations"]],
        ("CAFÉ", "tres"): [["café", "très"]],
        ("数据库",): [["数据库"]],
        ("连接",): [["连接"]],
        ("库数",): [],
        ("タワー",): [["タワー"]],
        ('"migrations', "->"): [["migrations"]],
    }.items():
        assert matched(world, *words) == expected, words
    for typed in range(3, len("migrations")):
        assert matched(world, "bar", "Migrations"[:typed], unfinished=True) == [
            ["bar", "migrations"]
        ]
    assert matched(world, "migratx", unfinished=True) == []
    for odd in (
        "",
        " ",
        '"',
        '""',
        "*",
        "^",
        "(",
        "text:",
        "{text}",
        "a\0b",
        "'",
        "OR",
        "x " * 5000,
    ):
        assert matched(world, odd) == matched(world, odd, "q", unfinished=True) == [], odd


def test_an_agents_text_stays_text(world):
    world.new("s", "say \x1b[31m\x02red\x03 alert", "--wait")
    assert "\\x1b[31m red «alert»" in world.out("search", "alert", "--role", "agent")


def test_a_message_is_found_once_and_only_when_it_is_whole(world):
    half, rest = world.gate("half"), world.gate("rest")
    world.new("s", "gate half\nsay a hippo\ngate rest\nsay potamus")
    half()
    world.next("s", "text")
    assert matched(world, "hippo", role="agent") == []
    world.ok("send", "s", "this is queued between its pieces")
    world.kill_daemon()
    rest()
    world.ok("wait", "s")
    assert matched(world, "hippo", role="agent") == []
    assert matched(world, "hippopotamus") == [["hippopotamus"]]


def test_the_index_follows_additions_and_removals_through_crashes(world):
    world.new("kept", "an otter", "--wait")
    assert matched(world, "otter") == [["otter"]]
    indexed = arm_commit(world, "search.index")
    long = "stoat " + "filler words\n" * PART + "weasel otter"
    world.ok("new", "-a", "puppet", "--name", "s", "-", "--wait", stdin=long)
    assert matched(world, "stoat") == [["stoat"]]
    assert matched(world, "weasel") == [["weasel"]]
    assert len(matched(world, "filler")) == 1
    assert indexed()
    check_index(world)

    shredded = arm_commit(world, "log.shred")
    world.ok("rm", "s")
    assert matched(world, "otter") == [["otter"]]
    store = Reader(world.home.database)
    while store.value("SELECT 1 FROM discarded"):
        world.daemon()
    assert shredded()
    assert store.run("SELECT text FROM passages").fetchall() == [("an otter",)]
    check_index(world)


def test_indexing_needs_no_search(world):
    world.new("s", "say hi", "--wait")
    store = Reader(world.home.database)
    while store.value("SELECT 1 FROM unindexed"):
        world.daemon()
    assert store.value("SELECT count(*) FROM passages") == 2


def test_an_agent_may_search_what_it_may_show_and_nobody_finds_the_hidden(world):
    world.new("other", "a pangolin", "--wait")
    world.new("s")
    assert "a «pangolin»" in world.answer("s", "shell roost search pangolin --session other")
    with closing(sqlite3.connect(world.home.database)) as db, db:
        db.execute("UPDATE sessions SET hidden = 1 WHERE name = 'other'")
    assert {hit["session_name"] for hit in world.ok("search", "pangolin")["hits"]} == {"s"}


def test_an_archived_session_is_found_with_each_agent_that_it_had(world):
    (world.work / "okapi.txt").write_text("notes")
    world.new("s", "say: first okapi", "--file", "okapi.txt", "--wait", agent="demo")
    world.ok("session", "switch", "s", "puppet")
    world.answer("s", "\nsay second okapi")
    world.ok("session", "archive", "s")
    hits = world.ok("search", "okapi", "--role", "agent")["hits"]
    assert [hit["who"] for hit in hits] == ["puppet", "demo"]
    assert matched(world, "okapi.txt", role="user") == [["okapi.txt"]]
    assert "**Switched** from demo to puppet" in world.out("session", "export", "s")
