"""What a frontend reads of a run, again and again while it goes."""

import json

from roost.overview.api import Follow
from roost.runs import api, lanes

MANY = """
def chores(many):
    return lambda: [step(int) for _ in range(many)]
def fails():
    raise ValueError("no")
parallel(chores(300), *(chores(1) for _ in range(40)))
for number in range(5000):
    print(number)
step(fails)
"""


def test_lanes_and_tail_are_bounded_and_end_with_the_latest(world, flows):
    flows.start(MANY)
    flows.over()
    found = world.sdk.call(api.ShowLanes("f-1"))
    assert (len(found.lanes), found.omitted) == (lanes.MAX_LANES, 12)
    busiest = max(found.lanes.values(), key=len)
    assert len(busiest) <= lanes.MAX_BARS + 1
    assert sum(bar.steps for bar in busiest) == 300
    assert [bar.failed for bar in found.lanes["flow"]] == [True]
    tail = world.sdk.call(api.Tail("f-1"))
    assert (len(tail.records), tail.gap, tail.over) == (200, True, True)
    assert [json.loads(bytes(one)) for one in tail.records] == flows.records()[-200:]


def test_a_follower_hears_of_claims_absence_and_steps_in_doubt(world, flows):
    world.gate("never")
    run, cursor = flows.start("step(gate, 'never')")["id"], ""
    while not flows.show().steps:
        cursor = world.sdk.call(Follow(cursor)).cursor
    flows.kill()
    assert flows.show().undecided
    for request in (api.Claim(run, "human"), api.SetAway("on"), api.Release(run, "human")):
        cursor = world.sdk.call(Follow()).cursor
        world.sdk.call(request)
        assert run in world.sdk.call(Follow(cursor)).touched
    assert flows.show().people[0] == api.Person("human", yours=False, away=True)
