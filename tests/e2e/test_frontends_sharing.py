"""Several frontends on one run, and several slots in one workspace."""

from tests.support.frontend import has

SLOT, OTHER_SLOT = "chat:0123456789ab", "chat:ba9876543210"


def owners(frontend):
    frontend.ok("status")
    return [question["owner"] for question in frontend.now["pending"]["pending"]]


def test_three_frontends_contend_for_one_role(world, hosts):
    three = ada, bo, cy = [hosts.attach(name) for name in ("ada", "bo", "cy")]
    claims = [one.send("claim", role="human") for one in three]
    replies = [one.reply(id) for one, id in zip(three, claims, strict=True)]
    [holder] = [one for one, reply in zip(three, replies, strict=True) if reply["ok"]]
    held = f"human is {holder.now['welcome']['name']}'s"
    assert [reply["why"] for reply in replies if not reply["ok"]] == [held, held]
    holder.ok("release", role="human")

    ada.ok("claim", role="human")
    hosts.echo(bo)
    cy.next("asked", question="q1")
    assert [owners(one) for one in three] == [["c1"]] * 3
    for do, fields in [
        ("answer", {"question": "q1", "text": "no"}),
        ("say", {"text": "no", "to": "outworlder:human"}),
        ("afk", {"on": True, "role": "human"}),
        ("claim", {"role": "human"}),
    ]:
        assert bo.why(do, **fields) == "human is ada's"
    assert bo.why("release", role="human") == "human is not yours to release"
    item = world.ok("inbox")["items"][0]["id"]
    assert world.fails(1, "CONFLICT", "answer", item, "no")["message"] == "human is ada's"
    bo.ok("say", text="for an agent")
    assert (bo.all("answered", "text"), len(bo.now["waiting"]["queued"])) == ([], 1)
    ada.ok("say", text="from ada")
    cy.next("asked", question="q2")

    cy.ok("claim", role="human", take=True)
    ada.shows("claims", claims={"human": "c3"})
    assert (owners(ada), ada.why("answer", question="q2", text="no")) == (["c3"], "human is cy's")
    cy.ok("answer", question="q2", text="from cy")
    cy.next("asked", question="q3")
    cy.close()
    ada.shows("claims", claims={})
    assert owners(ada) == [None]
    bo.ok("answer", question="q3", text="from bo")
    ada.next("asked", question="q4")
    assert ada.all("printed", "text") == ["from ada", "from cy", "from bo"]
    assert ada.all("answered", "by", "client") == [("ada", "c1"), ("cy", "c3"), ("bo", "c2")]


def test_the_first_answer_wins_and_all_see_the_same_history(hosts):
    three = {name: hosts.attach(name) for name in ("ada", "bo", "cy")}
    hosts.echo(three["ada"])
    winners = []
    for round in range(12):
        question = three["ada"].next("asked")["question"]
        order = [*three][round % 3 :] + [*three][: round % 3]
        ids = {name: three[name].send("answer", question=question, text=name) for name in order}
        whys = {name: three[name].reply(id).get("why") for name, id in ids.items()}
        [winner] = [name for name, why in whys.items() if why is None]
        assert set(whys.values()) == {None, f"already answered by {winner}"}
        winners.append(winner)
    for one in three.values():
        one.next("asked", question="q13")
        assert one.all("printed", "text") == one.all("answered", "by") == winners
    assert three["ada"].records == three["bo"].records == three["cy"].records


def test_away_spares_the_roles_of_others_and_outlives_who_set_it(hosts):
    ada, bo = hosts.attach("ada"), hosts.attach("bo")
    ada.ok("afk", on=True, role="guest")
    assert has(ada.now["away"], all=False, of={"guest": True})
    ada.ok("afk", on=False)
    assert has(ada.now["away"], all=False, of={})
    bo.ok("claim", role="human")
    hosts.echo(ada)
    ada.next("asked")
    ada.ok("afk", on=True)
    ada.ok("detach")
    bo.shows("away", all=True, of={"human": False})
    assert owners(bo) == ["c2"]
    bo.ok("afk", on=True, role="human")
    bo.next("withdrawn", question="q1", why="away")
    bo.next("ended", how="done")
    hosts.echo(bo)
    bo.next("ended", how="done", run=2)
    assert bo.all("asked", "question") == ["q1"]


def test_chats_run_beside_a_flow_and_the_command_takes_a_slot_that_is_free(world, hosts):
    own, first, second = (hosts.attach(slot=slot) for slot in ("", SLOT, OTHER_SLOT))
    hosts.flow("wait", "agents.human('Well?')", people=["human"])
    runs = [world.ok("run", "wait", "--detach", env={"ROOST_NAME": "cy"})["run"] for _ in range(2)]
    assert runs[0]["slot"] == "" and runs[1]["slot"].startswith("chat:")
    own.next("started", flow="wait", by="cy@cli")
    assert (hosts.chat(first, "say: one"), hosts.chat(second, "say: two")) == (1, 1)
    for chat, said, to in ((first, "one", "assistant"), (second, "two", "assistant/1")):
        chat.next("asked", question="q1", text=said, mode="listen")
        chat.ok("say", text="recall:", to=to)
        chat.next("asked", text=f"earlier: say {said}")
        assert chat.all("said", "text") == []
    assert hosts.held() == ["", SLOT, OTHER_SLOT, runs[1]["slot"]]
    assert (own.ok("status")["flow"], own.all("event", "key")) == ("wait", [])
    spare = hosts.attach(slot=runs[1]["slot"])
    spare.ok("answer", question=spare.next("asked")["question"], text="fine")
    spare.next("ended", how="done")


def test_a_chat_that_nobody_attends_folds_away_and_is_carried_on(world, hosts):
    world.ok("config", "set", "fold_chats_after", "0")
    ada, own = hosts.attach(slot=SLOT), hosts.attach()
    hosts.chat(own, "say: stays")
    own.next("asked")
    own.close()
    hosts.chat(ada, "say: alpha")
    ada.next("asked")
    ada.ok("say", text="slow: 3")
    epic = ada.now["run"]["epic"]
    ada.close()
    world.out("runs", "watch", epic)
    assert world.ok("runs", "show", epic)["run"]["how"] == "done"
    assert (hosts.held(), len(world.ok("inbox")["items"])) == ([""], 1)

    late = hosts.attach(slot=SLOT)
    assert late.all("asked", "text")[-1].split() == ["0", "1", "2"]
    assert (late.all("withdrawn", "why"), late.all("ended", "how")) == (["away"], ["done"])
    folded = "this chat has folded away; carry it on from its epic"
    assert late.why("start", flow="chat", resume=epic, origin=hosts.origin) == folded

    again = hosts.attach(slot=OTHER_SLOT)
    assert hosts.chat(again, "recall:", resume=epic) == 1
    again.next("asked", text="earlier: say alpha | slow 3")
    assert has(again.now["run"], epic=epic, resume=epic, slot=OTHER_SLOT)
    world.kill_daemon()
    world.out("runs", "watch", epic)
    assert world.ok("runs", "show", epic)["run"]["how"] == "done"


def test_a_frontend_that_comes_back_in_time_finds_its_chat(world, hosts):
    world.ok("config", "set", "fold_chats_after", "3600")
    ada = hosts.attach(slot=SLOT)
    hosts.chat(ada, "say: alpha")
    ada.next("asked")
    ada.ok("detach")
    back = hosts.attach(slot=SLOT)
    back.ok("say", text="recall:")
    back.next("asked", text="earlier: say alpha")
