"""Ranked search.

Scoring every match of a common word would take a time that grows with the lane. So a few cheap
queries each put forward a bounded number of pages, and only those are scored, by BM25.
"""

import itertools

from roost.core.schema.memory import SPAN
from roost.core.store import Reader
from roost.history import words
from roost.teamwork.memory import api
from roost.teamwork.memory.lanes import View
from roost.teamwork.memory.pages import PageRow

MAX_TERMS, MAX_TERM = 48, 100  # the rest of a query, and of a term, is passed over
CANDIDATES = 1000  # from each query: the newest

_MATCH = "FROM page_words WHERE page_words MATCH ? AND rowid BETWEEN ? AND ?"
_SCORES = f"SELECT bm25(page_words, 6, 6, 3, 1), -rowid {_MATCH} AND +rowid IN ({{}})"
_BODY = f"SELECT highlight(page_words, 3, '{words.OPEN}«', '»{words.CLOSE}') {_MATCH}"


def search(store: Reader, view: View, request: api.Search) -> api.Pages:
    terms = _terms(request.words)
    lanes = [lane.id for lane in (view.working, view.shared) if lane.id]
    scores = sorted(score for lane in lanes for score in _scores(store, lane * SPAN, terms))
    found: list[api.Page] = []
    for _, entry in scores:
        [page] = store.all(PageRow, "SELECT * FROM pages WHERE entry = -?", entry)
        if not (page.version and view.working.page(store, page.key)):
            body = store.value(_BODY, " OR ".join(terms), page.entry, page.entry)
            found.append(view.shown(store, page, snippet=words.snippet(body)[0]))
        if len(found) == request.limit:
            break
    return api.Pages(found)


def _terms(arguments: list[str]) -> list[str]:
    """Each word; each stretch that was given as one; each two characters of unspaced script."""
    phrases = [phrase.strip() for argument in arguments for phrase in argument.split('"')]
    single = " ".join(phrases).split()[:MAX_TERMS]
    runs = (words.marked(word[:MAX_TERM]).strip(words.BREAK).split(words.BREAK) for word in single)
    pairs = [" ".join(pair) for run in runs for pair in itertools.pairwise(run)]
    terms = [*single, *phrases, *pairs][:MAX_TERMS]
    return list(dict.fromkeys(words.query([term[:MAX_TERM]]) for term in terms))


def _scores(store: Reader, first: int, terms: list[str]) -> list[tuple[float, int]]:
    def newest(query: str) -> list[int]:
        sql = f"SELECT rowid {_MATCH} ORDER BY rowid DESC LIMIT {CANDIDATES}"
        return [entry for (entry,) in store.run(sql, query, first, first + SPAN - 1)]

    matches = {term: entries for term in terms if (entries := newest(term))}
    candidates = set().union(*matches.values())
    # The further back a common term's candidates reach, the rarer it is.
    common = [term for term, entries in matches.items() if len(entries) == CANDIDATES]
    common.sort(key=lambda term: matches[term][-1])
    for some in itertools.accumulate(common, "{} {}".format):
        candidates.update(newest(some), newest(f"{{key title}} : ({some})"))
    if not candidates:
        return []
    sql = _SCORES.format(",".join(map(str, candidates)))
    return store.run(sql, " OR ".join(matches), min(candidates), max(candidates)).fetchall()
