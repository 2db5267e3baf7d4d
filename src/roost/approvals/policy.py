"""Deciding an agent's item, inside the transaction that raised it."""

from msgspec import Struct

from roost.agents.api import Answer, Decision, Request
from roost.approvals import budgets, matching, modes, workspace
from roost.core import config
from roost.core.errors import RoostError
from roost.core.style import some
from roost.inbox.items import ItemRow
from roost.sessions import origins, rules
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow


class Ruling(Struct):
    """With no decision the item is left, and `why` says what stood in the way of one."""

    why: str = ""
    decision: Decision | None = None
    policy: str = ""


def decide(engine: Engine, session: SessionRow, item: ItemRow) -> None:
    if item.kind != "approval" or item.own or session.hidden:
        return
    ruling = _rule(engine, session, item)
    if ruling.decision:
        answer = Answer(ruling.decision, ruling.why if ruling.decision == "deny" else "")
        engine.inbox.answer(item, answer, f"policy:{ruling.policy}", why=ruling.why)
    elif ruling.why != item.why:
        engine.store.update("items", item, why=ruling.why)


def _rule(engine: Engine, session: SessionRow, item: ItemRow) -> Ruling:
    """The first that applies wins."""
    request, finding = item.asks(), None
    if request.format == "command":
        applying = rules.applying(engine.store, session.project, session.id)
        finding = matching.judge(request.text, applying) if applying else None
    named = some([f"`{rule.command}`" for rule in finding.rules]) if finding else ""
    if finding and finding.verdict == "deny":
        return Ruling(f"a rule denies {named}", "deny", "rule")
    if finding and finding.verdict == "suspect":
        return Ruling(f"it may run {named}, which a rule denies")
    if engine.screened(item):
        return Ruling()
    if finding and request.grant == "exact":
        return Ruling(f"allowed by {named}", "allow", "rule")
    try:
        return _by_mode(engine, session, request)
    except RoostError as error:
        return Ruling(error.message)


def _by_mode(engine: Engine, session: SessionRow, request: Request) -> Ruling:
    """Raises when it needs config.toml, and that is broken."""
    path = engine.home.config
    if session.follows and (now := config.load(path).approvals) != session.approvals:
        modes.change(engine.store, session, now, follows=True)
    match session.approvals:
        case "all":
            return Ruling("", "allow", "all")
        case "limited" if request.grant == "lasting":
            return Ruling("it cannot be allowed just once")
        case "limited":
            budget = budgets.in_force(config.load(path))
            if why := budgets.exhausted(budgets.spending(engine.store, session), budget):
                return Ruling(why)
            return Ruling(budgets.charge(engine.store, session, budget), "allow", "limited")
        case "edits" if request.paths and request.grant != "exact":
            return Ruling("it would allow more than these edits")
        case "edits" if request.paths:
            environments = origins.environments(engine.home, session.id)
            if why := workspace.objection(request.paths, session.cwd, engine.home, environments):
                return Ruling(why)
            return Ruling("inside the workspace", "allow", "edits")
    return Ruling()
