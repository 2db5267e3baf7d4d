"""What people are asked by a run, and what they say to it."""

QUESTIONNAIRE = """
class Settled(BaseModel):
    approach: Literal["fast", "careful"] = Field(description="Which way?")
    tests: bool = Field(description="Write tests?")
    rounds: int = Field(default=3, ge=1, description="How many rounds?")
return human("How should I do this?", schema=Settled, suppress=True)
"""


def test_a_question_waits_in_the_inbox_through_restarts(world, flows):
    flows.start("return human('What next?')")
    item = flows.item()
    world.kill_daemon()
    flows.kill()
    world.ok("daemon", "restart")
    flows.resume("--detach")
    [waiting] = world.ok("inbox")["items"]
    assert (waiting["id"], waiting["kind"], waiting["text"]) == (item.id, "question", "What next?")
    world.ok("answer", "f-1", "ship it")
    assert flows.result() == "ship it"


def test_an_answer_given_while_the_run_is_interrupted_is_kept(world, flows):
    flows.start("return human('What next?')")
    item = flows.item()
    flows.kill()
    world.ok("answer", item.id, "ship it")
    assert flows.resume()["run"]["result"] == "ship it"


def test_a_schema_is_a_question_for_each_field(world, flows):
    flows.start(QUESTIONNAIRE)
    first = flows.item()
    assert first.options == ["fast", "careful"]
    assert first.text == "How should I do this?\n\nWhich way?"
    world.fails(2, "INVALID_INPUT", "answer", first.id, "slow")
    world.ok("answer", first.id, "2")
    world.ok("answer", flows.item().id, "y")
    world.ok("answer", flows.item().id, "0")
    assert "greater than or equal to 1" in flows.item().text
    world.ok("answer", flows.item().id)
    assert flows.result() == {"approach": "careful", "tests": True, "rounds": 3}


def test_away_answers_with_nothing_and_leaves_approvals_waiting(world, flows):
    flows.start("""return human('?'), human('Again?'), a('form {"properties": {}}\\nask rm')""")
    flows.item()
    assert world.ok("away", "on") == world.ok("away") == {"away": True}
    assert "roost away off" in world.out("status")
    item = flows.until(lambda now: now.items and now.items[0].kind == "approval").items[0]
    world.ok("approve", item.id)
    assert flows.result() == ["", "", "[allow_once]"]
    assert world.text("f-1.a").startswith('{"action": "decline"}')
    flows.start(QUESTIONNAIRE)
    assert flows.result("f-2") is None
    world.ok("away", "off")
    flows.start(QUESTIONNAIRE)
    assert flows.item("f-3").options


def test_a_line_answers_a_question_or_waits_for_its_agents_next_turn(world, flows):
    flows.start("return human('?'), a('say one'), b('say two')")
    flows.item()
    assert world.ok("runs", "say", "f-1", "say  more", "--to", "b")["outcome"] == "queued"
    world.ok("runs", "say", "f-1", "say !", "--to", "b")
    for nobody in ("c", "a/9"):
        world.fails(4, "NOT_FOUND", "runs", "say", "f-1", "hello", "--to", nobody)
    assert world.ok("runs", "say", "f-1", "go") == {"outcome": "answered", "to": "human"}
    assert flows.result() == ["go", "one", "two more!"]
    assert [one["key"] for one in flows.records("said")] == ["b/1", "b/1"]
    world.fails(1, "CONFLICT", "runs", "say", "f-1", "too late")


def test_a_line_that_an_open_turn_cannot_take_goes_into_the_next(world, flows):
    opened = world.gate("turn")
    flows.start("talk = a.new()\nreturn talk('say first\\ngate turn'), talk('say next')")
    flows.working()
    world.ok("runs", "say", "f-1", "say  and this")
    opened()
    assert flows.result() == ["first", "next and this"]
    assert len(flows.records("refused")) == 1


def test_a_flow_and_its_people_share_the_board(world, flows):
    flows.start(
        """
        board["todo"] = "nothing"
        board.put("progress", "half", whose="flow")
        human("?")
        return board.read()
        """
    )
    item = flows.item()
    world.ok("runs", "board", "f-1", "todo", "the docs")
    error = world.fails(1, "FORBIDDEN", "runs", "board", "f-1", "progress", "all")
    assert error["message"] == "progress is flow's to change, not user's"
    assert "the docs" in world.out("runs", "board", "f-1")
    world.ok("deny", item.id)
    assert flows.result() == {"todo": "the docs", "progress": "half"}


def test_a_claimed_role_is_answered_only_by_its_holder(world, flows):
    ada, bob = ({"env": {"ROOST_NAME": name}} for name in ("ada", "bob"))
    flows.start("return human('one'), human('two')")
    first = flows.item().id
    assert world.ok("runs", "claim", "f-1", "human", **ada) == {"claims": {"human": "ada@cli"}}
    for argv in (["answer", first, "mine"], ["runs", "claim", "f-1", "human"]):
        assert "human is ada@cli's" in world.run(*argv, **bob).stderr
    world.ok("answer", first, "ada", **ada)
    second = flows.item().id
    world.ok("runs", "release", "f-1", "human", **ada)
    world.ok("answer", second, "bob", **bob)
    assert flows.result() == ["ada", "bob"]


def test_a_chat_at_a_terminal_takes_lines_and_approvals(world, flows):
    chat = world.terminal("run", "chat", "say: hello", "-a", "demo")
    chat.expect("hello")
    chat.expect("> ?")
    chat.sendline("run: echo pr''oof")
    chat.expect("allow")
    chat.send("y")
    chat.expect("result: proof")
    flows.item("chat-1")
    chat.expect(r"\?2004h")  # the prompt is reading
    chat.sendeof()
    chat.expect("done")
    assert chat.read() is not None and chat.wait() == 0


def test_ctrl_c_leaves_a_run_going(world, flows):
    flows.write("return a('say hm\\nhold')")
    running = world.terminal("run", "f", "-a", "puppet")
    running.expect("working")
    running.sendintr()
    running.expect("f-1 goes on")
    running.read()
    assert (running.wait(), flows.show().run.state) == (130, "running")


def test_watching_rejoins_a_run_and_asks_its_question(world, flows):
    flows.start("return human('Which?').upper()")
    watching = world.terminal("runs", "watch", "f-1")
    watching.expect(r"(?s)Which\?.*\?2004h")
    watching.sendline("this")
    watching.expect("THIS")


def test_a_person_is_still_asked_when_only_stdout_is_redirected(world, flows):
    flows.write("print('printed')\nreturn human('Which?')")
    world.command = "/bin/sh"
    running = world.terminal("-c", "roost run f -a puppet > out")
    running.expect(r"(?s)Which\?.*\?2004h")
    running.sendline("this")
    running.read()
    assert (running.wait(), (world.work / "out").read_text()) == (0, "printed\nthis\n")


def test_a_flow_cannot_act_for_a_person(world, flows):
    flows.start("return human('Deploy?')")
    tries = [f"answer {flows.item().id} yes", "runs say f-1 yes --to human", "away on"]
    tries += ["runs claim f-1 human --take", "runs say f-1 yes"]
    flows.write(f"return [shell(f'roost {{one}}').ok for one in {tries}]", "g")
    assert world.ok("run", "g", "-a", "puppet")["run"]["result"] == [False] * 4 + [True]
    assert flows.show().items and flows.show().lines


def test_a_claim_ends_with_its_run_even_if_that_was_interrupted(world, flows):
    flows.start("human('?')")
    world.ok("runs", "claim", "f-1", "human", env={"ROOST_NAME": "ada"})
    flows.kill()
    world.ok("runs", "stop", "f-1")
    flows.start("human('?')")
    world.ok("answer", flows.item("f-2").id, "mine")


def test_a_frontend_that_has_left_makes_no_later_run_away(world, flows, hosts):
    (ada := hosts.attach("ada")).ok("afk", on=True)
    ada.ok("detach")
    flows.start("return human('Well?')")
    assert flows.item().text == "Well?"
