import copy
import json
from pathlib import Path

import pexpect

from tests.support.http_service import PETS, HttpService, Reply
from tests.support.mcp_service import Stage
from tests.support.world import alive, relax

SECRET = "hunter2-and-more"


def test_a_spec_is_added_ruled_reviewed_refreshed_and_removed(world):
    file, spec = Path(world.home.services), copy.deepcopy(PETS)
    file.write_text("// mine\n")
    (world.work / "pets.json").write_text(json.dumps(spec))
    with HttpService() as http:
        add = ("services", "add", "pets", "--base-url", http.url, "-H", f"X-Api-Key: {SECRET}")
        world.fails(2, "INVALID_INPUT", *add, "--openapi", "none.json")
        assert file.read_text() == "// mine\n"
        for _ in range(2):
            added = world.ok(*add, "--openapi", "pets.json")["service"]
            assert (added["name"], added["commands"], added["off"]) == ("pets", 4, 2)
        world.fails(1, "CONFLICT", "services", "add", "Pets", "--mcp", http.url)

        assert world.ok("services", "deny", "pets", "get-pet")["turned_off"] == ["getPet"]
        advice = world.run("api", "pets", "getPet", "1").stderr.split("`")[-2].split()
        assert "Turned on 1 command: getPet." in world.out(*advice[1:])

        review = world.terminal("services", "review", "pets")
        review.expect("addPet.*Allow it")
        review.sendline("y")
        review.expect("deletePet.*Allow it")
        world.out("api", "pets", "addPet", "Rex")
        review.sendline("q")
        review.expect("Turned on 1 command; 1 left off")
        review.expect(pexpect.EOF)
        assert http.seen[-1].headers["X-Api-Key"] == SECRET

        spec["paths"]["/pets/{id}"]["put"] = {"operationId": "renamePet"}
        del spec["paths"]["/pets/{id}"]["delete"]
        (world.work / "pets.json").write_text(json.dumps(spec))
        [change] = world.ok("services", "refresh")["services"]
        assert (change["added"], change["removed"]) == (["renamePet"], ["deletePet"])

        good = file.read_text()
        file.write_text(good.replace('"allow"', '"alow"'))
        world.reboot()
        called = world.run("api", "pets", "addPet", "Rex")
        assert called.returncode == 0 and "did you mean `allow`?" in called.stderr
        listed = world.ok("services", "list")
        assert "alow" in listed["problems"][0] and SECRET not in json.dumps(listed)
        world.fails(2, "INVALID_INPUT", "services", "rm", "pets")
        file.write_text(good)

        http.routes["/private.json"] = Reply(status=401)
        locked = world.run("services", "add", "locked", "--openapi", f"{http.url}/private.json")
        assert locked.returncode == 0 and "roost services login locked" in locked.stdout
        failed = world.fails(1, "FAILED", "services", "refresh")["details"]["services"]
        assert [bool(one["error"]) for one in failed] == [False, True]

    world.ok("services", "rm", "pets")
    assert file.read_text().startswith("// mine\n") and not list(world.state.glob("specs/*.index"))
    assert not world.files_with(SECRET, world.state)


def test_a_command_runs_where_it_was_added_until_it_is_removed(world):
    entry = Stage(world.stage).entry()
    (world.work / "server").symlink_to(entry["command"])
    world.ok("services", "add", "small", "--env", "A=b=c", "--", "./server", *entry["args"])
    where = json.loads(world.out("api", "small", "where", cwd="/"))
    assert (where["cwd"], where["env"]["A"]) == (str(world.work), "b=c")
    world.ok("services", "rm", "small")
    while alive(where["pid"]):
        relax()
    world.fails(4, "NOT_FOUND", "services", "show", "small")


def test_a_change_that_the_gateway_died_after_making_still_succeeds(world):
    (world.work / "pets.json").write_text(json.dumps(PETS))
    Path(world.home.services).write_text('{"services": {"a": {"openapi": "x", "deny": ["b"]}}}')
    add = ("add", "pets", "--openapi", "pets.json")
    for command in (add, ("revoke", "a", "b"), ("rm", "a")):
        (armed := world.points / "gateway.after-work").touch()
        said = world.ok("services", *command)
        assert not armed.exists()
        assert command != add or "base" in said["notes"][0], "its spec names no whole server"
    assert [one["name"] for one in world.ok("services", "list")["services"]] == ["pets"]
