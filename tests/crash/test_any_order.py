"""Any order of crashes, pauses, lost answers, duplicates, signals and time keeps the invariants."""

import asyncio
from collections import defaultdict
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from structlog.testing import capture_logs

from runkeel.core import entries as e
from runkeel.core.run import fold
from runkeel.store.leases import GIVE_UP_AFTER
from tests.crash import people
from tests.crash.agents import CAPPED
from tests.crash.checker import violations
from tests.crash.plans import Plan
from tests.crash.simulation import LEASE_SECONDS, Simulation

TOOLS = st.sampled_from(["mail", "checkout", "pay", "hurry", "book", "charge", "look"])
WISHES = st.sampled_from(["approve", "edit", "reject", "disagree"])
INDEX = st.integers(0, 11)
SHARED_BUDGET = f"{CAPPED}0.015"


@st.composite
def plans(draw, name):
    plan = Plan(name, session=draw(st.sampled_from([None, "session"])))
    match draw(st.sampled_from(["none", "none", "run", "tenant"])):
        case "run":
            plan.cap, plan.may_fail_as = Decimal("0.012"), ("max_cost",)
        case "tenant":
            plan.tenant, plan.session, plan.may_fail_as = SHARED_BUDGET, None, ("tenant_budget",)

    def call():
        tool = draw(TOOLS)
        ref = f"{plan.tenant}/order" if tool == "checkout" else None
        made = plan.call(tool, ref=ref, wish=draw(WISHES))
        return plan.child(made) if draw(st.integers(0, 5)) == 5 else made

    for _ in range(draw(st.integers(1, 2))):
        plan.then(*[call() for _ in range(draw(st.integers(1, 3)))])
    return plan


def pick(items, index):
    return items[index % len(items) :][:1] if items else []


class AnyOrder(RuleBasedStateMachine):
    def __init__(self, world, wait):
        super().__init__()
        self.world, self.wait = world, wait
        self.pages, self.takeovers = {}, 0
        wait(world.reset())

    @initialize(given=st.tuples(*map(plans, "abc")))
    def submit(self, given):
        for plan in given:
            self.world.plans[plan.id] = plan
            self.wait(self.world.send("run", plan.request(self.world.log)))

    @rule(
        index=INDEX,
        halts=st.integers(1, 9),
        loses_answers=st.booleans(),
        failure=st.sampled_from([None] * 6 + ["server_error", "no_choices"]),
        then=st.sampled_from(["stay", "stay", "crash", "oversleep", "hear"]),
    )
    def work(self, index, halts, loses_answers, failure, then):
        self.claim()
        for owner in pick(self.world.owners, index):
            owner.loses_answers, self.world.provider.failure = loses_answers, failure
            for _ in range(halts):
                self.wait(owner.step())
            self.world.provider.failure = None
            if then == "crash":
                self.wait(owner.crash())
            if then in ("crash", "oversleep"):
                self.world.advance(LEASE_SECONDS + 1)
            if then == "hear":
                self.answer(index)

    @rule(halts=st.integers(1, 6))
    def all_work(self, halts):
        self.claim()
        for _ in range(halts):
            for owner in self.world.owners:
                self.wait(owner.step())

    @rule(seconds=st.sampled_from([1, 3, LEASE_SECONDS + 1]))
    def time_passes(self, seconds):
        self.world.advance(seconds)

    @rule(index=INDEX)
    def answer(self, index):
        for command in pick(self.open_questions(), index):
            self.wait(self.world.send(*command))

    @rule(index=st.integers(0, 30))
    def repeat_a_command(self, index):
        for command in pick(self.world.commands, index):
            self.wait(self.world.send(*command))

    @rule(index=INDEX)
    def cancel(self, index):
        # Mostly nobody cancels, or few runs would get far.
        for plan in list(self.world.plans.values())[index : index + (index == 2)]:
            plan.may_fail_as += ("cancelled",)
            self.wait(self.world.send("cancel", {"tenant": plan.tenant, "run_id": plan.id}))

    @invariant()
    def the_promise_holds_so_far(self):
        seen = self.world.evidence()
        found = violations(seen)
        assert found.keys() <= {"Lost runs"}, found
        # Nothing is paused between its last check and its tool, so no retry can be wrong here.
        assert all(len(effects) <= 1 for effects in seen.effects.values())

    @invariant()
    def the_tables_agree_with_the_journals(self):
        pages = defaultdict(list)
        for row in self.world.sql("SELECT * FROM runkeel_journal ORDER BY run, position"):
            pages[row.run].append(row)
        ended, reserved = self.world.evidence().results, 0
        for row in self.world.sql("SELECT * FROM runkeel_runs"):
            own, before = pages[row.id], self.pages.get(row.id, [])
            assert own[: len(before)] == before
            assert [page.position for page in own] == list(range(row.position))
            # Only the newest owner has written since the last look.
            assert {page.epoch for page in own[max(len(before), 1) :]} <= {row.epoch}
            run = fold(entry for page in own for entry in e.decode(page.page))
            assert bool(run.finished) == bool(row.finished_at) == (row.run_id in ended)
            assert not (run.finished and (run.open_calls or run.reservation))
            assert not (row.cancelled and row.status == "completed")
            if run.reservation and run.reservation.period:
                reserved += run.reservation.cost
        self.pages = pages
        for budget in self.world.sql("SELECT * FROM runkeel_budgets"):
            charges = self.world.sql(
                f"SELECT cost FROM runkeel_charges WHERE tenant = '{budget.tenant}'"
            )
            assert (budget.reserved, budget.spent) == (reserved, sum(x.cost for x in charges))
            assert budget.reserved + budget.spent <= budget.cap

    def teardown(self):
        """Left in peace, and given its answers, every run ends."""
        for _ in range(40):
            self.claim()
            for owner in self.world.owners:
                while not owner.task.done():
                    self.wait(owner.step())
            self.the_tables_agree_with_the_journals()
            if self.world.plans.keys() <= self.world.evidence().results.keys():
                break
            for command in self.open_questions():
                self.wait(self.world.send(*command))
            self.world.advance(LEASE_SECONDS + 1)
        self.the_promise_holds_so_far()
        assert violations(self.world.evidence()) == {}
        assert not self.world.sql("SELECT * FROM runkeel_signals")

    def claim(self):
        self.takeovers += bool(self.wait(self.world.claim()))
        if self.takeovers == GIVE_UP_AFTER:
            for plan in self.world.plans.values():
                plan.may_fail_as += ("too_many_crashes",)

    def open_questions(self):
        seen, commands = self.world.evidence(), []
        waiting = {
            row.id for row in self.world.sql("SELECT id FROM runkeel_waits WHERE verdict IS NULL")
        }
        for asked in seen.data("approval.requested"):
            if asked["approval_id"] in waiting:
                decisions = people.decisions(seen.plans[asked["run_id"]], asked)
                commands += [("decide", body) for body in decisions]
        for unknown in seen.data("outcome.unknown"):
            if unknown["call_id"] in waiting:
                body = people.resolution(unknown, seen.log)
                ended = unknown.get("child_run_id", unknown["run_id"]) in seen.results
                if ended and body["outcome"] == "retry":
                    body["outcome"] = "failed"
                commands.append(("resolve", body))
        return commands


@pytest.mark.timeout(600)
def test_any_order_of_events_keeps_the_invariants(tmp_path):
    chosen = settings(
        max_examples=40,
        stateful_step_count=30,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],  # Shrinking would take many minutes.
        suppress_health_check=list(HealthCheck),
    )
    world = Simulation(tmp_path)
    with asyncio.Runner() as runner, capture_logs() as logs:
        wait = runner.get_loop().run_until_complete
        wait(world.open())
        try:
            run_state_machine_as_test(lambda: AnyOrder(world, wait), settings=chosen)
        finally:
            wait(world.close())

    # The executor outlives a bug in one run, and only logs it.
    assert [entry for entry in logs if entry["log_level"] == "error"] == []
