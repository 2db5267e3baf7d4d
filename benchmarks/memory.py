"""Memory in a project of 100,000 pages, beside one of 1,000 in the same store."""

import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.corpus import Author, word
from benchmarks.stage import medians, ms
from roost import Roost
from roost.core.api import Describe
from roost.teamwork.memory import api

SIZES = {"small": 1000, "large": 100_000}
WORDS = (40, 400)  # in a page, at least and at most
SEARCHES = {
    "the commonest word": [1],
    "the 100th commonest": [100],
    "a rare word": [20_000],
    "three common words": [1, 2, 3],
    "a sentence of eight words": [1, 4, 9, 30, 150, 700, 4000, 30_000],
}


def large_lane(stage):
    author = Author()
    for name, size in SIZES.items():
        (pages := stage.root / name / "pages").mkdir(parents=True)
        for number in range(size):
            body = author.text(author.random.randint(*WORDS))
            (pages / f"page-{number}.md").write_text(f"# {author.text(5)}\n\n{body}\n")
        stage.roost("new", "-a", "demo", "--name", name, "--cwd", str(pages.parent))
        yield bulk(stage, "import", pages, name)
        if name == "small":
            alone = list(timings(stage, name))
    yield bulk(stage, "export", stage.root / "exported", "large")
    yield bulk(stage, "import", stage.root / "exported", "large", " again")
    beside, large = timings(stage, "small"), timings(stage, "large")
    for (work, first), (_, second), (_, third) in zip(alone, beside, large, strict=True):
        peer = f"1,000 pages {ms(first)}; beside the 100,000, {ms(second)}"
        yield f"{work}, 100,000 pages", peer, ms(third), "", "", None


def bulk(stage, verb, directory, project, again=""):
    """With the longest that another client has to wait meanwhile."""
    began, longest = time.perf_counter(), 0.0
    with ThreadPoolExecutor(1) as pool, Roost(stage.home) as other:
        done = pool.submit(stage.roost, "memory", verb, str(directory), "--project", project)
        while not done.done():
            asked = time.perf_counter()
            other.call(Describe())
            longest = max(longest, time.perf_counter() - asked)
            time.sleep(0.005)
        done.result()
    work, took = f"`memory {verb}`{again}, {SIZES[project]:,} files", time.perf_counter() - began
    return work, "", f"{took:.1f} s", f"others waited at most {ms(longest * 1000)}", "", None


def timings(stage, session):
    body, keys = Author().text(200), (f"note-{number}" for number in itertools.count())

    def both(work, make, *argv):
        sdk = lambda: stage.sdk.call(make())  # noqa: E731
        command = partial(stage.roost, "memory", argv[0], session, *argv[1:])
        return zip((f"{work}, SDK", f"{work}, command"), medians(15, sdk, command), strict=True)

    yield from both(
        "`remember`", lambda: api.Remember(session, next(keys), body), "remember", "note", body
    )
    yield from both("`get`", partial(api.Get, session, "page-500"), "get", "page-500")
    yield from both("`list`", partial(api.List, session, "page-5"), "list", "--cursor", "page-5")
    for what, ranks in SEARCHES.items():
        words = list(map(word, ranks))
        yield from both(f"`search`, {what}", partial(api.Search, session, words), "search", *words)
