"""Resuming: after a cut at any point, after a failure, and after an edit."""

import itertools
from collections import Counter
from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from roost import TurnFailed, flow, parallel, step
from roost.runs import protocol
from roost.runs.protocol import Failure, Outcome, Turned
from tests.support.flows import Ledger, Team, echo, playing

LEAVES = st.sampled_from(["turn", "talk", "fail", "ask", "away", "step", "throw", "print"])
TREES = st.lists(
    st.recursive(
        LEAVES,
        lambda inner: st.tuples(
            st.sampled_from(["series", "subflow", "parallel", "parallel", "one", "two"]),
            st.lists(inner, min_size=1, max_size=4),
        ),
        max_leaves=12,
    ),
    min_size=1,
    max_size=4,
).map(lambda nodes: ("series", nodes))
LIMITS = {"parallel": None, "one": 1, "two": 2}
SEEDS = st.integers(0, 999)


class Grown:
    """The flow of a tree. Each leaf is named by its place, and logs what it was given.

    With `racing`, what a leaf asks for depends on all that any branch has logged before.
    """

    def __init__(self, tree, racing=False, edited=None):
        self.tree, self.racing, self.edited = tree, racing, edited
        self.effects = Counter()

        def run(agents: Team, task):
            self.log, self.printed = [], []
            self.node(agents, self.tree, "r")
            return self.log

        self.flow = flow(run)

    def node(self, agents, node, place):
        if isinstance(node, str):
            name = f"{place}{'!' * (place == self.edited)} {len(self.log) if self.racing else ''}"
            try:
                self.log.append(self.leaf(agents, node, name.strip()))
            except (TurnFailed, LookupError) as error:
                self.log.append(repr(error))
            return
        kind, inner = node
        parts = [partial(self.node, agents, one, f"{place}.{n}") for n, one in enumerate(inner)]
        if kind in LIMITS:
            parallel(*parts, limit=LIMITS[kind])
        elif kind == "subflow":
            flow(lambda agents, task: [part() for part in parts])(())
        else:
            for part in parts:
                part()

    def leaf(self, agents, kind, name):
        match kind:
            case "turn" | "fail":
                return agents.builder(f"{kind} {name}")
            case "talk":
                return agents.reviewer.new()(f"{kind} {name}")
            case "ask" | "away":
                return agents.human(f"{kind} {name}")
            case "step" | "throw":
                effect = partial(Grown.effect, self, kind)
                return step(named(effect, f"{kind} {name}"), name)
        self.printed.append(name)
        print(name)

    def effect(self, kind, name):
        self.effects[name] += 1
        if kind == "throw":
            raise LookupError(name)
        return name


def named(function, name):
    def call(*args):
        return function(*args)

    call.__name__ = name
    return call


@settings(max_examples=150)
@given(TREES, SEEDS, st.lists(st.integers(0, 30), max_size=4))
def test_a_flow_that_is_cut_anywhere_goes_on_with_nothing_repeated_or_lost(tree, seed, cuts):
    grown, ledger, cut_off = Grown(tree, racing=True), Ledger(seed), Counter()
    for cut in [*cuts, -1]:
        if end := ledger.execute(grown.flow, cut):
            break
        cut_off.update(one.about.partition(" ")[2][:-2] for one in ledger.open.values())
    assert end.how == "done", end.why
    assert set(ledger.taken.values()) <= {1}
    assert len(ledger.taken) == len(ledger.finished)
    assert all(times <= 1 + cut_off[name] for name, times in grown.effects.items())
    assert ledger.printed == grown.printed
    # The whole record gives the same again, and nothing else happens.
    before = (ledger.taken.copy(), grown.effects.copy(), ledger.printed.copy())
    assert ledger.execute(grown.flow) == end
    assert (ledger.taken, grown.effects, ledger.printed) == before


def leaves(node, place="r"):
    if isinstance(node, str):
        return [] if node == "print" else [place]
    return [leaf for n, one in enumerate(node[1]) for leaf in leaves(one, f"{place}.{n}")]


def is_after(tree, place, other):
    """Whether two leaves part at a node that runs in order, and this one comes later."""
    for ours, theirs in zip(place.split(".")[1:], other.split(".")[1:], strict=False):
        if ours != theirs:
            return tree[0] not in LIMITS and int(ours) > int(theirs)
        tree = tree[1][int(ours)]
    return False


def place_of(about):
    return about.rpartition(" ")[2].removesuffix("()")


@settings(max_examples=150)
@given(TREES.filter(leaves), SEEDS, st.data())
def test_an_edit_stops_at_its_step_and_if_accepted_costs_only_what_follows(tree, seed, data):
    place = data.draw(st.sampled_from(leaves(tree)))
    edited, ledger = Grown(tree, edited=place), Ledger(seed)
    ledger.execute(Grown(tree).flow)
    record, taken = dict(ledger.finished), ledger.taken.copy()
    (key,) = (key for key, one in record.items() if place_of(one.about) == place)

    end = ledger.execute(edited.flow)
    assert end.how == "changed"
    assert end.why.startswith(
        f"the flow has changed at step {key}: it asked for {record[key].about}"
    )
    assert (ledger.finished, ledger.taken, edited.effects) == (record, taken, {})

    end = ledger.execute(edited.flow, accept_changes=True)
    again = Counter(map(place_of, (ledger.taken - taken).elements()))
    assert again == Counter(
        [f"{place}!", *(one for one in leaves(tree) if is_after(tree, one, place))]
    )
    assert ledger.execute(edited.flow) == end
    assert Counter(end.result) == Counter(Ledger().execute(edited.flow).result)


def turns(*texts):
    def run(agents: Team, task):
        return [agents.builder(text) if isinstance(text, str) else text(agents) for text in texts]

    return run


def aside(agents):
    return parallel(lambda: agents.builder("x"))


@pytest.mark.parametrize(
    ("edited", "instead", "asked"),
    [
        (turns("a"), "now returns before it", ""),
        (turns("a", "c"), "now asks for builder: c", "c"),
        (turns("a", aside, "b", "c"), "now asks for builder: x", "xbc"),
        (
            turns("a", lambda agents: agents.builder.read_only()("b")),
            "now asks for it differently",
            "b",
        ),
    ],
)
def test_a_step_that_is_removed_added_or_altered_is_a_change(edited, instead, asked):
    (ledger := Ledger()).execute(turns("a", "b", "c"))
    ledger.taken.clear()
    why = f"the flow has changed at step 2: it asked for builder: b, and {instead}"
    assert ledger.execute(edited).why == why
    assert ledger.execute(edited, accept_changes=True).how == "done"
    assert "".join(about[-1] for about in ledger.taken) == asked


def test_edits_that_ask_for_the_same_are_no_change():
    def edited(agents: Team, task):
        agents.builder.on_permission(lambda request: True)
        return agents.builder("a").upper(), agents.builder("new")

    (ledger := Ledger()).execute(turns("a"))
    assert ledger.execute(edited).result == ["<A>", "<new>"]


def test_other_words_for_why_an_answer_did_not_fit_are_no_change():
    words = itertools.count()

    class Form(BaseModel):
        it: str

        def model_post_init(self, _):
            if self.it == "bad":
                raise ValueError(next(words))

    def run(agents):
        return agents.builder("a", schema=Form).it, agents.human("a", schema=Form).it

    assert playing(run, [{"it": "bad"}, {"it": "1"}], human=["bad", "2"]).result == ("1", "2")


def test_a_failure_that_is_no_longer_caught_does_not_cost_the_record():
    (ledger := Ledger()).execute(turns(lambda agents: agents.builder("fail", suppress=True), "b"))
    end = ledger.execute(turns("fail", "b"))
    assert (end.how, end.steps) == ("changed", [])
    assert end.why.endswith("step 2: it asked for builder: b, and now fails before it")


def resumed(run, failing):
    """The ledger of a run that one step's failure ended, and that was then resumed to its end."""

    def once(begin):
        if not begin.about.endswith(failing) or ledger.taken[begin.about] > 1:
            return echo(begin)
        return Outcome(failure=Failure("turn", "") if "builder" in begin.about else None)

    end = (ledger := Ledger(answer=once)).execute(run)
    assert end.how == "failed"
    ledger.reopen(end.steps)
    end = ledger.execute(run)
    assert end.how == "done", end.why
    assert ledger.execute(run) == end
    return ledger


def repeated(ledger):
    return [about for about, times in ledger.taken.items() if times > 1]


@pytest.mark.parametrize("limit", [None, 1, 2])
def test_resuming_a_failed_branch_repeats_none_of_the_others(limit):
    def run(agents: Team, task):
        branches = (partial(turns(f"{n}1", f"{n}2"), agents, task) for n in "abcd")
        return parallel(*branches, limit=limit)

    assert repeated(resumed(run, "a1")) == ["builder: a1"]


def test_one_resume_takes_every_failed_branch_again():
    def run(agents: Team, task):
        return parallel(*(partial(turns(f"{n}1", f"{n}2"), agents, task) for n in "ab"))

    assert sorted(repeated(resumed(run, "2"))) == ["builder: a2", "builder: b2"]


def test_resuming_a_turn_that_a_hook_sent_on_does_not_repeat_the_first():
    def run(agents: Team, task):
        agents.builder.on_stop(lambda answer: "more" if answer == "<a>" else None)
        agents.builder("a")

    assert repeated(resumed(run, "more")) == ["builder: more"]


def test_resuming_a_questionnaire_asks_only_what_went_unanswered():
    class Form(BaseModel):
        first: str
        second: str

    def run(agents: Team, task):
        agents.human("", schema=Form)

    assert repeated(resumed(run, "second")) == ["human: second"]


def test_resuming_a_call_that_never_fitted_starts_it_afresh():
    def run(agents: Team, task):
        return agents.builder("a", schema=int)

    answers = itertools.chain("???", "1")
    ledger = Ledger(answer=lambda begin: Outcome(Turned(next(answers))))
    ledger.reopen(ledger.execute(run).steps)
    assert (ledger.execute(run).result, list(ledger.finished)) == (1, ["1"])


@pytest.mark.parametrize(("how", "ending"), [("stopped", "done"), ("interrupted", "halted")])
def test_a_halted_flow_unwinds_and_takes_no_more_steps(how, ending):
    def run(agents: Team, task):
        try:
            with suppress(Exception):
                parallel(lambda: agents.builder("a"), lambda: agents.builder("b"), print, limit=2)
        except BaseException as error:
            print(type(error).__name__)
            with suppress(BaseException):
                agents.builder("c")

    ledger = Ledger()
    told = iter([protocol.Go(), protocol.Halt(how, "")])
    ledger.receive = told.__next__
    assert ledger.execute(run).how == ending
    assert (ledger.printed, list(ledger.taken)) == (["Stopped"], ["builder: a", "builder: b"])


def test_half_a_line_is_not_joined_to_what_a_step_prints():
    def run(agents: Team, task):
        print("Building… ", end="")
        step(print, "cc")
        agents.builder("a")
        print("done")

    ledger = Ledger()
    ledger.execute(run, cut=6)
    assert (ledger.printed, list(ledger.finished)) == (["cc"], ["1"])
    ledger.execute(run)
    assert ledger.printed == ["cc", "Building… done"]
