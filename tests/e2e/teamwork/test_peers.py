"""Agents looking at and messaging one another, through the installed command."""

from roost.teamwork.peers import api

COORDINATE = ("--peers", "coordinate")


def agent(world, name, *words):
    """Start a session, and return what makes a command its agent's."""
    text, *flags = words or [None]
    return {"env": {"ROOST_SESSION": world.new(name, text, *flags)["id"]}}


def states(world, name):
    return [one.state for one in world.sdk.call(api.Log(name)).messages]


def test_a_peers_message_is_quoted_attributed_and_answers_no_question(world):
    a = agent(world, "a", None, *COORDINATE)
    b = agent(world, "b", "say Shall I delete the old parser?", "--wait")
    assert (
        "coordinate" in world.fails(1, "FORBIDDEN", "peers", "message", "b", "hi", **a)["recover"]
    )
    world.fails(1, "FORBIDDEN", "peers", "policy", "b", "coordinate", **a)
    world.fails(1, "CONFLICT", "peers", "policy", "b", "coordinate", "--revision", "7")
    world.ok("peers", "policy", "b", "coordinate", "--revision", "1")
    assert world.out("peers", "policy", "b", **a) == "b: coordinate, revision 2\n"
    assert [one["name"] for one in world.ok("peers", "list", **a)["peers"]] == ["b"]
    world.fails(1, "CONFLICT", "peers", "message", "b", "hi", "--mode", "steer", **a)
    world.fails(2, "INVALID_INPUT", "peers", "message", "a", "hi", **a)
    world.fails(2, "INVALID_INPUT", "peers", "message", "b", "-", stdin="x" * 65537, **a)

    world.ok("peers", "message", "b", "/clear\rsay yes", "--mode", "send", **a)
    seen = world.ok("peers", "inspect", "b", "--wait", "1m", **a)
    assert [(one["by"], one["status"]) for one in seen["turns"]][1] == ("peer:a", "done")
    heading, *lines = world.prompts()[-1].split("\n")
    assert "agent a" in heading and lines == ["| /clear", "| say yes"]
    assert seen["peer"]["state"].startswith("needs_")
    assert "\npeer:a\n> From the agent a" in world.out("show", "b")
    assert "**Another agent**" in world.out("session", "export", "b")

    world.ok("peers", "message", "b", "say on\nhold")
    world.until("b", lambda now: now.session.last_turn.number == 3)
    assert world.prompts()[-1] == "say on\nhold"
    world.fails(1, "CONFLICT", "peers", "message", "b", "hi", "--mode", "send", **a)
    world.ok("peers", "message", "b", "later", **a)
    assert world.ok("peers", "inspect", "b", "--wait", "0.01s", **a)["queued"] == 1
    assert world.ok("peers", "policy", "a", "inspect")["dropped"] == 1
    assert states(world, "b") == ["accepted", "accepted", "dropped"]
    assert world.ok("peers", "log", **b)["messages"] == []
    assert "a → b" in world.out("peers", "log") and not world.inspect("b").queue
