"""A conversation's worktree, and the project's check."""

from dataclasses import dataclass, field

from roost.flows.performing import ask


@dataclass(frozen=True)
class Diff:
    """It is true when anything has changed. `patch` leaves out the longest changes."""

    files: list[str]
    patch: str

    def __bool__(self) -> bool:
        return bool(self.files)


@dataclass(frozen=True)
class Worktree:
    """It outlasts the run. A step that is refused raises StepFailed."""

    id: str = field(repr=False)
    session: str  # the name that `roost diff`, `merge` and `rm` take
    branch: str
    path: str
    directory: str  # where its agent works, which is deeper if the run was started deeper
    root: str = ""  # the project's main checkout
    notes: list[str] = field(default_factory=list)  # such as that it lacks your uncommitted files

    def diff(self) -> Diff:
        """All that has changed in it against its base, committed or not."""
        from roost.review import api

        def keep(reply: api.Diffed) -> Diff:
            return Diff([one.path for one in reply.files], reply.patch)

        return Diff(**ask(api.Diff(self.id), f"the diff of {self.session}", keep))

    def merge(
        self,
        message: str | None = None,
        *,
        into: str | None = None,
        squash: bool = False,
        check: bool = True,
    ) -> str | None:
        """Land it as `roost merge` does. Returns the commit, or None if it had nothing to land."""
        from roost.review import api

        request = api.Merge(self.id, into, message, squash, no_check=not check)
        commit: str | None = ask(request, f"merging {self.session}", lambda reply: reply.commit)
        return commit

    def remove(self, *, force: bool = False) -> str | None:
        """Remove it with its conversations. Returns the ref that `force` saved work to."""
        from roost.runs import api

        request = api.Uproot(self.id, force=force)
        saved: str | None = ask(request, f"removing {self.session}", lambda reply: reply.saved)
        return saved


def plant(key: str, role: str, read_only: bool, base: str | None) -> Worktree:
    from roost.runs import api

    request = api.Plant(key, role, read_only, base)
    return Worktree(**ask(request, f"a worktree for {role}", lambda reply: reply, key))


def project_check() -> str:
    """The project's `check` command, or "". Raises StepFailed if it has not been trusted."""
    from roost.runs import api

    return str(ask(api.FindCheck(), "the project's check", lambda reply: reply.command))
