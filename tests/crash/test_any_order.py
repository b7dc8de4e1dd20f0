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
from runkeel.store.leases import GIVE_UP_AFTER
from tests.crash import people
from tests.crash.agents import CAPPED
from tests.crash.checker import violations
from tests.crash.plans import Plan
from tests.crash.simulation import LEASE_SECONDS, Simulation

TOOLS = ("mail", "checkout", "checkout", "pay", "hurry", "book", "charge", "look")
WISHES = ("approve", "edit", "reject", "disagree")
SHARED_BUDGET = f"{CAPPED}0.02"
ROUNDS = 16


def any_plan(name, dice, tenant):
    plan = Plan(name, tenant, session=dice.choice([None, None, "session"]))
    plan.cap = dice.choice([None, None, Decimal("0.012")])
    if plan.cap or tenant == SHARED_BUDGET:
        plan.may_fail_as = ("max_cost", "tenant_budget")

    def call():
        tool = dice.choice(TOOLS)
        made = plan.call(
            tool, ref="order" if tool == "checkout" else None, wish=dice.choice(WISHES)
        )
        return plan.child(made) if dice.random() < 0.15 else made

    return plan.then(*[call() for _ in range(dice.randint(1, 3))])


def one_of(items, dice):
    return dice.sample(items, min(len(items), 1))


class Story:
    """Three runs, and what befalls them.

    Choices come from a seeded generator: Hypothesis's own favour small and repeated values, with
    which hardly any write is cut off.
    """

    def __init__(self, world, wait, seed):
        self.world, self.wait, self.dice = world, wait, random.Random(seed)
        self.pages, self.takeovers = {}, 0

    def unfold(self):
        self.wait(self.world.reset())
        tenant = self.dice.choice(["default", "default", SHARED_BUDGET])
        for name in "abc":
            self.world.plans[name] = plan = any_plan(name, self.dice, tenant)
            self.wait(self.world.send("run", plan.request(self.world.log)))
        mishaps = {self.crash: 3, self.oversleep: 3, self.tick: 4, self.repeat: 4, self.cancel: 1}
        for mishap in self.dice.choices(list(mishaps), list(mishaps.values()), k=ROUNDS):
            self.take_turns()
            mishap()
            self.check()
        self.leave_in_peace()

    def crash(self):
        for owner in one_of(self.world.owners, self.dice):
            self.wait(owner.crash())

    def oversleep(self):
        self.world.advance(LEASE_SECONDS + 1)

    def tick(self):
        self.world.advance(self.dice.choice([0, 1, 3]))

    def repeat(self):
        self.wait(self.world.send(*self.dice.choice(self.world.commands)))

    def cancel(self):
        plan = self.dice.choice(list(self.world.plans.values()))
        plan.may_fail_as += ("cancelled",)
        self.wait(self.world.send("cancel", {"tenant": plan.tenant, "run_id": plan.id}))

    def take_turns(self):
        self.claim()
        for _ in range(6):
            for owner in one_of(self.world.owners, self.dice):
                owner.loses_answers = self.dice.random() < 0.15
                failure = self.dice.choices([None, "server_error", "no_choices"], [18, 1, 1])[0]
                self.world.provider.failure = failure
                self.step(owner)
        self.world.provider.failure = None
        if self.dice.random() < 0.5:
            for command in one_of(self.open_questions(), self.dice):
                self.wait(self.world.send(*command))

    def step(self, owner):
        [row] = self.world.sql(f"SELECT epoch FROM runkeel_runs WHERE id = {owner.lease.row}")
        before = self.world.log.stat().st_size
        self.wait(owner.step())
        started_a_tool = self.world.log.stat().st_size > before
        assert owner.lease.epoch == row.epoch or not started_a_tool

    def check(self):
        seen = self.world.evidence()
        found = violations(seen)
        assert found.keys() <= {"Lost runs"}, found
        # Nothing is paused between its last check and its tool, so no retry can be wrong here.
        assert all(len(effects) <= 1 for effects in seen.effects.values())
        self.check_tables(seen.results)
        return not found

    def check_tables(self, ended):
        pages = defaultdict(list)
        for row in self.world.sql("SELECT * FROM runkeel_journal ORDER BY run, position"):
            pages[row.run].append(row)
        reserved = 0
        signalled = {row.run for row in self.world.sql("SELECT run FROM runkeel_signals")}
        pending_keys = self.world.sql("SELECT key FROM runkeel_keys WHERE result IS NULL")
        for row in self.world.sql("SELECT * FROM runkeel_runs"):
            own, before = pages[row.id], self.pages.get(row.id, [])
            assert own[: len(before)] == before
            assert [page.position for page in own] == list(range(row.position))
            # Only the newest owner has written since the last look.
            assert {page.epoch for page in own[max(len(before), 1) :]} <= {row.epoch}
            run = fold(entry for page in own for entry in decode_page(page.page))
            assert bool(run.finished) == bool(row.finished_at) == (row.run_id in ended)
            assert not (run.finished and (run.open_calls or run.reservation))
            assert not (row.cancelled and row.status == "completed")
            # Whatever is to wake a waiting run is still to come.
            assert not (row.status == "waiting" and row.id in signalled)
            assert pending_keys or not (row.waiting_on or "").startswith(keys.WAIT_PREFIX)
            if run.reservation and run.reservation.period:
                reserved += run.reservation.cost
        self.pages = pages
        for budget in self.world.sql("SELECT * FROM runkeel_budgets"):
            charges = self.world.sql(
                f"SELECT cost FROM runkeel_charges WHERE tenant = '{budget.tenant}'"
            )
            assert (budget.reserved, budget.spent) == (reserved, sum(x.cost for x in charges))
            assert budget.reserved + budget.spent <= budget.cap

    def leave_in_peace(self):
        """Given its answers, every run ends."""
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
            for command in self.open_questions():
                self.wait(self.world.send(*command))
            self.world.advance(LEASE_SECONDS + 1)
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
        Story(world, wait, seed).unfold()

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
