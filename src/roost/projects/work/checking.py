"""Running the check that gates a submission."""

from roost.core.errors import Code, RoostError
from roost.core.redaction import Redactor
from roost.projects.api import Outcome
from roost.projects.work.base import Work, Worker


class Check(Work, kw_only=True):
    doing = "checking"

    root: str
    command: str
    seconds: float
    attempt: str

    def run(self, worker: Worker) -> Outcome:
        try:
            worker.shell("the check", self.command, self.path, self.seconds, ROOST_ROOT=self.root)
        except RoostError as error:  # it goes into the store, and to agents
            error.message = Redactor(worker.git(self.path).user).text(error.message)
            raise
        return Outcome()

    def recover(self, worker: Worker) -> Outcome:
        raise RoostError(Code.FAILED, "the check was cut off; submit it again")
