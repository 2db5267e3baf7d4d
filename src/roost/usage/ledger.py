"""Writing and summing the tables of usage."""

from typing import Literal

from roost.agents import accounts
from roost.agents.api import Spent
from roost.core.store import Reader, Store
from roost.sessions.rows import SessionRow
from roost.usage.api import Amount
from roost.usage.prices import Rates

SLOT = 900  # seconds: in every time zone, a day begins on a quarter hour

# reported    the agent gave a cost with the tokens
# apart       it gives costs and tokens in separate reports
# estimated   it gave only tokens
# pending     tokens of a turn under way, which it has yet to report; not in the ledger
Basis = Literal["reported", "apart", "estimated", "pending"]

# The fields of an `Amount`, from rows named `used` that are joined to their meters.
SUMS = """coalesce(sum(used.input + used.cached), 0), coalesce(sum(used.output), 0),
    coalesce(sum(used.cached), 0), round(sum(coalesce(used.cost, {guess})), 9),
    round(total({guess}), 9), total(basis = 'estimated' AND input_rate IS NULL
        AND used.input + used.cached + used.output > 0)""".format(
    guess="""nullif(used.input * input_rate + used.cached * cached_rate
        + used.output * output_rate, 0)"""
)
ENTRIES = "ledger AS used CROSS JOIN meters ON meters.id = meter"
FAMILY = """WITH RECURSIVE family (id) AS
    (SELECT ?1 UNION SELECT payers.id FROM payers JOIN family ON parent = family.id)"""


def amount(*sums: float | None) -> Amount:
    """From the columns of `SUMS`."""
    given, written, cached, cost, estimated, unpriced = sums
    return Amount(
        int(given or 0), int(written or 0), int(cached or 0), cost, estimated or 0, bool(unpriced)
    )


def total(store: Reader, since: float) -> Amount:
    """All that has been used from the quarter hour of `since` on."""
    sql = f"SELECT {SUMS} FROM {ENTRIES} WHERE slot >= ?"
    return amount(*store.run(sql, since // SLOT).fetchone())


def of_session(store: Reader, session: str) -> Amount:
    sql = f"SELECT {SUMS} FROM meters AS used WHERE session = ?"
    return amount(*store.run(sql, session).fetchone())


def of_family(store: Reader, session: str) -> Amount:
    sql = f"{FAMILY} SELECT {SUMS} FROM meters AS used WHERE session IN family"
    return amount(*store.run(sql, session).fetchone())


def note_payer(store: Store, row: SessionRow) -> None:
    store.run(
        """INSERT INTO payers
        VALUES (?1, ?2, ?3, (SELECT name FROM projects WHERE id = ?4), ?5, NULL, NULL)
        ON CONFLICT DO UPDATE SET name = ?3, conversation = ?5,
            project = coalesce(excluded.project, project)""",
        *(row.id, row.parent, row.name, row.project, row.conversation),
    )


def record(store: Store, row: SessionRow, spent: Spent) -> None:
    if not (spent.input_tokens or spent.output_tokens):
        if not spent.cost:
            return
        sql = """UPDATE OR IGNORE meters SET basis = 'apart', pricing = NULL, input_rate = NULL
            WHERE session = ? AND agent = ? AND basis = 'estimated'"""
        store.run(sql, row.id, row.agent)
        basis: Basis = "apart"
    elif spent.cost is None:
        sql = "SELECT basis FROM meters WHERE session = ? AND agent = ? AND basis = 'apart'"
        basis = store.value(sql, row.id, row.agent) or "estimated"
    else:
        basis = "reported"
    enter(store, count(store, row, row.model_name, basis, spent), spent)


def count(store: Store, row: SessionRow, model: str, basis: Basis, spent: Spent) -> int:
    """Add to a meter, and return its id."""
    meter: int = store.value(
        f"""INSERT INTO meters VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)
        {_ADD} RETURNING id""",
        *(
            row.id,
            row.agent,
            accounts.used(row.kind, row.account) or "",
            model,
            basis,
            *_counts(spent),
        ),
        "due" if basis == "estimated" else None,
    )
    return meter


def enter(store: Store, meter: int, spent: Spent) -> None:
    sql = f"INSERT INTO ledger VALUES (?, ?, ?, ?, ?, ?) {_ADD}"
    store.run(sql, int(spent.at // SLOT), meter, *_counts(spent))


_ADD = """ON CONFLICT DO UPDATE SET input = input + excluded.input,
    cached = cached + excluded.cached, output = output + excluded.output,
    cost = coalesce(cost + excluded.cost, cost, excluded.cost)"""


def _counts(spent: Spent) -> tuple[int, int, int, float | None]:
    fresh = spent.input_tokens - spent.cached_tokens
    return fresh, spent.cached_tokens, spent.output_tokens, spent.cost


def take_pending(store: Store, session: str) -> dict[str, Spent]:
    """Empty its pending meters, and return what they held, by model."""
    where = "WHERE session = ? AND basis = 'pending' AND input + cached + output > 0"
    sql = f"SELECT model, input + cached, output, cached FROM meters {where}"
    if held := {model: Spent(*tokens) for model, *tokens in store.run(sql, session)}:
        store.run(f"UPDATE meters SET input = 0, cached = 0, output = 0 {where}", session)
    return held


def set_rates(store: Store, model: str, rates: Rates | None) -> set[str]:
    """For the meters that lack them: a later price changes no past cost. Returns their sessions."""
    each = (rates.input, rates.cached, rates.output) if rates else (None,) * 3
    sql = """UPDATE meters SET pricing = 'done', input_rate = ?1, cached_rate = ?2, output_rate = ?3
        WHERE model = ?4 AND input_rate IS NULL
        AND (pricing = 'due' OR (pricing = 'done' AND ?1 NOT NULL)) RETURNING session"""
    return {session for (session,) in store.run(sql, *each, model)}


def finish_adoption(store: Store, row: SessionRow) -> None:
    """Its model is known only now. What a removed session paid for is not counted again."""
    store.run(
        """UPDATE OR IGNORE meters SET model = ?, pricing = iif(basis = 'estimated', 'due', NULL)
        WHERE model = '' AND session = ?""",
        *(row.model_name, row.id),
    )
    sql = "SELECT 1 FROM payers WHERE conversation = ? AND id != ?"
    if store.value(sql, row.conversation, row.id):
        store.run(
            f"""DELETE FROM ledger WHERE meter IN (SELECT id FROM meters WHERE session = ?1)
            AND slot <= (SELECT max(slot) FROM {ENTRIES} WHERE session IN
                (SELECT id FROM payers WHERE conversation = ?2 AND id != ?1))""",
            *(row.id, row.conversation),
        )


def erase(store: Store, session: str) -> None:
    sql = "DELETE FROM ledger WHERE meter IN (SELECT id FROM meters WHERE session = ?)"
    store.run(sql, session)
    store.run("DELETE FROM meters WHERE session = ?", session)
