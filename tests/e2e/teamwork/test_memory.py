"""Memory through the command, as people and agents use it."""

from roost.core.store import Reader
from roost.teamwork.memory import api
from tests.support.world import refusal, relax

DAY = 86400


def test_a_page_is_shared_without_overwriting_anything_unseen(world):
    a, b = ({"env": {"ROOST_SESSION": world.new(name)["id"]}} for name in "ab")
    page = world.ok("memory", "remember", "a", "ports", "-", stdin="# Ports\nUse 5433.\n", **a)
    assert page["memory"] == {
        "key": "ports",
        "title": "Ports",
        "summary": "Use 5433.",
        "lane": "working",
        "body": "# Ports\nUse 5433.",
    }
    world.fails(4, "NOT_FOUND", "memory", "get", "b", "ports")
    world.fails(1, "FORBIDDEN", "memory", "get", "a", "ports", **b)
    assert (
        "reason" in world.fails(2, "INVALID_INPUT", "memory", "share", "a", "ports", **a)["message"]
    )
    assert (
        world.ok("memory", "share", "a", "ports", "--reason", "r1", **a)["memory"]["version"] == 1
    )
    assert world.sdk.call(api.Status("a")).lanes["working"].pages == 0

    assert world.sdk.call(api.Remember("b", "ports", "Use 1. " * 999)).memory.beneath == 1
    [listed] = world.sdk.call(api.List("b")).pages
    assert (listed.lane, listed.beneath) == ("working", 1)
    assert world.out("memory", "get", "b", "ports", "--shared") == "# Ports\nUse 5433.\n"
    error = world.fails(1, "CONFLICT", "memory", "share", "b", "ports", "--reason", "r", **b)
    assert "| Use 5433." in error["message"] and len(error["message"]) < 3000
    assert "--replaces 1" in error["recover"] and "memory forget b ports" in error["recover"]
    assert error["details"]["shared"]["record"]["shared_by"] == "agent:a"

    world.sdk.call(api.Remember("a", "ports", "Use 5434."))
    assert world.sdk.call(api.Share("a", "ports")).memory.version == 2  # over its own
    assert refusal(lambda: world.sdk.call(api.Share("b", "ports", replaces=1))).code == "CONFLICT"
    world.ok("memory", "share", "b", "ports", "--reason", "r3", "--replaces", "2", **b)
    world.sdk.call(api.Remember("a", "ports", "Use 1. " * 999))
    assert world.sdk.call(api.Share("a", "ports")).memory.version == 3  # the same page

    records = [page.record for page in world.sdk.call(api.Explain("a", "ports")).pages]
    assert [(one.shared_by.split()[-1], one.reason) for one in records] == [
        *(("agent:b", "r3"), ("a", ""), ("agent:a", "r1"))
    ]
    assert records[0].written_by.endswith(" for b")
    assert "shared by agent:a" in world.out("memory", "explain", ".", "ports")
    assert world.sdk.call(api.Get("work", "ports", version=2)).memory.body == "Use 5434."
    world.fails(1, "FORBIDDEN", "memory", "forget", "a", "ports", "--shared", **a)
    assert "--shared" in refusal(lambda: world.sdk.call(api.Forget("a", "ports"))).recover
    world.fails(1, "FORBIDDEN", "memory", "export", "out", **a)
    world.fails(4, "NOT_FOUND", "memory", "list", "work", **a)
    assert world.ok("memory", "list", **a) == world.ok("memory", "list") != {"pages": []}
    world.fails(4, "NOT_FOUND", "memory", "forget", "a", "--shared", "--all")


def test_a_working_lane_lasts_while_its_session_is_used_and_no_longer(world):
    def keys(name):
        return [page.key for page in world.sdk.call(api.Search(name, ["note"])).pages]

    for name in ("turns", "reads", "idle"):
        world.new(name, "say: hello", "--wait", agent="demo")
        world.sdk.call(api.Remember(name, name, "a note"))
    world.ok("fork", "turns", "--name", "twin")
    world.sdk.call(api.Remember("twin", "more", "another note"))
    assert (sorted(keys("twin")), keys("turns")) == (["more", "turns"], ["turns"])
    for key in "abc":  # more than is deleted at once
        world.sdk.call(api.Remember("twin", key, "word " * 9000))
    world.ok("rm", "twin", "--force")
    while Reader(world.home.database).value("SELECT count(*) FROM lanes") > 3:
        relax()
    assert Reader(world.home.database).value("SELECT count(*) FROM page_words") == 3

    world.move_clock(by=20 * DAY)
    assert keys("reads") == ["reads"]
    world.kill_daemon()  # so that memory is not loaded while the rest happens
    world.answer("turns", "say: again")
    world.move_clock(by=11 * DAY)
    world.answer("idle", "say: too late")
    assert (keys("turns"), keys("reads"), keys("idle")) == (["turns"], ["reads"], [])
    world.sdk.call(api.Remember("idle", "fresh", "a note"))
    assert keys("idle") == ["fresh"]


def test_every_change_happens_once_through_crashes_and_a_project_can_be_emptied(world):
    commits = ["remember", "share", "forget", "forget.slice", "forget.finish", "read"]
    commits += ["import", "import.slice", "import.finish"]
    world.new("s")
    for commit in commits:
        for side in ("before", "after"):
            (world.points / f"memory.{commit}.{side}-commit").touch()
    (notes := world.work / "notes").mkdir()
    for name in "abc":
        (notes / f"{name}.md").write_text(f"{name} " * 15_000)
    world.sdk.call(api.Remember("s", "k", "v"))
    world.move_clock(by=2 * DAY)
    assert world.sdk.call(api.Get("s", "k")).memory.lane == "working"
    assert world.sdk.call(api.Share("s", "k")).memory.version == 1
    assert world.ok("memory", "import", "notes")["added"] == 3
    first = world.sdk.call(api.List("s", limit=3))
    rest = world.sdk.call(api.List("s", first.next))
    assert [(one.key, one.version) for one in first.pages + rest.pages] == [(k, 1) for k in "abck"]
    assert rest.next is None
    assert world.sdk.call(api.Forget("s", "k", shared=True)).removed == 1

    work = world.ok("work", "create", "w")["work"]["id"]
    world.ok("rm", "s", "--force")
    error = world.fails(1, "CONFLICT", "project", "rm", "work")
    assert "memory forget work --shared --all" in error["recover"]
    assert world.ok("memory", "export", "saved", "--project", "work")["added"] == 3
    assert world.out("memory", "forget", "work", "--shared", "--all") == "3 removed\n"
    assert "1 work" in world.fails(1, "CONFLICT", "project", "rm", "work")["message"]
    world.ok("work", "cancel", work)
    world.ok("work", "release", work, "--acknowledge-data-loss")
    world.ok("project", "rm", "work")
    assert not list(world.points.glob("memory.*"))
    assert world.out("memory", "import", "saved") == "3 added\n"
    assert "3 of 250,000 pages" in world.out("memory", "status", ".")
