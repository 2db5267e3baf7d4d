"""A night's work to look back on."""

from tests.e2e.test_usage import has_cost, uses
from tests.support.repo import Repo

NAME = "[b]<i>x[@click=app.quit]"  # as hostile as a name or a directory may be


def pass_night(world, hostile):
    """NAME spent $1.50 three days ago and $2.50 since, and `broken` failed."""
    project = Repo.make(world.work / NAME, world.env, {"a": ""})
    world.move_clock(by=-3 * 86400, ring=False)
    world.new(
        NAME, f"{uses(1000)}\n{has_cost(1.5)}", "--approvals", "all", "--wait", cwd=project.path
    )
    world.move_clock(by=3 * 86400)
    world.ok("approvals", "deny", "rm")
    asks = f"ask rm '{NAME}'\nask ls\nask pwd"
    world.answer(NAME, f"{asks}\nsay {hostile} connection refused\n{has_cost(4)}")
    world.run("new", "-a", "demo", "--name", "broken", "refused connection\nfail: 500", "--wait")
