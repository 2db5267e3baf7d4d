"""A believable morning, for screenshots: real agents on a small project, with a scripted model.

Nothing is written into the store. `screenplay.toml` has the project's files, and what the model
does at each prompt.
"""

import json
import sys
import threading
from pathlib import Path

from benchmarks.scene.model import SCREENPLAY, perform
from roost.sessions import api
from tests.support import thrift
from tests.support.repo import Repo
from tests.support.rig import CLIS

CLAUDE, CODEX = "claude/claude-sonnet-4-5", "codex/gpt-5.5"
MINUTE, HOUR, DAY = 60, 3600, 86400
THINKING = 7  # seconds that each request to the model seems to take
PROMPTS = {name: turn["prompt"] for name, turn in SCREENPLAY["turns"].items()}
GITCONFIG = "[user]\nname = dev\nemail = dev@example.com\n"


class Scene:
    """Each part goes back in time as far as it needs, so play them in the order of PARTS."""

    def __init__(self, stage):
        self.stage, rig = stage, stage.rig
        self.clock = stage.root / "clock"
        self.winding = threading.RLock()
        self.ago(0)
        thrift.spare(rig)
        stage.env |= rig.env | {"ROOST_CLOCK": str(self.clock), "PYTHONDONTWRITEBYTECODE": "1"}
        rig.model.decide, rig.model.log = self.respond, None
        rig.install("claude")
        rig.install("codex")
        for bundled in CLIS.parent.glob("@openai/*/vendor/*/*/bwrap"):  # or Codex asks for one
            (rig.bin / "bwrap").symlink_to(bundled)
        (rig.bin / "python").symlink_to(Path(sys.executable).resolve())
        (rig.home / ".profile").write_text(f"PATH={stage.env['PATH']}")  # Codex's shell logs in
        for name, files in SCREENPLAY["projects"].items():
            repo = Repo.make(rig.home / name, stage.env)
            (rig.home / ".gitconfig").write_text(GITCONFIG + "[init]\ndefaultBranch = main\n")
            repo.commit(files, "Begin")
        rig.work = rig.home / "billing"
        self.roost("config", "set", "park_after", "1m")  # so that few agents run at once
        for command in ("python -m unittest", "rg", "grep"):
            self.roost("approvals", "allow", command)
        self.roost("approvals", "deny", "git push")

    def roost(self, *argv):
        return json.loads(self.stage.roost(*argv, "--json"))["data"]

    def ago(self, seconds):
        with self.winding:
            (draft := self.clock.with_suffix(".new")).write_text(str(-seconds))
            draft.replace(self.clock)

    def respond(self, body):
        with self.winding:
            self.ago(max(-float(self.clock.read_text()) - THINKING, 0))
        return perform(body)

    def new(self, name, agent, *flags, approvals="edits"):
        self.roost(
            "new", PROMPTS[name], "--name", name, "-a", agent, *flags, "--approvals", approvals
        )
        self.settle(name)

    def settle(self, name):
        """Wait until it has finished, asks for something, or is in the middle of an answer."""
        while True:
            now = self.stage.sdk.call(api.Inspect(name))
            turn = now.session.last_turn
            if now.items or turn.status not in ("queued", "running"):
                return
            if SCREENPLAY["turns"][name].get("endless") and turn.status == "running":
                return
            self.stage.sdk.call(api.Events(name, now.cursor, wait=1))

    def week(self):
        """Two sessions that were used on most days, for the charts."""
        self.ago(6 * DAY)
        self.new("release-notes", CLAUDE)
        self.new("dead-links", CODEX, "--cwd", "../website")
        for days, names in SCREENPLAY["week"].items():
            self.ago(int(days) * DAY)
            for name in names:
                self.roost("send", name, PROMPTS[f"{name}-again"], "--wait")
        self.roost("stop", "dead-links")

    def run(self):
        self.ago(7 * HOUR)
        agents = ("-a", f"builder={CLAUDE}", "-a", f"reviewer={CODEX}")
        self.roost(
            "run",
            "review",
            PROMPTS["refunds"],
            *agents,
            "--worktree",
            "--approvals",
            "edits",
            "--budget",
            "cost=5",
        )

    def done(self):
        self.ago(3 * HOUR)
        self.new("upgrade-deps", CLAUDE, "-w")
        self.ago(52 * MINUTE)
        self.new("round-per-line", CLAUDE, "-w")
        self.ago(41 * MINUTE)
        self.roost("send", "round-per-line", PROMPTS["round-per-line-again"], "--wait")
        self.ago(34 * MINUTE)
        self.new("csv-export", CODEX, "-w")

    def asking(self):
        self.ago(18 * MINUTE)
        self.new("due-dates", CLAUDE, "-w")
        self.ago(9 * MINUTE)
        self.new("vat-rates", CODEX, "-w", approvals="ask")
        self.ago(6 * MINUTE)
        self.new("invoice-numbers", CLAUDE, "-w")

    def working(self):
        self.ago(4 * MINUTE)
        self.new("slow-statements", CLAUDE, "-w")
        self.ago(2 * MINUTE)
        self.new("api-docs", CODEX, "--cwd", "../website")

    def terminal(self):
        shell = "git log --oneline --all --graph -8; python -m unittest; PS1='$ ' exec sh"
        self.stage.roost("new", "--name", "shell", "--", "sh", "-c", shell)

    def work(self):
        """Two tasks are accepted, one waits for a review, one is claimed, and one is ready."""
        (plan := self.stage.root / "plan.md").write_text(SCREENPLAY["plan"])
        work = self.roost("work", "load", str(plan))["work"]["id"]
        self.roost("new", "-a", "demo", "--name", "currencies")
        for task, report in enumerate(SCREENPLAY["reports"], 1):
            self.roost("work", "claim", work, f"{work}-{task}", "--session", "currencies")
            self.roost("work", "report", f"{work}-{task}.1", report, "--evidence", "The tests pass")
            if task < len(SCREENPLAY["reports"]):
                self.roost("work", "review", f"{work}-{task}", "1", "accept")
        self.roost("work", "claim", work, f"{work}-4", "--session", "currencies")


PARTS = ("week", "run", "done", "asking", "working", "terminal", "work")


def play(stage, parts=PARTS):
    scene = Scene(stage)
    for part in sorted(parts, key=PARTS.index):
        getattr(scene, part)()
    scene.ago(0)
