from pathlib import Path

from roost.sessions.api import Send


def test_a_queued_message_is_withdrawn_whole_and_a_sent_one_never(world):
    go = world.gate("go")
    first = world.new("s", "say a\ngate go")["last_turn"]["id"]
    world.next("s", "turn_started")
    long = "say two\x1b[2J\n" + "x" * 5000
    (notes := world.work / "my notes").write_text("words")
    for text in ("say one", long, "say three", "say four"):
        world.sdk.call(Send("s", text, files=[str(notes)] * (text == long)))
    queue = world.inspect("s").queue
    assert [(one.preview[:14], one.by) for one in queue[:2]] == [
        ("say one", "test"),
        ("say two\\x1b[2J", "test"),
    ]
    assert len(queue[1].preview) == 200
    listed = world.out("session", "inspect", "s").split()
    assert f"{queue[0].id[:8]} test: say one" in " ".join(listed)

    assert world.out("session", "withdraw", "s") == "say four\n"
    taken = world.ok("session", "withdraw", "s", queue[1].id[:8])
    assert (taken["text"], taken["turn"]["delivery"]) == (long, "dropped")
    [file] = map(Path, taken["files"])
    assert (file.name, file.read_text()) == ("my notes", "words")

    again = world.fails(1, "CONFLICT", "session", "withdraw", "s", queue[1].id)
    assert "already left the queue" in again["message"]
    assert "too late" in world.fails(1, "CONFLICT", "session", "withdraw", "s", first)["message"]
    world.fails(4, "NOT_FOUND", "session", "withdraw", "s", "nothing")
    agent = {"ROOST_SESSION": taken["session"]["id"]}
    assert "did not start" in world.run("session", "withdraw", "s", env=agent).stderr
    go()
    assert world.ok("wait", "s")["sessions"][0]["state"] == "done"
    assert world.prompts() == ["say a\ngate go", "say one", "say three"]
    world.fails(1, "CONFLICT", "session", "withdraw", "s")
