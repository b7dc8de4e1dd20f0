"""`make chaos` in short."""

import random

from tests.crash import figures
from tests.crash.agents import CAPPED
from tests.crash.chaos import chaos
from tests.crash.faults import KINDS, schedule
from tests.crash.plans import mixture, spender
from tests.support.servers import Nats, Postgres


async def under_faults(plans, kinds):
    with Postgres(fsync=False) as postgres, Nats() as nats:
        outcome = await chaos(postgres, nats, plans, kinds, seed=1)
    assert outcome.problems == {}
    return outcome


async def test_every_kind_of_fault_keeps_the_promise():
    outcome = await under_faults(mixture(400, seed=1), schedule(len(KINDS), random.Random(1)))

    assert outcome.faults.injected.keys() == KINDS.keys()
    assert outcome.faults.hit_work.total() > 0
    column = figures.column(outcome, seed=1, lease=2)
    page = figures.with_column(figures.PAGE.read_text(), "Short", column)
    assert page == figures.with_column(page, "Short", column)
    assert [line[-8:] for line in page.splitlines() if line.startswith("| Runs |")] == [" | 400 |"]


async def test_two_hundred_runs_on_three_workers_under_kills_never_pass_a_cap():
    rng = random.Random(1)
    plans = [spender(f"run-{n}", rng, f"{CAPPED}1" if n % 2 else "default") for n in range(200)]
    evidence = (await under_faults(plans, ["kill"] * 3)).evidence

    results = [evidence.results[plan.id] for plan in plans]
    assert {result["error"]["code"] for result in results} == {"max_cost", "tenant_budget"}
    assert any(result["usage"]["estimated"] for result in results)
