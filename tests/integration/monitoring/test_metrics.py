import re
import socket
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry

from runkeel import Agent, Client, HostedTool, Model, Rejected, RunkeelError
from runkeel.core.entries import ModelReplied
from runkeel.core.run import Run
from runkeel.engine.agents import PreparedAgent
from runkeel.engine.observer import StateBefore
from runkeel.evaluation.stand_ins import no_network
from runkeel.models.endpoint import Endpoint
from runkeel.models.limiters import Limiters
from runkeel.store.clock import Clock
from runkeel.worker.metrics import FAILURE_CODES, MODEL_FAULTS, Metrics
from tests.integration.monitoring import rig, shop
from tests.support.network import HOST
from tests.support.workers import ROOT, eventually


@pytest.fixture
async def served(model_url, tmp_path):
    url = f"sqlite:///{tmp_path / 'runkeel.db'}"
    async with rig.worker(database_url=url) as port, Client(database_url=url) as client:
        yield port, client


async def test_a_mixed_load_is_counted_in_series_that_started_at_zero(served):
    port, client = served
    before = await port.scrape()
    assert before("runs_total") == before("steps_total") == before("retries_total") == 0

    await rig.mixed_load(client)
    await eventually(lambda: port.shows("runs_total", 12))
    after = await port.scrape()

    assert after.series == before.series
    assert shop.SECRET not in after.text and "capped" not in after.text
    assert after("runs_total", agent="helper", status="completed", code="") == 1
    for code in ("max_steps", "guardrail", "invalid_key"):
        assert after("runs_total", agent="shop", status="failed", code=code) == 1
    assert after("steps_total", agent="shop", model="clerk-1") == 21
    assert after("steps_total", agent="helper") == 2
    assert after("cost_usd_total") == pytest.approx(23 * shop.STEP_COST)
    for kind in ("input", "cached", "output"):
        assert after("tokens_total", kind=kind) == 23 * shop.USAGE[f"{kind}_tokens"]
    assert after("retries_total") == 3
    for kind, reason in ("model", "server_error"), ("tool", "retryable"), ("output", "guardrail"):
        assert after("retries_total", kind=kind, reason=reason) == 1
    assert after("model_faults_total", reason="invalid_key") == 1
    assert after("tool_calls_total", tool="(unknown)", outcome="invalid") == 1
    assert after("tool_calls_total", tool="refund", outcome="rejected") == 1
    assert after("approvals_total", tool="refund", verdict="approve") == 1
    assert after("approvals_total", tool="refund", verdict="reject") == 1
    assert after("guardrails_total", stage="input", verdict="block") == 1
    assert after("guardrails_total", stage="input", verdict="pass") == 12
    assert after("guardrails_total", stage="output", verdict="repair") == 1
    assert after("guardrails_total", agent="helper") is None
    assert after("approval_seconds_count") == 2
    assert after("model_seconds_count") == 25
    assert after("queue_seconds_count") == 14
    assert after("run_steps_sum") == 21
    assert 0 < after("run_working_seconds_sum") < after("run_seconds_sum")


async def test_a_vote_is_counted_once_and_apart_from_the_verdict(served):
    port, client = served

    async def vote(event):
        if event.name == "approval.requested":
            for name in ("ann", "ann", "bob"):
                await client.approve(event.subject, event.data["approval_id"], by=name)

    await client.run("shop", "forgive", on_event=vote)
    after = await port.scrape()
    assert after("votes_total", tool="write_off") == 1
    assert after("approvals_total", tool="write_off", verdict="approve") == 1


async def test_a_repeated_or_retried_run_is_not_paid_for_twice(served):
    port, client = served
    for _ in range(2):
        await client.run("shop", "endless", run_id="once", limits={"max_steps": 1})
    with pytest.raises(Rejected):
        await client.run("nobody", "plain")
    result = await client.result(await client.retry("once", limits={"max_steps": 2}))

    await eventually(lambda: port.shows("runs_total", 2))
    scrape = await port.scrape()
    assert scrape("steps_total") == result.usage.steps == 2
    assert scrape("cost_usd_total") == pytest.approx(float(result.usage.cost_usd))
    for outcome in ("accepted", "duplicate", "rejected"):
        assert scrape("commands_total", command="run", outcome=outcome) == 1
    assert "nobody" not in scrape.text


async def test_the_port_only_reports_and_every_metric_is_documented(served):
    port, _ = served
    assert (await port.get("/healthz")).status_code == 200
    assert (await port.get("/asyncapi.json")).json()["asyncapi"].startswith("3.")
    assert (await port.post("/asyncapi.json")).status_code == 405
    assert (await port.get("/")).status_code == 404

    page = (ROOT / "docs/reference/metrics.md").read_text()
    exported = {
        family.name + "_total" * (family.type == "counter")
        for family in (await port.scrape()).families
        if family.name.startswith("runkeel_")
    }
    assert exported == set(re.findall(r"^\| `(runkeel_\w+)`", page, re.MULTILINE))


async def test_a_port_in_use_is_one_clear_error(tmp_path):
    with socket.create_server((HOST, 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(RunkeelError, match=f"cannot listen on {HOST}:{port} .* --http-port"):
            async with rig.worker(database_url=f"sqlite:///{tmp_path}/x.db", http_port=port):
                pass


def test_a_providers_own_tool_is_counted_from_zero():
    agent = Agent(name="a", model=Model("m", hosted_tools=[HostedTool("web_search_preview")]))
    metrics = Metrics(registry := CollectorRegistry())
    endpoint = Endpoint(agent.model, no_network(), Limiters(Clock()))
    metrics.start_at_zero([PreparedAgent(agent, [], [endpoint], [])])
    series = ("runkeel_tool_calls_total", {"agent": "a", "tool": "web_search", "outcome": "hosted"})
    assert registry.get_sample_value(*series) == 0

    run, reply = Run(agent="a"), ModelReplied(model="m", hosted={"web_search": 3})
    metrics.committed(run, [(reply, StateBefore(run, reply))])
    assert registry.get_sample_value(*series) == 3


def test_every_code_and_fault_in_the_source_starts_at_zero():
    source = "".join(map(Path.read_text, (ROOT / "shared/runkeel").rglob("*.py")))
    codes = set(re.findall(r'(?:stop_run|RunStopping)\(\s*(?:code=)?"(\w+)"', source))
    faults = set(re.findall(r'\bModelError\(\s*"(\w+)"', source))
    sorting = (ROOT / "shared/runkeel/models/provider_errors.py").read_text()
    faults |= set(re.findall(r'return "(\w+)"', sorting))
    assert {"max_steps"} < codes <= {*FAILURE_CODES, "cancelled", "interrupted"}
    assert {"rate_limit"} < faults <= set(MODEL_FAULTS)
