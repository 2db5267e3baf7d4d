"""`edits`, and rules, with the real CLIs."""

import json

import pytest

from tests.support.rig import REAL_AGENTS


def write(agent, path):
    if agent == "claude":
        return f"tool: Write {json.dumps({'file_path': str(path), 'content': 'x'})}"
    if agent == "opencode":
        return f"tool: write {json.dumps({'filePath': str(path), 'content': 'x'})}"
    patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"
    command = f"apply_patch <<'END'\n{patch}\nEND"
    return f"tool: exec_command {json.dumps({'cmd': command})}"


@pytest.mark.parametrize("agent", REAL_AGENTS)
@pytest.mark.thorough("opencode")
def test_edits_inside_the_workspace_and_ruled_commands_need_nobody(world, rig, agent):
    rig.install(agent)
    (outside := rig.root / "outside").mkdir()
    (world.work / "link").symlink_to(outside)
    (world.work / "secret").write_text("classified")
    world.ok("approvals", "allow", "touch")
    world.ok("approvals", "deny", "cat secret")
    script = [write(agent, world.work / "inside"), "run: touch a && touch b"]
    script += [write(agent, world.work / "link" / "escaped")]
    world.new("s", "\n".join(script), "--approvals", "edits", agent=agent)
    assert "outside the workspace" in world.item("s").why
    assert {"inside", "a", "b"} <= {path.name for path in world.work.iterdir()}
    world.sdk.deny("s")
    world.sdk.session("s").wait()
    assert not (outside / "escaped").exists()
    answers = [event.by for event in world.events("s", "answered")]
    assert answers == ["policy:edits", "policy:rule", "test"]

    world.answer("s", "run: cat secret")  # which Claude would not even ask about
    assert "classified" not in rig.heard()
    refused = world.ok("approvals", "status")["evidence"][-1]
    assert (refused["decision"], refused["item"]) == ("deny", None)
    assert "cat secret" in refused["summary"]
    if agent == "claude":
        assert world.ok("approvals", "revoke", "cat secret")["notes"] == []
        assert "classified" in world.answer("s", "run: cat secret")
