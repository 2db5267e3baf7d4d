"""Ranked search: every page that has any of the words is scored, by BM25."""

import itertools
import re

from roost.core.store import Reader
from roost.history import words
from roost.teamwork.memory import api
from roost.teamwork.memory.lanes import LaneRow, View
from roost.teamwork.memory.pages import PageRow

MAX_TERMS, MAX_TERM = 48, 100  # the rest of a query, and of a term, is passed over
WEIGHTS = "6, 6, 3, 1"  # of a match in the key, the title, the summary and the body
# Among a few terse notes these are rare, and BM25 would take them for the point of a question.
FILLER = re.compile(
    "a|an|and|are|be|by|can|do|does|for|how|i|in|is|it|my|of|on|or|our|should|that|the|this|to|we"
    "|what|when|where|which|who|why|with|you",
    re.IGNORECASE,
)


def search(store: Reader, view: View, request: api.Search) -> api.Pages:
    query = " OR ".join(_terms(request.words)) or words.query([])
    # Each working page may hide one of the best shared ones.
    scores = _best(store, view.shared, query, request.limit + view.working.pages)
    scores += _best(store, view.working, query, request.limit)
    found: list[api.Page] = []
    for _, entry in sorted(scores, reverse=True):
        [page] = store.all(PageRow, "SELECT * FROM pages WHERE entry = ?", entry)
        if page.version and view.working.page(store, page.key):
            continue
        found.append(view.shown(store, page, snippet=_snippet(store, entry, query)))
        if len(found) == request.limit:
            break
    return api.Pages(found)


def _terms(arguments: list[str]) -> list[str]:
    """Each word; each stretch that was given as one; each two characters of unspaced script."""
    phrases = [phrase.strip() for argument in arguments for phrase in argument.split('"')]
    single = " ".join(phrases).split()[:MAX_TERMS]
    pairs: list[str] = []
    for word in single:
        characters = words.marked(word[:MAX_TERM]).strip(words.BREAK).split(words.BREAK)
        pairs += map(" ".join, itertools.pairwise(characters))
    terms = [*single, *phrases, *pairs][:MAX_TERMS]
    terms = [term for term in terms if not FILLER.fullmatch(term)] or terms
    return list(dict.fromkeys(words.query([term[:MAX_TERM]]) for term in terms))


def _best(store: Reader, lane: LaneRow, query: str, limit: int) -> list[tuple[float, int]]:
    """Scores, with their entries. Of equals, the newer page is the better."""
    if not lane.pages:
        return []
    sql = f"""SELECT -bm25(page_words, {WEIGHTS}) AS score, rowid FROM page_words
        WHERE page_words MATCH ? AND rowid BETWEEN ? AND ?
        ORDER BY score DESC, rowid DESC LIMIT ?"""
    return store.run(sql, query, *lane.entries, limit).fetchall()


def _snippet(store: Reader, entry: int, query: str) -> str:
    sql = "SELECT highlight(page_words, 3, ?, ?) FROM page_words(?) WHERE rowid = ?"
    body = store.value(sql, f"{words.OPEN}«", f"»{words.CLOSE}", query, entry)
    return words.snippet(body)[0]
