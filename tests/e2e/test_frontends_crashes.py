"""What a frontend changes is done whole or not at all, wherever the daemon is killed."""

import pytest

pytestmark = pytest.mark.parametrize("side", ["before", "after"])


def crash_in(world, hosts, point, do, **fields):
    """Make a request of a run that asks, and return a frontend that attaches after the crash."""
    hosts.echo(ada := hosts.attach())
    ada.next("asked")
    (world.points / point).touch()
    ada.send(do, **fields)
    ada.drain()
    assert not (world.points / point).exists()
    return hosts.attach()


def test_an_answer_is_taken_once(world, hosts, side):
    answer = {"question": "q1", "text": "once"}
    back = crash_in(world, hosts, f"run.answer.{side}-commit", "answer", **answer)
    again = back.reply(back.send("answer", **answer))
    assert again.get("why") == {"before": None, "after": "already answered by ada"}[side]
    back.next("asked", question="q2")
    assert back.all("printed", "text") == back.all("answered", "text") == ["once"]


def test_going_away_withdraws_a_question_once(world, hosts, side):
    back = crash_in(world, hosts, f"run.away.{side}-commit", "afk", on=True)
    assert back.shows("away")["all"] == (side == "after")
    back.ok("afk", on=True)
    assert (back.next("ended")["how"], back.all("withdrawn", "why")) == ("done", ["away"])


def test_closing_a_host_stops_its_run_or_leaves_it_waiting(world, hosts, side):
    crash_in(world, hosts, f"run.close.{side}-commit", "quit")
    shown = world.ok("runs", "show", "echo-1")
    stands = shown["run"]["how"], len(shown["items"])
    assert stands == {"before": (None, 1), "after": ("stopped", 0)}[side]


def test_a_chat_folds_once_and_is_carried_on(world, hosts, side):
    world.ok("config", "set", "fold_chats_after", "0")
    hosts.chat(ada := hosts.attach(slot="chat:0123456789ab"), "say: alpha")
    ada.next("asked")
    (point := world.points / f"run.fold.{side}-commit").touch()
    ada.close()
    assert world.out("runs", "watch", "chat-1", "--jsonl").count('"kind":"ended"') == 1
    assert not point.exists()
    hosts.chat(again := hosts.attach(), "recall:", resume="chat-1")
    again.next("asked", text="earlier: say alpha")
