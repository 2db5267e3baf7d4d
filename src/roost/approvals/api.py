"""Approval modes, rules, and the record of what they decided."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from roost.core.config import Approvals, Budget
from roost.core.operations import Access, Argument, Operation, Option, R

InSession = Annotated[
    str | None, Option("For this session only.", "S", "session", ("-s", "--session"))
]


class Rule(Struct):
    """`project` and `session` are names. With neither, it holds everywhere."""

    id: int
    effect: Literal["allow", "deny"]
    command: str
    project: str | None
    session: str | None


class Rules(Struct):
    """`answered` has the ids of the waiting items that the change decided."""

    rules: list[Rule]
    answered: list[str] = []
    notes: list[str] = []


class Counts(Struct):
    """Of automatic answers: a budget, or how much of one is used."""

    in_a_row: int
    per_hour: int
    per_day: int

    def against(self, budget: "Budget | Counts") -> str:
        """More can be used than the budget has: after hours, or before it was lowered."""
        parts = (
            (self.in_a_row, budget.in_a_row, "in a row"),
            (self.per_hour, budget.per_hour, "this hour"),
            (self.per_day, budget.per_day, "this day"),
        )
        return ", ".join(
            f"{used} of {most} {when}" if used <= most else f"{used} {when} (now {most} at most)"
            for used, most, when in parts
        )


class Standing(Struct):
    """`default` says that its mode is the default one. `deadline` is in seconds."""

    session: str
    session_name: str
    mode: Approvals
    default: bool
    deadline: float | None
    used: Counts


class Evidence(Struct, kw_only=True):
    """What a policy did about an item, or about a turn's prose. `waited` is in seconds."""

    at: float
    session: str
    session_name: str
    item: str | None
    turn: str | None
    summary: str
    policy: str
    decision: Literal["allow", "deny", "left"]
    why: str
    waited: float


class Overview(Struct, kw_only=True):
    """`budget` is the one in force, and `consent` the model that is asked about prose."""

    default: Approvals
    deadline: float | None
    budget: Counts
    after_hours: bool
    after_hours_budget: Counts | None  # if that is enabled
    consent: str | None
    sessions: list[Standing]
    evidence: list[Evidence]


class Modes(Struct):
    """`sessions` are those that were changed, and `answered` the waiting items that it decided."""

    default: Approvals
    deadline: float | None
    sessions: list[Standing]
    answered: list[str]
    notes: list[str] = []


class SetMode(Operation[Modes]):
    """Choose which approvals are given without you.

    ask gives none. edits gives file edits inside the workspace. limited gives any, within a budget.
    all gives any. Without --session this sets the default, for each session that has no mode of its
    own; `default` makes a session one of those. Items that are waiting are decided afresh.

    Example: roost approvals set edits --session fix --deadline 2h
    """

    verb = "approvals.set"
    names = ("approvals set",)
    mutates = True

    mode: Annotated[
        Literal["ask", "edits", "limited", "all", "default"] | None,
        Argument("ask|edits|limited|all|default"),
    ] = None
    session: InSession = None
    deadline: Annotated[
        str | None, Option("Deny an item that has waited this long, or `never`.", "DURATION")
    ] = None


class Status(Operation[Overview]):
    """Show the modes, the budgets and the latest automatic answers.

    Example: roost approvals status fix
    """

    verb = "approvals.status"
    names = ("approvals status",)
    endless = True
    access = Access.ANYONE

    session: Annotated[str | None, Argument("S", "session")] = None
    limit: Annotated[
        int, Meta(ge=1, le=10_000), Option("Show this many answers; 20 by default.", "N")
    ] = 20
    of: Annotated[str | None, Option("The same as S.", "S", "session", ("-s", "--session"))] = None


class NewRule(Operation[R]):
    mutates = True

    command: Annotated[list[str], Meta(min_length=1), Argument("COMMAND")]  # a text, or its words
    session: InSession = None
    project: Annotated[str | None, Option("For this project only.", "PROJECT", "project")] = None


class Allow(NewRule[Rules]):
    """Approve each command that begins with these words, in every mode.

    A compound command is approved only when rules allow every part of it.

    Example: roost approvals allow "npm test" --project shop
    """

    verb = "approvals.allow"
    names = ("approvals allow",)


class Deny(NewRule[Rules]):
    """Deny each command that has these words, in every mode.

    A deny rule wins over any allow rule.

    Example: roost approvals deny "git push --force"
    """

    verb = "approvals.deny"
    names = ("approvals deny",)


class ListRules(Operation[Rules]):
    """List the allow and deny rules.

    Example: roost approvals rules --session fix
    """

    verb = "approvals.rules"
    names = ("approvals rules", "approvals list")
    access = Access.ANYONE

    session: Annotated[
        str | None, Option("Only those that hold for it.", "S", "session", ("-s", "--session"))
    ] = None


class Revoke(Operation[Rules]):
    """Delete rules. Give their numbers, or the command of one.

    Example: roost approvals revoke "npm test"
    """

    verb = "approvals.revoke"
    names = ("approvals revoke", "approvals rm")
    mutates = True

    rule: Annotated[list[str], Meta(min_length=1), Argument("RULE")]
