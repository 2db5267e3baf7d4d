"""Merging a worktree into its base.

A merge is worked out without any checkout. The user's own then only moves forward to the result, so
it never holds a conflict or half a merge.
"""

import shlex
from contextlib import suppress

from roost.core.errors import Code, RoostError
from roost.core.style import count, some
from roost.projects import diffs, snapshots
from roost.projects.api import Outcome
from roost.projects.git import HEADS, PRIVATE, Git, printable, short
from roost.projects.work import moving
from roost.projects.work.base import Worker, turn_at
from roost.projects.work.pending import Landing

STEP_FORWARD = ("merge", "--ff-only", "--no-overwrite-ignore", "--no-squash")


class Joining(Landing, kw_only=True):
    resolve: bool  # whether a conflict goes to the agent

    def run(self, worker: Worker) -> Outcome:
        """If it fails, pending work is pending again: else what is undone next would still land."""
        git = self.enter(worker)
        head, staged = git("rev-parse", "HEAD"), git.run(*PRIVATE, "write-tree").stdout.decode()
        merging = git.commit_of("MERGE_HEAD")
        try:
            return self.join(worker, git)
        except RoostError:
            if staged and not merging and git.commit_of("HEAD") in (head, worker.committed):
                git.run("reset", "--quiet", "--soft", head)
                git.run(*PRIVATE, "read-tree", "--reset", staged.strip())
            raise

    def join(self, worker: Worker, git: Git) -> Outcome:
        raise NotImplementedError

    def conflict(self, worker: Worker, git: Git, files: list[str]) -> Outcome:
        """An agent's sandbox may keep it out of .git, so Roost begins the merge for it."""
        base = short(self.base)
        if not self.resolve:
            raise RoostError(
                Code.CONFLICT,
                f"{self.branch} conflicts with {base} in {some(files)}; {base} is untouched",
                f"Hand the conflict to the agent with `roost {type(self).__name__.lower()} "
                f"{shlex.quote(self.name)} --resolve`.",
                conflicts=files,
            )
        self.require_room(git)
        worker.say(f"Merging {base} into {self.branch}")
        said = git.run("merge", "--no-commit", "--no-ff", "--no-autostash", self.base)
        if not git.commit_of("MERGE_HEAD"):
            raise git.failure(["merge"], said.stderr)
        return Outcome(summary=f"{base} conflicts in {some(files)}", conflicts=files, into=base)

    def require_room(self, git: Git) -> None:
        if files := moving.in_the_way(git, "HEAD", self.base):
            raise RoostError(
                Code.CONFLICT,
                f"{short(self.base)} would overwrite the ignored {some(files)} in {self.path}",
                "Move or delete them first.",
            )


class Merge(Joining, kw_only=True):
    doing = "merging"

    check: str | None
    squash: bool
    title: str | None  # of the commit that joins the two, when the user gave one
    remove: bool
    tell: bool = True  # whether the agent is sent a conflict that it is to resolve

    def join(self, worker: Worker, git: Git) -> Outcome:
        if (into := short(self.base)) == self.branch:
            raise RoostError(Code.INVALID_INPUT, f"{into} cannot be merged into itself")
        with turn_at(git):  # or another merge under way would pass for uncommitted changes
            self._clean_checkout(git)  # before a check that may take long
        tip = self.commit(worker, git)
        if self.check:
            if isinstance(trial := self._try(worker, git, tip), Outcome):
                return trial
            try:
                worker.shell(
                    f"the check `{self.check}`", self.check, self.path, ROOST_ROOT=self.root
                )
            except RoostError as error:
                error.recover = (
                    f"{into} is untouched. Mend that and merge again, or add --no-check."
                )
                raise
        with turn_at(git):
            if isinstance(trial := self._try(worker, git, tip), Outcome):
                return trial
            target, tree = trial
            worker.say(f"Merging {self.branch} into {into}")
            self._advance(worker, git, target, landed := self._joined(git, target, tip, tree))
        # Else its next merge would meet the same changes again, after a squash.
        if (
            tip != landed
            and git.commit_of("HEAD") == tip
            and not moving.in_the_way(git, tip, landed)
        ):
            with suppress(RoostError):
                moving.forward(worker, git, tip, landed, "reset", "--keep")
        changed = diffs.names(git, target, landed)
        verb, files = "Squashed" if self.squash else "Merged", count(len(changed), "file")
        summary = f"{verb} {self.branch} into {into} ({landed[:8]}, {files})"
        return Outcome(summary=summary, commit=landed, into=into, files=changed)

    def _try(self, worker: Worker, git: Git, tip: str) -> tuple[str, str] | Outcome:
        """The base's commit and the merged tree, unless there is nothing that could land."""
        target, into = git("rev-parse", self.base), short(self.base)
        tree, conflicts = git.merged(target, tip)
        if conflicts:
            return self.conflict(worker, git, conflicts)
        if tree == git.tree_of(target):
            return Outcome(summary=f"{into} already has all of {self.branch}", into=into)
        return target, tree

    def _joined(self, git: Git, target: str, tip: str, tree: str) -> str:
        if self.squash:
            subjects = git("log", "--reverse", "--no-merges", "--format=* %s", f"{target}..{tip}")
            listed = f"\n\n{subjects}" if "\n" in subjects else ""
            return commit_as_user(git, tree, self.title or self.message + listed, target)
        if git.contains(tip, target) and git.maybe("config", "merge.ff") not in ("false", "no"):
            return tip
        return commit_as_user(git, tree, self.title or f"Merge branch '{self.branch}'", target, tip)

    def _advance(self, worker: Worker, git: Git, target: str, commit: str) -> None:
        """Both ways refuse anything but a step forward."""
        if checkout := self._clean_checkout(git):
            moving.forward(worker, checkout, target, commit, *STEP_FORWARD)
        else:
            quiet = ("--quiet", "--no-write-fetch-head", "--no-tags", "--no-recurse-submodules")
            git("fetch", *quiet, ".", f"{commit}:{self.base}")

    def _clean_checkout(self, git: Git) -> Git | None:
        """The checkout that has the base out, if any has."""
        main, *linked = git.checkouts()
        main.path = self.root  # git names its own directory instead, where that is kept apart
        branch = self.base.removeprefix(HEADS)
        if not (found := next((one for one in (main, *linked) if one.branch == branch), None)):
            return None
        checkout = git.at(found.path)
        entries = snapshots.status(checkout, "all").entries
        if dirty := [printable(one.path) for one in entries if one.state != "??"]:
            raise RoostError(
                Code.CONFLICT,
                f"{found.path} has uncommitted changes to {some(dirty)}; it is untouched",
                "Commit or stash them and merge again, or choose another branch with --into.",
                dirty=dirty,
            )
        return checkout


def commit_as_user(git: Git, tree: str, message: str, *parents: str) -> str:
    options = [word for parent in parents for word in ("-p", parent)]
    if git.maybe("config", "--type=bool", "commit.gpgSign") == "true":
        options.append("-S")
    return git("commit-tree", *options, tree, input=f"{message}\n")
