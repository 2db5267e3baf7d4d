import asyncio
import time

import pytest

from roost.core import calls, store
from roost.core.calls import Call, Caller
from roost.core.errors import Code, RoostError
from roost.core.store import Store
from roost.inbox.api import AnswerItem, Items
from roost.settings.api import Setting, Unset


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "odd #?% name.db")


def test_a_migration_applies_whole_or_not_at_all(path, monkeypatch):
    Store(path).run("INSERT INTO requests VALUES ('k', '', 0, 0, '')")
    first = store.MIGRATIONS
    monkeypatch.setattr(store, "MIGRATIONS", (*first, "CREATE TABLE later (x); nonsense"))
    with pytest.raises(Exception, match="nonsense"):
        Store(path)
    monkeypatch.setattr(store, "MIGRATIONS", (*first, "CREATE TABLE later (x)"))
    assert Store(path).value("SELECT count(*) FROM requests, (SELECT count(*) FROM later)") == 1
    monkeypatch.setattr(store, "MIGRATIONS", first)
    with pytest.raises(RoostError, match="newer Roost"):
        Store(path)


def test_a_failed_transaction_leaves_no_row_and_calls_nobody(path):
    db, called = Store(path), []
    with pytest.raises(ZeroDivisionError), db.transaction("test"):
        db.run("INSERT INTO requests VALUES ('k', '', 0, 0, '')")
        db.after_commit(lambda: called.append("failed"))
        raise ZeroDivisionError
    with db.transaction("test"):
        db.after_commit(lambda: called.append("committed"))
    assert (db.value("SELECT count(*) FROM requests"), called) == (0, ["committed"])


def test_commits_share_a_sync_and_none_returns_before_its_own(path, monkeypatch):
    db, log = Store(path), []
    monkeypatch.setattr(store, "_sync_file", lambda _: log.append("sync"))

    async def change(number):
        with db.transaction("test"):
            log.append(("commit", number))
        await db.synced()
        assert "sync" in log[log.index(("commit", number)) :]

    async def main():
        await asyncio.gather(*map(change, range(100)))
        await db.synced()

    asyncio.run(main())
    assert log.count("sync") <= 2


def test_not_even_a_hash_of_a_secret_is_kept(path):
    db = Store(path)
    for key, secret in (("a", "hunter2"), ("b", "swordfish"), ("a", "hunter2")):
        call = Call(db, AnswerItem("item", secret), Caller("me"), key)
        call.secret = True
        call.commit(lambda: Items([]))
    assert db.run("SELECT count(*), count(DISTINCT fingerprint) FROM requests").fetchone() == (2, 1)


def test_a_key_is_kept_for_seven_days(path, monkeypatch):
    db, made = Store(path), []

    def attempt(key, request):
        def change():
            made.append(request)
            return Setting("path", str(len(made)))

        return Call(db, Unset(request), Caller("me"), key).commit(change).key

    assert [attempt("k", "a"), attempt("k", "a"), attempt("other", "a")] == ["1", "1", "2"]
    with pytest.raises(RoostError) as refusal:
        attempt("k", "b")
    assert refusal.value.code == Code.CONFLICT
    later = time.time() + calls.KEY_LIFETIME + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert attempt("k", "b") == "3"
    assert db.value("SELECT count(*) FROM requests") == 1
