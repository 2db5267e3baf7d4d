"""A hook's part in a turn, through stops, kills and budgets."""


def test_hooks_decide_approvals_and_send_an_agent_on(world, flows):
    flows.start(
        """
        a.on_permission(lambda request: {"yes": True, "no": "not that"}.get(request.text))
        a.on_stop(lambda answer: None if "again" in answer else f"say {answer} again")
        return a("ask yes\\nask no\\nask yours")
        """
    )
    flows.until(lambda _: flows.records("asked"))
    item = flows.item()
    assert item.text == "yours"
    assert item.run == flows.show().run.id
    world.ok("approve", "f-1")
    assert flows.result() == "[allow_once] again"
    assert world.text("f-1.a").startswith("[allow_once][reject_once][allow_once]")
    assert [one.by for one in world.events("f-1.a", "answered")][:2] == ["flow:f-1"] * 2


def test_stopping_while_a_hook_decides_cuts_the_turn_rather_than_failing_it(world, flows):
    flows.start("a.on_permission(lambda request: human('May it?') != 'no')\nreturn a('ask rm')")
    flows.until(lambda now: len(now.items) == 2)
    world.ok("runs", "stop", "f-1")
    assert flows.resume()["run"]["result"] == "[allow_once]"


def test_an_approval_that_a_hook_left_to_the_person_does_not_come_back_to_it(flows):
    flows.start("a.on_permission(lambda _: step(effect, 'judged') and None)\nreturn a('ask rm')")
    flows.until(lambda _: flows.records("asked"))
    flows.kill()
    flows.resume("--detach")
    flows.until(lambda _: len(flows.records("asked")) == 2)
    flows.world.ok("approve", "f-1")
    assert (flows.result(), flows.effects()) == ("[allow_once]", ["judged"])


def test_a_hook_added_before_resuming_guards_the_turn_that_is_sent_again(world, flows):
    flows.start("return a('ask rm')")
    flows.item()
    world.ok("runs", "stop", "f-1")
    flows.write("a.on_permission(lambda request: False)\nreturn a('ask rm')")
    assert flows.resume("--approvals", "all")["run"]["result"] == "[reject_once]"


def test_a_spent_budget_lets_a_turn_finish_with_its_hooks(world, flows):
    gate = world.gate("g")
    flows.start(
        """
        a.on_permission(lambda request: step(effect, request.text) == b(f"say {request.text}"))
        print(a("say s\\ngate g\\nask one\\nask two"))
        a("say more")
        """
    )
    flows.working()
    flows.kill()
    flows.resume("--budget", "duration=0", "--detach")
    gate()
    assert (flows.over().how, flows.effects()) == ("budget", ["one", "two"])
    assert flows.printed() == ["[allow_once]"] and "say more" not in world.prompts()


def test_a_hook_that_raises_leaves_no_agent_waiting(world, flows):
    flows.start("a.on_permission(lambda request: 1 / 0)\na('ask rm')")
    assert flows.over().how == "crashed"
    world.until("f-1.a", lambda now: now.session.runtime.state == "ended")
    assert world.ok("inbox")["items"] == []
