"""A run and a work that have something of everything, with given words in every field."""

from roost.teamwork.work import api
from tests.support.world import kill

FLOW = """
@flow
def polish(agents: Team, task: str):
    agents.a("say first")
    agents.b("say " + task)
    agents.a("say again")

polish(agents, task)
board[task] = task
print("printed", task)
answer = human("Shall I go on?")
b("say on it\\nhold")
"""


def busy_run(flows, words):
    """It waits for an answer, and then stays in a turn of b."""
    return flows.start(FLOW, words, "--budget", "duration=1h")["id"]


def stalled_work(world, words):
    """1 waits for a review, 2 and 3 for that, 4 has failed, 5 is blocked, and ann has signalled."""
    tasks = [
        api.NewTask(f"Parse {words}", body=f"Mind {words}", attempts=2),
        api.NewTask("Check", after=["#1"]),
        api.NewTask("Document", after=["#1"]),
        api.NewTask("Port", attempts=1),
        api.NewTask("Release", after=["#2", "#3", "#4"]),
    ]
    call = world.sdk.call
    work = call(api.Create("Port the parser", tasks)).work.id
    world.new("ann")
    for number in (1, 4):
        call(api.Claim(work, f"{work}-{number}", session="ann"))
    call(api.Report(f"{work}-1.1", f"Did {words}", [f"See {words}"]))
    call(api.Report(f"{work}-4.1", words, outcome="failed"))
    world.answer("ann", f"shell roost work signal {work} 'Which dialect?'")
    return work


def in_doubt(world, work):
    """A further task, whose agent bob died as it was given the brief."""
    keeper = world.new("bob")["runtime"]["keeper_pid"]
    arrived, _ = world.gate("arrived"), world.gate("never")
    task = world.sdk.call(api.Add(work, "Tidy", "gate arrived\ngate never")).task.id
    world.sdk.call(api.Claim(work, task, session="bob", dispatch=True))
    arrived()
    kill(keeper)
