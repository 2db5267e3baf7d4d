"""Deleting a removed session's lane. The daemon loads this at its start, without the rest."""

from roost.core.store import Store
from roost.history import index, words

PAGE_COST = 4 * index.ROW  # to index a page, or take it out, costs as this many characters more


def shred(store: Store, session: str) -> bool:
    """Delete as many pages as take a few milliseconds. Returns whether any may be left."""
    sql = """SELECT entry, length(body) FROM lanes JOIN pages ON lane = lanes.id
        WHERE session = ?"""
    found, doomed, cost = store.run(sql, session), [], 0
    while cost < words.PART and (page := found.fetchone()):
        entry, length = page
        doomed.append(str(entry))
        cost += length + PAGE_COST
    found.close()
    if doomed:
        store.run(f"DELETE FROM pages WHERE entry IN ({','.join(doomed)})")
        merge(store)
    if cost < words.PART:
        store.run("DELETE FROM lanes WHERE session = ?", session)
    return cost >= words.PART


def merge(store: Store) -> None:
    """A step in merging the index's segments, which every change of pages takes."""
    store.run("INSERT INTO page_words (page_words, rank) VALUES ('merge', ?)", index.MERGE)
