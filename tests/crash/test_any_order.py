"""Any order of crashes, pauses, lost answers, duplicates, signals and time keeps the invariants."""

import asyncio
import itertools
import random
from collections import defaultdict
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from runkeel.core.entries import decode_page
from runkeel.core.run import fold
from runkeel.store import keys
from runkeel.store.suspicion import CRASHES_TO_PROVE
from tests.crash import people
from tests.crash.agents import CAPPED
from tests.crash.checker import violations
from tests.crash.plans import Plan
from tests.crash.simulation import LEASE_SECONDS, Simulation

TOOLS = ("mail", "checkout", "checkout", "pay", "hurry", "book", "charge", "look")
WISHES = ("approve", "edit", "reject", "disagree")
SHARED_BUDGET = f"{CAPPED}0.02"
ROUNDS = 16


def any_plan(name, rng, tenant):
    plan = Plan(name, tenant, session=rng.choice([None, None, "session"]))
    plan.cap = rng.choice([None, None, Decimal("0.012")])
    if plan.cap or tenant == SHARED_BUDGET:
        plan.may_fail_as = ("max_cost", "tenant_budget")

    def call():
        tool = rng.choice(TOOLS)
        made = plan.call(tool, ref="order" if tool == "checkout" else None, wish=rng.choice(WISHES))
        return plan.child(made) if rng.random() < 0.15 else made

    return plan.then(*[call() for _ in range(rng.randint(1, 3))])


def one_of(items, rng):
    """Return a list of one random item, or an empty list if there are none."""
    return rng.sample(items, min(len(items), 1))


class RandomScenario:
    """Three runs, and a random series of faults that hit them.

    Choices come from a seeded generator: Hypothesis's own favour small and repeated values, with
    which hardly any write is cut off.
    """

    def __init__(self, world, wait, seed):
        self.world, self.wait, self.rng = world, wait, random.Random(seed)
        self.pages, self.takeovers = {}, 0

    def play(self):
        self.wait(self.world.reset())
        tenant = self.rng.choice(["default", "default", SHARED_BUDGET])
        for name in "abc":
            self.world.plans[name] = plan = any_plan(name, self.rng, tenant)
            self.wait(self.world.send("run", plan.request(self.world.log)))
        faults = {
            self.crash: 3,
            self.outlast_leases: 3,
            self.tick: 4,
            self.repeat: 4,
            self.cancel: 1,
        }
        for fault in self.rng.choices(list(faults), list(faults.values()), k=ROUNDS):
            self.take_turns()
            fault()
            self.check()
        self.finish_without_faults()

    def crash(self):
        for owner in one_of(self.world.owners, self.rng):
            self.wait(owner.crash())

    def outlast_leases(self):
        self.world.advance(LEASE_SECONDS + 1)

    def tick(self):
        self.world.advance(self.rng.choice([0, 1, 3]))

    def repeat(self):
        self.wait(self.world.send(*self.rng.choice(self.world.commands)))

    def cancel(self):
        plan = self.rng.choice(list(self.world.plans.values()))
        plan.may_fail_as += ("cancelled",)
        self.wait(self.world.send("cancel", {"tenant": plan.tenant, "run_id": plan.id}))

    def take_turns(self):
        self.claim()
        for _ in range(6):
            for owner in one_of(self.world.owners, self.rng):
                owner.loses_answers = self.rng.random() < 0.15
                failure = self.rng.choices([None, "server_error", "no_choices"], [18, 1, 1])[0]
                self.world.provider.failure = failure
                self.step(owner)
        self.world.provider.failure = None
        if self.rng.random() < 0.5:
            for command in one_of(self.commands_for_open_waits(), self.rng):
                self.wait(self.world.send(*command))

    def step(self, owner):
        [row] = self.world.sql(f"SELECT epoch FROM runkeel_runs WHERE id = {owner.lease.row}")
        before = self.world.log.stat().st_size
        self.wait(owner.step())
        started_a_tool = self.world.log.stat().st_size > before
        assert owner.lease.epoch == row.epoch or not started_a_tool

    def check(self):
        evidence = self.world.evidence()
        found = violations(evidence)
        assert found.keys() <= {"Lost runs"}, found
        # Nothing is paused between its last check and its tool, so no retry can be wrong here.
        assert all(len(effects) <= 1 for effects in evidence.effects.values())
        self.check_tables(evidence.results)
        return not found

    def check_tables(self, ended):
        pages = defaultdict(list)
        for row in self.world.sql("SELECT * FROM runkeel_journal ORDER BY run, position"):
            pages[row.run].append(row)
        reserved = 0
        signalled = {row.run for row in self.world.sql("SELECT run FROM runkeel_signals")}
        pending_keys = self.world.sql(
            "SELECT key FROM runkeel_keys WHERE result IS NULL AND run <> 0"
        )
        for row in self.world.sql("SELECT * FROM runkeel_runs"):
            own, before = pages[row.id], self.pages.get(row.id, [])
            assert own[: len(before)] == before
            assert [page.position for page in own] == list(range(row.position))
            # Only the newest owner has written since the last look.
            assert {page.epoch for page in own[max(len(before), 1) :]} <= {row.epoch}
            run = fold(entry for page in own for entry in decode_page(page.page))
            assert bool(run.ending.finished) == bool(row.finished_at) == (row.run_id in ended)
            assert not (run.ending.finished and (run.calls.open or run.model.reservation))
            assert not (row.cancelled and row.status == "completed")
            # Whatever is to wake a waiting run is still to come.
            assert not (row.status == "waiting" and row.id in signalled)
            assert pending_keys or not (row.waiting_on or "").startswith(keys.WAIT_PREFIX)
            if run.model.reservation and run.model.reservation.period:
                reserved += run.model.reservation.cost
        self.pages = pages
        for budget in self.world.sql("SELECT * FROM runkeel_budgets"):
            charges = self.world.sql(
                f"SELECT cost FROM runkeel_charges WHERE tenant = '{budget.tenant}'"
            )
            assert (budget.reserved, budget.spent) == (
                reserved,
                sum(charge.cost for charge in charges),
            )
            assert budget.reserved + budget.spent <= budget.cap

    def finish_without_faults(self):
        """Answer every wait and inject no more faults, until every run has ended."""
        for _ in range(40):
            self.claim()
            for owner in self.world.owners:
                for halts in itertools.count():
                    if owner.task.done():
                        break
                    assert halts < 200, "it spins"
                    self.step(owner)
            if self.check():
                break
            for command in self.commands_for_open_waits():
                self.wait(self.world.send(*command))
            self.world.advance(LEASE_SECONDS + 1)
        assert violations(self.world.evidence()) == {}
        assert not self.world.sql("SELECT * FROM runkeel_signals")

    def claim(self):
        self.takeovers += bool(self.wait(self.world.claim()))
        if self.takeovers > CRASHES_TO_PROVE:
            for plan in self.world.plans.values():
                plan.may_fail_as += ("too_many_crashes",)

    def commands_for_open_waits(self):
        evidence, commands = self.world.evidence(), []
        waiting = {
            row.id for row in self.world.sql("SELECT id FROM runkeel_waits WHERE verdict IS NULL")
        }
        for asked in evidence.data("approval.requested"):
            if asked["approval_id"] in waiting:
                decisions = people.decisions(evidence.plans[asked["run_id"]], asked)
                commands += [("decide", body) for body in decisions]
        for unknown in evidence.data("outcome.unknown"):
            if unknown["call_id"] in waiting:
                body = people.resolution(unknown, evidence.log)
                ended = unknown.get("child_run_id", unknown["run_id"]) in evidence.results
                if ended and body["outcome"] == "retry":
                    body["outcome"] = "failed"
                commands.append(("resolve", body))
        return commands


@pytest.mark.slow
@pytest.mark.timeout(600)
def test_any_order_of_events_keeps_the_invariants(tmp_path):
    # A smaller seed is no simpler, so nothing is shrunk.
    @settings(
        max_examples=30,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(seed=st.integers(0, 2**32))
    def holds(seed):
        RandomScenario(world, wait, seed).play()

    world = Simulation(tmp_path)
    with asyncio.Runner() as runner, capture_logs() as logs:
        wait = runner.get_loop().run_until_complete
        wait(world.open())
        try:
            holds()
        finally:
            wait(world.close())

    # The executor outlives a bug in one run, and only logs it.
    assert [entry for entry in logs if entry["log_level"] == "error"] == []
