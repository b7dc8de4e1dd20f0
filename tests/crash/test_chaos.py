"""Both forms of `make chaos`, in short."""

import random
from collections import Counter
from itertools import pairwise

import pytest

from tests.crash import figures
from tests.crash.agents import CAPPED
from tests.crash.chaos import ChaosRun
from tests.crash.forms import CLUSTER, SINGLE
from tests.crash.load import pace
from tests.crash.plans import mixture, spender


async def under_faults(form, plans, kinds, **options):
    """Return the outcome of a chaos run, which has to have no problem."""
    with form.start_servers(fsync=False) as servers:
        chaos = ChaosRun(form, servers, seed=1, **options)
        outcome = await chaos.run(plans, kinds, with_ticks=True)
    assert outcome.problems == {}, f"The logs are in {outcome.logs}"
    return outcome


def one_of_each_fault(form):
    return form.faults.schedule(len(form.faults.KINDS), random.Random(1))


def assert_figures_fit_the_docs(form, outcome, runs):
    column = figures.column(outcome, seed=1)
    page = figures.with_column(form.page.read_text(), "Short", column)
    assert page == figures.with_column(page, "Short", column)
    [row] = [line for line in page.splitlines() if line.startswith("| Runs |")]
    assert row.endswith(f" | {runs} |")


async def test_every_kind_of_fault_keeps_the_promise():
    outcome = await under_faults(SINGLE, mixture(400, seed=1), one_of_each_fault(SINGLE))

    assert outcome.faults.injected.keys() == SINGLE.faults.KINDS.keys()
    assert outcome.faults.hit_work.total() > 0
    assert outcome.evidence.ticks
    assert any(viewing.replaced for viewing in outcome.evidence.viewings.values())
    assert_figures_fit_the_docs(SINGLE, outcome, runs=400)


@pytest.mark.slow
async def test_two_hundred_runs_on_three_workers_under_kills_never_pass_a_cap():
    rng = random.Random(1)
    plans = [spender(f"run-{n}", rng, f"{CAPPED}1" if n % 2 else "default") for n in range(200)]
    evidence = (await under_faults(SINGLE, plans, ["kill"] * 3)).evidence

    results = [evidence.results[plan.id] for plan in plans]
    assert {result["error"]["code"] for result in results} == {"max_cost", "tenant_budget"}
    assert any(result["usage"]["estimated"] for result in results)


async def test_a_promotion_during_a_provider_outage_fails_no_run_and_strands_no_worker():
    # A run that uses up its tenant's budget in an outage may wait ten minutes for a credit.
    mixed = mixture(100, seed=1, has_steady_provider=True)
    plans = [plan for plan in mixed if plan.tenant == "default"]
    kinds = ["provider_unavailable", "switch_over"]
    outcome = await under_faults(CLUSTER, plans, kinds, outage_seconds=3)

    assert len(outcome.faults.moves) == 3
    assert_figures_fit_the_docs(CLUSTER, outcome, runs=len(plans))


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_every_kind_of_fault_on_a_cluster_keeps_the_promise():
    plans = mixture(800, seed=1, has_steady_provider=True)
    outcome = await under_faults(CLUSTER, plans, one_of_each_fault(CLUSTER), outage_seconds=25)

    assert outcome.faults.injected.keys() == CLUSTER.faults.KINDS.keys()
    assert outcome.faults.hit_work.total() > 0
    assert len(outcome.faults.moves) == 12


@pytest.mark.parametrize("seed", range(5))
def test_the_full_cluster_form_has_each_share_of_faults_and_keeps_its_outages_apart(seed):
    kinds = CLUSTER.faults.schedule(CLUSTER.default_faults, random.Random(seed))

    assert Counter(kinds) == {name: 2 * kind.share for name, kind in CLUSTER.faults.KINDS.items()}
    outages = [number for number, kind in enumerate(kinds) if kind.startswith("provider_")]
    assert min(later - earlier for earlier, later in pairwise([*outages, len(kinds)])) >= 25


def test_the_load_lasts_through_faults_of_very_different_lengths():
    rng = random.Random(1)
    durations = [rng.choice([1, 2, 3, 15]) for _ in range(200)]
    runs_left, rates = 20_000, []
    for number, seconds in enumerate(durations):
        for second in range(seconds):
            rates.append(pace(runs_left, len(durations) - number, durations[:number], second))
            runs_left -= rates[-1]

    assert min(rates) > 5
    assert 0 < runs_left < 400
