"""Work of 10,000 tasks beside work of 100, through the SDK and the command."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.stage import medians, ms
from roost.teamwork.work import api

SMALL, LARGE = 100, 10_000
ROUNDS = 10  # of whatever uses up a task, so that the small work has enough
WORKER = "builder"
# Whether each task waits for the one before, and the share that is accepted before any timing.
SHAPES = {"side by side": (False, 0), "in one chain": (True, 0), "half accepted": (False, 0.5)}


def costs(stage):
    stage.roost("new", "-a", "demo", "--name", WORKER, "say: hello", "--wait")
    for shape, (chained, done) in SHAPES.items():
        small, large = (measure(stage, size, chained, done) for size in (SMALL, LARGE))
        for work, took in large.items():
            peer, ratio = f"{SMALL} tasks {ms(small[work])}", took / small[work]
            target = ("", None) if work.startswith("All") else ("within 2×", ratio <= 2)
            about = f"{work}, {LARGE:,} tasks {shape}"
            yield about, peer, ms(took), f"{ratio:.2f}× its time", *target
    yield from stalls(stage)


def measure(stage, size, chained, done):
    call = stage.sdk.call
    work = call(api.Create("Timed")).work.id
    figures = {"All added": once(fill, call, work, size, chained)}
    for _ in range(int(size * done)):
        cycle(call, work)

    held = []

    def give_back():
        while held:
            call(api.Unclaim(held.pop().attempt.id))

    claim = api.ClaimNext(work, session=WORKER)
    [figures["A claim"]] = medians(30, lambda: held.append(call(claim)), between=give_back)
    give_back()
    timed = {
        "Claim, report and review": partial(cycle, call, work),
        "Adding one": partial(call, api.Add(work, "Another", after=[str(size)])),
        "A poll": partial(call, api.Poll(work, session=WORKER)),
        "A snapshot's first 100": partial(call, api.TakeSnapshot(work, limit=100)),
        "All of a snapshot": partial(whole_snapshot, call, work),
        "`roost work claim`": partial(stage.roost, "work", "claim", work, "--session", WORKER),
        "`roost work poll`": partial(stage.roost, "work", "poll", work, "--session", WORKER),
        "`roost work snapshot`": partial(stage.roost, "work", "snapshot", work),
    }
    figures |= {name: medians(ROUNDS, one)[0] for name, one in timed.items()}
    return figures | {"All cancelled and released": once(discard, call, work)}


def stalls(stage):
    """The longest that another client waits, while the daemon does what takes it longest."""
    call = stage.sdk.call
    work = call(api.Create("Timed")).work.id
    stage.roost("ls")  # which loads its code
    idle = longest_ls(stage, partial(time.sleep, 1))
    for name, busy in {
        "added": partial(fill, call, work, LARGE, False),
        "listed": partial(whole_snapshot, call, work),
        "cancelled and released": lambda: (discard(call, work), time.sleep(1)),  # as its rows go
    }.items():
        took = longest_ls(stage, busy)
        about = f"The longest `roost ls` while {LARGE:,} tasks are {name}"
        yield about, f"idle {ms(idle)}", ms(took), f"{took - idle:+.0f} ms", "", None


def longest_ls(stage, busy):
    with ThreadPoolExecutor() as pool:
        running, times = pool.submit(busy), []
        while not times or not running.done():
            times.append(once(stage.roost, "ls"))
        running.result()
    return max(times)


def fill(call, work, size, chained):
    tasks = [
        api.NewTask(f"Task {number}", f"t{number}", after=[f"t{number - 1}"][: chained * number])
        for number in range(size)
    ]
    for start in range(0, size, api.MAX_BATCH):
        call(api.AddBatch(work, tasks[start : start + api.MAX_BATCH]))


def cycle(call, work):
    attempt = call(api.ClaimNext(work, session=WORKER)).attempt
    submission = call(api.Report(attempt.id, "Done.", ["it runs"])).submission
    call(api.Judge(attempt.task, submission.revision, "accept"))


def whole_snapshot(call, work):
    page = call(api.TakeSnapshot(work))
    while page.next:
        page = call(api.TakeSnapshot(work, page=page.next))


def discard(call, work):
    call(api.Cancel(work))
    call(api.Release(work, acknowledge_data_loss=True))


def once(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return (time.perf_counter() - began) * 1000
