"""What the daemon keeps for reviewers: the sizes of diffs, and comments on their lines."""

from roost.core.errors import Code
from roost.overview.api import Follow
from roost.review.api import ListComments, SendComments, SetComment, Spot
from tests.e2e.test_crashes import arm_commit
from tests.support.repo import edit
from tests.support.world import refusal


def test_sizes_agree_with_the_diff_through_turns_undo_and_merge(world, repo, sprout):
    cursor, sizes = "", {}

    def come_to(**wanted):
        nonlocal cursor
        while {name: size for name, size in sizes.items() if size} != wanted:
            cursor = (changes := world.sdk.call(Follow(cursor))).cursor
            for one in changes.sessions:
                size = changes.sizes.get(one.id)
                sizes[one.name] = size and (size.files, size.added, size.removed)
        for name, size in wanted.items():
            files = world.ok("diff", name, "--stat")["files"]
            sums = (sum(one[side] or 0 for one in files) for side in ("added", "removed"))
            assert (len(files), *sums) == size

    repo.write({"mine.txt": "from before any turn\n"})
    world.new("untried")
    world.new("shared", "shell echo more >> src/b.txt", "--wait")
    sprout("apart", edit(1, "one"))
    world.answer("apart", r"shell printf '\0' > binary; seq 3 > new.txt")
    come_to(shared=(1, 1, 0), apart=(3, 4, 1))
    repo.git("commit", "-am", "Keep it")
    world.ok("undo", "apart")
    world.ok("merge", "apart")
    come_to(shared=(2, 2, 1))


def test_measuring_leaves_the_repository_as_it_was(world, repo):
    world.new("s", "shell echo more >> a.txt", "--wait")
    world.ok("session", "turns", "s")  # which waits for its checkpoint
    repo.write({"by-hand.txt": "new\n", "src/b.txt": "b\n"})  # git would refresh the index for b
    before = repo.state(), repo.git("count-objects")
    changes = world.sdk.call(Follow())
    while not changes.sizes:
        changes = world.sdk.call(Follow(changes.cursor))
    assert [size.files for size in changes.sizes.values()] == [2]
    assert (repo.state(), repo.git("count-objects")) == before


def test_comments_are_kept_and_sent_once_through_crashes(world):
    world.new("s", "say a", "--wait")
    spot = Spot("a.txt", 1, False, "one")
    drafted, sent = arm_commit(world, "comment.set"), arm_commit(world, "comment.send")
    world.sdk.call(SetComment("s", spot, "first"))
    [first] = world.sdk.call(ListComments("s")).comments
    world.sdk.call(SetComment("s", spot, "second", replaces=first.id))
    [second] = world.sdk.call(ListComments("s")).comments
    stale = SendComments("s", [second.id, first.id], "say first")
    world.sdk.call(SetComment("s", spot, "not sent yet"))
    assert refusal(lambda: world.sdk.call(stale)).code == Code.CONFLICT
    world.sdk.call(request := SendComments("s", [second.id], "say second", "say more"))
    assert refusal(lambda: world.sdk.call(request)).code == Code.CONFLICT
    world.ok("wait", "s")
    assert world.prompts() == ["say a", "say second\n\nsay more"]
    assert [one.text for one in world.sdk.call(ListComments("s")).comments] == ["not sent yet"]
    assert drafted() and sent()
    world.ok("rm", "s")
