"""Search, quotas and Markdown, on a store with no daemon."""

import asyncio
import os
import random

import pytest

from roost.core.calls import Call, Caller, Origin
from roost.core.errors import RoostError
from roost.core.store import Store
from roost.projects import rows as projects
from roost.teamwork.memory import api, lanes, pages, searching, transfer

PIECES = [
    *"aAé/\\.:#'\"*-~ 日😀^(){}",
    *("..", "---", "null", "1.10", "e\u0301", "OR", "NEAR", "C++"),
]
BREAKS = ["\n", "\r\n", "\r", "\t", "\0", "\x01", "\x85", "\u2028", "\ufeff", "\uffff", "\n---\n"]


class Project:
    def __init__(self, store, name):
        self.store = store
        with store.transaction("test"):
            self.row = projects.add(store, f"/{name}")

    @property
    def lane(self):
        return lanes.shared(self.store, self.row.id)

    @property
    def view(self):
        return lanes.View("", lanes.working(self.store, None), self.lane)

    def put(self, bodies, title=""):
        with self.store.transaction("test"):
            made = [pages.drafted(key, title, title, body) for key, body in bodies.items()]
            lanes.put(self.store, self.lane, made)

    def forget(self, key):
        with self.store.transaction("test"):
            lanes.drop(self.store, self.lane, [self.lane.page(self.store, key)])

    def texts(self):
        return {
            p.key: p.texts() for p in self.store.all(pages.PageRow, lanes.CURRENT, self.lane.id)
        }

    def search(self, *words):
        view = self.view
        return [
            page.key for page in searching.search(self.store, view, api.Search("", words)).pages
        ]

    def export(self, directory):
        return transfer.export(self.store, self.row, str(directory))

    def take(self, path, replace=False):
        request = api.Import(str(path), replace=replace)
        call = Call(self.store, request, Caller("me"), None, Origin(b"/", b""))
        return asyncio.run(transfer.take_in(self.store, call, self.row, request))


@pytest.fixture
def two(tmp_path):
    store = Store(str(tmp_path / "db"))
    return Project(store, "one"), Project(store, "other")


def text(dice, pieces):
    return "".join(dice.choices(pieces, k=dice.randint(1, 6)))


def test_search_ranks_partial_matches_and_keeps_to_its_project(two):
    one, other = two
    other.put({"foreign": "the database migration"})
    one.put({"both": "the migration of the database", "half": "a database", "deploy": "Fridays"})
    one.put({"mention": "we deploy it", "zh": "数据库连接失败", "cpp": "in C++", "c": "in C"})
    assert one.search("how are databases migrated?") == ["both", "half"]
    assert one.search("deploying") == ["deploy", "mention"]
    assert one.search("为什么连接会失败") == one.search("库") == ["zh"]
    one.put({"chatty": "how do I"})
    assert one.search("how", "do", "I", "deploy") == ["deploy", "mention"]
    assert one.search("how") == ["chatty"]
    assert one.search("C++") == ["cpp"]
    one.put({"half": "nothing now"})
    one.forget("both")
    assert one.search("database") == []


def test_an_old_page_that_matches_best_is_found_among_many_that_match(two):
    one, _ = two
    one.put({"all": "red green", "about": "red, red and red", "rare": "teal"})
    one.put({f"n{n}": ["red one", "green one", "x"][n % 3] for n in range(3300)})
    assert one.search("red", "green")[0] == "all"
    assert one.search("red")[0] == "about"
    assert one.search("red", "teal")[0] == "rare"


def test_any_text_is_a_query(two):
    one, dice = two[0], random.Random(1)
    one.put({"k": "needle"})
    for _ in range(300):
        assert one.search(text(dice, PIECES + BREAKS), "needle") == ["k"]
    assert one.search("") == one.search("x " * 100_000) == []


def test_versions_and_lanes_are_bounded_and_no_number_is_used_twice(two, monkeypatch):
    one, _ = two
    for number in range(25):
        one.put({"k": str(number)})
    assert [page.version for page in one.view.versions(one.store, "k")] == [*range(25, 5, -1)]
    one.forget("k")
    assert (one.lane.pages, one.lane.bytes, one.view.versions(one.store, "k")) == (0, 0, [])
    monkeypatch.setitem(lanes.QUOTAS, "shared", (1, 100))
    one.put({"k": "again"})
    assert one.lane.page(one.store, "k").version == 26
    for too_much in ({"more": "x"}, {"k": "x" * 100}):
        with pytest.raises(RoostError, match="at most 1 page"):
            one.put(too_much)


def test_a_round_trip_is_exact_whatever_the_pages_hold(two, tmp_path):
    (one, other), dice, out = two, random.Random(2), tmp_path / "out"
    keys = {pages.normal(text(dice, PIECES)) for _ in range(400)} | {"../x", "😀" * 200, "a", "A"}
    one.put(
        {
            key: text(dice, PIECES + BREAKS) + dice.choice([".", ".\n", ".\r"])
            for key in sorted(keys)
            if key.strip()
        }
    )
    for number in range(100):
        one.put({f"titled {number}": "x"}, text(dice, PIECES + BREAKS))
    one.export(out)
    names = os.listdir(out)
    assert len({name.casefold() for name in names if name.isascii()}) == one.lane.pages
    other.take(out)
    assert other.texts() == one.texts()
    assert other.export(out) == one.take(out) == api.Tally(unchanged=len(names))


def test_an_export_replaces_and_removes_only_its_own_unchanged_files(two, tmp_path):
    (one, other), out = two, tmp_path / "out"
    one.put({"edited": "1", "gone": "1", "moved": "1"})
    one.export(out)
    (out / "readme.md").write_text("mine")
    one.put({"moved": "2"})
    one.forget("gone")
    assert one.export(out) == api.Tally(replaced=1, removed=1, unchanged=1)
    other.put({"elsewhere": "1"})
    assert other.export(out) == api.Tally(added=1)

    (edited := out / "edited.md").write_text(edited.read_text() + "by hand\n")
    (out / "link.md").symlink_to(tmp_path / "outside")
    one.put({"readme": "theirs", "link": "1", "new": "1"})
    with pytest.raises(RoostError, match=r"edited\.md, link\.md, readme\.md"):
        one.export(out)
    with pytest.raises(RoostError, match="not a directory"):
        one.export(edited)
    assert not (out / "new.md").exists() and not (tmp_path / "outside").exists()


def test_an_import_overwrites_only_what_its_files_have_seen(two, tmp_path):
    one, out = two[0], tmp_path / "out"
    one.put({"k": "first"})
    one.export(out)
    file = out / "k.md"
    file.write_text(file.read_text() + "second\n", "utf-8-sig", newline="\r\n")
    assert one.take(out) == api.Tally(replaced=1)
    assert one.texts()["k"] == ("k", "k", "first second", "first\nsecond")
    assert one.export(out) == api.Tally(replaced=1)  # it now has the digest for a further edit
    one.put({"k": "third"})
    (out / "db").mkdir()
    (out / "db" / "Plain.md").write_bytes(b"# Title\r\n\r\ntext\r\n")
    with pytest.raises(RoostError, match="1 shared page would be overwritten: k"):
        one.take(out)
    assert one.lane.pages == 1
    assert one.take(out, replace=True) == api.Tally(added=1, replaced=1)
    assert one.texts()["db/Plain"] == ("db/Plain", "Title", "text", "# Title\n\ntext")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\xff\xfe", "not UTF-8"),
        (b"x" * 70_000, "64 KiB"),
        (b"", "empty"),
        (b"---\nkey: a\n---\nx", "same key as"),
        (b"---\ntitle: a: b\n---\n", "not YAML"),
        (b"---\ntitle: " + b"[" * 5000 + b"]" * 5000 + b"\n---\n", "not YAML"),
        (b"---\ntitle: [a]\n---\n", "must be text"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_and_nothing_is_imported(two, tmp_path, content, cause):
    (tmp_path / "a.md").write_text("good")
    (tmp_path / "b.md").write_bytes(content)
    with pytest.raises(RoostError, match=rf"[ab]\.md: .*{cause}"):
        two[0].take(tmp_path)
    assert two[0].lane.pages == 0
