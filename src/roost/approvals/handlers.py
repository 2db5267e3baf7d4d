"""The daemon's side of `roost approvals`."""

import shlex

from roost.agents import catalog
from roost.approvals import api, budgets, evidence, matching, modes, policy
from roost.approvals.service import Policies
from roost.core import config
from roost.core.calls import Call, handles
from roost.core.config import Config
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.core.style import some
from roost.inbox import items
from roost.projects import rows as projects
from roost.sessions import authority, rows, rules
from roost.sessions.rows import SessionRow
from roost.sessions.rules import Effect, RuleRow
from roost.settings import api as settings_api
from roost.settings.handlers import Settings

MAX_RULES = 1000  # each is tried on every command, and a deny rule is passed to the agent

_LIVE = """SELECT sessions.* FROM generations CROSS JOIN sessions ON sessions.id = session
    WHERE NOT hidden AND ending IS NULL"""


class Approvals:
    def __init__(self, policies: Policies) -> None:
        self._deadlines = policies.deadlines
        self._engine = policies.engine
        self._store = policies.engine.store

    @handles(api.SetMode)
    def set_mode(self, request: api.SetMode, call: Call) -> api.Modes:
        if request.mode is None and request.deadline is None:
            raise RoostError(Code.INVALID_INPUT, "give a mode, or --deadline")
        if request.session is None:
            changed = self._set_default(request, call)
        else:
            changed = self._set_own(request, rows.find(self._store, request.session))
        settings = config.load(self._engine.home.config)
        answered = self._decide_afresh(changed, request.deadline is not None)
        standings = [_standing(self._store, row, settings) for row in changed]
        return api.Modes(settings.approvals, settings.item_patience(), standings, answered)

    def _set_default(self, request: api.SetMode, call: Call) -> list[SessionRow]:
        if request.mode == "default":
            raise RoostError(Code.INVALID_INPUT, "`default` is for one session", "Add --session S.")
        path = self._engine.home.config
        for key, value in (("deadline", request.deadline), ("approvals", request.mode)):
            if value is not None:
                Settings(path, lambda: None).set(settings_api.Set(key, value), call)
        settings, changed = config.load(path), dict[str, SessionRow]()
        for row in rows.sessions(self._store, ended=True):
            if row.follows and row.approvals != settings.approvals:
                moved = modes.change(self._store, row, settings.approvals, follows=True)
                changed |= {one.id: one for one in moved}
            elif request.deadline is not None and row.deadline is None:
                changed.setdefault(row.id, row)
        return [row for row in changed.values() if row.runtime != "ended" and not row.is_program]

    def _set_own(self, request: api.SetMode, row: SessionRow) -> list[SessionRow]:
        if row.mode == "terminal" and row.kind not in catalog.HOOKED:
            why = f"the approvals of {row.name} are given in its terminal, and not by Roost"
            raise RoostError(Code.INVALID_INPUT, why)
        if request.deadline is not None:
            own = None if request.deadline == "default" else config.patience(request.deadline) or 0
            self._store.update("sessions", row, deadline=own)
        if request.mode is None:
            return [row]
        if self._store.value("SELECT 1 FROM runs WHERE id = ? AND state != 'ended'", row.run):
            cure = "Stop the run, and resume it with --approvals."
            raise RoostError(Code.CONFLICT, f"{row.name} has the mode of its run", cure)
        if request.mode == "default":
            default = config.load(self._engine.home.config).approvals
            return modes.change(self._store, row, default, follows=True)
        return modes.change(self._store, row, request.mode, follows=False)

    def _decide_afresh(self, sessions: list[SessionRow], deadlines: bool = False) -> list[str]:
        """Only a running agent's items are for a policy to decide."""
        live, answered = {row.id for row in self._store.all(SessionRow, _LIVE)}, []
        for session in (one for one in sessions if one.id in live):
            for waiting in items.pending(self._store, session.id):
                # An agent may withdraw one item on getting another's answer.
                if (item := items.get(self._store, waiting.id)) and item.state == "pending":
                    policy.decide(self._engine, rows.session(self._store, session.id), item)
                    answered += [item.id] * (item.by is not None)
                    if deadlines:
                        self._deadlines.set(session, item)
        return answered

    @handles(api.Status)
    async def status(self, request: api.Status, call: Call) -> api.Overview:
        settings = config.load(self._engine.home.config)
        found = await self._store.read(lambda store: _overview(store, request, settings))
        may_read = authority.readable_by(self._store, call.caller)
        found.evidence = [one for one in found.evidence if may_read(one.session)]
        return found

    @handles(api.Allow)
    def allow(self, request: api.Allow, call: Call) -> api.Rules:
        return self._add("allow", request)

    @handles(api.Deny)
    async def deny(self, request: api.Deny, call: Call) -> api.Rules:
        return await self._handed_over(call.commit(lambda: self._add("deny", request)))

    def _add(self, effect: Effect, request: api.NewRule[api.Rules]) -> api.Rules:
        store, words = self._store, matching.words_of(_typed(request.command))
        if request.session is not None and request.project is not None:
            raise RoostError(Code.INVALID_INPUT, "give --session or --project, not both")
        rule = RuleRow(
            *(None, effect, matching.written(words)),
            None if request.project is None else projects.find(store, request.project).id,
            None if request.session is None else rows.find(store, request.session).id,
        )
        sql = """SELECT id FROM rules
            WHERE effect = ? AND command = ? AND project IS ? AND session IS ?"""
        rule.id = store.value(sql, effect, rule.command, rule.project, rule.session)
        held = rules.applying(store, rule.project, rule.session)
        if rule.id is None and len(held) >= MAX_RULES:
            why = f"there are {MAX_RULES:,} rules, which is the limit"
            raise RoostError(Code.CONFLICT, why, "Revoke some, or cover several with one `*`.")
        rule.id = rule.id or store.insert("rules", rule)
        against = matching.judge(rule.command, held) if effect == "allow" else None
        beaten = against.rules if against and against.verdict == "deny" else []
        notes = [f"rule {one.id} denies `{one.command}`, and a denial wins" for one in beaten]
        return api.Rules([self._view(rule)], self._decide_afresh(self._under(rule)), notes)

    @handles(api.Revoke)
    async def revoke(self, request: api.Revoke, call: Call) -> api.Rules:
        def revoke() -> api.Rules:
            given = request.rule if "".join(request.rule).isdecimal() else [_typed(request.rule)]
            found = list(map(self._find, dict.fromkeys(given)))
            for rule in found:
                self._store.run("DELETE FROM rules WHERE id = ?", rule.id)
            under = [session for rule in found for session in self._under(rule)]
            return api.Rules(list(map(self._view, found)), self._decide_afresh(under))

        return await self._handed_over(call.commit(revoke))

    async def _handed_over(self, reply: api.Rules) -> api.Rules:
        """An agent is told of deny rules as it starts, so an idle one gets another process."""
        denying, behind = [rule for rule in reply.rules if rule.effect == "deny"], []
        for row in self._store.all(SessionRow, _LIVE):
            project = row.project and projects.project(self._store, row.project).name
            here = (one for one in denying if one.session in (None, row.name))
            affected = any(one.project in (None, project) for one in here)
            told = row.kind in catalog.TAKES_DENIALS
            if affected and told and not await self._engine.parking.park_if_idle(row):
                behind.append(row.name)
        if behind:
            reply.notes.append(
                f"{some(behind)} got the deny rules at launch: Roost goes by this change now, and "
                f"the agent itself once it is parked, or stopped and resumed"
            )
        return reply

    @handles(api.ListRules)
    def list_rules(self, request: api.ListRules, call: Call) -> api.Rules:
        if request.session is None:
            found = self._store.all(RuleRow, "SELECT * FROM rules")
        else:
            row = rows.find(self._store, request.session)
            found = rules.applying(self._store, row.project, row.id)
        return api.Rules([self._view(rule) for rule in found])

    def _find(self, given: str) -> RuleRow:
        numbered = given.isdecimal()
        where = "CAST(id AS TEXT)" if numbered else "command"
        wanted = given if numbered else matching.written(matching.words_of(given))
        match self._store.all(RuleRow, f"SELECT * FROM rules WHERE {where} = ?", wanted):
            case [rule]:
                return rule
            case []:
                look = "Run `roost approvals rules` to list them."
                raise RoostError(Code.NOT_FOUND, f"there is no rule {shlex.quote(given)}", look)
            case several:
                ids = [str(rule.id) for rule in several]
                why = f"rules {some(ids)} are all for `{wanted}`"
                raise RoostError(Code.AMBIGUOUS, why, "Name one by its number.", candidates=ids)

    def _under(self, rule: RuleRow) -> list[SessionRow]:
        live = self._store.all(SessionRow, _LIVE)
        return [
            one
            for one in live
            if rule.session in (None, one.id) and rule.project in (None, one.project)
        ]

    def _view(self, rule: RuleRow) -> api.Rule:
        assert rule.id
        project = rule.project and projects.project(self._store, rule.project).name
        session = rule.session and rows.session(self._store, rule.session).name
        return api.Rule(rule.id, rule.effect, rule.command, project, session)


def _overview(store: Reader, request: api.Status, settings: Config) -> api.Overview:
    name = request.of if request.session is None else request.session
    one = None if name is None else rows.find(store, name)
    shown = [one] if one else [row for row in rows.sessions(store) if not row.is_program]
    budget, late = budgets.in_force(settings), settings.limited.after_hours
    return api.Overview(
        default=settings.approvals,
        deadline=settings.item_patience(),
        budget=_counts(budget),
        after_hours=budget is not settings.limited,
        after_hours_budget=_counts(late) if late.enabled else None,
        consent=settings.consent.model if settings.consent.url else None,
        sessions=[_standing(store, row, settings) for row in shown],
        evidence=evidence.latest(store, one.id if one else None, request.limit),
    )


def _counts(budget: config.Budget) -> api.Counts:
    return api.Counts(budget.in_a_row, budget.per_hour, budget.per_day)


def _standing(store: Reader, row: SessionRow, settings: Config) -> api.Standing:
    return api.Standing(
        *(row.id, row.name, modes.mode(row, settings)),
        *(bool(row.follows), modes.deadline(row, settings), budgets.spending(store, row)),
    )


def _typed(words: list[str]) -> str:
    """A command can be given in quotes, or word by word."""
    return words[0] if len(words) == 1 else shlex.join(words)
