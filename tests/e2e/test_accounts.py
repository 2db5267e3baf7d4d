"""Named logins, on real Claude Code and Codex."""

import json
import shutil
import stat
from pathlib import Path

import pytest

from tests.e2e.test_authority import as_agent
from tests.e2e.test_limits import HOUR, arm


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_two_accounts_run_side_by_side_and_share_no_state(world, agent):
    rig, files = world.rig, {}
    rig.install(agent)
    own = rig.home / f".{agent}"
    (own / {"claude": "CLAUDE.md", "codex": "AGENTS.md"}[agent]).write_text("Mind the zebra.")
    for name, used in (("a", 30), ("b", 70)):
        files[name] = Path(world.ok("account", "add", name)["account"]["directory"], agent)
        rig.subscribe(agent, name, used, int(world.now() + HOUR), files[name])
        assert stat.S_IMODE(files[name].stat().st_mode) == 0o700
    before = sorted(own.rglob("*"))
    keys = ("ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY")
    world.env |= dict.fromkeys((*keys, "CODEX_ACCESS_TOKEN"), "from-the-shell")

    world.new("first", "say: apple", agent=f"{agent}@a")
    world.new("second", "say: banana", agent=f"{agent}@B")
    sessions = world.ok("wait", "first", "second")["sessions"]
    assert [session["account"] for session in sessions] == ["a", "b"]
    assert sorted(rig.asked()) == [("a", "say: apple"), ("b", "say: banana")]
    assert all("Mind the zebra." in json.dumps(body) for body in rig.requests() if body)
    assert not world.files_with("say: banana", files["a"])
    assert not world.files_with("say: apple", files["b"])
    assert sorted(own.rglob("*")) == before
    limits = world.ok("account", "usage")["limits"]
    used = [(one["account"], one["used_percent"]) for one in limits if one["window"] == "5h"]
    assert used == [("a", 30), ("b", 70)]

    world.ok("fork", "first", "--name", "copy")
    world.answer("copy", "say: cherry")
    missed = arm(world, "session.switch", "session.rouse")
    world.ok("session", "switch", "copy", f"{agent}@b")
    assert world.answer("copy", "recall:") == "earlier: say apple | say cherry"
    assert [credential for credential, _ in rig.asked()[2:]] == ["a", "b"]
    world.answer("copy", "say: date")
    world.ok("session", "switch", "copy", f"{agent}@a")
    assert world.answer("copy", "recall:").endswith("say date")
    assert (rig.asked()[-1][0], missed()) == ("a", [])
    world.ok("aside", "second", "say: aside")
    assert rig.asked()[-1][0] == "b"

    assert "second" in world.fails(1, "CONFLICT", "account", "rm", "b")["message"]
    world.ok("rm", "second")
    assert "transcript" in world.fails(1, "CONFLICT", "account", "rm", "b")["message"]
    world.ok("account", "rm", "b", "--force")
    assert (files["b"].exists(), sorted(own.rglob("*"))) == (False, before)


def test_an_account_is_made_signed_in_and_removed_by_the_agents_own_commands(world):
    rig = world.rig
    rig.install("claude")
    rig.install("codex")
    (rig.claude_home / "skills").mkdir()
    (rig.claude_home / "settings.json").write_text('{"env": {"ANTHROPIC_API_KEY": "mine"}}')
    rig.subscribe("claude", "own")
    missed = arm(world, "account.add", "account.add.finish", "account.remove")
    world.ok("account", "add", "work")
    assert "sets ANTHROPIC_API_KEY" in world.ok("account", "add", "x")["notes"][0]
    world.fails(1, "CONFLICT", "account", "add", "Work")
    for name in ("default", "../up", "a@b"):
        world.fails(2, "INVALID_INPUT", "account", "add", name)
        world.fails(2, "INVALID_INPUT", "account", "rm", name)
    world.fails(4, "NOT_FOUND", "new", "-a", "claude@..")
    assert "puppet has no" in world.fails(2, "INVALID_INPUT", "new", "-a", "puppet@work")["message"]
    keyed = world.ok("new", "-a", "claude@work", "--name", "keyed", "say: hi", "--wait")
    assert keyed["turn"]["text"] == "hi" and "your ANTHROPIC_API_KEY" in keyed["notes"][0]
    world.run("account", "logout", "claude@work")
    world.ok("rm", "keyed")
    assert "login claude@work" in world.fails(1, "FAILED", "new", "-a", "claude@work")["recover"]

    key = "sk-made-up-0123456789"
    assert not world.run(
        "account", "login", "codex@x", "--", "--with-api-key", stdin=key
    ).returncode
    shown = world.ok("account", "show", "x")["account"]
    said = [(one["signed_in"], one["detail"], one["shared"]) for one in shown["logins"]]
    assert said == [
        (True, "api_key", ["skills"]),
        (True, "API key configured", ["config.toml"]),
    ]
    checks = {one["name"]: one["status"] for one in world.ok("doctor")["checks"]}
    assert (checks["account x"], checks["account work"]) == ("ok", "warn")
    assert not world.run("account", "logout", "x", "-a", "codex").returncode
    listed = world.ok("account", "list")["accounts"]
    assert [one["name"] for one in listed if one["logins"][1]["signed_in"] is False] == [
        *("default", "work", "x")
    ]
    assert {one["agent"] for one in world.ok("account", "plugins", "x")["plugins"]} == {"claude"}

    codex = Path(shown["directory"], "codex")
    rig.subscribe("codex", "x", 55, int(world.now() + HOUR), codex)
    reading = world.ok("account", "usage", "codex@x", "--refresh")["limits"][0]
    assert (reading["window"], reading["used_percent"], reading["source"]) == ("5h", 55, "refresh")
    world.move_clock(by=600)
    assert world.out("account", "usage", "x").split("\n")[1].split()[-2:] == ["10m", "refresh"]
    world.move_clock(by=HOUR)
    assert "55%" not in world.out("account", "usage", "x")
    world.ok("account", "rm", "x")
    assert [path.name for path in (world.state / "accounts").iterdir()] == ["work"]
    assert (world.ok("account", "usage")["limits"], missed()) == ([], [])


def test_an_agent_keeps_to_its_own_account_and_the_owner_adopts_from_any(world):
    rig = world.rig
    rig.install("claude")
    files = Path(world.ok("account", "add", "work")["account"]["directory"], "claude")
    rig.subscribe("claude", "work", directory=files)
    script = "\n".join(
        f"roost {words} --json >> said"
        for words in ("new -a claude@default", "account list", "new -a claude --name child")
    )
    script += "\nroost new -a puppet --name between"
    (world.work / "script").write_text(script)
    world.new("s", "run: sh script", "--approvals", "all", "--wait", agent="claude@work")
    *refused, child = map(json.loads, (world.work / "said").read_text().splitlines())
    assert [one["error"]["code"] for one in refused] == ["FORBIDDEN"] * 2
    assert child["data"]["session"]["account"] == "work"
    assert as_agent(world, "between", "new -a claude@default")["error"]["code"] == "FORBIDDEN"
    assert as_agent(world, "between", "new -a claude")["data"]["session"]["account"] == "work"
    assert world.inspect("between").session.account is None

    world.ok("stop", "s")
    [transcript] = files.glob("projects/*/*.jsonl")
    other = shutil.copy(transcript, transcript.with_stem(f"0000000a{transcript.stem[8:]}"))
    [found] = world.ok("session", "discover")["conversations"]
    assert (found["agent"], found["path"]) == ("claude@work", str(other))
    assert world.ok("session", "adopt", "0000000a")["session"]["account"] == "work"
